/* What the kernel and the loader would make of a command, found out without running it. */
#pragma once

#include <stdbool.h>

enum program_kind {
    PROGRAM_UNKNOWN, /* not found, unreadable, or in no format known here */
    PROGRAM_DYNAMIC,
    PROGRAM_STATIC,
    PROGRAM_MUSL,
    PROGRAM_PRIVILEGED, /* set-user-ID, set-group-ID or with file capabilities, for this user */
    PROGRAM_FOREIGN,    /* for another processor or word size */
};

struct program {
    char *path; /* of the executable, which for a script is its interpreter; NULL if not found */
    bool scripted;
    enum program_kind kind;
    char loader[256]; /* "" if it has none */
};

/* `name` is looked up as execvp does. */
void program_init(const char *name, struct program *ret);
void program_deinit(struct program *program);

/* Asks the program's loader, which runs none of its code, for the libraries it starts with. */
void program_each_library(const struct program *program,
                          void (*visit)(void *context, const char *path), void *context);

/*
 * The first library that the program at `path` names, that `is_wanted`, and that its loader would
 * not find here; to free. NULL also for a library, whose host may bring what it needs, or if in
 * doubt.
 */
char *program_missing_library(const char *path, bool (*is_wanted)(const char *name));
