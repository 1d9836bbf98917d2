#include "cli/report/merge_output.h"

#include "cli/common/json_members.h"
#include "report/diagnosis_json.h"
#include "report/image_text.h"
#include "report/kernel_name.h"

/* These limits do not apply to the JSON format. */
enum {
    HOSTS_SHOWN = 16,
    KERNELS_SHOWN = 5,
    CASES_SHOWN = 4,
};

static void add_known(struct text *out, const char *before, const char *value)
{
    if (value) {
        text_add(out, before);
        text_add_safe(out, value);
    }
}

static long long rank_at(const json_t *ranks, size_t index)
{
    return json_integer_value(json_array_get(ranks, index));
}

/* Adds the ranks as ranges, such as "0-3,7". */
static void add_ranks(struct text *out, const char *label, const json_t *ranks)
{
    size_t count = json_array_size(ranks);
    if (!count)
        return;
    begin_row(out, label);
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first;
             last + 1 < count && rank_at(ranks, last + 1) - 1 == rank_at(ranks, last);)
            last++;
        text_printf(out, "%s%lld", first ? "," : "", rank_at(ranks, first));
        if (last > first)
            text_printf(out, "-%lld", rank_at(ranks, last));
    }
    text_add(out, "\n");
}

static void add_hosts_and_ranks(struct text *out, const json_t *entry)
{
    const json_t *hosts = json_object_get(entry, "hosts"), *ranks = json_object_get(entry, "ranks");
    const json_t *failed = json_object_get(entry, "failed_ranks");
    long long processes = json_number_of(entry, "processes");
    begin_row(out, "hosts");
    for (size_t i = 0; i < json_array_size(hosts) && i < HOSTS_SHOWN; i++)
        add_known(out, i ? " " : "", json_text_at(hosts, i));
    if (json_array_size(hosts) > HOSTS_SHOWN)
        text_printf(out, " and %zu more", json_array_size(hosts) - HOSTS_SHOWN);
    text_printf(out, " (%lld process%s)\n", processes, processes == 1 ? "" : "es");
    add_ranks(out, "ranks", ranks);
    if (json_array_size(failed) < json_array_size(ranks))
        add_ranks(out, "failed", failed);
}

static void add_kernels(struct text *out, const json_t *kernels)
{
    for (size_t i = 0; i < json_array_size(kernels) && i < KERNELS_SHOWN; i++) {
        begin_row(out, "kernel");
        kernel_name_brief(out, json_text_at(kernels, i));
        text_add(out, "\n");
    }
    if (json_array_size(kernels) > KERNELS_SHOWN)
        add_row_printf(out, "", "and %zu more\n", json_array_size(kernels) - KERNELS_SHOWN);
}

static void add_file(struct text *out, const char *file, const json_t *line)
{
    begin_row(out, "file");
    add_known(out, json_flag_of(line, "in_memory") ? "an image in memory, loaded by " : "", file);
    add_known(out, ", from ", json_string_in(line, "package", "name"));
    add_known(out, " ", json_string_in(line, "package", "version"));
    text_add(out, "\n");
}

static void add_evidence(struct text *out, const json_t *line)
{
    if (json_string_in(line, "device", "arch")) {
        const char *name = json_string_in(line, "device", "name");
        begin_row(out, "device");
        add_known(out, "", name);
        add_known(out, name ? ", " : "", json_string_in(line, "device", "arch"));
        add_known(out, "; driver for CUDA ", json_string_in(line, "device", "driver"));
        text_add(out, "\n");
    }
    const json_t *error = json_object_get(line, "error");
    if (json_string_of(error, "call"))
        add_row_printf(out, "call", "%s returned %lld\n", json_string_of(error, "call"),
                       (long long)json_number_of(error, "code"));
    add_row(out, "from", json_string_of(line, "script"));
    const json_t *images = json_object_get(line, "images");
    for (size_t i = 0; i < json_array_size(images); i++) {
        if (!i)
            begin_row(out, "images");
        add_known(out, i ? " " : "", json_string_of(json_array_get(images, i), "target"));
    }
    text_add(out, json_array_size(images) ? "\n" : "");
    add_log_rows(out, "driver", "driver", json_string_of(line, "driver_log"));
    add_log_rows(out, "compiler", "compiler", json_string_of(line, "jit_log"));
    add_log_rows(out, "rescue", "rescue", json_string_of(line, "rescue_note"));
}

static void add_remedies(struct text *out, const json_t *line)
{
    const json_t *remedies = json_object_get(line, "remedies");
    for (size_t i = 0; i < json_array_size(remedies); i++)
        add_row(out, i ? "or" : "fix", json_string_value(json_array_get(remedies, i)));
}

static void add_cases(struct text *out, const json_t *cases)
{
    for (size_t i = 0; i < json_array_size(cases) && i < CASES_SHOWN; i++) {
        const json_t *line = json_array_get(cases, i), *next = json_object_get(line, "also");
        add_row(out, "also", i ? json_string_of(line, "summary") : NULL);
        add_evidence(out, line);
        add_remedies(out, line);
        add_row(out, "then", json_string_of(next, "summary"));
        add_remedies(out, next);
    }
    if (json_array_size(cases) > CASES_SHOWN)
        add_row_printf(out, "also", "%zu more cases\n", json_array_size(cases) - CASES_SHOWN);
}

