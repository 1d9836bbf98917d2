#include "policy/diagnosis/offers.h"
#include "policy/tables/cuda_libraries.h"
#include "policy/tables/gpu_kinds.h"

static void offer_driver_for(struct remedies *list, unsigned cuda)
{
    struct text *out = offer(list, false);
    text_add(out, "install ");
    describe_driver_for_gpu(out, cuda, list->d->device ? list->d->device->arch : 0);
}

void offer_newer_driver(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    unsigned cuda = diagnosis_needed_cuda(d), driver = diagnosis_driver_cuda(d);
    unsigned arch = d->device ? d->device->arch : 0, last = release_last_driver_for(arch);
    if (cuda && cuda < release_first_driver_for(arch))
        cuda = release_first_driver_for(arch);
    if (last && (!cuda || cuda > last))
        return;
    offer_driver_for(list, cuda);
    if (!release_has_toolkit(cuda))
        cuda += VERSION(0, 1);
    /* It needs a kernel module that knows the GPU, and is at most one major release behind. */
    if (cuda >= VERSION(11, 0) && !d->is_windows && !d->requirement && d->device && !d->compat &&
        gpu_kind_of(d->device) == GPU_DATA_CENTRE && release_driver_runs(driver, arch) &&
        VERSION_MAJOR(cuda) <= VERSION_MAJOR(driver) + 1)
        text_printf(offer(list, true),
                    "NVIDIA's cuda-compat-%u-%u package first on LD_LIBRARY_PATH, which "
                    "data-centre GPUs accept",
                    VERSION_MAJOR(cuda), VERSION_MINOR(cuda));
}

/* NVIDIA's container toolkit refuses the image, or gives it a libcuda that the GPU refuses. */
void offer_for_image(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    unsigned lowest = 0, highest = d->device->driver;
    if (highest && release_narrow(&lowest, &highest, d->device->arch))
        describe_cuda_range(offer(list, false), "build the image on a base image for", lowest,
                            highest);
    if (diagnosis_needed_cuda(d) > d->device->driver)
        offer_newer_driver(list);
    text_printf(offer(list, true), IN_DOCKERFILE "%s",
                d->compat ? "RUN rm -r /usr/local/cuda/compat" : "ENV NVIDIA_DISABLE_REQUIRE=1");
}

/* Sets LD_LIBRARY_PATH to `first`, if given, and then its entries other than `unwanted`. */
static void add_library_path(struct text *out, const struct diagnosis *d, const char *first,
                             const char *unwanted)
{
    AUTO(text) list = {0};
    text_add(&list, first ? first : "");
    for (const char *at = (d->driver ? d->driver->library_path : d->library_path) ?: ""; *at;) {
        size_t length = strcspn(at, ":");
        bool dropped = unwanted && strlen(unwanted) == length && strncmp(at, unwanted, length) == 0;
        if (length && !dropped) {
            text_add(&list, list.length ? ":" : "");
            text_add_bytes(&list, at, length);
        }
        at += length + (at[length] == ':');
    }
    text_add(out, list.length ? "export LD_LIBRARY_PATH=" : "unset LD_LIBRARY_PATH");
    if (list.length)
        shell_add_word(out, text_string(&list));
    out->failed |= list.failed;
}

static void add_drop_libcuda(struct text *out, const struct diagnosis *d)
{
    const struct library *library = &d->driver->library;
    /* A stray copy of the stub may lie among libraries that are needed, so its folder must stay. */
    if (d->cause == CAUSE_DRIVER_STUB && driver_kind_of_path(library->path) != DRIVER_STUB) {
        text_add(out, "remove this copy of the stub, or link to it: rm ");
        shell_add_word(out, library->path);
    } else if (library->step == SEARCH_LIBRARY_PATH) {
        text_add(out, "drop that entry: ");
        add_library_path(out, d, NULL, library->entry);
    } else if (library->step == SEARCH_RPATH || library->step == SEARCH_RUNPATH) {
        text_printf_safe(out, "link %s again without -rpath ", library->rpath_owner);
        shell_add_word(out, library->entry);
    } else if (library->step == SEARCH_CACHE) {
        text_printf_safe(out, "take %s out of /etc/ld.so.conf.d, then run ldconfig",
                         library->entry);
    } else {
        text_printf_safe(out, "%s%s",
                         library->step == SEARCH_PRELOAD ? "stop preloading " : "stop loading ",
                         library->path);
    }
}

static void add_folder(struct text *out, const struct diagnosis *d, const struct library *library)
{
    text_add(out, "put its folder on the path: ");
    AUTO_FREE char *folder = path_folder(library->path);
    out->failed |= !folder;
    /* A folder that is only for the stub or for forward compatibility can go. Others are needed. */
    const char *shadow = d->cause == CAUSE_DRIVER_STUB || d->cause == CAUSE_DRIVER_MISMATCH
                             ? d->driver->library.path
                             : NULL;
    bool drops = shadow && driver_kind_of_path(shadow) != DRIVER_HOST;
    add_library_path(out, d, folder, drops ? d->driver->library.entry : NULL);
}

