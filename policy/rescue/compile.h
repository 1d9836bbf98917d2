/*
 * Carries out a rescue plan: it edits the PTX, finds the kernels that cannot or must not run, and
 * produces the code to load. A lost kernel keeps its symbol, and its body becomes a trap.
 */
#pragma once

#include "policy/rescue/plan.h"

struct kernel_result {
    char *symbol;
    struct loss_reason reason;
};

/* The result of rescuing one unit for one architecture. Only `options` may borrow from the unit. */
struct rescue_result {
    struct rescue_plan plan; /* Its `image` is NULL. */
    unsigned arch;
    struct image from, to; /* Only their kind, target and ISA are set. */
    struct blob code, options;
    struct kernel_result *kernels; /* sorted by symbol */
    size_t kernel_count, saved_count;
    struct loss_reason reason; /* for REFUSAL_COMPILER and REFUSAL_UNNAMED_LAUNCHES */
    bool checked;              /* A compiler has seen the text. */
};

/* The caller supplies the compilers, since policy/ starts no process and calls no driver. */
struct compiler {
    /* Returns the compiler's messages for the caller to free, or NULL if none could be asked. */
    char *(*check)(void *context, struct cursor ptx, struct arch target);
    /* Compiles unedited PTX with a compiler other than the driver's. It may be NULL. */
    bool (*assemble)(void *context, struct cursor ptx, struct arch target, struct cursor options,
                     struct blob *cubin_ret);
    void *context;
};

/* The outcome is in `ret->plan`, whose method may have changed, or given way to a refusal. */
void rescue_compile(const struct unit *unit, const struct device *device, struct rescue_plan plan,
                    unsigned allowances, const struct compiler *compiler,
                    struct rescue_result *ret);

/* Returns a result whose code is an empty module, which loads while the real rescue is put off. */
struct rescue_result rescue_placeholder(struct rescue_plan plan, const struct device *device);

/* Refuses a result with lost kernels, for a caller that could not stop their launches. */
void rescue_refuse_losses(struct rescue_result *result);

void rescue_result_deinit(struct rescue_result *result);

/* Returns NULL if the result has no such kernel. */
const struct kernel_result *rescue_result_kernel(const struct rescue_result *result,
                                                 const char *symbol);
