/*
 * CUDA libraries that did not load. Programs try several names and many do well without a GPU, so
 * these are reported only if they never load and the process then exits with a failure.
 */
#pragma once

#define ABSENCE_NAME_SIZE 64

/* `call` is the runtime call that failed for want of it, a static string; or NULL. */
void absence_note(const char *library, const char *call, int code);
