#include "base/string.h"
#include "cli/check/text/check_page.h"
#include "report/kernel_name.h"
#include "report/rows.h"

#include <sys/param.h>

static void finding_gpus(struct text *out, const struct check *check, const struct finding *finding)
{
    for (size_t i = 0; i < finding->gpu_count; i++) {
        text_add(out, i ? ", " : "");
        describe_checked_device(out, check, &finding->gpus[i]);
    }
}

static void add_headline(struct text *out, const struct check *check, const struct finding *finding)
{
    if (finding->gpu_count) {
        text_add(out, "on ");
        finding_gpus(out, check, finding);
        text_add(out, ", ");
    }
    finding_summary(out, finding);
}

static void add_kernels(struct text *out, const struct finding *finding)
{
    for (size_t i = 0; i < finding->kernel_count && i < FINDING_KERNEL_LIMIT; i++) {
        begin_row(out, i ? "" : "affected");
        kernel_name_brief(out, finding->kernels[i]);
        text_add(out, "\n");
    }
    if (finding->kernel_count > FINDING_KERNEL_LIMIT)
        add_row_printf(out, "", "and more\n");
}

static void add_finding(struct text *out, const struct check *check, const struct finding *finding,
                        bool colour)
{
    static const char *const colours[LEVEL_COUNT] = {"32", "33", "33", "1;31"};
    const struct input_file *file = finding->file, *old = finding->old;
    const char *level = finding->level == LEVEL_PASS ? "note" : level_name(finding->level);
    if (colour)
        text_printf(out, "\033[%sm", colours[finding->level]);
    text_printf(out, "%s[%s]%s: ", level, finding_name(finding->kind), colour ? "\033[0m" : "");
    add_headline(out, check, finding);
    text_add(out, "\n");
    if (file)
        add_row_printf(out, "file", "%s\n", file->path);
    if (finding->input_name && !(file && file->input_kind == INPUT_IS_PATH))
        add_row_printf(out, file ? "inside" : "input", "%s\n", finding->input_name);
    if (old && (!file || strcmp(input_file_name(old), input_file_name(file)) != 0))
        add_row_printf(out, "was", "%s\n", old->path);
    /* If the whole file is affected, a few of its kernels would only mislead. */
    if (finding->units != finding->all_units)
        add_kernels(out, finding);
    if (finding->is_ignored)
        add_row_printf(out, "warning", "--ignore names it\n");
    if (finding->level == LEVEL_FAILURE) {
        begin_row(out, "fix");
        finding_remedy(out, finding);
        text_add(out, "\n");
    }
}

/* The worst come last, next to the answer. */
void gates_text(struct text *out, const struct check *check, bool colour)
{
    const struct gates *gates = &check->gates;
    if (gates->finding_count && out->length && !string_ends(text_string(out), "\n\n"))
        text_add(out, "\n");
    for (enum level level = LEVEL_PASS; level < LEVEL_COUNT; level++) {
        for (size_t i = 0; i < gates->finding_count; i++) {
            if (gates->findings[i].level != level)
                continue;
            add_finding(out, check, &gates->findings[i], colour);
            text_add(out, "\n");
        }
    }
}

/* Adds "; LEAD sm_70, sm_75" for the GPUs of all findings of these kinds. */
static void add_changed_gpus(struct text *out, const struct gates *gates, const char *lead,
                             unsigned kinds)
{
    bool changed[FUTURE_ARCH + 1] = {0};
    for (size_t i = 0; i < gates->finding_count; i++) {
        const struct finding *finding = &gates->findings[i];
        for (size_t j = 0; (kinds >> finding->kind & 1) && j < finding->gpu_count; j++)
            changed[MIN(finding->gpus[j].arch, FUTURE_ARCH)] = true;
    }
    const char *gap = NULL;
    for (unsigned arch = 0; arch <= FUTURE_ARCH; arch++) {
        if (!changed[arch])
            continue;
        text_printf(out, "%s%s ", gap ? gap : "; ", gap ? "" : lead);
        text_printf(out, arch == FUTURE_ARCH ? "future GPUs" : "sm_%u", arch);
        gap = ",";
    }
}

