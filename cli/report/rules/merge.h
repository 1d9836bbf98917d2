/*
 * `kimg report` merges the report lines of many processes into one entry for each cause and file.
 * With --device, each launched kernel is replayed into the line that the shim would write on that
 * GPU, and merges like any other. Anything that could not be read may have been an
 * error, so the answer is then never that all is well.
 */
#pragma once

#include "cli/common/level.h"
#include "cli/input/report_files.h"
#include "probe/machine/device.h"

/* With --device, this counts the distinct launched kernels by their result on one GPU. */
struct device_counts {
    struct device device;
    size_t counts[LEVEL_COUNT];
};

/* A zeroed struct is an empty merge. */
struct merge {
    json_t *entries; /* After merge_finish, these are the "entries" of docs/reports.md. */
    struct device_counts *devices;
    size_t device_count;
    size_t files, kernel_lines, skipped_lines, unreadable_files;
};

void merge_deinit(struct merge *merge);

/* `line` gives the cause. `origin`, which may be the same line, gives the host, pid and rank. */
void merge_add(struct merge *merge, json_t *line, const json_t *origin);

/* Puts the most serious entries first. Nothing can be added afterwards. */
void merge_finish(struct merge *merge);

/* Returns why the reports may be incomplete, or NULL. */
const char *merge_doubt(const struct merge *merge);

enum level merge_level(const struct merge *merge);
enum level merge_level_of_entry(const json_t *entry);

/* `line` is of type "diagnosis" or "rescue", or comes from replay_kernel. */
enum level merge_level_of_line(const json_t *line);

/*
 * replay.c defines this. It judges a line of type "kernel" for another GPU, and returns a new line
 * without a type, which is empty if the kernel runs.
 */
json_t *replay_kernel(const json_t *line, const struct device *device);
