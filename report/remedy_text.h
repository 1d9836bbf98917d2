/* Describes a remedy in one line that is safe for a terminal, with commands quoted for a shell. */
#pragma once

#include "base/text.h"
#include "policy/diagnosis/remedy.h"

void describe_remedy(struct text *out, const struct diagnosis *diagnosis,
                     const struct remedy *remedy);
