/* A remedy as one line, safe for a terminal and with any command quoted for a shell. */
#pragma once

#include "base/text.h"
#include "policy/diagnosis/remedy.h"

void describe_remedy(struct text *out, const struct diagnosis *diagnosis,
                     const struct remedy *remedy);

/* "torch 2.8.0+cu128 (pip)" */
void describe_package(struct text *out, const struct package *package);