static void add_entry(struct ci_report *report, const json_t *merged)
{
    const json_t *cases = json_object_get(merged, "cases"), *first = json_array_get(cases, 0);
    const char *file = json_string_of(merged, "file");
    struct ci_entry *entry =
        ci_report_add(report, merge_level_of_entry(merged), json_text_of(merged, "cause"));
    text_add_safe(&entry->subject, file ?: "the installation");
    /* Subjects must differ, because JUnit readers keep only one test case of each name. */
    for (size_t i = 0; i + 1 < report->count; i++) {
        if (strcmp(text_string(&report->entries[i].subject), text_string(&entry->subject)) == 0)
            text_printf(&entry->subject, " (%s)", text_string(&entry->code));
    }
    add_known(&entry->summary, "", json_string_of(first, "summary"));
    struct text *out = &entry->details;
    text_printf(out, "%s[%s]: %s\n",
                json_flag_of(merged, "rescued") ? "rescued" : level_name(entry->level),
                text_string(&entry->code), text_string(&entry->summary));
    if (file)
        add_file(out, file, first);
    add_hosts_and_ranks(out, merged);
    add_kernels(out, json_object_get(merged, "kernels"));
    add_cases(out, cases);
}

static void add_device_counts(struct ci_report *report, const struct device_counts *counted,
                              bool doubtful)
{
    const size_t *counts = counted->counts;
    size_t failing = counts[LEVEL_FAILURE], unknown = counts[LEVEL_UNKNOWN];
    struct text *out = &report->conclusion;
    enum level level = failing ? LEVEL_FAILURE : unknown || doubtful ? LEVEL_UNKNOWN : LEVEL_PASS;
    text_add(out, level_answer(level));
    describe_device(out, &counted->device);
    text_printf(out, ": %zu of %zu launched kernels fit", counts[LEVEL_PASS],
                counts[LEVEL_PASS] + failing + unknown);
    if (unknown)
        text_printf(out, ", %zu could not be judged", unknown);
    text_add(out, "\n");
    if (level == LEVEL_PASS) {
        struct text *subject = &ci_report_add(report, LEVEL_PASS, "")->subject;
        text_add(subject, "the launched kernels on ");
        describe_device(subject, &counted->device);
    }
}

static void add_counts(struct text *out, const struct merge *merge)
{
    size_t errors = 0;
    while (merge_level_of_entry(json_array_get(merge->entries, errors)) == LEVEL_FAILURE)
        errors++;
    size_t warnings = json_array_size(merge->entries) - errors;
    text_printf(out, "%zu error%s and %zu warning%s in %zu report file%s\n", errors,
                errors == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s", merge->files,
                merge->files == 1 ? "" : "s");
}

void merge_ci_report(const struct merge *merge, struct ci_report *ret)
{
    *ret = (struct ci_report){.name = "kimg report"};
    for (size_t i = 0; i < json_array_size(merge->entries); i++)
        add_entry(ret, json_array_get(merge->entries, i));
    const char *doubt = merge_doubt(merge);
    if (doubt) {
        struct ci_entry *entry = ci_report_add(ret, LEVEL_UNKNOWN, "incomplete");
        text_add(&entry->subject, "the reports");
        text_add(&entry->summary, doubt);
        text_printf(&entry->details, "cannot tell: %s\n", doubt);
    }
    for (size_t i = 0; i < merge->device_count; i++)
        add_device_counts(ret, &merge->devices[i], doubt);
    if (!merge->device_count)
        add_counts(&ret->conclusion, merge);
    else if (!merge->devices[0].device.driver)
        text_add(&ret->conclusion, DRIVER_NOT_CONSIDERED);
    if (merge->skipped_lines)
        text_printf(&ret->conclusion, "%zu unreadable line%s skipped\n", merge->skipped_lines,
                    merge->skipped_lines == 1 ? " was" : "s were");
    if (!ret->count)
        text_add(&ci_report_add(ret, LEVEL_PASS, "")->subject, "the reports");
}

/* Values go through base/json.h, which unlike jansson escapes all that a terminal would act on. */
static void put_value(struct text *out, const char *key, json_t *value)
{
    if (json_is_object(value)) {
        json_open(out, key, '{');
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
            put_value(out, json_object_iter_key(at), json_object_iter_value(at));
        json_close(out, '}');
    } else if (json_is_array(value)) {
        json_open(out, key, '[');
        for (size_t i = 0; i < json_array_size(value); i++)
            put_value(out, NULL, json_array_get(value, i));
        json_close(out, ']');
    } else if (json_is_integer(value)) {
        json_put_number(out, key, json_integer_value(value));
    } else if (json_is_boolean(value)) {
        json_put_bool(out, key, json_is_true(value));
    } else {
        json_put_string(out, key, json_string_value(value));
    }
}

static void put_device_counts(struct text *out, const struct device_counts *counted)
{
    json_open(out, NULL, '{');
    json_put_device(out, "device", &counted->device);
    json_put_number(out, "fitting", (long long)counted->counts[LEVEL_PASS]);
    json_put_number(out, "failing", (long long)counted->counts[LEVEL_FAILURE]);
    json_put_number(out, "unknown", (long long)counted->counts[LEVEL_UNKNOWN]);
    json_close(out, '}');
}

void merge_json(struct text *out, const struct merge *merge)
{
    json_begin_document(out);
    json_put_string(out, "level", level_name(merge_level(merge)));
    json_put_string(out, "doubt", merge_doubt(merge));
    json_put_number(out, "files", (long long)merge->files);
    json_put_number(out, "skipped_lines", (long long)merge->skipped_lines);
    put_value(out, "entries", merge->entries);
    json_open(out, "devices", '[');
    for (size_t i = 0; i < merge->device_count; i++)
        put_device_counts(out, &merge->devices[i]);
    json_close(out, ']');
    json_end_document(out);
}
