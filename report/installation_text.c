#include "report/installation_text.h"

#include "base/files.h"
#include "base/shell.h"
#include "policy/tables/releases.h"
#include "report/image_text.h"

#include <stdlib.h>

void describe_runtime_version(struct text *out, unsigned version)
{
    if (version >= VERSION(11, 0) && VERSION_MINOR(version) == 0)
        text_printf(out, "%u", VERSION_MAJOR(version));
    else
        describe_version(out, version);
}

static void add_too_old(struct text *out, const struct diagnosis *d)
{
    text_add(out, "the driver is too old for this CUDA runtime");
    if (d->runtime && diagnosis_driver_cuda(d)) {
        text_add(out, ": driver for CUDA ");
        describe_version(out, diagnosis_driver_cuda(d));
        text_add(out, " vs runtime ");
        describe_runtime_version(out, d->runtime);
    }
}

static void add_missing(struct text *out, const struct diagnosis *d)
{
    text_add_safe(out, d->missing);
    text_add(out, " could not be loaded");
    for (size_t i = 0; d->on_disk && i < d->on_disk->count; i++) {
        const char *name = path_name(d->on_disk->found[i].path);
        if (strcmp(name, d->missing) == 0) {
            text_add(out, ": it is on disk, but not on the loader's path");
            return;
        }
    }
    if (d->on_disk && d->on_disk->count) {
        text_add(out, ": this machine has ");
        text_add_safe(out, path_name(d->on_disk->found[0].path));
        text_add(out, " instead");
    }
}

void describe_installation(struct text *out, const struct diagnosis *d)
{
    const struct driver *driver = d->driver;
    if (d->cause == CAUSE_DRIVER_MISSING) {
        text_add(out, driver->library.path ? "no real " DRIVER_SONAME " was found behind the stub"
                                           : "no NVIDIA driver: " DRIVER_SONAME " was not found");
    } else if (d->cause == CAUSE_DRIVER_STUB) {
        text_add(out, "the libcuda in use is the toolkit's stub, which is only for linking");
    } else if (d->cause == CAUSE_DRIVER_TOO_OLD) {
        add_too_old(out, d);
    } else if (d->cause == CAUSE_DRIVER_MISMATCH) {
        text_add(out, "libcuda does not match the kernel module");
        if (*driver->release && *driver->module)
            text_printf(out, ": library %s vs module %s", driver->release, driver->module);
    } else {
        add_missing(out, d);
    }
    if (d->exit_status)
        text_printf(out, "; a likely cause of exit status %d, if the program needs a GPU",
                    d->exit_status);
}

static bool is_run_path(const struct library *library)
{
    return library->origin == SEARCH_RPATH || library->origin == SEARCH_RUNPATH;
}

void describe_library(struct text *out, const struct library *library)
{
    static const char origins[][40] = {
        [SEARCH_PRELOAD] = "through LD_PRELOAD",
        [SEARCH_RPATH] = "through RPATH entry ",
        [SEARCH_LIBRARY_PATH] = "through LD_LIBRARY_PATH entry ",
        [SEARCH_RUNPATH] = "through RUNPATH entry ",
        [SEARCH_CACHE] = "through /etc/ld.so.cache",
        [SEARCH_SYSTEM] = "in a system folder",
        [SEARCH_ELSEWHERE] = "not on the loader's path",
    };
    text_add_safe(out, library->path);
    text_printf(out, ", %s", origins[library->origin]);
    if (is_run_path(library) || library->origin == SEARCH_LIBRARY_PATH)
        shell_add_word(out, library->entry);
    if (library->rpath_owner) {
        text_add(out, " of ");
        text_add_safe(out, library->rpath_owner);
    }
}

static void add_library_row(struct text *out, const char *label, const struct library *library)
{
    begin_row(out, label);
    describe_library(out, library);
    text_add(out, "\n");
}

void describe_driver_rows(struct text *out, const struct driver *driver, bool parts)
{
    if (driver->library.path)
        add_library_row(out, "libcuda", &driver->library);
    if (*driver->release) {
        begin_row(out, "");
        text_printf(out, "release %s%s\n", driver->release,
                    driver->kind == DRIVER_COMPAT ? ", from a forward-compatibility package" : "");
    }
    if (driver->other.path)
        add_library_row(out, "unused", &driver->other);
    begin_row(out, "module");
    if (*driver->module)
        text_printf(out, "release %s\n", driver->module);
    else
        text_add(out, driver->wsl ? "none: under WSL the driver runs in Windows\n"
                                  : "no NVIDIA kernel module is visible\n");
    for (size_t i = 0; parts && i < driver->part_count; i++) {
        begin_row(out, i ? "" : "JIT");
        text_printf(out, "%-30s %s\n", driver->parts[i].name,
                    driver->parts[i].present ? "found" : "not found");
    }
}

void describe_installation_rows(struct text *out, const struct diagnosis *d)
{
    if (d->driver && d->cause != CAUSE_RUNTIME_MISSING)
        describe_driver_rows(out, d->driver, d->code == ERROR_JIT_NOT_FOUND);
    for (size_t i = 0; d->on_disk && i < d->on_disk->count; i++)
        add_library_row(out, i ? "" : "on disk", &d->on_disk->found[i]);
}

void describe_driver_for(struct text *out, unsigned cuda)
{
    const struct release *release = release_of_cuda(cuda);
    if (!cuda) {
        text_add(out, "the newest driver (kimgshim's tables cannot say which is needed)");
        return;
    }
    text_add(out, "a driver for CUDA ");
    describe_version(out, cuda);
    if (release)
        text_printf(out, " (%s)", release->driver);
    text_add(out, " or later");
}

