/*
 * What the commands of `kimg` share. Each command defines `const struct command NAME_command` in
 * its own file, where it parses its options and calls probe/, policy/ and report/ in turn.
 */
#pragma once

#include "base/text.h"

#include <getopt.h>

/* The commands are listed in the order of `kimg --help`. */
// clang-format off
#define COMMANDS(X) \
    X(run) \
    X(check) \
    X(list) \
    X(report) \
    X(doctor) \
    X(explain) \
    /* end */
// clang-format on

enum status {
    STATUS_YES,
    STATUS_NO,
    STATUS_UNKNOWN, /* The usage is wrong, or an input is unreadable or damaged. */
};

struct command {
    const char *name;
    const char *summary; /* one line of `kimg --help` */
    const char *usage;   /* what follows "kimg NAME " */
    const char *help;    /* whole lines */
    /* `argv[0]` is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

#define DECLARE_COMMAND(name) extern const struct command name##_command;
COMMANDS(DECLARE_COMMAND)

/*
 * Calls getopt_long, and returns the option's `val` or -1 at the end. It answers -h and --help,
 * refuses unknown options, and exits in both cases. `letters` is getopt's string, and may be "".
 */
int command_next_option(const struct command *command, int argc, char **argv, const char *letters,
                        const struct option *options);

/* Prints "kimg: MESSAGE" and the usage line, and exits with STATUS_UNKNOWN. */
__attribute__((noreturn, format(printf, 2, 3))) void command_refuse(const struct command *command,
                                                                    const char *format, ...);

/* Does the same with a `message` of whole lines. */
__attribute__((noreturn)) void command_refuse_with(const struct command *command,
                                                   struct text *message);

/* Prints "kimg: MESSAGE" to stderr, escaped for a terminal. */
__attribute__((format(printf, 1, 2))) void command_complain(const char *format, ...);

/* Writes `text` to stderr and frees it. */
void command_print_error(struct text *text);

/* Writes `text` to stdout and frees it. Exits with STATUS_UNKNOWN if any of it is lost. */
void command_print(struct text *text);
