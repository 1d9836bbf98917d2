/* What a job leaves and starts from: report lines, and the scripts that the preflight reads. */
#include "base/version.h"
#include "cli/report/merge_output.h"
#include "cli/report/rules/merge.h"
#include "cli/run/rules/shell_split.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void take(void *context, json_t *line)
{
    json_decref(replay_kernel(line, &(struct device){.arch = 75, .driver = VERSION(12, 2)}));
    merge_add(context, line, line);
}

static void skip(void *context, const char *path, size_t line, const char *why)
{
    (void)context, (void)path;
    assert(line && why);
}

static void read_report(const char *path)
{
    struct merge merge = {0};
    merge.files = report_files_read(path, &(struct report_reader){take, skip, &merge});
    merge_finish(&merge);
    struct text out = {0};
    struct ci_report report;
    merge_ci_report(&merge, &report);
    merge_json(&out, &merge);
    ci_report_deinit(&report);
    text_deinit(&out);
    merge_deinit(&merge);
}

static void split_script(const uint8_t *bytes, size_t size)
{
    char *script = strndup((const char *)bytes, size);
    struct text command = {0};
    for (const char *start = script, *end; *start; start = end + (*end != 0)) {
        end = shell_split(start, &command);
        assert(end >= start && command.length <= (size_t)(end - start));
    }
    text_deinit(&command);
    free(script);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct source file;
    read_report(as_file(bytes, size, &file));
    split_script(bytes, size);
    return 0;
}
