#include "report/diagnosis_text.h"

#include "policy/tables/releases.h"
#include "report/image_text.h"
#include "report/installation_text.h"

static void add_mismatch(struct text *out, const struct diagnosis *d)
{
    if (!d->unit) {
        text_printf(out, "nothing built with CUDA %u runs on sm_%u, whatever the driver",
                    VERSION_MAJOR(d->runtime), d->device->arch);
        return;
    }
    text_add(out, "no kernel image for this GPU: ");
    describe_mismatch(out, d->unit, d->device);
}

static void add_picked_image(struct text *out, const struct diagnosis *d, const char *lead)
{
    text_printf(out, "%s: %s%s", lead, target_label(d->image).text,
                d->image->damage ? " " : " is ");
    describe_fit(out, d->image, d->device);
}

/* All absent libraries are named, since the error does not say which one the driver wanted. */
static void add_absent_parts(struct text *out, const struct driver *driver)
{
    const char *lead = "";
    text_add(out, "this code must be compiled by the driver, which lacks ");
    for (size_t i = 0; driver && i < driver->part_count; i++) {
        if (!driver->parts[i].present) {
            text_printf(out, "%s%s", lead, driver->parts[i].name);
            lead = " and ";
        }
    }
    text_add(out, *lead ? "" : "a working JIT compiler");
}

static void add_compiler(struct text *out, const struct diagnosis *d)
{
    if (d->compiler_user)
        text_printf_safe(out, "%s compiles its kernels at run time, and ", d->compiler_user->name);
    text_printf(out, "%s %s ", d->compiler, version_label(d->compiler_release).text);
    if (cause_is_arch(d->cause))
        text_printf(out, "is too %s to compile for sm_%u",
                    d->cause == CAUSE_DEVICE_TOO_NEW ? "old" : "new", d->device->arch);
    else
        text_printf(out, "writes %s that a driver for CUDA %s cannot load",
                    d->cause == CAUSE_PTX_TOO_NEW ? "PTX" : "cubins",
                    version_label(d->device->driver).text);
}

static void add_unsupported_gpu(struct text *out, const struct diagnosis *d)
{
    text_printf(out, "the driver %s this GPU: driver for CUDA %s vs device sm_%u",
                d->driver_predates_gpu ? "is older than" : "no longer supports",
                version_label(d->device->driver).text, d->device->arch);
}

static void add_too_old(struct text *out, const struct diagnosis *d)
{
    if (d->driver_predates_gpu) {
        add_unsupported_gpu(out, d);
        return;
    }
    text_add(out, "the driver is too old for this CUDA runtime");
    if (d->runtime && diagnosis_driver_cuda(d))
        text_printf(out, ": driver for CUDA %s vs runtime %s",
                    version_label(diagnosis_driver_cuda(d)).text, runtime_label(d->runtime).text);
}

static void add_missing(struct text *out, const struct diagnosis *d)
{
    text_add_safe(out, d->missing);
    for (size_t i = 1; i < d->needed_count; i++)
        text_printf_safe(out, "%s%s", i + 1 < d->needed_count ? ", " : " and ", d->needed[i]);
    text_add(out, !d->needed_count     ? " could not be loaded"
                  : d->container_image ? " cannot be found in the image"
                  : d->gpus_are_named  ? " cannot be found in the environment"
                                       : " cannot be found");
    const struct library *other = diagnosis_on_disk(d, false);
    if (diagnosis_on_disk(d, true))
        text_printf_safe(out, ": %s is on disk, but not on the loader's path",
                         d->needed_count > 1 ? d->missing : "it");
    else if (other)
        text_printf_safe(out, ": this machine has %s instead", path_name(other->path));
}

static void add_refusal(struct text *out, const struct diagnosis *d)
{
    if (d->compat)
        text_printf_safe(out,
                         "this GPU cannot use the image's own libcuda %s, which NVIDIA's "
                         "container toolkit puts before the driver's",
                         d->compat);
    else
        text_printf_safe(out, "the image will not start: its NVIDIA_REQUIRE_CUDA asks for %.*s",
                         (int)strcspn(d->requirement, " "), d->requirement);
}

