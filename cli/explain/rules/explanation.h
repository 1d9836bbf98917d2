/* Finds the causes that can lie behind an error message or a bug report, for `kimg explain`. */
#pragma once

#include "cli/explain/rules/known_messages.h"
#include "cli/explain/rules/pasted.h"
#include "cli/input/bug_report/bug_report.h"
#include "policy/diagnosis/torch_wheels.h"
#include "policy/tables/cuda_errors.h"

struct message_match {
    const struct known_message *message;
    struct stated stated; /* If the message names no target, its GPU is the target. */
    enum topic topic;     /* the message's, or a narrower one that its values call for */
    unsigned causes;      /* those of the message that its values leave possible */
    struct image fitting; /* an architecture of the build that runs on the GPU, or zero */
};

struct explanation {
    const struct cuda_error *error;            /* NULL if the text names none */
    unsigned causes;                           /* a set, as CAUSE_BIT makes it */
    struct message_match matches[TOPIC_COUNT]; /* the messages that have advice of their own */
    size_t match_count;
};

/*
 * Takes a cause's name, an error's number or name, or output as it was pasted. Returns false if it
 * is none of them. Words and numbers that other software also prints count only if they are the
 * whole text, or if the text ties them to CUDA.
 */
bool explanation_of_text(const char *pasted, struct explanation *ret);

struct likely_cause {
    enum cause cause; /* CAUSE_NONE if the facts point to none; the rest is then zero */
    const struct listed_package *package;
    const struct device *gpu; /* NULL if the cause holds for every GPU */
    unsigned cuda;            /* the package's; a name such as cupy-cuda12x gives 12.0 */
    unsigned lowest;          /* its first architecture, if the GPU is known to be older */
    struct wheel wheel;       /* a wheel of PyTorch to take its place, or zero */
};

/*
 * Concludes from a report's facts and kimgshim's tables. No file is read, so the answer is never
 * more than likely; `kimg fix --from` judges the packages themselves. Only a cause that the text's
 * errors leave possible is concluded. It becomes their only one.
 */
struct likely_cause likely_cause_of(const struct bug_report *report, struct explanation *errors);