/* Sets LD_LIBRARY_PATH to `first`, if given, and then its entries other than `unwanted`. */
static void add_library_path(struct text *out, const struct driver *driver, const char *first,
                             const char *unwanted)
{
    struct text list = {0};
    text_add(&list, first ? first : "");
    for (const char *at = driver && driver->library_path ? driver->library_path : ""; *at;) {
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
    text_deinit(&list);
}

static void add_drop(struct text *out, const struct diagnosis *d)
{
    const struct library *library = &d->driver->library;
    /* A stray link or copy may lie among libraries that are needed. */
    if (d->cause == CAUSE_DRIVER_STUB && driver_kind_of_path(library->path) != DRIVER_STUB) {
        text_add(out, "remove this copy of the stub, or link to it: rm ");
        shell_add_word(out, library->path);
    } else if (library->origin == SEARCH_LIBRARY_PATH) {
        text_add(out, "drop that entry: ");
        add_library_path(out, d->driver, NULL, library->entry);
    } else if (is_run_path(library)) {
        text_add(out, "link ");
        text_add_safe(out, library->rpath_owner);
        text_add(out, " again without -rpath ");
        shell_add_word(out, library->entry);
    } else if (library->origin == SEARCH_CACHE) {
        text_add(out, "take ");
        text_add_safe(out, library->entry);
        text_add(out, " out of /etc/ld.so.conf.d, then run ldconfig");
    } else {
        text_add(out, library->origin == SEARCH_PRELOAD ? "stop preloading " : "stop loading ");
        text_add_safe(out, library->path);
    }
}

static void add_folder(struct text *out, const struct diagnosis *d, const struct library *library)
{
    text_add(out, "put its folder on the path: ");
    char *folder = path_folder(library->path);
    out->failed |= !folder;
    add_library_path(out, d->driver, folder,
                     d->cause == CAUSE_DRIVER_STUB || d->cause == CAUSE_DRIVER_MISMATCH
                         ? d->driver->library.entry
                         : NULL);
    free(folder);
}

static void add_install_library(struct text *out, const struct diagnosis *d)
{
    const struct cuda_library *supplier = cuda_library_of(d->missing);
    text_add(out, "install ");
    text_add_safe(out, d->missing);
    text_add(out, " and put its folder on LD_LIBRARY_PATH");
    if (!supplier)
        return;
    text_printf(out, ": conda install -c conda-forge %s", supplier->conda);
    if (*supplier->pip) {
        text_add(out, ", or pip install ");
        shell_add_word(out, supplier->pip);
    }
}

static void add_install_driver(struct text *out, const struct driver *driver)
{
    if (driver->wsl)
        text_add(out, "install or update the NVIDIA driver in Windows, and none inside WSL");
    else if (driver->container != CONTAINER_NONE)
        text_add(out, "build the image without a libcuda, so that the host's is mounted into it");
    else if (*driver->module)
        text_printf(out, "install the libraries of NVIDIA driver %s", driver->module);
    else
        text_add(out, "install the NVIDIA driver, which is no part of the CUDA toolkit");
}

static void add_build_for(struct text *out, const struct remedy *remedy)
{
    text_add(out, "use a build of the program for ");
    if (remedy->library) {
        text_add_safe(out, path_name(remedy->library->path));
        return;
    }
    text_add(out, "CUDA ");
    describe_version(out, remedy->highest);
    text_add(out, " or older");
}

void describe_installation_remedy(struct text *out, const struct diagnosis *d,
                                  const struct remedy *remedy)
{
    static const char exposures[][80] = {
        [CONTAINER_DOCKER] = "start the container with docker run --gpus all",
        [CONTAINER_PODMAN] = "start the container with podman run --device nvidia.com/gpu=all",
        [CONTAINER_APPTAINER] = "start the container with --nv",
        [CONTAINER_KUBERNETES] = "give the pod a resource limit of nvidia.com/gpu: 1",
    };
    switch (remedy->kind) {
    case REMEDY_NEWER_DRIVER:
        text_add(out, "install ");
        describe_driver_for(out, remedy->lowest);
        break;
    case REMEDY_COMPAT_DRIVER:
        text_printf(
            out,
            "NVIDIA's cuda-compat-%u-%u package first on LD_LIBRARY_PATH, which data-centre "
            "GPUs accept",
            VERSION_MAJOR(remedy->lowest), VERSION_MINOR(remedy->lowest));
        break;
    case REMEDY_COMPLETE_DRIVER:
        text_add(out, "install the driver whole, JIT libraries included; for a container, update "
                      "the host's NVIDIA Container Toolkit");
        break;
    case REMEDY_INSTALL_DRIVER:
        add_install_driver(out, d->driver);
        break;
    case REMEDY_EXPOSE_DRIVER:
        text_add(out, exposures[d->driver->container]);
        break;
    case REMEDY_DROP_LIBCUDA:
        add_drop(out, d);
        break;
    case REMEDY_REBOOT:
        text_add(out, "reboot, so that the kernel module of the installed driver is loaded");
        break;
    case REMEDY_ADD_FOLDER:
        add_folder(out, d, remedy->library);
        break;
    case REMEDY_INSTALL_LIBRARY:
        add_install_library(out, d);
        break;
    default:
        add_build_for(out, remedy);
        break;
    }
}
