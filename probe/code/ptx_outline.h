/* The functions of a PTX text: where each lies, what it does, and which others it uses. */
#pragma once

#include "probe/code/ptx.h"

enum ptx_effect {
    EFFECT_VISIBLE =
        1, /* writes memory that outlives the kernel, traps, or calls something unknown */
    EFFECT_PRINT = 2,
};

struct ptx_function {
    struct ptx_token name;
    bool is_kernel, has_body;
    /* Offsets into the text, in order. Between the parameters and the body stand directives. */
    size_t start, name_end, parameters_end, body_start, end;
    size_t first_line, last_line; /* counted from 1 */
    size_t parameter_bytes;
    unsigned effects; /* its own and those of all that it uses */
    /* Its first own instruction that depends on how the threads of a warp are scheduled. */
    struct ptx_token warp_sync;
    /* The functions that call it or take its address, as indices. */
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
 * Passes a property from functions to all their users. `pass` says whether that changed the user.
 * False if memory ran out.
 */
bool ptx_outline_spread(const struct ptx_outline *outline,
                        bool (*pass)(void *context, size_t from, size_t user), void *context);

/* The first instruction on a line of a function, or failing that its first word. */
struct ptx_token ptx_instruction_at(const struct ptx_outline *outline,
                                    const struct ptx_function *function, size_t line);