static void add_unexplained(struct text *out, const struct diagnosis *d)
{
    if (d->unit && d->device)
        text_add(out, "CUDA refused code that by the known rules should load on this GPU");
    else if (d->driver && d->code != ERROR_JIT_NOT_FOUND)
        text_add(out, "CUDA refused the driver, although its version looks right");
    else
        text_add(out, "CUDA refused device code, and too little was visible to say why");
}

/* The switch has no default, so that the compiler asks for each new cause. */
static void add_cause(struct text *out, const struct diagnosis *d)
{
    switch (d->cause) {
    case CAUSE_ARCH_SPECIFIC:
    case CAUSE_DEVICE_TOO_OLD:
    case CAUSE_DEVICE_TOO_NEW:
    case CAUSE_ARCH_GAP:
        add_mismatch(out, d);
        break;
    case CAUSE_PTX_TOO_NEW:
    case CAUSE_IMAGE_TOO_NEW:
        add_picked_image(out, d, "the driver is too old for this code");
        break;
    case CAUSE_IMAGE_CORRUPT:
        if (d->unit->damage)
            text_printf(out, "the device code is unusable: %s", d->unit->damage);
        else
            add_picked_image(out, d, "the device code is damaged");
        break;
    case CAUSE_KERNEL_MISSING:
        text_printf(out, "the image for this GPU lacks the kernel: device sm_%u vs image %s",
                    d->device->arch, target_label(d->image).text);
        break;
    case CAUSE_JIT_DISABLED:
        text_printf(out, "only PTX fits this GPU, and %s forbids compiling it",
                    jit_variable(d->device, d->cause));
        break;
    case CAUSE_JIT_FORCED:
        text_printf(out, "%s is set, and there is no PTX for this GPU",
                    jit_variable(d->device, d->cause));
        break;
    case CAUSE_JIT_MISSING:
        add_absent_parts(out, d->driver);
        break;
    case CAUSE_JIT_FAILED:
        text_add(out, "the driver could not compile the PTX for this GPU");
        break;
    case CAUSE_DRIVER_MISSING:
        text_add(out, d->driver->library.path
                          ? "no real " DRIVER_SONAME " was found behind the stub"
                          : "no NVIDIA driver: " DRIVER_SONAME " was not found");
        break;
    case CAUSE_DRIVER_STUB:
        text_add(out, "the libcuda in use is the toolkit's stub, which is only for linking");
        break;
    case CAUSE_DRIVER_TOO_OLD:
        add_too_old(out, d);
        break;
    case CAUSE_DRIVER_TOO_NEW:
        add_unsupported_gpu(out, d);
        break;
    case CAUSE_WRONG_PROCESSOR:
        text_printf(out, "the file is for another processor: machine aarch64 vs file %s",
                    d->processor);
        break;
    case CAUSE_CPU_ONLY:
        text_printf(out, "this build of %s has no CUDA code", d->framework->name);
        break;
    case CAUSE_DRIVER_MISMATCH:
        text_add(out, "libcuda does not match the kernel module");
        if (*d->driver->release && *d->driver->kernel_module)
            text_printf(out, ": library %s vs module %s", d->driver->release,
                        d->driver->kernel_module);
        break;
    case CAUSE_RUNTIME_MISSING:
        add_missing(out, d);
        break;
    case CAUSE_FILE_MISSING:
        text_add(out, "a file that its package lists is gone");
        break;
    case CAUSE_CONTAINER_REFUSED:
        add_refusal(out, d);
        break;
    case CAUSE_UNEXPLAINED:
    case CAUSE_NONE:
    case CAUSE_COUNT:
        add_unexplained(out, d);
        break;
    }
}

void diagnosis_summary(struct text *out, const struct diagnosis *d)
{
    if (!d->certain && !d->exit_status)
        text_add(out, "(a guess) ");
    if (d->compiler)
        add_compiler(out, d);
    else
        add_cause(out, d);
    if (d->exit_status && cause_is_installation(d->cause))
        text_printf(out, "; a likely cause of exit status %d, if the program needs a GPU",
                    d->exit_status);
}
