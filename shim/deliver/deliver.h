/*
 * This folder carries out the policy. A concluded diagnosis gets its details, such as the call
 * site, and is printed once for each cause and file. A fatal one is then either raised or stopped
 * at. To raise it is to hand CUDA's error back with the diagnosis in its text, so that the
 * program's own clean-up runs, and to replace the status at the very end. To stop is to flush and
 * exit from inside the call, which only an explicit policy asks for. Both end in exit.h.
 */
#pragma once

#include "policy/diagnosis/diagnosis.h"
#include "shim/api/entries.h"

/*
 * Delivers one or more concluded diagnoses of one failure together, after adding their details. It
 * returns unless the policy stops the process. A recoverable failure that deserves the full text
 * passes STAGE_QUERY and HOST_UNKNOWN.
 */
void deliver(const struct diagnosis *diagnoses, size_t count, enum stage stage, enum host_fit host);

/*
 * Delivers a launch that the shim itself refuses, with the error `code`. If that is 0, it stops the
 * process, since going on would give a wrong result. The caller must hold LOCK_SLOW.
 */
void deliver_refused_launch(const struct diagnosis *diagnosis, int code);

/* Delivers the libraries that did not load, while the process is exiting with `status`. */
void deliver_at_exit(const struct diagnosis *diagnoses, size_t count, enum need need, int status);

/* Whether this cause in this file has been delivered before. */
bool deliver_has_seen(const struct diagnosis *diagnosis);

/* Makes this thread's last failure fatal, because the launch `call` has failed as a result of it.
 */
void deliver_escalate(const char *call, int code);

/* Notes that this thread has got past its last failure. */
void deliver_forget_failure(void);

/* Another call has failed with `code`, which from now on stands for that failure. */
void raised_forget_code(int code);

/* Returns NVIDIA's own pointer `text`, or a lasting string with this thread's diagnosis added. */
const char *raised_error_string(int code, const char *text);

/* Notes that the program has fetched the error `code`, or has asked for its name or its text. */
void raised_note_check(int code);

/*
 * This follows the delivery of a failed launch, with no lock held. It aborts a program that keeps
 * making the launch and never checks for the error: by an exception in Python, and else by exit.
 */
void deliver_abort_if_unchecked(const struct call *call);
