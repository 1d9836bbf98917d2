#include "cli/command.h"
#include "report/cli/explain_text.h"

#include <stdio.h>
#include <string.h>

/* Pasted text is often wrapped, so any run of white space becomes one space. */
static void add_pasted(struct text *text, int c)
{
    bool space = c >= 0 && c <= ' ';
    if (!space || (text->length && text->bytes[text->length - 1] != ' '))
        text_add_bytes(text, &(char){(char)(space ? ' ' : c)}, 1);
}

static void read_question(struct text *question, char **words)
{
    for (; *words; words++) {
        bool from_input = strcmp(*words, "-") == 0;
        for (int c; from_input && (c = getchar()) != EOF;)
            add_pasted(question, c);
        for (const char *at = *words; !from_input && *at; at++)
            add_pasted(question, (unsigned char)*at);
        add_pasted(question, ' ');
    }
}

static int run(int argc, char **argv)
{
    /* "-1" is an error code, and must not be taken for an option. */
    if (argc < 2 || strcmp(argv[1], "-1") != 0)
        command_next_option(&explain_command, argc, argv, "+", (struct option[]){{0}});
    AUTO(text) question = {0}, out = {0};
    read_question(&question, argv + optind);
    struct symptom symptom;
    bool known = symptom_of_text(text_string(&question), &symptom);
    if (known) {
        explain_symptom(&out, &symptom);
    } else {
        if (optind < argc)
            command_complain("no cause or known CUDA error in \"%.60s\"", text_string(&question));
        explain_all(&out);
    }
    command_print(&out);
    return known || optind == argc ? STATUS_YES : STATUS_UNKNOWN;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "what a cause, an error number or an error message means",
    .usage = "[CAUSE | CODE | TEXT... | -]",
    .help =
        "Explains a cause (device-too-old), a CUDA error (209, CUDA_ERROR_INVALID_PTX) or pasted\n"
        "output, which - reads from standard input. With no argument, lists the causes.\n"
        "Exits with 2 if it recognises nothing.\n",
    .run = run,
};
