#include "cli/command.h"
#include "policy/cli/symptom.h"
#include "report/cli/explain_text.h"

#include <stdio.h>
#include <string.h>

#define ALL_CAUSES (CAUSE_BIT(CAUSE_COUNT) - CAUSE_BIT(CAUSE_NONE + 1))

static void add_causes(struct text *out, unsigned causes, bool at_length)
{
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        if (!(causes & CAUSE_BIT(cause)))
            continue;
        const struct explanation *e = explanation_of(cause);
        if (at_length)
            text_printf(out, "%s%s: %s\n\n%s\nWhat helps\n%s\nWhat does not\n%s",
                        out->length ? "\n" : "", cause_name(cause), e->title, e->meaning, e->helps,
                        e->futile);
        else
            text_printf(out, "  %-16s %s\n", cause_name(cause), e->title);
    }
}

static void add_error(struct text *out, const struct cuda_error *error)
{
    text_printf(out, "error %d", error->code);
    if (*error->runtime_name)
        text_printf(out, " (%s%s%s)", error->runtime_name, *error->driver_name ? ", " : "",
                    error->driver_name);
    text_printf(out, ": %s\n", error->message);
}

static void add_symptom(struct text *out, const struct symptom *symptom)
{
    if (symptom->error)
        add_error(out, symptom->error);
    if (!symptom->causes) {
        text_add(out, "\nThe driver sees no GPU, so this is not about device code. Check "
                      "CUDA_VISIBLE_DEVICES,\nthe container's GPU options and the kernel module; "
                      "kimg doctor shows all three.\n");
    } else if (__builtin_popcount(symptom->causes) == 1) {
        add_causes(out, symptom->causes, true);
    } else {
        text_printf(out, "%sThis has several possible causes:\n", out->length ? "\n" : "");
        add_causes(out, symptom->causes, false);
        text_add(out, "\nTo find out which: kimg run -- COMMAND, kimg check PATH or kimg doctor.\n"
                      "For one of them at length: kimg explain CAUSE\n");
    }
}

/* Pasted text is often wrapped, so any run of white space becomes one blank. */
static void add_pasted(struct text *text, int c)
{
    bool blank = c >= 0 && c <= ' ';
    if (!blank || (text->length && text->bytes[text->length - 1] != ' '))
        text_add_bytes(text, &(char){(char)(blank ? ' ' : c)}, 1);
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
    /* "-1" is an error code. */
    if (argc < 2 || strcmp(argv[1], "-1") != 0)
        command_next_option(&explain_command, argc, argv, "+", (struct option[]){{0}});
    struct text question = {0}, out = {0};
    read_question(&question, argv + optind);
    struct symptom symptom;
    bool known = symptom_of_text(text_string(&question), &symptom);
    if (known) {
        add_symptom(&out, &symptom);
    } else {
        if (optind < argc)
            command_complain("no cause or known CUDA error in \"%.60s\"", text_string(&question));
        text_add(&out, "The causes that kimg explain knows:\n");
        add_causes(&out, ALL_CAUSES, false);
    }
    command_print(&out);
    text_deinit(&out);
    text_deinit(&question);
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
