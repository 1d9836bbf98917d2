/*
 * A group collects the files of one input during a scan. Inputs get their numbers and names only at
 * the end, because a tarball shows its images when it has been read.
 */
#pragma once

#include "cli/input/input_file.h"

struct input_group {
    enum input_kind kind;
    char *path;                   /* what the user gave, or the tarball or folder of an image */
    char tag[513], platform[128]; /* of an image; either may be "" */
    struct words environment;
    bool in_apptainer;
    struct input_file *files;
    struct input_group *prev, *next;
};

struct input_group *input_group_create(enum input_kind kind, const char *path);

/* Adds and returns a file that stands for the whole input, and has no result. */
struct input_file *input_group_add_self(struct input_group *group);

/*
 * Frees a list of groups, and returns their files with all that they take from their input.
 * No two inputs get the same name.
 */
struct input_file *input_groups_dissolve(struct input_group *groups);
