/* An extractor takes one value out of a text. Only one thread may use it. */
#pragma once

#include <regex.h>
#include <stdbool.h>

/* Only this much of a text is searched, since regexec is slow on a long one. */
#define EXTRACT_SIZE 512

struct extractor {
    const char *keyword;                /* It is tried only on a text that has this, in any case. */
    const char *before, *value, *after; /* three extended regular expressions in a row */
    int flags;                          /* REG_ICASE or 0 */
    regex_t regex;                      /* It is compiled when it is first needed, and kept. */
    size_t group;                       /* that of the value; 0 until then */
};

/* Copies what `value` matches. Returns false, and leaves `ret` alone, if there is no match. */
bool extract(struct extractor *extractor, const char *text, char ret[EXTRACT_SIZE]);
