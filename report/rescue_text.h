/* Rescues, and why one was refused. None of these ends its line. */
#pragma once

#include "base/text.h"
#include "policy/rescue/compile.h"

/* "compute_70 PTX retargeted to sm_50" */
void describe_rescue(struct text *out, const struct rescue_result *result);

/* Why a kernel must not be launched, with the word that would permit it and the risk. */
void describe_loss(struct text *out, const struct loss_reason *obstacle);

/* Why there was no rescue; in terms of `symbol`, which may be NULL, if each kernel has a reason. */
void describe_refusal(struct text *out, const struct rescue_result *result, const char *symbol);

/* The members of a report line of type "rescue". */
void json_put_rescue(struct text *out, const struct rescue_result *result);
