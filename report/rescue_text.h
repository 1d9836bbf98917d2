/* Describes rescues, and why one was refused. Only the rescue_announcement functions end a line. */
#pragma once

#include "base/text.h"
#include "policy/rescue/compile.h"

/* Says why a kernel must not be launched, which allowance would permit it, and at what risk. */
void describe_loss(struct text *out, const struct loss_reason *reason);

/* Says why a unit was not rescued. If each kernel has its own reason, it gives that of `symbol`. */
void describe_refusal(struct text *out, const struct rescue_result *result, const char *symbol);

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
