#include "base/cli/alloc.h"
#include "cli/device_options.h"
#include "cli/format.h"
#include "policy/cli/merge.h"
#include "policy/cli/replay.h"
#include "report/diagnosis_json.h"

#define WARNINGS_SHOWN 20

struct job {
    enum format format;
    struct merge merge;
    json_t *judged; /* for each distinct kernel, an array with judge's answer for each GPU */
};

static void put_doubt(struct text *out, const struct replay *replay)
{
    const struct diagnosis *d = &replay->diagnosis;
    json_put_string(out, "cause", "not-judged");
    json_put_string(out, "summary", replay->doubt);
    json_put_device(out, d->device);
    json_put_kernel(out, d->kernel);
    json_put_string(out, "file", d->file);
    json_put_bool(out, "in_memory", d->in_memory);
    json_put_images(out, d->unit, d->device);
}

static enum level level_of_answer(const json_t *answer)
{
    if (!json_object_get(answer, "cause"))
        return LEVEL_PASS;
    return json_is_true(json_object_get(answer, "fatal")) ? LEVEL_FAILURE : LEVEL_UNKNOWN;
}

/* The line that the shim would write on that GPU, so that it merges as one; empty if none. */
static json_t *judge(const json_t *line, struct device_counts *counted)
{
    struct replay replay;
    replay_init(line, &counted->device, &replay);
    struct text out = {0};
    json_open(&out, NULL, '{');
    if (replay.doubt) {
        put_doubt(&out, &replay);
    } else if (replay.diagnosis.cause != CAUSE_NONE) {
        json_put_bool(&out, "fatal", true);
        json_put_diagnosis(&out, &replay.diagnosis);
    }
    json_close(&out, '}');
    json_t *answer = or_exit(json_loads(text_string(&out), 0, NULL));
    counted->counts[level_of_answer(answer)]++;
    text_deinit(&out);
    replay_deinit(&replay);
    return answer;
}

