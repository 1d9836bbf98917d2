/*
 * Finds messages in text that has been through terminals, logs and bug trackers.
 *
 * A pattern is a message as its program prints it, and starts with a fixed character. It matches
 * whole words only, whatever their case, wherever the lines were broken, and with or without its
 * quotes. Braces stand for the parts that vary:
 *
 *     {gpu} {lowest} {highest}    a compute capability: sm_86, 86 or 8.6
 *     {target}                    an architecture as compilers take it: sm_90a, compute_86
 *     {built}                     one or more of either
 *     {isa} {reader_isa} {cuda}   a version: 12.4
 *     {library}                   a shared library's name after its "lib": cudart.so.12
 *     {}                          any one word
 */
#pragma once

#include "base/text.h"
#include "probe/code/image_types.h"

#define STATED_BUILT_LIMIT 32

/* These are the values of a pattern's braces. Each is zero until a match fills it. */
struct stated {
    struct image gpu, lowest, highest, target, built[STATED_BUILT_LIMIT]; /* compute_NN is PTX. */
    size_t built_count;
    unsigned isa, reader_isa, cuda;
    char library[48]; /* with its "lib" */
};

/*
 * Adds the printable ASCII of `raw` without colours, quotes and the marks of quoted lines. One
 * space or line break is left between words. The functions below need their text in this form.
 */
void pasted_clean(struct text *out, const char *raw);

/*
 * Returns the end of `pattern` if it stands at `at`, or NULL. Adds to `built`, and sets those other
 * values of `stated` that are still zero, even if the match fails. `at` and `stated` may be NULL.
 */
const char *pasted_match(const char *at, const char *pattern, struct stated *stated);

/* Returns the start of the first match at or after `from`, which points into `text`, or NULL. */
const char *pasted_find(const char *text, const char *from, const char *pattern);

bool pasted_holds(const char *text, const char *pattern);

/* Whether the text is the pattern and nothing more, but for a full stop. */
bool pasted_is(const char *text, const char *pattern);
