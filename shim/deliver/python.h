/* Talks to CPython if the process runs it. In any other process, these functions do nothing. */
#pragma once

/* Remembers the calling thread if it is the main one. */
void python_note_thread(void);

/*
 * Returns the innermost frame outside installed packages, such as "train.py:5 in <module>", for the
 * caller to free. Returns NULL if there is none, or if another thread keeps the GIL.
 */
char *python_script_line(void);

/* Gives up the GIL for good, if the calling thread has it. */
void python_release(void);

#define PYTHON_STANDARD_STREAMS "(sys.stdout, sys.__stdout__, sys.stderr, sys.__stderr__)"
#define PYTHON_OPEN_FILES "[found for found in gc.get_objects() if issubclass(type(found), kinds)]"

/* Flushes one of those two sets. It waits for the GIL, so call it through run_with_deadline. */
void *python_flush(void *streams);
