#include "cli/check/text/check_page.h"

#include "policy/tables/releases.h"

#include <sys/param.h>

static const struct {
    const char *name;
    /* A summary is the `sentence`, or says which units have `what`, or tells a finding's facts. */
    const char *sentence, *what;
    const char *remedy; /* NULL if it is to build for more targets */
} kinds[FINDING_KIND_COUNT] = {
    [FINDING_NO_CODE] = {"no-device-code", "no CUDA device code was found",
                         .remedy = "check that the build found nvcc and did not skip CUDA"},
    [FINDING_NOT_JUDGED] = {"not-judged",
                            .sentence = "its code is damaged, or of a kind that cannot be judged"},
    [FINDING_MISFITS] = {"units-do-not-fit", .what = "no code that loads"},
    [FINDING_WARNING] = {"has-warning",
                         .remedy = "follow the warning's remedy, or accept it with --ignore"},
    [FINDING_NEEDS_JIT] = {"needs-jit",
                           .sentence = "it needs its PTX, which the driver compiles at first use"},
    [FINDING_NO_PTX] = {"no-ptx", .what = "no PTX that a future GPU can use"},
    [FINDING_GONE] = {"file-lost", "the file is gone, or has no device code any more",
                      .remedy =
                          "if it was removed, merged or renamed on purpose, name it in --ignore"},
    [FINDING_LOST] = {"gpu-lost", .what = "no code any more"},
    [FINDING_FALLS_TO_JIT] = {"cubin-lost",
                              .what = "only PTX now, which the driver compiles at first use"},
    [FINDING_LATER_DRIVER] =
        {"later-driver",
         .remedy = "build with the earlier toolkit, or accept the driver with --driver"},
    [FINDING_NEW_MISFITS] = {"new-units-do-not-fit",
                             .what = "no code; that is new, and right only for specialised code"},
    [FINDING_GAINED] = {"gpu-gained", .sentence = "it has code that it lacked"},
    [FINDING_GAINED_CUBIN] = {"cubin-gained", .sentence = "it has cubins now, and needs no JIT"},
    [FINDING_EARLIER_DRIVER] = {.name = "earlier-driver"},
    [FINDING_NEW_FILE] = {"file-gained", .sentence = "the file is new"},
};

const char *gate_name(enum gate gate)
{
    return (const char *[GATE_COUNT]){"strict", "require cubin", "require ptx", "baseline"}[gate];
}

const char *finding_name(enum finding_kind kind)
{
    return kinds[kind].name;
}

/* Whether a cubin for another of the finding's GPUs, or an earlier entry of this one, serves it. */
static bool is_served(const struct finding *finding, size_t index)
{
    const struct device gpu = {.arch = finding->gpus[index].arch};
    for (size_t i = 0; i < finding->gpu_count; i++) {
        struct image cubin = {.kind = IMAGE_CUBIN, .arch.number = finding->gpus[i].arch};
        if ((i < index || cubin.arch.number < gpu.arch) && fit_image(&cubin, &gpu) == FIT_YES)
            return true;
    }
    return false;
}

static void add_targets(struct text *out, const struct finding *finding)
{
    unsigned last_cuda = 0;
    text_add(out, "build every source file with");
    for (size_t i = 0; i < finding->gpu_count; i++) {
        unsigned arch = finding->gpus[i].arch;
        if (is_served(finding, i))
            continue;
        text_printf(out, " -gencode=arch=compute_%u,code=sm_%u", arch, arch);
        const struct arch_facts *facts = arch_facts_of(arch);
        if (facts && facts->last_cuda && (!last_cuda || facts->last_cuda < last_cuda))
            last_cuda = facts->last_cuda;
    }
    text_add(out, " too");
    if (last_cuda)
        text_printf(out, ", using CUDA %s or earlier", version_label(last_cuda).text);
}

/* PTX for the file's newest target needs no more of the toolkit than the file did. */
static void add_ptx_target(struct text *out, const struct finding *finding)
{
    const struct unit_group *group =
        verdict_of(&summary_of(finding->file)->code, &FUTURE_GPU).deciding;
    unsigned arch = 0;
    for (size_t i = 0; group && i < group->unit.image_count; i++)
        arch = MAX(arch, group->unit.images[i].arch.number);
    text_printf(out, "build every source file with -gencode=arch=compute_%u,code=compute_%u too",
                arch, arch);
}

void finding_remedy(struct text *out, const struct finding *finding)
{
    if (finding->level != LEVEL_FAILURE)
        return;
    if (kinds[finding->kind].remedy)
        text_add(out, kinds[finding->kind].remedy);
    else if (!finding->gpu_count || finding->gpus[0].arch == FUTURE_ARCH)
        add_ptx_target(out, finding);
    else if (finding->kind == FINDING_MISFITS && finding->is_the_drivers)
        text_add(out, "build with a toolkit that is no newer than the driver");
    else
        add_targets(out, finding);
}

/* Adds a subject and the verb "to have". */
static void add_units_have(struct text *out, const struct finding *finding)
{
    if (!finding->units)
        text_add(out, "some of its kernels have");
    else if (finding->units == finding->all_units)
        text_add(out, "it has");
    else
        text_printf(out, "%zu of %zu units %s", finding->units, finding->all_units,
                    finding->units == 1 ? "has" : "have");
}

static void add_driver(struct text *out, unsigned cuda)
{
    const struct release *release = release_of_cuda(cuda);
    if (release)
        text_printf(out, "CUDA %s (%.3s)", version_label(cuda).text, release->driver);
    else
        text_printf(out, "a CUDA after %s", version_label(release_newest()->cuda).text);
}

void finding_summary(struct text *out, const struct finding *finding)
{
    if (finding->file && finding->file->why) {
        text_add_safe(out, finding->file->why);
    } else if (finding->reason) {
        text_printf(out, "it has a warning: %s", finding->reason);
    } else if (finding->driver) {
        text_add(out, "it needs a driver for ");
        add_driver(out, finding->driver);
        text_add(out, ", and needed one for ");
        add_driver(out, finding->old_driver);
    } else if (kinds[finding->kind].what) {
        add_units_have(out, finding);
        text_printf(out, " %s", kinds[finding->kind].what);
    } else {
        text_add(out, kinds[finding->kind].sentence);
    }
}
