#include "cli/common/command.h"

#include <string.h>

/* The commands are listed in the order of `kimg --help`. */
static const struct command *const commands[] = {
    &run_command,    &check_command,  &fix_command,     &list_command,
    &report_command, &doctor_command, &explain_command, NULL};

static void add_overview(struct text *out)
{
    text_add(out, "usage: kimg COMMAND [ARGUMENT]...\n\n"
                  "Explains CUDA's \"no kernel image is available\" and \"device kernel image is "
                  "invalid\".\n\n");
    for (const struct command *const *command = commands; *command; command++)
        text_printf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    text_add(out, "\n`kimg COMMAND --help` describes a command; `kimg --version` names this "
                  "release.\n");
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    bool help = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
    if (help && argc > 2)
        word = argv[2];
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, word) == 0)
            return help ? (*command)->run(2, (char *[]){argv[2], "--help", NULL})
                        : (*command)->run(argc - 1, argv + 1);
    }

    struct text out = {0};
    bool version = strcmp(word, "--version") == 0;
    if (version)
        text_add(&out, "kimg " KIMG_VERSION "\n");
    else
        add_overview(&out);
    if (version || (help && argc == 2)) {
        command_print(&out);
        return STATUS_YES;
    }
    if (argc > 1)
        command_complain("unknown command '%s'", word);
    command_print_error(&out);
    return STATUS_UNKNOWN;
}
