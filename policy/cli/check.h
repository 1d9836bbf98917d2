/* The whole of `kimg check`: each file of some paths against each GPU. report/ words the result. */
#pragma once

#include "policy/cli/file_verdict.h"
#include "policy/cli/forecast.h"
#include "policy/diagnosis/evidence.h"
#include "probe/cli/input/input_scan.h"

struct check_request {
    char *const *paths;
    size_t path_count;
    size_t started_count; /* the first paths, which would start in this very environment */
    const struct device *devices;
    size_t device_count;
    const struct forecaster *forecasters; /* one per device; NULL for no forecasts */
    char *const *ignored;                 /* globs */
    size_t ignored_count;
    void (*advance)(void *context, uint64_t bytes, uint64_t total); /* may be NULL */
};

struct check_row {
    const struct input_file *file;
    const struct device *device;
    struct file_verdict verdict;
    const struct forecast *forecast; /* NULL if none was asked for, or no kernel needs one */
    const char *warning_reason;      /* why a bad verdict is only a warning, or NULL */
    struct diagnosis diagnosis; /* its cause is CAUSE_NONE unless the file fails or is damaged */
    struct unit wreck;          /* stands in for the unit if the file as a whole is damaged */
    struct evidence evidence;
    struct absent_library {
        char *name;
        struct library_versions on_disk;
    } * absent; /* without which the program cannot start, or NULL */
};

enum check_answer {
    CHECK_RUNS,
    CHECK_FAILS,
    CHECK_CANNOT_TELL,
};

/* It must not be moved, and borrows from the request. */
struct check {
    struct check_request request;
    struct check_row *rows; /* for each file in turn, one row for each device */
    size_t row_count;
    enum check_answer answer;
    bool found_code;
    struct file_visitor visitor;
    struct input_scan scan;
};

void check_init(const struct check_request *request, struct check *ret);
void check_deinit(struct check *check);

/* Whether the row stands between the inputs and a "yes". */
static inline bool check_row_blocks(const struct check_row *row)
{
    return row->verdict.kind > VERDICT_SPECIALISED && !row->warning_reason;
}