/* What makes a kernel the same on every rank, whatever its GPU. */
static void add_identity(struct text *out, const json_t *line)
{
    static const char keys[][12] = {"target", "isa", "toolkit"};
    json_put_string(out, NULL, report_string(line, "kernel", "symbol"));
    json_put_string(out, NULL, report_string(line, "file", NULL));
    const json_t *images = json_object_get(line, "images");
    for (size_t i = 0; i < json_array_size(images); i++) {
        for (size_t k = 0; k < sizeof keys / sizeof *keys; k++)
            json_put_string(out, NULL, report_string(json_array_get(images, i), keys[k], NULL));
    }
    const json_t *parts = json_object_get(line, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        add_identity(out, json_array_get(parts, i));
}

static void take_kernel(struct job *job, const json_t *line)
{
    struct merge *merge = &job->merge;
    merge->kernel_lines++;
    struct text identity = {0};
    add_identity(&identity, line);
    json_t *answers =
        json_object_get(job->judged, or_exit(identity.failed ? NULL : identity.bytes));
    if (!answers) {
        answers = or_exit(json_array());
        int error = json_object_set_new_nocheck(job->judged, identity.bytes, answers);
        for (size_t i = 0; !error && i < merge->device_count; i++)
            error = json_array_append_new(answers, judge(line, &merge->devices[i]));
        if (error)
            exit_out_of_memory();
    }
    for (size_t i = 0; i < merge->device_count; i++) {
        json_t *answer = json_array_get(answers, i);
        if (level_of_answer(answer) != LEVEL_PASS)
            merge_add(merge, answer, line, level_of_answer(answer));
    }
    text_deinit(&identity);
}

/* Lines of other types are from later releases. */
static void take(void *context, json_t *line)
{
    struct job *job = context;
    const char *type = report_string(line, "type", NULL);
    const char *action = report_string(line, "action", NULL);
    job->merge.lines++;
    if (job->merge.device_count) {
        if (strcmp(type, "kernel") == 0 && json_integer_value(json_object_get(line, "launches")))
            take_kernel(job, line);
    } else if (strcmp(type, "diagnosis") == 0 || strcmp(type, "rescue") == 0) {
        bool failed = json_is_true(json_object_get(line, "fatal")) ||
                      (action && strcmp(action, "abort") == 0);
        merge_add(&job->merge, line, line, failed ? LEVEL_FAILURE : LEVEL_WARNING);
    }
}

static void skip(void *context, const char *path, size_t line, const char *why)
{
    struct merge *merge = &((struct job *)context)->merge;
    if (!line) {
        merge->unreadable_files++;
        command_complain("%s: %s", path, why);
    } else if (merge->skipped_lines++ < WARNINGS_SHOWN) {
        command_complain("warning: %s: skipping line %zu: %s", path, line, why);
    }
}

static void read_arguments(int argc, char **argv, struct job *ret)
{
    static const struct option options[] = {
        {"device", required_argument, NULL, 'd'},
        {"driver", required_argument, NULL, 'D'},
        {"format", required_argument, NULL, 'F'},
        {"json", no_argument, NULL, 'j'},
        {0},
    };
    const struct command *self = &report_command;
    struct device_list list = {0};
    unsigned driver = DRIVER_ANY;
    for (int option; (option = command_next_option(self, argc, argv, "d:", options)) != -1;) {
        if (option == 'd')
            devices_add(&list, self, optarg);
        else if (option == 'D')
            driver = devices_parse_driver(self, optarg);
        else
            ret->format = option == 'F' ? format_parse(self, optarg) : FORMAT_JSON;
    }
    if (optind == argc)
        command_refuse(self, "give the folder that KIMG_REPORT or kimg run --report named");
    if (driver != DRIVER_ANY && !list.count)
        command_refuse(self, "--driver needs --device");
    if (list.count)
        devices_complete(&list, driver, self);
    ret->merge.devices = or_exit(calloc(list.count + 1, sizeof *ret->merge.devices));
    ret->merge.device_count = list.count;
    for (size_t i = 0; i < list.count; i++)
        ret->merge.devices[i].device = list.devices[i];
}

static int run(int argc, char **argv)
{
    struct job job = {0};
    read_arguments(argc, argv, &job);
    job.judged = or_exit(json_object());
    for (int i = optind; i < argc; i++)
        job.merge.files += report_files_read(argv[i], &(struct report_reader){take, skip, &job});
    merge_sort(&job.merge);

    struct text out = {0};
    if (job.format == FORMAT_JSON) {
        merge_json(&out, &job.merge);
    } else {
        struct ci_report report;
        merge_ci_report(&job.merge, &report);
        format_ci_report(&out, job.format, &report);
        ci_report_deinit(&report);
    }
    command_print(&out);
    text_deinit(&out);
    enum level level = merge_level(&job.merge);
    merge_deinit(&job.merge);
    json_decref(job.judged);
    if (level == LEVEL_FAILURE)
        return STATUS_NO;
    return level == LEVEL_UNKNOWN ? STATUS_UNKNOWN : STATUS_YES;
}

const struct command report_command = {
    .name = "report",
    .summary = "merge the reports of many processes and hosts",
    .usage = "[--format F] [--device D]... [--driver V] PATH...",
    .help =
        "A PATH is a folder that the shim wrote to (KIMG_REPORT, kimg run --report), or one of\n"
        "its files. Gives one entry for each cause and file, with the hosts and ranks.\n\n"
        "  -d, --device D   instead, tell whether the kernels that a KIMG_RECORD=1 run\n"
        "                   launched would run on this GPU, named as for kimg check\n"
        "  --driver V       with this driver; by default any\n" FORMAT_HELP "\n"
        "Exit status: 0 nothing failed, 1 something did, 2 could not tell.\n",
    .run = run,
};
