/*
 * The rules of `kimg check` work on summaries of files, and touch nothing else. Each file and GPU
 * gets a row with the verdict on its device code. machine_faults.h then adds what else keeps the
 * file from running, and some faults become warnings. Last, file_groups.h groups the files by input
 * and package, and root_causes.h groups the faults by remedy.
 */
#pragma once

#include "cli/check/rules/container.h"
#include "cli/check/rules/forecast.h"
#include "cli/common/level.h"
#include "cli/input/summary/file_summary.h"
#include "policy/diagnosis/diagnosis.h"

/* This GPU is later than every generation, so only plain PTX fits it. */
#define FUTURE_ARCH 399
#define FUTURE_GPU ((const struct device){.index = -1, .arch = FUTURE_ARCH})

struct check_row {
    const struct input_file *file;
    const struct device *device;
    struct file_verdict verdict;
    bool has_code;                   /* It has device code, or cannot be read. */
    const struct forecast *forecast; /* NULL if none was asked for, or no kernel needs one */
    const char *warning_reason;      /* why a bad verdict is only a warning, or NULL */
    /* Its cause is CAUSE_NONE unless the file fails or is damaged. Its device is an image's own. */
    struct diagnosis diagnosis;
    /* `diagnosis` repeats this one, unless a fault of the code comes first. */
    struct diagnosis machine_fault;
    const char *machine_warning;    /* why that fault is only a warning, or NULL */
    struct container_fit container; /* It is zeroed outside an image. */
    struct unit damaged_unit;       /* It stands for the unit if the file as a whole is damaged. */
    struct root_cause *root_cause;  /* NULL unless it is a fault */
    bool is_replaced;               /* A root cause replaces its package on this GPU. */

    /* The caller may set these and the diagnosis's site before check_conclude. */
    bool in_environment;  /* Its input is an environment or an image, and has been read whole. */
    struct words missing; /* CUDA's libraries that it or its package links and nothing provides */
    struct row_details *details; /* The caller frees it. */
};

enum check_answer {
    CHECK_RUNS,
    CHECK_FAILS,
    CHECK_CANNOT_TELL,
};

enum gate {
    GATE_STRICT,
    GATE_CUBIN,
    GATE_PTX,
    GATE_BASELINE,
    GATE_COUNT,
};

/* What is asked of the inputs beyond that they run; see cli/check/rules/gate/gates.h. */
struct gates {
    bool on[GATE_COUNT];
    const char *baseline;   /* the old release's path, or NULL */
    struct input_file *old; /* its files */
    bool without_devices;   /* Only the gates were asked for, so the check's rows are not shown. */
    bool compares_named_gpus;    /* The baseline is compared on the check's GPUs, and not on all. */
    struct device oldest_driver; /* Otherwise each GPU gets the driver of this one. */

    /* gates_conclude sets these. */
    struct finding *findings;
    size_t finding_count;
    enum level outcomes[GATE_COUNT]; /* of those that are on */
    bool overrule;          /* The check's answer would be CHECK_RUNS without them, and is not. */
    bool lacks_old_drivers; /* The baseline's listing does not say which drivers it needs. */
};

enum library_place {
    LIBRARY_ABSENT,
    LIBRARY_OFF_PATH, /* It is in one of CUDA's usual folders, where the loader does not look. */
    LIBRARY_FOUND,
};

struct check {
    /* The caller sets these. */
    const struct device *devices;
    size_t device_count;
    char *const *ignored; /* the globs of --ignore */
    size_t ignored_count;
    bool is_preflight; /* A failure keeps a program from starting. */
    bool quick;        /* Images are judged by their headers, and damage is not looked for. */
    bool by_file;      /* Each file is a group, and has a root cause of its own on each GPU. */
    /* The inputs are some wheels of an environment, each checked alone. */
    bool is_partial_install;
    bool is_dependency; /* A package that is not among them requires them. */
    struct gates gates;
    /* The file of -r, and the quoted options that go with it, each after a blank; or NULL. */
    const char *project, *project_options;
    const struct package_files *packages; /* what that file would install, or NULL */
    /* This looks on the machine for a library that a file links. */
    enum library_place (*find_library)(const char *name, const struct check_row *user);

    /* check_add_rows and check_conclude set these. */
    struct check_row *rows; /* for each file in turn, one row for each device */
    size_t row_count;
    struct file_group *whole;       /* Its parts are the inputs. */
    struct file_group *inputs;      /* a list of those, in the order in which they were given */
    struct root_cause *root_causes; /* a hash table, which `hh.next` walks in order */
    enum check_answer answer;
    bool found_code;
};

/* This loops over the rows of every file for the GPU of `row`, which is among them. */
#define EACH_ROW_OF_DEVICE(name, check, row)                                                  \
    for (const struct check_row *(name) = (check)->rows + ((row)->device - (check)->devices); \
         (name) < (check)->rows + (check)->row_count; (name) += (check)->device_count)

/* Files that belong to no package share one if they are in the same input. */
static inline bool check_rows_share_package(const struct check_row *a, const struct check_row *b)
{
    const struct package *own = a->file->package, *other = b->file->package;
    return a->file->input == b->file->input &&
           (own && other ? strcmp(own->name, other->name) == 0 : own == other);
}

/* Whether the row keeps the answer from being CHECK_RUNS. */
static inline bool check_row_blocks(const struct check_row *row)
{
    return row->verdict.kind > VERDICT_SPECIALISED && !row->warning_reason;
}

static inline enum level check_row_level(const struct check_row *row)
{
    if (row->warning_reason)
        return LEVEL_WARNING;
    if (!check_row_blocks(row))
        return LEVEL_PASS;
    return verdict_fails(row->verdict.kind) ? LEVEL_FAILURE : LEVEL_UNKNOWN;
}

/* Adds the rows with their verdicts. They borrow from the list of `files`. */
void check_add_rows(struct check *check, const struct input_file *files);

/* Adds the other faults, the warnings, the groups and the root causes, and sets the answer. */
void check_conclude(struct check *check);
void check_deinit(struct check *check);
