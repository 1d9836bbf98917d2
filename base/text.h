/*
 * A growing string. Running out of memory sets `failed` and makes later additions do nothing, so
 * callers test once, at the end. Zero is a valid empty text.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct text {
    char *bytes;
    size_t length, capacity;
    bool failed;
};

void text_deinit(struct text *text);

/* Empties it and keeps the memory. */
void text_clear(struct text *text);

/* Never NULL. */
const char *text_string(const struct text *text);

void text_add(struct text *text, const char *string);
void text_add_bytes(struct text *text, const char *bytes, size_t length);
__attribute__((format(printf, 2, 3))) void text_printf(struct text *text, const char *format, ...);

/*
 * Adds someone else's string so that it stays inert text on one line: control characters, marks
 * that reorder text, and invalid UTF-8 become \xNN.
 */
void text_add_safe(struct text *text, const char *string);

/* The length of the valid UTF-8 character at the start of a non-empty string, or 0. */
size_t utf8_decode(const char *string, unsigned *code_ret);
