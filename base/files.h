/* Paths, small files and folders. Strings are the caller's to free, and NULL on any failure. */
#pragma once

#include "base/string.h"

#include <stdbool.h>
#include <stddef.h>

/* What follows the last slash. */
const char *path_name(const char *path);

/* "." for a bare name. */
char *path_folder(const char *path);

bool path_exists(const char *folder, const char *name);

/* Creates the folders above `path`, which is changed and put back. Failures are ignored. */
void make_parent_folders(char *path, unsigned mode);

/* A whole regular file, those of /proc too, with a NUL after it. `size_ret` may be NULL. */
char *file_read(const char *folder, const char *name, size_t *size_ret);

/* Returning false ends the walk. */
typedef bool name_visitor(void *context, const char *name);

/* In no particular order, and without hidden names. False if the visitor ended the walk. */
bool folder_each(const char *folder, name_visitor *visit, void *context);
