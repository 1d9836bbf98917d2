/* Describes rescues, and why one was refused. Only the rescue_announcement functions end a line. */
#pragma once

#include "base/text.h"
#include "policy/rescue/compile.h"

/*
 * Says why a unit was refused or, with no refusal, why a kernel must not be launched. It names any
 * allowance that would lift this, and the risk.
 */
void describe_refusal_or_loss(struct text *out, enum refusal refusal,
                              const struct loss_reason *reason);

/* Adds the `rescue_note` of a diagnosis, for a unit that failed although a rescue was planned. */
void describe_failed_rescue(struct text *out, const struct rescue_result *result,
                            const char *symbol);

/* Adds the `rescue_note` of a diagnosis, for a lost kernel that `call` was about to launch. */
void describe_stopped_launch(struct text *out, const char *call, const struct loss_reason *reason);

/* These announce a rescue, on stderr and as a report line. `file` may be NULL. */
void rescue_announcement_text(struct text *out, const struct rescue_result *result,
                              const char *file, bool in_memory);
void rescue_announcement_line(struct text *out, const struct rescue_result *result,
                              const char *file, bool in_memory);
