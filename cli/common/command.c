#include "cli/common/command.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

void command_print_error(struct text *text)
{
    fputs(text->failed ? "kimg: out of memory\n" : text_string(text), stderr);
    text_deinit(text);
}

void command_exit_with_usage(const struct command *command)
{
    fprintf(stderr, "usage: kimg %s %s\n", command->name, command->usage);
    exit(STATUS_UNKNOWN);
}

void command_print(struct text *text)
{
    if (text->failed) {
        command_complain("out of memory");
        exit(STATUS_UNKNOWN);
    }
    if (fputs(text_string(text), stdout) < 0 || fflush(stdout) != 0) {
        command_complain("cannot write the output: %s", strerror(errno));
        exit(STATUS_UNKNOWN);
    }
    text_deinit(text);
}

int command_next_option(const struct command *command, int argc, char **argv, const char *letters,
                        const struct option *options)
{
    /* A leading ':' tells a missing value from an unknown option; '+' must stay before it. */
    char spec[64];
    bool in_order = *letters == '+';
    snprintf(spec, sizeof spec, "%s:%s", in_order ? "+" : "", letters + in_order);
    opterr = 0;
    int option = getopt_long(argc, argv, spec, options, NULL);
    const char *word = argv[optind - 1];
    if (option == ':')
        command_refuse(command, "%s needs a value", word);
    if (option != '?')
        return option;
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        struct text out = {0};
        text_printf(&out, "usage: kimg %s %s\n\n%s", command->name, command->usage, command->help);
        command_print(&out);
        exit(STATUS_YES);
    }
    if (optopt && strncmp(word, "--", 2) != 0)
        command_refuse(command, "unknown option -%c", optopt);
    command_refuse(command, "unknown option %s", word);
}
