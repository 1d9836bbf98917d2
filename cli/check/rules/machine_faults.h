/*
 * Finds the faults that lie outside a file's device code: in its processor, its CUDA runtime, the
 * driver, an image's settings, its libraries, a run-time compiler, or a framework that was built
 * without CUDA.
 */
#pragma once

#include "cli/check/rules/check.h"
#include "policy/tables/gpu_kinds.h"

/* Whether a file without device code is kept for the functions below. */
bool machine_faults_need_file(const struct input_file *file, const struct host_facts *facts,
                              const struct device *devices, size_t count);

/*
 * Concludes the row's `machine_fault`, and sets its `machine_warning`. All rows must have their
 * verdicts and their missing libraries.
 */
void machine_fault_find(const struct check *check, struct check_row *row);

/* Returns the fault of a named driver that cannot run the GPU, or one with CAUSE_NONE. */
struct diagnosis driver_fault_of(const struct device *device);

/* needed_libraries.c defines these. The first adds to each row's `missing`. */
void needed_libraries_find(struct check *check);

/* Returns why a row's missing libraries may be there after all when it runs, or NULL. */
const char *needed_libraries_warning(const struct check *check, const struct check_row *row);

/* compiler_faults.c defines these. This tells whether `user`'s package would call that compiler. */
bool compiler_serves(const struct input_file *file, const struct input_file *user);

/* Concludes `d` for a row that is a compiler. Returns why it is only a warning, or NULL. */
const char *compiler_fault_of(const struct check *check, const struct check_row *row,
                              struct diagnosis *d);
