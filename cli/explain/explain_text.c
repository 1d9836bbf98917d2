#include "cli/explain/explain_text.h"

#include "base/string.h"
#include "base/text.h"
#include "cli/input/bug_report/bug_report_text.h"
#include "report/image_text.h"

static const struct cause_text {
    const char *title, *meaning, *helps, *does_not_help;
} cause_texts[CAUSE_COUNT] = {
#define CAUSE(id, name, group, errors, title, meaning, helps, does_not_help) \
    [CAUSE_##id] = {title, meaning, helps, does_not_help},
#include "policy/tables/causes.def"
};

static void add_causes(struct text *out, unsigned causes, bool at_length)
{
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        if (!(causes & CAUSE_BIT(cause)))
            continue;
        const struct cause_text *e = &cause_texts[cause];
        if (at_length)
            text_printf(out, "%s%s: %s\n\n%s\nWhat helps\n%s\nWhat does not\n%s",
                        out->length ? "\n" : "", cause_name(cause), e->title, e->meaning, e->helps,
                        e->does_not_help);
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

static void add_messages(struct text *out, const struct explanation *explanation)
{
    if (explanation->error)
        add_error(out, explanation->error);
    for (size_t i = 0; i < explanation->match_count; i++) {
        text_add(out, out->length ? "\n" : "");
        describe_advice(out, &explanation->matches[i]);
    }
}

void describe_explanation(struct text *out, const struct explanation *explanation)
{
    add_messages(out, explanation);
    if (explanation->error && !explanation->causes) {
        text_add(out, "\nThe driver sees no GPU, so this is not about device code. Check "
                      "CUDA_VISIBLE_DEVICES,\nthe container's GPU options and the kernel module; "
                      "kimg doctor shows all three.\n");
    } else if (__builtin_popcount(explanation->causes) == 1) {
        add_causes(out, explanation->causes, true);
    } else if (explanation->causes) {
        text_printf(out, "%sThis has several possible causes:\n", out->length ? "\n" : "");
        add_causes(out, explanation->causes, false);
        text_add(out, "\nTo find out which: kimg run -- COMMAND, kimg check PATH or kimg doctor.\n"
                      "For one of them at length: kimg explain CAUSE\n");
    }
}

/* `quote` goes around whatever came from the report. */
static void add_reason(struct text *out, const struct likely_cause *likely, const char *quote)
{
    const struct package *package = &likely->package->package;
    text_printf(out, "%s%s %s%s ", quote, package->name, package->version, quote);
    if (likely->cause == CAUSE_CPU_ONLY) {
        text_add(out, strchr(package->version, '+') ? "has no CUDA"
                                                    : "from PyPI has no CUDA on Windows");
        return;
    }
    if (likely->cause == CAUSE_DEVICE_TOO_OLD && likely->lowest)
        text_printf(out, "is built for sm_%u and later", likely->lowest);
    else if (package_cuda_of_name(package->name))
        text_printf(out, "is built for CUDA %u", VERSION_MAJOR(likely->cuda));
    else
        text_printf(out, "is built for CUDA %s", version_label(likely->cuda).text);
    if (likely->cause == CAUSE_DRIVER_TOO_OLD) {
        text_printf(out, ", and the driver reaches only CUDA %s",
                    version_label(likely->gpu->driver).text);
        return;
    }
    text_printf(out, ", and has no code for %s", quote);
    describe_device(out, likely->gpu);
    text_add(out, quote);
}

/* Without a forced reinstall, the installed wheel could satisfy the request. */
static void add_torch_command(struct text *out, const struct bug_report *report,
                              const struct wheel *wheel)
{
    text_printf(out, "%s -m pip install --force-reinstall ", bug_report_python(report));
    /* An app's log names only torch, although the app also has these two, which must match it. */
    bool is_bundled = *bug_report_python(report) == '.';
    text_add(out, is_bundled ? "torchvision torchaudio " : "");
    EACH_LISTED(listed, report) {
        if (wheel_index_has(listed->name) && !(is_bundled && string_starts(listed->name, "torch")))
            text_printf(out, "%s ", listed->name);
    }
    describe_torch_wheel(out, wheel);
    text_add(out, "\n");
}

static bool is_about_files(const struct explanation *explanation)
{
    unsigned causes = explanation->causes;
    return causes ? !cause_is_installation((enum cause)__builtin_ctz(causes))
                  : !explanation->error && !explanation->match_count;
}

void describe_findings(struct text *out, const struct explanation *explanation,
                       const struct bug_report *report, const struct likely_cause *likely,
                       const char *file)
{
    text_add(out, out->length ? "\n" : "");
    describe_bug_report(out, report);
    if (likely->cause != CAUSE_NONE) {
        add_row_printf(out, "likely", "%s: ", cause_name(likely->cause));
        add_reason(out, likely, "");
        text_add(out, "\n");
    }
    if (report->missing | report->in_conflict) {
        begin_row(out, "ask for");
        describe_question(out, report);
    } else if (!is_about_files(explanation) && likely->cause == CAUSE_NONE) {
        return;
    } else if (report->uses_python) {
        add_row_printf(out, "next", "kimg fix --from ");
        shell_add_word(out, file);
    } else {
        add_row_printf(out, "next", "kimg check");
        EACH_ITEM(const struct device, gpu, report->gpus.devices, report->gpus.count)
            text_printf(out, " --device sm_%u", gpu->arch);
        unsigned driver = report->gpus.devices->driver;
        text_printf(out, " --driver %s PROGRAM", driver ? version_label(driver).text : "any");
    }
    text_add(out, "\n");
}

void describe_findings_as_reply(struct text *out, const struct explanation *explanation,
                                const struct bug_report *report, const struct likely_cause *likely)
{
    AUTO(thread_reply) reply = {.purpose =
                                    "This is likely to fix it, but was not verified. Run it"};
    if (__builtin_popcount(explanation->causes) == 1) {
        enum cause cause = (enum cause)__builtin_ctz(explanation->causes);
        text_printf(&reply.cause, "**Likely cause:** %s (`%s`).\n", cause_texts[cause].title,
                    cause_name(cause));
    } else {
        text_add(&reply.cause, explanation->causes || !explanation->match_count
                                   ? "**The text does not settle the cause.**\n"
                                   : "**The message below gives the cause.**\n");
    }
    if (likely->cause != CAUSE_NONE) {
        add_reason(&reply.cause, likely, "`");
        text_add(&reply.cause, ".\n");
        if (explanation->error)
            add_error(&reply.evidence, explanation->error);
    } else {
        add_messages(&reply.evidence, explanation);
    }
    text_add(&reply.evidence, reply.evidence.length ? "\n" : "");
    describe_bug_report(&reply.evidence, report);
    if (likely->wheel.release)
        add_torch_command(&reply.commands, report, &likely->wheel);
    describe_reply(out, report, &reply);
}

void explain_all(struct text *out)
{
    text_add(out, "The causes that kimg explain knows:\n");
    add_causes(out, ~0U, false);
}
