#include "policy/diagnosis/diagnosis.h"

#include "policy/tables/cuda_libraries.h"
#include "policy/tables/releases.h"

static bool goes_through_jit(const struct diagnosis *d)
{
    if (d->image)
        return d->image->kind == IMAGE_PTX;
    return d->unit->part_count > 0;
}

static enum tristate picked_image_has_kernel(const struct diagnosis *d)
{
    if (!d->kernel || !d->image)
        return ANSWER_UNKNOWN;
    return image_has_kernel(&d->unit->source, d->image, d->kernel);
}

/* Explains a failed call on a unit that should load, going by the rules of fit. */
static enum cause explain_fitting(struct diagnosis *d, int code)
{
    if (goes_through_jit(d)) {
        if (code == ERROR_JIT_NOT_FOUND)
            return CAUSE_JIT_MISSING;
        if (code == ERROR_INVALID_PTX || code == ERROR_DEVICE_SYNC)
            return CAUSE_JIT_FAILED;
    }
    enum tristate has_kernel = picked_image_has_kernel(d);
    if (has_kernel == ANSWER_NO)
        return CAUSE_KERNEL_MISSING;
    if (has_kernel == ANSWER_UNKNOWN && d->kernel && d->image && code == ERROR_NOT_FOUND) {
        d->certain = false;
        return CAUSE_KERNEL_MISSING;
    }
    d->certain = true;
    return CAUSE_UNEXPLAINED;
}

/* Explains an error code when the images themselves show no fault. */
static enum cause explain_error(struct diagnosis *d, bool judged)
{
    const struct cuda_error *error = error_of_code(d->code, d->from_runtime);
    enum cause cause = CAUSE_NONE;
    if (error && judged && (d->kernel || error->class == ERROR_OF_IMAGE))
        cause = explain_fitting(d, error->code);
    else if (error && error->class == ERROR_OF_IMAGE)
        cause = CAUSE_UNEXPLAINED;
    /* The driver also compiles code in forms that no rule covers, such as Tile IR. */
    if (cause == CAUSE_UNEXPLAINED && !d->image && diagnosis_needs_driver(d) && d->driver &&
        driver_absent_part(d->driver))
        return CAUSE_JIT_MISSING;
    return cause;
}

bool diagnosis_needs_driver(const struct diagnosis *d)
{
    return d->code == ERROR_JIT_NOT_FOUND;
}

void diagnosis_conclude(struct diagnosis *d, struct unit *unit)
{
    struct unit_fit fit = {.certain = true, .unit = unit};
    if (unit && d->device)
        fit = fit_unit_inspecting(unit, d->device);
    else if (unit && unit->damage)
        fit.cause = CAUSE_IMAGE_CORRUPT;
    d->certain = fit.certain;
    d->unit = fit.unit;
    d->image = fit.image;
    d->linked = unit && unit->part_count;
    if (fit.cause != CAUSE_NONE)
        d->cause = fit.cause;
    else if (d->kernel_is_lost) /* Its own image fits, but was replaced along with its file's. */
        d->cause = CAUSE_JIT_FAILED;
    else
        d->cause = explain_error(d, unit && d->device);
    d->certain &= !d->unit_is_guess;
}

/* The runtime gives one error for a driver that is too old and for no driver at all. */
static enum cause explain_insufficient(struct diagnosis *d)
{
    unsigned cuda = diagnosis_driver_cuda(d);
    if (d->driver->kind == DRIVER_ABSENT)
        return CAUSE_DRIVER_MISSING;
    if (cuda && d->runtime && cuda >= d->runtime)
        return CAUSE_UNEXPLAINED;
    d->certain = cuda && d->runtime;
    return CAUSE_DRIVER_TOO_OLD;
}

static enum cause explain_mismatch(struct diagnosis *d)
{
    const struct driver *driver = d->driver;
    bool both_known = *driver->release && *driver->kernel_module;
    if (both_known && strcmp(driver->release, driver->kernel_module) == 0)
        return CAUSE_UNEXPLAINED;
    d->certain = both_known;
    return CAUSE_DRIVER_MISMATCH;
}

void diagnosis_conclude_installation(struct diagnosis *d)
{
    const struct cuda_error *error = error_of_code(d->code, d->from_runtime);
    int code = error ? error->code : 0;
    d->certain = true;
    if (d->missing && !cuda_library_is_driver(d->missing))
        d->cause = CAUSE_RUNTIME_MISSING;
    else if (code == ERROR_STUB_LIBRARY || d->driver->kind == DRIVER_STUB)
        d->cause = CAUSE_DRIVER_STUB;
    else if (code == ERROR_INSUFFICIENT_DRIVER)
        d->cause = explain_insufficient(d);
    else if (code == ERROR_DRIVER_MISMATCH || code == ERROR_COMPAT_NOT_SUPPORTED)
        d->cause = explain_mismatch(d);
    else
        d->cause = !code && d->driver->kind == DRIVER_ABSENT ? CAUSE_DRIVER_MISSING : CAUSE_NONE;
    d->certain &= d->exit_status == 0;
}

static enum cause explain_compiler(const struct diagnosis *d, bool steps_down)
{
    const struct arch_facts *arch = arch_facts_of(d->device->arch);
    const struct arch_facts *family = arch_facts_of(d->device->arch / 10 * 10);
    const struct release *own = release_of_cuda(d->compiler_release);
    const struct release *driver = release_of_cuda(d->device->driver);
    /* PTX for an earlier target runs on any later GPU, but a cubin only in its own generation. */
    bool has_lower = steps_down && (d->writes_ptx || (arch && !arch->tegra && family &&
                                                      d->compiler_release >= family->first_cuda));
    if (own && arch && own->cuda < arch->first_cuda && !has_lower)
        return CAUSE_DEVICE_TOO_NEW;
    if (own && arch && arch->last_cuda && own->cuda > arch->last_cuda)
        return CAUSE_DEVICE_TOO_OLD;
    if (!own || !driver)
        return CAUSE_NONE;
    if (d->writes_ptx)
        return own->isa > driver->isa ? CAUSE_PTX_TOO_NEW : CAUSE_NONE;
    return VERSION_MAJOR(own->cuda) > VERSION_MAJOR(driver->cuda) ? CAUSE_IMAGE_TOO_NEW
                                                                  : CAUSE_NONE;
}

