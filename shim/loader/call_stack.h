/* The native call stack of this thread. Reading it is slow, so it is done only after a failure. */
#pragma once

#include <stddef.h>

/*
 * The C library loads its unwinder at the first use, so this must be called with no lock held.
 * Until it has been, every stack is empty.
 */
void call_stack_prepare(void);

/* Returns the number of frames, innermost first and without the shim's. The caller frees them. */
size_t call_stack_read(void ***frames_ret);

/* Returns the lasting, mangled name of a frame's function, or "" if its file has no such symbol. */
const char *frame_function(const void *frame);
