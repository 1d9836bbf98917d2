/*
 * How a process ends after a fatal failure. Either it goes on, and its status is replaced as it
 * ends, after all of its own clean-up; a forked child does not inherit that. Or it is stopped.
 * The caller of either function must hold LOCK_SLOW.
 */
#pragma once

#include "base/text.h"
#include "policy/tables/causes.h"

/* Unless the process must `always` fail, only a call of exit with a failure is changed. */
void exit_status_note_failure(enum cause cause, bool always);

/*
 * Flushes the program's buffered output, prints `message` and exits, within two seconds whatever
 * locks other threads hold. The program's exit handlers do not run: they may call CUDA again or
 * wait for the locks that this very thread holds.
 */
_Noreturn void stop_process(struct text *message);
