#include "base/string.h"
#include "cli/common/alloc.h"
#include "cli/common/json_members.h"
#include "cli/devices/device_options.h"
#include "cli/input/summary/recorded_kernel.h"
#include "cli/report/merge_output.h"

#define WARNINGS_SHOWN 20

struct report_job {
    enum format format;
    struct merge merge;
    json_t *judged; /* the replayed line for each GPU and distinct kernel */
};

static void take_kernel(struct report_job *job, const json_t *line)
{
    struct merge *merge = &job->merge;
    merge->kernel_lines++;
    AUTO(text) identity = {0};
    recorded_kernel_identity(&identity, line);
    for (size_t i = 0; i < merge->device_count; i++) {
        AUTO_FREE char *key = identity.failed ? NULL : string_printf("%zu %s", i, identity.bytes);
        json_t *answer = json_object_get(job->judged, or_exit(key));
        if (!answer) {
            answer = replay_kernel(line, &merge->devices[i].device);
            merge->devices[i].counts[merge_level_of_line(answer)]++;
            if (json_object_set_new_nocheck(job->judged, key, answer) != 0)
                exit_out_of_memory();
        }
        if (merge_level_of_line(answer) != LEVEL_PASS)
            merge_add(merge, answer, line);
    }
}

/* Lines of unknown types are skipped, since a later release may have written them. */
static void take(void *context, json_t *line)
{
    struct report_job *job = context;
    const char *type = json_string_of(line, "type");
    if (job->merge.device_count) {
        if (strcmp(type, "kernel") == 0 && json_number_of(line, "launches"))
            take_kernel(job, line);
    } else if (strcmp(type, "diagnosis") == 0 || strcmp(type, "rescue") == 0) {
        merge_add(&job->merge, line, line);
    }
}

static void skip(void *context, const char *path, size_t line, const char *why)
{
    struct merge *merge = &((struct report_job *)context)->merge;
    if (!line) {
        merge->unreadable_files++;
        command_complain("%s: %s", path, why);
    } else if (merge->skipped_lines++ < WARNINGS_SHOWN) {
        command_complain("warning: %s: skipping line %zu: %s", path, line, why);
    }
}

static void read_arguments(int argc, char **argv, struct report_job *ret)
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
    struct driver_list drivers = {.count = 1};
    for (int option; (option = command_next_option(self, argc, argv, "d:", options)) != -1;) {
        if (option == 'd')
            devices_add(&list, self, optarg);
        else if (option == 'D')
            drivers_set(&drivers, self, optarg);
        else
            ret->format = option == 'F' ? format_parse(self, optarg) : FORMAT_JSON;
    }
    if (optind == argc)
        command_refuse(self, "give the folder that KIMG_REPORT or kimg run --report named");
    if (drivers.count > 1)
        command_refuse(self, "--driver: give one driver");
    if (driver_version_of(*drivers.drivers) && !list.count)
        command_refuse(self, "--driver needs --device");
    if (list.count)
        devices_pair(&list, &drivers, self);
    ret->merge.devices = or_exit(calloc(list.count + 1, sizeof *ret->merge.devices));
    ret->merge.device_count = list.count;
    for (size_t i = 0; i < list.count; i++)
        ret->merge.devices[i].device = list.devices[i];
}

static int run(int argc, char **argv)
{
    struct report_job job = {0};
    read_arguments(argc, argv, &job);
    job.judged = or_exit(json_object());
    for (int i = optind; i < argc; i++)
        job.merge.files += report_files_read(argv[i], &(struct report_reader){take, skip, &job});
    merge_finish(&job.merge);

    struct text out = {0};
    if (job.format == FORMAT_JSON) {
        merge_json(&out, &job.merge);
    } else {
        AUTO(ci_report) report;
        merge_ci_report(&job.merge, &report);
        format_ci_report(&out, job.format, &report);
    }
    command_print(&out);
    enum level level = merge_level(&job.merge);
    merge_deinit(&job.merge);
    json_decref(job.judged);
    if (level == LEVEL_FAILURE)
        return STATUS_NO;
    return level == LEVEL_UNKNOWN ? STATUS_UNKNOWN : STATUS_YES;
}

const struct command report_command = {
    .name = "report",
    .summary = "Merge the reports of many processes and hosts",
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
