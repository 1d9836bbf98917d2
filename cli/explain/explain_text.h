/* The output of `kimg explain`. */
#pragma once

#include "base/text.h"
#include "cli/explain/rules/explanation.h"

/* Adds a headline and its rows. Only numbers are taken from the user's text. */
void describe_advice(struct text *out, const struct message_match *match);

/* Adds pip's arguments for the wheel, quoted for any shell. */
void describe_torch_wheel(struct text *out, const struct wheel *wheel);

/* Adds the error, then the advice for each known message, and then the causes. */
void describe_explanation(struct text *out, const struct explanation *explanation);

/* Adds the report's facts, the likely cause and the next step. `file` is the report's name. */
void describe_findings(struct text *out, const struct explanation *explanation,
                       const struct bug_report *report, const struct likely_cause *likely,
                       const char *file);

/* Adds all of that as a reply in Markdown. */
void describe_findings_as_reply(struct text *out, const struct explanation *explanation,
                                const struct bug_report *report, const struct likely_cause *likely);

/* Lists every cause with its title. */
void explain_all(struct text *out);