void offer_for_old_driver(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    const struct driver *driver = d->driver;
    if (d->driver_predates_gpu) {
        offer_newer_driver(list);
        return;
    }
    if (driver && driver->kind == DRIVER_COMPAT && driver->other.path &&
        strverscmp(driver->release, driver->kernel_module) < 0)
        add_drop_libcuda(offer(list, true), d);
    /* If the GPU is not known, another wheel is only a guess, so the driver upgrade comes first. */
    bool replaced = d->device && offer_other_release(list, true);
    if (!diagnosis_next(d, &(struct diagnosis){0}, &(struct device){0}))
        offer_newer_driver(list);
    replaced |= !d->device && offer_other_release(list, false);
    unsigned lowest = 0, highest = diagnosis_driver_cuda(d);
    if (!replaced && highest && (!d->device || release_narrow(&lowest, &highest, d->device->arch)))
        describe_cuda_range(offer(list, false), "use a build of the program for", lowest, highest);
}

static void add_install_driver(struct text *out, const struct driver *driver)
{
    if (driver->wsl)
        text_add(out, "install or update the NVIDIA driver in Windows, and none inside WSL");
    else if (driver->container != CONTAINER_NONE)
        text_add(out, "build the image without a libcuda, so that the host's is mounted into it");
    else if (*driver->kernel_module)
        text_printf(out, "install the libraries of NVIDIA driver %s", driver->kernel_module);
    else
        text_add(out, "install the NVIDIA driver, which is no part of the CUDA toolkit");
}

void offer_for_missing_driver(struct remedies *list)
{
    static const char *const exposures[] = {
        [CONTAINER_DOCKER] = "start the container with docker run --gpus all",
        [CONTAINER_PODMAN] = "start the container with podman run --device nvidia.com/gpu=all",
        [CONTAINER_APPTAINER] = "start the container with --nv",
        [CONTAINER_KUBERNETES] = "give the pod a resource limit of nvidia.com/gpu: 1",
    };
    const struct driver *driver = list->d->driver;
    struct text *out = offer(list, false);
    if (driver->other.path)
        add_folder(out, list->d, &driver->other);
    else if (driver->container != CONTAINER_NONE)
        text_add(out, exposures[driver->container]);
    else
        add_install_driver(out, driver);
}

/* A stub or a mismatched libcuda often comes before the real driver on the loader's path. */
void offer_for_shadowed_driver(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    const struct driver *driver = d->driver;
    bool shadows =
        d->cause == CAUSE_DRIVER_STUB || driver->kind == DRIVER_COMPAT || driver->other.path;
    if (shadows && driver->library.path)
        add_drop_libcuda(offer(list, !d->certain), d);
    if (driver->other.path && driver->other.step == SEARCH_ELSEWHERE)
        add_folder(offer(list, false), d, &driver->other);
    const struct release *own = release_of_driver(driver->release);
    if (d->code == ERROR_COMPAT_NOT_SUPPORTED && own)
        offer_driver_for(list, own->cuda);
    if (!shadows && driver->container == CONTAINER_NONE)
        text_add(offer(list, strverscmp(driver->release, driver->kernel_module) <= 0),
                 "reboot, so that the kernel module of the installed driver is loaded");
    if (!shadows)
        add_install_driver(offer(list, true), driver);
}

static void add_install_library(struct text *out, const struct diagnosis *d)
{
    AUTO(text) conda = {0}, pip = {0};
    if (d->container_image) {
        text_add(out, "build the image on one that has these libraries, such as nvidia/cuda's "
                      "runtime images");
        return;
    }
    text_printf_safe(out, "install %s%s and put its folder on LD_LIBRARY_PATH", d->missing,
                     d->needed_count > 1 ? " with the others," : "");
    if (cuda_library_requirement(&conda, d->missing, d->runtime, 0, true))
        text_printf(out, ": conda install -c conda-forge %s", text_string(&conda));
    if (cuda_library_requirement(&pip, d->missing, d->runtime, 0, false)) {
        text_add(out, ", or pip install ");
        shell_add_word(out, text_string(&pip));
    }
    out->failed |= conda.failed || pip.failed;
}

void offer_for_missing_library(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    const struct library *same = diagnosis_on_disk(d, true), *other = diagnosis_on_disk(d, false);
    if (same)
        add_folder(offer(list, false), d, same);
    else if (!offer_libraries(list))
        add_install_library(offer(list, false), d);
    if (other)
        text_printf_safe(offer(list, false), "use a build of the program for %s",
                         path_name(other->path));
}
