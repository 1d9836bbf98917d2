/*
 * An outline lists the functions of a PTX text: where each lies, which effects it has, and which
 * others use it. A rescue needs this to edit the text one function at a time.
 */
#pragma once

#include "probe/code/ptx.h"

enum ptx_effect {
    /* The function writes memory that outlives the kernel, traps, or calls something unknown. */
    EFFECT_VISIBLE = 1,
    EFFECT_PRINT = 2,
};

struct ptx_function {
    struct ptx_token name;
    bool is_kernel, has_body;
    /* These offsets into the text are in rising order. Directives may precede the body. */
    size_t start, name_end, parameters_end, body_start, end;
    size_t first_line, last_line; /* counted from 1 */
    size_t parameter_bytes;
    unsigned effects; /* its own and those of all that it uses */
    /* This is its first instruction that depends on how the threads of a warp are scheduled. */
    struct ptx_token warp_sync;
    /* These are the indices of the functions that call it or take its address. */
    size_t *users;
    size_t user_count;
};

struct ptx_outline {
    struct cursor text; /* without any NUL */
    struct ptx_header header;
    struct ptx_function *functions; /* in the order of their first mention */
    size_t function_count;
    size_t line_count;
    struct ptx_token unresolved; /* the first symbol that only a link could supply */
    bool launches_kernels;
};

/* `ret` borrows the text, and is safe to deinit whatever the result. */
enum read_result ptx_outline_init(struct cursor text, struct ptx_outline *ret);
void ptx_outline_deinit(struct ptx_outline *outline);

/*
 * Propagates a property from each function to its users until nothing changes. `pass` copies the
 * property along one edge and returns true if that changed the user. Returns false if memory ran
 * out.
 */
bool ptx_outline_spread(const struct ptx_outline *outline,
                        bool (*pass)(void *context, size_t from, size_t user), void *context);

/* Returns the first instruction on a line of `function`, or else the line's first word. */
struct ptx_token ptx_instruction_at(const struct ptx_outline *outline,
                                    const struct ptx_function *function, size_t line);
