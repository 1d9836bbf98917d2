/* The output of `kimg explain`. */
#pragma once

#include "base/text.h"
#include "policy/cli/symptom.h"

void explain_symptom(struct text *out, const struct symptom *symptom);

/* Lists every cause with its title. */
void explain_all(struct text *out);
