/*
 * What the shim does with a Python interpreter, if the process has one. It links none, and finds
 * the functions by name. A thread that is inside CUDA never waits for the GIL, whose holder
 * may be waiting for that thread. Unless it has the GIL already, it hands the work to a new thread,
 * and gives up after a deadline. In a process without Python, nothing here has any effect.
 */
#pragma once

#include "base/text.h"

struct python_frame {
    struct text file, function;
    long line;
};

/* The calling thread's frames come first and the main thread's next, each from the innermost. */
struct python_frames {
    struct python_frame *each;
    size_t count, own_count;
};

/* Remembers the calling thread if it is the main one. */
void python_note_thread(void);

/* Returns whether an interpreter is running. It finds no frames if another thread keeps the GIL. */
bool python_frames_init(struct python_frames *ret);
void python_frames_deinit(struct python_frames *frames);

/* Raises a RuntimeError in the calling thread, as soon as that is back from C. */
void python_interrupt(void);

/* Gives up the GIL for good, if the calling thread has it. */
void python_release(void);

#define PYTHON_STANDARD_STREAMS "(sys.stdout, sys.__stdout__, sys.stderr, sys.__stderr__)"
#define PYTHON_OPEN_FILES "[found for found in gc.get_objects() if issubclass(type(found), kinds)]"

/* Flushes one of those two sets. It waits for the GIL, so call it through run_with_deadline. */
void *python_flush(void *streams);

/* Keeps the exception that ends the script, which is gone by C's exit. It needs the main thread. */
void python_watch_last_exception(void);

/* Returns its text, or "" if the program ended without one. Returns NULL if it was not watched. */
const char *python_last_exception(void);
