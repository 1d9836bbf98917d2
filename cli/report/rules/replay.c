/* Judges whether a kernel that was recorded on one GPU would run on another. */
#include "cli/common/alloc.h"
#include "cli/input/summary/recorded_kernel.h"
#include "cli/report/rules/merge.h"
#include "policy/tables/cuda_libraries.h"
#include "report/diagnosis_json.h"

/* Returns why the answer, either way, may not hold for the job; or NULL. */
static const char *doubt_of(const struct recorded_kernel *kernel, const struct diagnosis *d)
{
    if (d->cause == CAUSE_NONE && !d->certain)
        return "no sure rule says whether these images load on this GPU";
    if (!cause_is_arch(d->cause) && d->cause != CAUSE_KERNEL_MISSING)
        return NULL;
    if (d->in_memory && d->unit->image_count == 1 &&
        (!kernel->has_device || d->unit->images[0].arch.number == kernel->arch))
        return "this code seems to be compiled at run time for the GPU at hand";
    if (d->file && library_picks_kernels_by_gpu(path_name(d->file)))
        return "this library picks its kernels by GPU; kimg check judges it as a whole";
    return NULL;
}

static struct diagnosis diagnose(const struct recorded_kernel *kernel, const struct device *device)
{
    const struct unit *unit = &kernel->unit;
    struct unit_fit fit = fit_unit(unit, device);
    if (fit.cause == CAUSE_NONE && fit.image && fit.unit == unit &&
        kernel->lacks_kernel[fit.image - unit->images])
        fit.cause = CAUSE_KERNEL_MISSING;
    return (struct diagnosis){
        .device = device,
        .kernel = kernel->symbol,
        .file = kernel->file,
        .in_memory = kernel->in_memory,
        .cause = fit.cause,
        .certain = fit.certain,
        .unit = fit.unit,
        .image = fit.image,
        .linked = unit->part_count > 0,
    };
}

json_t *replay_kernel(const json_t *line, const struct device *device)
{
    AUTO(recorded_kernel) kernel;
    recorded_kernel_init(line, &kernel);
    struct diagnosis d = diagnose(&kernel, device);
    const char *doubt = doubt_of(&kernel, &d);
    AUTO(text) out = {0};
    json_open(&out, NULL, '{');
    if (doubt) {
        json_put_string(&out, "cause", "not-judged");
        json_put_string(&out, "summary", doubt);
        json_put_device(&out, "device", device);
        json_put_kernel(&out, d.kernel);
        json_put_string(&out, "file", d.file);
        json_put_bool(&out, "in_memory", d.in_memory);
        json_put_images(&out, d.unit, device);
    } else if (d.cause != CAUSE_NONE) {
        json_put_bool(&out, "fatal", true);
        json_put_diagnosis(&out, &d);
    }
    json_close(&out, '}');
    return or_exit(json_loads(text_string(&out), 0, NULL));
}
