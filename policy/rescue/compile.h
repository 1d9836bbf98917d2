/* Carries out a rescue plan: decides each kernel's fate and produces the code to load. */
#pragma once

#include "policy/rescue/plan.h"

enum loss_kind {
    LOSS_NONE,
    LOSS_REJECTED,   /* by the compiler */
    LOSS_PARAMETERS, /* more than GPUs before sm_70 take */
    LOSS_WARP_SYNC,  /* ALLOW_WARP_SYNC would permit it */
    LOSS_EMPTY,      /* ALLOW_EMPTY would permit it */
    LOSS_PRINT_ONLY,
};

struct loss_reason {
    enum loss_kind loss;
    char instruction[64];
    char message[128]; /* the compiler's */
};

struct kernel_result {
    char *symbol;
    struct loss_reason obstacle;
};

/* One unit for one architecture. Only `options` may still borrow from the unit. */
struct rescue_result {
    struct rescue_plan plan; /* `image` is cleared */
    unsigned arch;
    struct image from, to; /* of which the kind, the target and the ISA count */
    struct blob code, options;
    struct kernel_result *kernels; /* sorted by symbol */
    size_t kernel_count, saved_count;
    struct loss_reason obstacle; /* for REFUSAL_COMPILER and REFUSAL_UNNAMED_LAUNCHES */
    bool checked;                /* a compiler has seen the text */
};

struct compiler {
    /* Returns the compiler's messages for the caller to free, or NULL if none could be asked. */
    char *(*check)(void *context, struct cursor ptx, struct arch target);
    /* Compiles unedited PTX with a compiler other than the driver's. May be NULL. */
    bool (*assemble)(void *context, struct cursor ptx, struct arch target, struct cursor options,
                     struct blob *cubin_ret);
    void *context;
};

/* The outcome is in `ret->plan`, whose method may have changed, or given way to a refusal. */
void rescue_compile(const struct unit *unit, const struct device *device, struct rescue_plan plan,
                    unsigned allowances, const struct compiler *compiler,
                    struct rescue_result *ret);

/* An attempt that goes no further than its plan. */
struct rescue_result rescue_result_of_plan(struct rescue_plan plan, const struct device *device);

void rescue_result_deinit(struct rescue_result *result);

/* NULL if the attempt knows no such kernel. */
const struct kernel_result *rescue_result_kernel(const struct rescue_result *result,
                                                 const char *symbol);
