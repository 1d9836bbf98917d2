/* Many processes' report lines, as one entry for each cause and file. For the CLI only. */
#pragma once

#include "probe/cli/report_files.h"
#include "probe/machine/device.h"
#include "report/cli/ci_report.h"

/* The sets are JSON objects of which only the keys count; they keep their order. */
struct merged {
    enum level level;
    const char *cause, *file; /* `file` may be NULL */
    bool rescued;
    json_t *cases; /* for each kind of GPU and summary, the first of its gravest lines */
    json_t *hosts, *ranks, *failed_ranks, *processes, *kernels;
};

/* With --device: the distinct kernels that were launched, by how they fare on one GPU. */
struct device_counts {
    struct device device;
    size_t counts[LEVEL_COUNT];
};

/* Zero is empty. */
struct merge {
    struct merged *entries;
    size_t count;
    json_t *places; /* each entry's index, by its key */
    struct device_counts *devices;
    size_t device_count;
    size_t files, lines, kernel_lines, skipped_lines, unreadable_files;
};

void merge_deinit(struct merge *merge);

/* `line` has a cause; `origin`, which may be the same, has the host, pid and rank. */
void merge_add(struct merge *merge, json_t *line, const json_t *origin, enum level level);

/* Puts the gravest entries first. Nothing can be added afterwards. */
void merge_sort(struct merge *merge);

/* Why the reports may not tell the whole story; or NULL. */
const char *merge_doubt(const struct merge *merge);

enum level merge_level(const struct merge *merge);

/* The numbers in a set of ranks, in order, to free. */
long long *merge_sorted_ranks(json_t *ranks);

void merge_ci_report(const struct merge *merge, struct ci_report *ret);
void merge_json(struct text *out, const struct merge *merge);
