/*
 * Reads the inputs of `kimg check` or a preflight, and has the rules judge each file for each GPU.
 * It gathers what they and the remedies need from this machine: its CUDA libraries and compilers,
 * and the environments in which the files lie.
 */
#pragma once

#include "cli/check/rules/check.h"
#include "cli/input/input_scan.h"
#include "probe/package/site.h"

/* It must not be moved once it has run. */
struct check_run {
    /* The caller sets these, and the first part of `check`. */
    struct check check;
    struct input_scan scan;  /* If it is given `files` with summaries, no path is read. */
    const struct site *site; /* It says who requires whom among them, or is NULL. */
    struct inputs inputs;
    /* So many of the first paths will run here, so their CUDA libraries must be found. */
    size_t started_count;
    bool forecast, ptx_only;                                        /* --jit and --ptx-only */
    void (*advance)(void *context, uint64_t bytes, uint64_t total); /* may be NULL */

    struct forecast_tool *tools; /* one per device, or NULL */
    struct summary_options options;
    struct file_visitor visitor;
    struct sites sites;
};

/* The rows borrow from the files of `scan`, which the run frees. */
void check_files(struct check_run *run);
void check_run_deinit(struct check_run *run);
