#include "cli/explain/rules/explanation.h"

#include "base/string.h"
#include "policy/tables/releases.h"

enum {
    HIGHEST_ARCH = 199
};

/* Adds what the rest of the report tells about a build of PyTorch. */
static struct package torch_of(const struct bug_report *report, const struct listed_package *torch)
{
    struct package package = torch->package;
    snprintf(package.build, sizeof package.build, "%s", report->platform);
    package.cuda = package.cuda ?: version_of_string(bug_report_fact(report, FACT_TORCH_CUDA));
    /* PyPI's wheels for Linux have no tag, and require the runtime that they were built with. */
    size_t count = 0;
    unsigned runtime = 0;
    EACH_LISTED(listed, report) {
        if (string_starts(listed->name, "nvidia-cuda-runtime") && ++count)
            runtime = version_of_string(listed->package.version);
    }
    package.cuda = package.cuda ?: count == 1 && string_starts(package.build, "many") ? runtime : 0;
    return package;
}

/* PyPI's torch for Windows has no CUDA. pip lists conda's, which may have it, in the same way. */
static bool lacks_cuda(const struct bug_report *report, const struct listed_package *torch)
{
    return string_ends(torch->package.version, "+cpu") ||
           (string_starts(report->platform, "win") && torch->is_untagged &&
            !strchr(torch->package.version, '+') && !torch->package.built_locally &&
            torch->package.manager == MANAGER_PIP && !strcasestr(report->text, "conda") &&
            !strcasestr(report->text, "forge3") && !report->values[FACT_TORCH_CUDA].count);
}

static enum cause judge_torch_wheel(const struct package *torch, struct likely_cause *ret)
{
    const struct arch_facts *facts = arch_facts_of(ret->gpu->arch);
    if (torch->built_locally || strstr(torch->version, "dev") || !facts || facts->tegra ||
        wheel_covers(torch, ret->gpu))
        return CAUSE_NONE;
    unsigned lowest = 0, highest = 0;
    for (unsigned arch = 1; arch <= HIGHEST_ARCH; arch++) {
        if (arch_facts_of(arch) && wheel_covers(torch, &(struct device){.arch = arch})) {
            lowest = lowest ?: arch;
            highest = arch;
        }
    }
    ret->lowest = ret->gpu->arch < lowest ? lowest : 0;
    return !lowest                    ? CAUSE_NONE
           : ret->lowest              ? CAUSE_DEVICE_TOO_OLD
           : ret->gpu->arch > highest ? CAUSE_DEVICE_TOO_NEW
                                      : CAUSE_ARCH_GAP;
}

/* Returns the first cause that holds and is in the set `possible`. */
static enum cause judge(const struct package *package, unsigned possible, struct likely_cause *ret)
{
    unsigned major = package_cuda_of_name(package->name), arch = ret->gpu->arch;
    unsigned last = package->cuda ?: VERSION(major, 99);
    if (!(ret->cuda = package->cuda ?: VERSION(major, 0)))
        return CAUSE_NONE;
    /* A cubin for the first GPU of a generation runs on its later ones. */
    const struct arch_facts *own = arch_facts_of(arch), *first = arch_facts_of(arch / 10 * 10);
    enum cause cause = first && first->first_cuda > last ? CAUSE_DEVICE_TOO_NEW
                       : own && own->last_cuda && own->last_cuda < ret->cuda
                           ? CAUSE_DEVICE_TOO_OLD
                           : judge_torch_wheel(package, ret);
    if (cause != CAUSE_NONE && (possible & CAUSE_BIT(cause)))
        return cause;
    bool is_too_new = ret->gpu->driver && release_runtime_is_too_new(ret->cuda, ret->gpu->driver);
    return is_too_new && (possible & CAUSE_BIT(CAUSE_DRIVER_TOO_OLD)) ? CAUSE_DRIVER_TOO_OLD
                                                                      : CAUSE_NONE;
}

static struct likely_cause judge_package(const struct bug_report *report,
                                         const struct listed_package *listed, unsigned possible)
{
    bool is_torch = strcmp(listed->name, "torch") == 0;
    struct package package = is_torch ? torch_of(report, listed) : listed->package;
    struct likely_cause found = {.package = listed};
    if (is_torch && lacks_cuda(report, listed) && (possible & CAUSE_BIT(CAUSE_CPU_ONLY)))
        found.cause = CAUSE_CPU_ONLY;
    const struct device_list *gpus = &report->gpus;
    bool gpus_are_sure = !(report->in_conflict & FACT_BIT(FACT_GPU));
    for (size_t i = 0; gpus_are_sure && found.cause == CAUSE_NONE && i < gpus->count; i++) {
        found = (struct likely_cause){.package = listed, .gpu = &gpus->devices[i]};
        found.cause = judge(&package, possible, &found);
    }
    unsigned driver = gpus->devices->driver;
    if (!gpus->count || package.built_locally ||
        !wheel_choose(&package, gpus->devices, gpus->count, driver, &found.wheel) ||
        (driver && release_runtime_is_too_new(found.wheel.cuda, driver)))
        found.wheel = (struct wheel){0};
    return found;
}

struct likely_cause likely_cause_of(const struct bug_report *report, struct explanation *errors)
{
    /* A program that sees no GPU, or reports nothing that is known, may have any of the causes. */
    bool is_open = errors->error ? !errors->causes : !errors->causes && !errors->match_count;
    struct likely_cause best = {0};
    EACH_LISTED(listed, report) {
        if (!listed->suspicion || *listed->other_version)
            continue;
        struct likely_cause found = judge_package(report, listed, is_open ? ~0U : errors->causes);
        /* Packages that are built for torch follow it, so it is the one to name. */
        if (found.cause != CAUSE_NONE && (!best.package || strcmp(listed->name, "torch") == 0))
            best = found;
    }
    errors->causes = best.package ? CAUSE_BIT(best.cause) : errors->causes;
    return best;
}
