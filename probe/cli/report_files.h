/* Reads the shim's report files, whichever release wrote them. For the CLI only. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct report_reader {
    /* Gets each line as an object, which it may keep with json_incref. */
    void (*take)(void *context, json_t *line);
    /* Hears of each line that is skipped; or, with a `line` of 0, of a file that cannot be read. */
    void (*skip)(void *context, const char *path, size_t line, const char *why);
    void *context;
};

/* `path` is a file, or a folder with kimg-*.jsonl at any depth. Returns how many were read. */
size_t report_files_read(const char *path, const struct report_reader *reader);

/* The string at `key`, then at `inner` if that is not NULL; or NULL. */
const char *report_string(const json_t *object, const char *key, const char *inner);
