/*
 * A root cause is the set of a check's faults that one remedy removes. A wrong build of PyTorch
 * fails in dozens of files of a dozen packages, on several GPUs, and is one root cause. Every
 * output format and `kimg fix` start from these. A warning is no fault, and belongs to none.
 */
#pragma once

#include "cli/check/rules/file_groups.h"

struct root_cause {
    size_t index; /* its place in the list, from 0 */
    /* The package to replace, which may have brought the faulty one; NULL if there is none. */
    const struct package *package;
    const struct check_row *main;    /* the row that shows it best, on the first GPU that has it */
    const struct check_row **on_gpu; /* such a row for each of the check's GPUs, or NULL */
    const struct check_row **rows;   /* all of its rows, in the order of the check's */
    size_t count;
    UT_hash_handle hh;
    char name[];
};

/* Sets the check's `root_causes`, and each row's. The check must have its groups. */
void root_causes_find(struct check *check);
void root_causes_free(struct root_cause *causes);

/* Whether the fault is the machine's or the image's, so that no file or package is to blame. */
bool row_blames_machine(const struct check_row *row);
