/* What the commands of `kimg` share. Each defines `const struct command NAME_command` in its file.
 */
#pragma once

#include "base/text.h"

#include <getopt.h>

/* One line per command, in the order of `kimg --help`. */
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
    STATUS_UNKNOWN, /* could not tell: bad usage, or input that is unreadable or damaged */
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
 * getopt_long, giving the option's `val` or -1 at the end. It answers -h and --help, refuses
 * unknown options, and exits in both cases. `letters` is getopt's string, and may be "".
 */
int command_next_option(const struct command *command, int argc, char **argv, const char *letters,
                        const struct option *options);

/* Prints "kimg: MESSAGE" and the usage line, and exits with STATUS_UNKNOWN. */
__attribute__((noreturn, format(printf, 2, 3))) void command_refuse(const struct command *command,
                                                                    const char *format, ...);

/* Prints "kimg: MESSAGE" to stderr as one line of inert text. */
__attribute__((format(printf, 1, 2))) void command_complain(const char *format, ...);

/* Writes `text` to stdout and clears it. Exits with STATUS_UNKNOWN if any of it is lost. */
void command_print(struct text *text);
