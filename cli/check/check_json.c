#include "cli/check/text/check_page.h"
#include "cli/devices/driver_version.h"
#include "cli/input/project/project.h"
#include "report/diagnosis_json.h"
#include "report/diagnosis_text.h"

#include <sys/param.h>

static void put_row(struct text *out, const struct check_row *row)
{
    const struct file_verdict *verdict = &row->verdict;
    const struct diagnosis *diagnosis = &row->diagnosis;
    AUTO(text) value = {0};
    json_open(out, NULL, '{');
    json_put_string(out, "file", row->file->path);
    json_put_string(out, "input", row->file->input_name);
    json_put_package(out, row->file->package);
    json_put_device(out, "device", row->device);
    json_put_string(out, "verdict", verdict_name(verdict->kind));
    json_put_string(out, "cause", cause_name(diagnosis->cause));
    if (row->root_cause)
        json_put_number(out, "root_cause", (long long)row->root_cause->index);
    else
        json_put_string(out, "root_cause", NULL);
    if (diagnosis->cause != CAUSE_NONE)
        diagnosis_summary(&value, diagnosis);
    json_put_text(out, "summary", &value);
    check_row_remark(&value, row);
    json_put_text(out, "remark", &value);
    json_put_string(out, "warning", row->warning_reason);
    json_put_bool(out, "jit", verdict->needs_jit);
    json_put_number(out, "units", (long long)verdict->units);
    json_put_number(out, "units_not_fitting", (long long)verdict->misfits);
    json_put_strings(out, "kernels_not_fitting", (const char *const *)verdict->kernels,
                     verdict->kernel_count);
    json_put_strings(out, "missing", (const char *const *)row->missing.items, row->missing.count);
    if (row->forecast)
        json_put_forecast(out, row->forecast);
    const struct unit_group *deciding = verdict->deciding;
    json_put_images(out, diagnosis->unit || !deciding ? diagnosis->unit : &deciding->unit,
                    diagnosis->device);
    json_put_remedies(out, diagnosis);
    json_close(out, '}');
}

static void put_root_cause(struct text *out, const struct check *check,
                           const struct root_cause *root)
{
    const struct check_row *main = root->main;
    const struct package_file *entry = check_project_entry(check, main);
    json_open(out, NULL, '{');
    json_put_cause(out, &main->diagnosis);
    json_put_package(out, root->package);
    json_put_string(out, "file", row_blames_machine(main) ? NULL : main->file->path);
    json_put_string(out, "input", main->file->input_name);
    if (json_open_or_null(out, "location", entry)) {
        json_put_string(out, "file", entry->file);
        json_put_number(out, "line", entry->line);
        json_close(out, '}');
    }
    json_open(out, "devices", '[');
    for (size_t i = 0; i < check->device_count; i++) {
        if (root->on_gpu[i])
            json_put_device(out, NULL, root->on_gpu[i]->device);
    }
    json_close(out, ']');
    json_put_remedies(out, &main->diagnosis);
    json_close(out, '}');
}

static void put_answer(struct text *out, const struct device *device, struct check_tally tally)
{
    static const char *const answers[LEVEL_COUNT] = {"yes", "yes", "unknown", "no"};
    json_open(out, NULL, '{');
    json_put_device(out, "device", device);
    json_put_string(out, "runs", answers[tally.level]);
    json_put_number(out, "failures", (long long)tally.levels[LEVEL_FAILURE]);
    json_put_number(out, "warnings", (long long)tally.levels[LEVEL_WARNING]);
    json_close(out, '}');
}

static void put_inputs(struct text *out, const struct check *check)
{
    static const char *const kinds[] = {[INPUT_IS_PATH] = "path",
                                        [INPUT_IS_ENVIRONMENT] = "environment",
                                        [INPUT_IS_IMAGE] = "image"};
    json_open(out, "inputs", '[');
    for (const struct file_group *input = check->inputs; input; input = input->next) {
        json_open(out, NULL, '{');
        json_put_string(out, "name", input->first->input_name);
        json_put_string(out, "kind", kinds[input->first->input_kind]);
        json_open(out, "answers", '[');
        for (size_t i = 0; i < check->device_count && !check->gates.without_devices; i++)
            put_answer(out, &check->devices[i], file_group_tally(input, i));
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void put_gpus(struct text *out, const struct finding *finding)
{
    bool has_future = false;
    json_open(out, "devices", '[');
    for (size_t i = 0; i < finding->gpu_count; i++) {
        if (finding->gpus[i].arch == FUTURE_ARCH)
            has_future = true;
        else
            json_put_device(out, NULL, &finding->gpus[i]);
    }
    json_close(out, ']');
    json_put_bool(out, "future_gpus", has_future || finding->kind == FINDING_NO_PTX);
}

static void put_finding(struct text *out, const struct finding *finding)
{
    AUTO(text) value = {0};
    json_open(out, NULL, '{');
    json_put_string(out, "gate", gate_name(finding->gate));
    json_put_string(out, "kind", finding_name(finding->kind));
    json_put_string(out, "level", level_name(finding->level));
    json_put_string(out, "input", finding->input_name);
    json_put_string(out, "file", finding->file ? finding->file->path : NULL);
    json_put_string(out, "old_file", finding->old ? finding->old->path : NULL);
    put_gpus(out, finding);
    finding_summary(&value, finding);
    json_put_text(out, "summary", &value);
    json_put_version(out, "driver", finding->driver == DRIVER_ANY ? 0 : finding->driver);
    json_put_version(out, "old_driver",
                     finding->old_driver == DRIVER_ANY ? 0 : finding->old_driver);
    json_put_strings(out, "kernels", finding->kernels,
                     MIN(finding->kernel_count, FINDING_KERNEL_LIMIT));
    finding_remedy(&value, finding);
    json_put_text(out, "remedy", &value);
    json_close(out, '}');
}

static void put_gates(struct text *out, const struct check *check)
{
    const struct gates *gates = &check->gates;
    if (!gates_are_on(gates))
        return;
    json_open(out, "gates", '{');
    for (enum gate gate = GATE_STRICT; gate < GATE_COUNT; gate++) {
        if (gates->on[gate])
            json_put_string(out, gate_name(gate), level_name(gates->outcomes[gate]));
    }
    json_close(out, '}');
    if (gates->baseline) {
        json_put_string(out, "baseline", gates->baseline);
        json_put_bool(out, "drivers_compared", !gates->lacks_old_drivers);
    }
    json_open(out, "findings", '[');
    for (size_t i = 0; i < gates->finding_count; i++)
        put_finding(out, &gates->findings[i]);
    json_close(out, ']');
}

void check_json(struct text *out, const struct check *check)
{
    static const char *const answers[] = {
        [CHECK_RUNS] = "yes", [CHECK_FAILS] = "no", [CHECK_CANNOT_TELL] = "unknown"};
    json_begin_document(out);
    json_put_string(out, "runs", answers[check->answer]);
    json_put_bool(out, "quick", check->quick);
    json_open(out, "root_causes", '[');
    for (const struct root_cause *root = check->root_causes; root; root = root->hh.next)
        put_root_cause(out, check, root);
    json_close(out, ']');
    json_open(out, "results", '[');
    for (size_t i = 0; i < check->row_count && !check->gates.without_devices; i++) {
        if (check->rows[i].verdict.kind != VERDICT_NO_CODE)
            put_row(out, &check->rows[i]);
    }
    json_close(out, ']');
    put_inputs(out, check);
    put_gates(out, check);
    json_end_document(out);
}
