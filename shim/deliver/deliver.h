/* Carries out the policy: says each thing once, writes the report, and stops if it must. */
#pragma once

#include "policy/diagnosis/action.h"
#include "policy/diagnosis/diagnosis.h"

/*
 * Delivers `count` concluded diagnoses of one failure together. Adds the script line, and the
 * package and other evidence where a diagnosis has none. Returns unless the policy stops the
 * process. For a recoverable failure that deserves the full text: STAGE_QUERY and HOST_UNKNOWN.
 */
void outcome_deliver(const struct diagnosis *diagnoses, size_t count, enum stage stage,
                     enum host_fit host);

/* The same while the process is exiting: gives the full text, and never changes the status. */
void outcome_deliver_at_exit(const struct diagnosis *diagnoses, size_t count);

/* Whether this cause in this file has been delivered before. Needs LOCK_SLOW. */
bool outcome_knows(const struct diagnosis *diagnosis);

/* `call` failed because of this thread's last recoverable failure, which makes that one fatal. */
void outcome_escalate(const char *call, int code);

/* This thread has got past its last failure. */
void outcome_forget_failure(void);
