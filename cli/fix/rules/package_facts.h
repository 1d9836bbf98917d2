/* What is known of packages and toolkits. It chooses what is tried, and never decides a verdict. */
#pragma once

#include "cli/input/project/project.h"
#include "policy/diagnosis/torch_wheels.h"

/* Each build of these goes with one build of torch, whether or not its requirements say so. */
#define TORCH_COMPANIONS "torchvision torchaudio"

/* `cuda` is the release that built it, or 0. */
struct package torch_package_of(const struct project *project, const struct package_file *torch,
                                unsigned cuda);

/* Whether the release is one of torch that by the tables lacks one of the GPUs. */
bool torch_is_ruled_out(const struct project *project, const struct package_file *release);

/* Returns the one of `offered` that goes with this release of torch, or NULL. */
const struct package_file *torch_companion_for(const struct package_file *torch,
                                               struct package_files offered);

/* Returns the package's name for another CUDA that may fit, or NULL. */
const char *other_name_of(const char *name, const struct device_list *list);

/* Returns the extras that bring the package's CUDA libraries, with commas between them, or NULL. */
const char *cuda_extras_of(const struct package_file *package);

/* Whether the two are variants that write to the same paths. */
bool packages_share_files(const char *a, const char *b);

/* 0 leaves that end open. */
struct cuda_range {
    unsigned lowest, highest;
};

/* Returns the releases that can target all of the GPUs, and that their drivers support in full. */
struct cuda_range cuda_range_for(const struct project *project);
