/*
 * A check's files with a verdict form a tree of groups: the whole check, its inputs, and in each of
 * those the files that are replaced together. These are the files of one package and of the CUDA
 * libraries that it brought (see main_package_of). A file without a package, or one that the user
 * named, is a group of its own.
 */
#pragma once

#include "base/text.h"
#include "cli/check/rules/check.h"
#include "cli/common/alloc.h"

struct file_group {
    struct check_row **files; /* the first row of each file */
    size_t count;
    bool has_code;            /* One of its rows has. */
    bool blocks;              /* One of its rows keeps the answer from being "runs". */
    struct file_group *parts; /* a hash table: those that block first, and then by name */

    /* An input has these. */
    const struct input_file *first; /* It may have no verdict. */
    struct file_group *prev, *next;

    /* The parts of an input have these. */
    const struct package *package; /* the main package, or NULL */
    size_t other_packages;
    bool is_cuda;      /* It holds CUDA's packages, and nothing says who needs them. */
    bool has_namesake; /* The input holds the same release in another place too. */
    /* The group whose replacement replaces this one too, as torch's does torchvision; or NULL. */
    const struct file_group *follows;

    UT_hash_handle hh;
    char name[];
};

/* Sets the check's `whole` and `inputs`. */
void file_groups_find(struct check *check);
void file_group_destroy(struct file_group *group);

/* The rows of a group that have a verdict on one GPU. */
struct check_tally {
    size_t files, levels[LEVEL_COUNT];
    enum level level;              /* the worst; LEVEL_UNKNOWN also if none has device code */
    const struct check_row *worst; /* NULL if the group has no files */
};

struct check_tally file_group_tally(const struct file_group *group, size_t device);

/* Adds the site or the wheel that holds a row's file, which tells two copies of a package apart. */
void package_place(struct text *out, const struct check_row *row);
