/*
 * The result of `kimg check`: a row for each file and GPU, and one answer for them all.
 * cli/check_files.c reads the files and hands them over.
 */
#pragma once

#include "policy/cli/file_verdict.h"
#include "policy/cli/forecast.h"
#include "policy/cli/level.h"
#include "policy/diagnosis/diagnosis.h"
#include "probe/cli/input/input_file.h"

/* The `result` of each input file that has device code. */
struct judged_file {
    struct file_units units;
    struct forecast *forecasts; /* one per device, or NULL */
    /* If the file is a program that cannot start here, these are the library and its versions. */
    char *missing;
    struct library_versions *on_disk;
    struct file_verdict verdicts[]; /* one per device */
};

struct check_row {
    const struct input_file *file;
    const struct device *device;
    struct file_verdict verdict;
    const struct forecast *forecast; /* NULL if none was asked for, or no kernel needs one */
    const char *missing;             /* a library without which the program cannot start, or NULL */
    const char *warning_reason;      /* why a bad verdict is only a warning, or NULL */
    struct diagnosis diagnosis;  /* Its cause is CAUSE_NONE unless the file fails or is damaged. */
    struct unit damaged_unit;    /* It stands for the unit if the file as a whole is damaged. */
    struct file_context context; /* The caller may fill this in for `diagnosis` to borrow. */
};

enum check_answer {
    CHECK_RUNS,
    CHECK_FAILS,
    CHECK_CANNOT_TELL,
};

struct check {
    /* The caller sets these. */
    const struct device *devices;
    size_t device_count;
    char *const *ignored; /* the globs of --ignore */
    size_t ignored_count;

    /* check_conclude sets these, and the caller frees `rows`. */
    struct check_row *rows; /* for each file in turn, one row for each device */
    size_t row_count;
    enum check_answer answer;
    bool found_code;
};

/* The rows borrow from the list of `files`. */
void check_conclude(struct check *check, const struct input_file *files);

/* Whether the row keeps the answer from being CHECK_RUNS. */
static inline bool check_row_blocks(const struct check_row *row)
{
    return row->verdict.kind > VERDICT_SPECIALISED && !row->warning_reason;
}

enum level check_row_level(const struct check_row *row);
