/*
 * An outline lists the functions of a PTX text: where each lies, which effects it has, and which
 * others use it. A rescue marks those that are lost, and ptx_edit writes the text without them.
 */
#pragma once

#include "base/hash.h"
#include "policy/rescue/plan.h"
#include "probe/code/ptx.h"

#include <utlist.h>

enum ptx_effect {
    /* The function writes memory that outlives the kernel, traps, or calls something unknown. */
    EFFECT_VISIBLE = 1,
    EFFECT_PRINT = 2,
};

enum cut {
    CUT_NONE,
    CUT_BODY,       /* The body becomes a trap, and the symbol still resolves. */
    CUT_PARAMETERS, /* The parameter list goes too, for a kernel that is rejected over it. */
};

struct ptx_function {
    UT_hash_handle hh;
    struct ptx_function *prev, *next; /* among the definitions */
    struct ptx_function *next_queued;
    struct ptx_token name;
    bool is_kernel, is_external, has_body, is_queued;
    /* These offsets into the text are in rising order. Directives may precede the body. */
    size_t start, name_end, parameters_end, body_start, end;
    size_t first_line, last_line; /* counted from 1 */
    size_t parameter_bytes;
    unsigned effects; /* its own and those of all that it uses */
    /* This is its first instruction that depends on how the threads of a warp are scheduled. */
    struct ptx_token warp_sync;
    struct ptx_function **users; /* They call it or take its address. */
    size_t user_count;
    struct loss_reason loss;
    enum cut cut, checked_cut; /* The second is what the compiler last saw. */
};

struct ptx_outline {
    struct cursor text; /* without any NUL */
    struct ptx_header header;
    struct ptx_function *functions;   /* by name, and in the order of their first mention */
    struct ptx_function *definitions; /* those with a body, in the order of the text */
    size_t line_count;
    struct ptx_token unresolved; /* the first symbol that only a link could supply */
    bool launches_kernels;
};

/* `ret` borrows the text, and is safe to deinit whatever the result. */
enum read_result ptx_outline_init(struct cursor text, struct ptx_outline *ret);
void ptx_outline_deinit(struct ptx_outline *outline);

/* Passes each function's effects and its loss on to all that use it, however indirectly. */
void ptx_outline_spread(struct ptx_outline *outline);

/* Returns the first instruction on a line of `function`, or else the line's first word. */
struct ptx_token ptx_instruction_at(const struct ptx_outline *outline,
                                    const struct ptx_function *function, size_t line);

/*
 * Writes the text with the ISA and the target of `image`, with each function's cut, and then
 * `appendix`. Every line keeps its number, and a NUL follows. Returns false if memory ran out.
 */
bool ptx_edit(const struct ptx_outline *outline, const struct image *image, const char *appendix,
              struct blob *ret);
