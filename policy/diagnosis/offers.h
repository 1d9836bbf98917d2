/*
 * What the files that offer remedies share. A function named offer_* that returns false has found
 * that its remedy does not apply. `lowest` and `highest` are CUDA versions, or 0 for an open end.
 */
#pragma once

#include "base/string.h"
#include "policy/diagnosis/remedy.h"
#include "policy/tables/releases.h"

#define IN_DEFINITION "in the definition file's "
#define IN_DOCKERFILE "in the image's Dockerfile: "

/* These add a remedy to the list, and return the text in which the caller is to word it. */
struct text *offer(struct remedies *list, bool guess);
struct text *offer_to_replace(struct remedies *list, const struct package *package, bool guess);

/* Adds a blank and one argument of a command, which is formatted and then quoted. */
__attribute__((format(printf, 2, 3))) void add_argument(struct text *out, const char *format, ...);

/* Returns the GPU with the oldest driver that could run the diagnosis's own GPU, or NULL. */
const struct device *gpu_with_oldest_driver(const struct diagnosis *d);

/* search_remedy.c has `kimg fix`, which searches the main package's releases. */
bool offer_search(struct remedies *list, bool guess);

/* package_remedy.c has the commands for package managers. */
bool offer_other_release(struct remedies *list, bool may_search);
bool offer_variant(struct remedies *list, const struct package *package);
bool offer_compiler_package(struct remedies *list, unsigned lowest, unsigned highest);
bool offer_libraries(struct remedies *list);
void offer_upgrade(struct remedies *list);
void offer_cuda_build(struct remedies *list);
void offer_reinstall(struct remedies *list);

/* installation_remedy.c has what changes the driver, the loader's path or a container image. */
void offer_newer_driver(struct remedies *list);
void offer_for_image(struct remedies *list);
void offer_for_old_driver(struct remedies *list);
void offer_for_missing_driver(struct remedies *list);
void offer_for_shadowed_driver(struct remedies *list);
void offer_for_missing_library(struct remedies *list);