static void add_changes(struct text *out, const struct gates *gates)
{
    size_t start = out->length;
    add_changed_gpus(out, gates, "lost", 1U << FINDING_LOST | 1U << FINDING_GONE);
    add_changed_gpus(out, gates, "falls to JIT on", 1U << FINDING_FALLS_TO_JIT);
    add_changed_gpus(out, gates, "needs a later driver on", 1U << FINDING_LATER_DRIVER);
    if (out->length == start && gates->outcomes[GATE_BASELINE] <= LEVEL_WARNING)
        text_add(out, "; lost nothing");
    add_changed_gpus(out, gates, "gained", 1U << FINDING_GAINED);
    add_changed_gpus(out, gates, "gained cubins for", 1U << FINDING_GAINED_CUBIN);
}

static void add_gate_answer(struct text *out, const struct check *check, enum gate gate)
{
    static const char *const verbs[LEVEL_COUNT] = {"passes", "passes, with a warning,",
                                                   "cannot tell for", "fails"};
    text_printf(out, "%s --%s", verbs[check->gates.outcomes[gate]], gate_name(gate));
    if (gate == GATE_BASELINE) {
        text_printf_safe(out, " %s", check->gates.baseline);
        add_changes(out, &check->gates);
    }
    text_add(out, "\n");
}

static void add_gate_answers(struct text *out, const struct check *check, enum level least,
                             enum level most)
{
    for (enum level level = least; level <= most; level++) {
        for (enum gate gate = GATE_STRICT; gate < GATE_COUNT; gate++) {
            if (check->gates.on[gate] && check->gates.outcomes[gate] == level)
                add_gate_answer(out, check, gate);
        }
    }
}

void gates_answers(struct text *out, const struct check *check)
{
    const struct gates *gates = &check->gates;
    if (gates->lacks_old_drivers)
        text_add(out, "Drivers were not compared: the baseline's listing does not record them.\n");
    bool shows_answers = check->whole->count && !gates->without_devices && !gates->overrule;
    if (check->quick && !shows_answers)
        text_add(out, "With --quick, damage was not looked for.\n");
    add_gate_answers(out, check, LEVEL_PASS, LEVEL_WARNING);
    if (shows_answers)
        check_answers(out, check);
    add_gate_answers(out, check, LEVEL_UNKNOWN, LEVEL_FAILURE);
}

static void add_entry(struct ci_report *report, const struct check *check,
                      const struct finding *finding)
{
    struct ci_entry *entry = ci_report_add(report, finding->level, finding_name(finding->kind));
    const struct input_file *file = finding->file ? finding->file : finding->old;
    text_printf(&entry->subject, "--%s: ", gate_name(finding->gate));
    if (file)
        describe_checked_file(&entry->subject, file);
    else
        text_add_safe(&entry->subject, finding->input_name ? finding->input_name : "the inputs");
    text_add(&entry->subject, finding->gpu_count ? " on " : "");
    finding_gpus(&entry->subject, check, finding);
    add_headline(&entry->summary, check, finding);
    add_finding(&entry->details, check, finding, false);
}

void gates_ci_entries(struct ci_report *report, const struct check *check)
{
    for (size_t i = 0; i < check->gates.finding_count; i++)
        add_entry(report, check, &check->gates.findings[i]);
    for (enum gate gate = GATE_STRICT; gate < GATE_COUNT; gate++) {
        if (check->gates.on[gate] && check->gates.outcomes[gate] <= LEVEL_WARNING)
            text_printf(&ci_report_add(report, LEVEL_PASS, "ok")->subject, "--%s", gate_name(gate));
    }
}
