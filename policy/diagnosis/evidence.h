/* Adds the facts that are worth reading only once a diagnosis is going to be shown. */
#pragma once

#include "policy/diagnosis/diagnosis.h"

/* Holds what the diagnosis borrows. */
struct evidence {
    struct package package;
    struct driver driver;
};

/*
 * For a concluded diagnosis; facts that it has already are kept. `libcuda` is the path of the one
 * in use, or NULL to look for it. What cannot be read is left out.
 */
void evidence_gather(struct evidence *evidence, struct diagnosis *diagnosis, const char *libcuda);
void evidence_deinit(struct evidence *evidence);
