/*
 * A package group holds the files that are replaced together: those of one package and of the CUDA
 * libraries that it brought (see main_package_of). A file without a package, or one
 * that the user named, is a group of its own.
 */
#pragma once

#include "base/text.h"
#include "cli/check/rules/check.h"
#include "cli/common/alloc.h"

struct package_group {
    const struct package *package; /* the main package, or NULL */
    size_t other_packages;
    bool is_cuda;                   /* It holds CUDA's packages, and nothing says who needs them. */
    bool blocks;                    /* One of its rows keeps the answer from being "runs". */
    bool has_namesake;              /* The input holds the same release in another place too. */
    const struct check_row **files; /* the first row of each file */
    size_t count;
    /* The group whose replacement replaces this one too, as torch's does torchvision; or NULL. */
    const struct package_group *follows;
    UT_hash_handle hh;
    char name[];
};

struct grouped_input {
    const struct input_file *first;
    struct package_group *whole;  /* all of its files that have a verdict */
    struct package_group *groups; /* a hash table: those that block first, and then by name */
};

struct package_groups {
    struct grouped_input *inputs; /* those that block first, and then by name */
    size_t count;
};

/* With `by_file`, every file is a group of its own. The groups borrow from `check`. */
void package_groups_init(const struct check *check, bool by_file, struct package_groups *ret);
void package_groups_deinit(struct package_groups *groups);

/* Adds the site or the wheel that holds a row's file, which tells two copies of a package apart. */
void package_place(struct text *out, const struct check_row *row);
