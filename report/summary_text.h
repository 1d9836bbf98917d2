/* The one-line summary of each cause. */
#pragma once

#include "base/text.h"
#include "policy/diagnosis/diagnosis.h"

/* Adds what follows "error[cause]: ", without a line end. It makes sense on its own. */
void diagnosis_summary(struct text *out, const struct diagnosis *diagnosis);
