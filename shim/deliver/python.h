/* The CPython that the process may be. Every function does nothing in any other process. */
#pragma once

/* Remembers the calling thread if it is the main one. */
void python_note_thread(void);

/*
 * "train.py:5 in <module>": the innermost frame outside installed packages. Gives up if another
 * thread keeps the GIL. The caller frees the result, which may be NULL.
 */
char *python_script_line(void);

/* Gives up the GIL for good, if the calling thread has it. */
void python_release(void);

/* These wait for the GIL, so they are made for run_with_deadline. */
void python_flush_streams(void *unused);
void python_flush_files(void *unused);
