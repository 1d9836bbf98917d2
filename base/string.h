/* These helpers work on NUL-terminated strings. */
#pragma once

#include "base/cleanup.h"

#include <stdbool.h>
#include <string.h>

/* Unlike those of <ctype.h>, these two do not depend on the host program's locale. */
static inline bool ascii_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool ascii_is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

/* Returns a new string for the caller to free, or NULL if memory ran out. */
__attribute__((format(printf, 1, 2))) char *string_printf(const char *format, ...);

bool string_starts(const char *string, const char *prefix);
bool string_ends(const char *string, const char *suffix);

/* Copies at most `length` bytes, cut to fit `size` with the final NUL. */
void string_copy(char *to, size_t size, const char *from, size_t length);

/* Copies the rest of the line after `key`. Returns false if that is empty or `text` is NULL. */
bool string_copy_field(char *to, size_t size, const char *text, const char *key);

/* Whether any of the shell patterns, which spaces separate, matches `string`. Case is ignored. */
bool string_matches_any(const char *patterns, const char *string);
