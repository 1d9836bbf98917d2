/*
 * The remedies for a diagnosis. Nothing is offered that the evidence rules out. Each is worded
 * where it is chosen, in one line that is safe for a terminal, with commands quoted for a shell.
 */
#pragma once

#include "base/text.h"
#include "policy/diagnosis/diagnosis.h"
#include "policy/tables/build_flags.h"

#define REMEDY_LIMIT 8

struct remedy {
    bool guess;                    /* It is worth a try, but not known to work. */
    const struct package *package; /* the one that a command replaces */
    struct text words;
};

struct remedies {
    const struct diagnosis *d;
    struct remedy items[REMEDY_LIMIT]; /* The most useful one comes first. */
    size_t count;
    bool has_search;
    struct text discarded; /* A remedy that is not offered after all is worded here, unseen. */
};

/* `ret` borrows from `diagnosis`. */
void remedies_init(const struct diagnosis *diagnosis, struct remedies *ret);
void remedies_deinit(struct remedies *remedies);

/* Adds the flag, set for the diagnosis's GPUs that this range of toolkits serves. 0 is open. */
void describe_build_setting(struct text *out, const struct diagnosis *d,
                            const struct build_flag *flag, unsigned lowest, unsigned highest);

/* Adds `lead` and " CUDA 11.0 to 12.9". 0 leaves that end open, and with both it adds nothing. */
void describe_cuda_range(struct text *out, const char *lead, unsigned lowest, unsigned highest);

/* Adds "a driver for CUDA 12.4 (550.54.14) or later". */
void describe_driver_for(struct text *out, unsigned cuda);

/* Does the same, but names the last branch for a GPU that has one, and JetPack for a Jetson. */
void describe_driver_for_gpu(struct text *out, unsigned cuda, unsigned arch);

/*
 * CUDA's libraries and compilers come with the package that requires them, and are replaced with
 * it. Returns that main package, or else `package` itself. Either argument may be NULL.
 */
const struct package *main_package_of(const struct site *site, const struct package *package);