void diagnosis_conclude_compiler(struct diagnosis *d, const struct compiler_use *use,
                                 unsigned release)
{
    d->compiler = use->compiler;
    d->compiler_release = release;
    d->writes_ptx = !use->cubins_from || release < use->cubins_from;
    d->cause = explain_compiler(d, use->steps_down_from && release >= use->steps_down_from);
    d->upgrade = d->cause == CAUSE_PTX_TOO_NEW ? use->upgrade : NULL;
    d->certain = true;
}

bool diagnosis_of_machine(const struct machine *machine, struct diagnosis *ret)
{
    *ret = (struct diagnosis){
        .call = machine->init_code ? "cuInit" : NULL,
        .code = machine->init_code,
        .driver = &machine->driver,
    };
    if (machine->device_count == 0)
        diagnosis_conclude_installation(ret);
    return ret->cause != CAUSE_NONE;
}

bool diagnosis_may_have_sibling(const struct diagnosis *d)
{
    return d->file && d->device && d->unit && !d->in_memory && d->host != HOST_FITS &&
           (cause_is_arch(d->cause) || d->cause == CAUSE_PTX_TOO_NEW ||
            d->cause == CAUSE_IMAGE_TOO_NEW);
}

void diagnosis_add_context(struct diagnosis *d, const struct file_context *context)
{
    if (context->has_package)
        d->package = &context->package;
    d->conda = context->conda.tool ? &context->conda : NULL;
    d->uses_torch = context->uses_torch;
    d->visible_devices = context->visible_devices;
    d->library_path = context->library_path;
}

/* Judges the unit again as if the variable that is at fault were unset. */
static enum cause next_in_unit(struct diagnosis *next, struct device *device)
{
    *device = *next->device;
    if (next->cause == CAUSE_JIT_DISABLED)
        device->jit_disabled = false;
    else
        device->jit_forced = false;
    struct unit_fit fit = fit_unit(next->unit, device);
    next->device = device;
    next->unit = fit.unit;
    next->image = fit.image;
    next->certain = fit.certain;
    return fit.cause;
}

static enum cause next_cause(struct diagnosis *next, struct device *device)
{
    const struct driver *driver = next->driver;
    const struct arch_facts *arch = next->device ? arch_facts_of(next->device->arch) : NULL;
    switch (next->cause) {
    case CAUSE_JIT_DISABLED:
    case CAUSE_JIT_FORCED:
        return next->unit && next->device ? next_in_unit(next, device) : CAUSE_NONE;
    case CAUSE_PTX_TOO_NEW:
        return driver && next->code == ERROR_JIT_NOT_FOUND && driver_absent_part(driver)
                   ? CAUSE_JIT_MISSING
                   : CAUSE_NONE;
    case CAUSE_DRIVER_STUB:
        return driver && !driver->other.path ? CAUSE_DRIVER_MISSING : CAUSE_NONE;
    case CAUSE_DRIVER_TOO_OLD:
        return arch && arch->last_cuda && next->runtime > arch->last_cuda ? CAUSE_DEVICE_TOO_OLD
                                                                          : CAUSE_NONE;
    default:
        return CAUSE_NONE;
    }
}

bool diagnosis_next(const struct diagnosis *d, struct diagnosis *ret, struct device *device_ret)
{
    *ret = *d;
    ret->cause = next_cause(ret, device_ret);
    return ret->cause != CAUSE_NONE;
}

const struct library *diagnosis_on_disk(const struct diagnosis *d, bool same_name)
{
    for (size_t i = 0; d->on_disk && i < d->on_disk->count; i++) {
        if ((strcmp(path_name(d->on_disk->found[i].path), d->missing) == 0) == same_name)
            return &d->on_disk->found[i];
    }
    return NULL;
}

unsigned diagnosis_driver_cuda(const struct diagnosis *d)
{
    if (d->device && d->device->driver)
        return d->device->driver;
    if (!d->driver || d->driver->cuda)
        return d->driver ? d->driver->cuda : 0;
    const struct release *release = release_of_driver(d->driver->release);
    return release ? release->cuda : 0;
}

unsigned diagnosis_needed_cuda(const struct diagnosis *d)
{
    if (d->driver_predates_gpu)
        return release_first_driver_for(d->device->arch);
    if (d->compat)
        return release_of_driver(d->compat) ? release_of_driver(d->compat)->cuda : 0;
    if (d->compiler)
        return d->cause == CAUSE_PTX_TOO_NEW ? d->compiler_release
                                             : release_driver_for_runtime(d->compiler_release, 0);
    if (d->requirement)
        return d->runtime;
    if (d->cause == CAUSE_DRIVER_TOO_OLD)
        return release_driver_for_runtime(d->runtime, diagnosis_driver_cuda(d));
    if (!d->image || !d->device)
        return 0;
    struct device later = {.arch = d->device->arch};
    for (size_t i = 0; i < release_count; i++) {
        later.driver = releases[i].cuda;
        if (later.driver > d->device->driver && fit_loads(fit_image(d->image, &later)))
            return later.driver;
    }
    return 0;
}
