/* Rescues, and why one was refused. None of these ends its line. */
#pragma once

#include "base/text.h"
#include "policy/rescue/compile.h"

/* "compute_70 PTX retargeted to sm_50" */
void words_rescue(struct text *out, const struct attempt *attempt);

/* Why a kernel must not be launched, with the word that would permit it and the risk. */
void words_obstacle(struct text *out, const struct obstacle *obstacle);

/* Why there was no rescue; in terms of `symbol`, which may be NULL, if each kernel has a reason. */
void words_refusal(struct text *out, const struct attempt *attempt, const char *symbol);

/* The members of a report line of type "rescue". */
void json_put_attempt(struct text *out, const struct attempt *attempt);
