/* Paths, small files and folders. Strings are the caller's to free, and NULL on any failure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

__attribute__((format(printf, 1, 2))) char *string_printf(const char *format, ...);

/* What follows the last slash. */
const char *path_name(const char *path);

/* "." for a bare name. */
char *path_folder(const char *path);

bool path_exists(const char *folder, const char *name);

bool string_starts(const char *string, const char *prefix);
bool string_ends(const char *string, const char *suffix);

/* Copies at most `length` bytes, and as many as fit. */
void string_copy(char *to, size_t size, const char *from, size_t length);

/* Copies the rest of the line after `key`. False if that is empty, or `text` is NULL. */
bool string_copy_field(char *to, size_t size, const char *text, const char *key);

/* A whole regular file, those of /proc too, with a NUL after it. `size_ret` may be NULL. */
char *file_read(const char *folder, const char *name, size_t *size_ret);

/* Returning false ends the walk. */
typedef bool name_visitor(void *context, const char *name);

/* In no particular order, and without hidden names. False if the visitor ended the walk. */
bool folder_each(const char *folder, name_visitor *visit, void *context);
