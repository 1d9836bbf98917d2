#include "cli/input/bug_report/bug_report.h"

#include "base/string.h"
#include "base/version.h"
#include "cli/common/saved_text.h"
#include "cli/input/bug_report/package_lists.h"

#define DIGITS "0123456789"
/* Wheels for this glibc run on every Linux that current drivers support. */
#define USUAL_GLIBC "28"

const char *bug_report_fact(const struct bug_report *report, enum fact fact)
{
    return report->values[fact].count == 1 ? report->values[fact].items[0] : NULL;
}

static bool is_on_windows(const struct bug_report *report)
{
    return strcmp(bug_report_fact(report, FACT_SYSTEM) ?: "", "Windows") == 0;
}

const char *bug_report_python(const struct bug_report *report)
{
    return (is_on_windows(report) ? bug_report_fact(report, FACT_INTERPRETER) : NULL) ?: "python";
}

static void replace(struct bug_report *report, enum fact fact, const char *value)
{
    words_deinit(&report->values[fact]);
    if (value)
        words_add(&report->values[fact], "%s", value);
}

/* A name that is cut off, or has stray words, is explained by a known GPU with its model number. */
static bool is_explained(const char *name, const struct device_list *gpus)
{
    name += strcspn(name, DIGITS);
    size_t length = strspn(name, DIGITS);
    EACH_ITEM(const struct device, gpu, gpus->devices, gpus->count) {
        if (strncmp(gpu->name + strcspn(gpu->name, DIGITS), name, length) == 0)
            return true;
    }
    return false;
}

static void settle_gpus(struct bug_report *report, const struct device_list *given)
{
    AUTO(words) unknown = report->values[FACT_GPU];
    report->values[FACT_GPU] = (struct words){0};
    if (given->count) {
        report->gpus = *given;
        report->in_conflict &= ~FACT_BIT(FACT_GPU);
        return;
    }
    for (size_t i = 0; i < unknown.count; i++) {
        if (!is_explained(unknown.items[i], &report->gpus))
            words_add(&report->values[FACT_GPU], "%s", unknown.items[i]);
    }
    if (!report->gpus.count || report->values[FACT_GPU].count)
        report->missing |= FACT_BIT(FACT_GPU);
}

/* Every GPU's driver is named, if only as unknown, so that this machine's is never taken. */
static void settle_driver(struct bug_report *report, const struct driver_list *given,
                          const struct command *command)
{
    bool conflicts =
        report->values[FACT_DRIVER].count > 1 || report->values[FACT_DRIVER_CUDA].count > 1;
    const char *stated =
        bug_report_fact(report, FACT_DRIVER_CUDA) ?: bug_report_fact(report, FACT_DRIVER);
    struct written_driver driver;
    bool is_known = stated && !conflicts && written_driver_read(stated, &driver);
    unsigned cuda = is_known ? driver_version_of(driver) : 0;
    bool is_needed = !report->gpus.count;
    EACH_ITEM(struct device, gpu, report->gpus.devices, report->gpus.count) {
        is_needed |= !gpu->driver_is_named;
        if (!gpu->driver_is_named)
            device_name_driver(gpu, (struct written_driver){.cuda = cuda});
    }
    if (report->gpus.count)
        devices_pair(&report->gpus, given, command);
    if (given->count || !is_needed) {
        replace(report, FACT_DRIVER, NULL);
        replace(report, FACT_DRIVER_CUDA, NULL);
    } else if (!cuda) {
        *(conflicts ? &report->in_conflict : &report->missing) |= FACT_BIT(FACT_DRIVER);
    }
}

static void settle_platform(struct bug_report *report, const struct given_facts *given,
                            const struct command *command)
{
    if (given->python_version && !string_matches_any("3.[0-9]* 3[0-9]*", given->python_version))
        command_refuse(command, "--python-version: '%s' is not like 3.12", given->python_version);
    if (given->platform &&
        !string_matches_any("win_*64 *linux*_x86_64 *linux*_aarch64", given->platform))
        command_refuse(command, "--platform: '%s' is not like win_amd64 or manylinux_2_28_aarch64",
                       given->platform);
    if (given->python_version)
        replace(report, FACT_PYTHON, given->python_version);
    if (given->platform) {
        replace(report, FACT_SYSTEM, string_starts(given->platform, "win") ? "Windows" : "Linux");
        replace(report, FACT_PROCESSOR,
                string_matches_any("*aarch64 *arm64", given->platform) ? "aarch64" : "x86_64");
    }
    /* A program that uses CUDA on Windows is for x86-64, unless it says otherwise. */
    if (is_on_windows(report) && !report->values[FACT_PROCESSOR].count)
        replace(report, FACT_PROCESSOR, "x86_64");
    for (enum fact fact = FACT_SYSTEM; fact <= FACT_PYTHON; fact++) {
        report->missing |= report->values[fact].count ? 0 : FACT_BIT(fact);
        report->in_conflict |= report->values[fact].count > 1 ? FACT_BIT(fact) : 0;
    }
    const char *processor = bug_report_fact(report, FACT_PROCESSOR);
    if (given->platform)
        snprintf(report->platform, sizeof report->platform, "%s", given->platform);
    else if (processor && is_on_windows(report))
        snprintf(report->platform, sizeof report->platform, "win_%s",
                 strcmp(processor, "x86_64") == 0 ? "amd64" : "arm64");
    else if (processor && bug_report_fact(report, FACT_SYSTEM))
        snprintf(report->platform, sizeof report->platform, "manylinux_2_%s_%s",
                 bug_report_fact(report, FACT_GLIBC) ?: USUAL_GLIBC, processor);
}

char *bug_report_read(const char *file)
{
    const char *why;
    char *text = saved_text_read(file, &why);
    if (text)
        return text;
    command_complain("cannot read %s: %s", strcmp(file, "-") == 0 ? "the standard input" : file,
                     why);
    exit(STATUS_UNKNOWN);
}

void bug_report_init(struct bug_report *ret, char *text, const struct given_facts *given,
                     const struct command *command)
{
    *ret = (struct bug_report){.text = text};
    line_forms_read(ret);
    package_lists_finish(ret);
    settle_gpus(ret, &given->devices);
    settle_driver(ret, &given->drivers, command);
    settle_platform(ret, given, command);
    ret->uses_python = ret->packages || ret->values[FACT_PYTHON].count ||
                       strcasestr(text, "python") || strcasestr(text, "torch") ||
                       strstr(text, ".py") || strstr(text, "RuntimeError");
    if (!ret->uses_python) {
        ret->missing &= GPU_FACTS;
        ret->in_conflict &= GPU_FACTS;
    }
}

void bug_report_deinit(struct bug_report *report)
{
    for (enum fact fact = 0; fact < FACT_COUNT; fact++)
        words_deinit(&report->values[fact]);
    HASH_DESTROY(report->packages, free);
    free(report->text);
}
