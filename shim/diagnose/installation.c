#include "shim/diagnose/failure.h"

#include "base/files.h"
#include "policy/diagnosis/blame.h"
#include "policy/tables/build_flags.h"
#include "policy/tables/cuda_libraries.h"
#include "probe/machine/gpu_names.h"
#include "shim/deliver/deliver.h"
#include "shim/diagnose/missing_libraries.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/process/locks.h"
#include "shim/process/store.h"
#include "shim/track/cuda.h"
#include "shim/track/host_file.h"

#include <stdlib.h>

enum {
    GPUS_LIMIT = 16,
    FILES_LIMIT = 2048,
};

/* This lives on the heap, because the calling thread's stack may be small. */
struct installation_evidence {
    struct driver driver;
    struct device gpus[GPUS_LIMIT];
    size_t gpu_count;
    const char *files[FILES_LIMIT];
    size_t file_count;
    struct capture misfit;
    struct diagnosis diagnoses[2];
};

static void keep_gpu(void *context, const char *model)
{
    struct installation_evidence *e = context;
    if (e->gpu_count == GPUS_LIMIT)
        return;
    struct device *gpu = &e->gpus[e->gpu_count++];
    *gpu = (struct device){.index = -1, .arch = gpu_arch_of_name(model)};
    string_copy(gpu->name, sizeof gpu->name, model, sizeof gpu->name);
}

static void *keep_file(void *context, const struct object *object)
{
    struct installation_evidence *e = context;
    const char *path = object_path(object);
    if (path && e->file_count < FILES_LIMIT)
        e->files[e->file_count++] = path;
    return NULL;
}

/* Too new a runtime is blamed on the library that brought it, if there is one. */
static void *path_if_it_brought(void *runtime, const struct object *object)
{
    const char *path = object_needs(object, runtime) ? object_path(object) : NULL;
    return path && library_brings_own_runtime(path) ? (char *)path : NULL;
}

/*
 * A broken driver fails first, so it can mask an architecture mismatch. Look for a loaded library
 * with no code for this GPU. Skip NVIDIA's libraries, which are often loaded but never called.
 */
static bool find_masked_fault(struct installation_evidence *e, const struct device *gpu)
{
    struct diagnosis *d = &e->diagnoses[1];
    for (size_t i = 0; i < e->file_count; i++) {
        const char *file = e->files[i];
        if (!library_is_closed_source(file) &&
            host_file_misfit(file, e->gpus, e->gpu_count, &e->misfit)) {
            *d = (struct diagnosis){.device = gpu, .file = file, .host = HOST_NOTHING_FITS};
            diagnosis_conclude(d, &e->misfit.unit);
            return d->cause != CAUSE_NONE;
        }
    }
    return false;
}

static void add_details_and_deliver(struct installation_evidence *e, struct object *callee)
{
    struct diagnosis *d = &e->diagnoses[0];
    /* libcuda does not work, so the GPUs are known only by the kernel module's names for them. */
    driver_each_gpu_model(keep_gpu, e);
    const struct device *gpu = blame_newest_device(e->gpus, e->gpu_count);
    objects_each(keep_file, e);
    if (d->cause == CAUSE_DRIVER_TOO_OLD) {
        d->file = objects_each(path_if_it_brought, callee) ?: object_path(callee);
        d->device = gpu;
    }
    struct diagnosis next;
    struct device unused;
    bool gpu_is_named = diagnosis_next(d, &next, &unused) && cause_is_arch(next.cause);
    SLOW_LOCKED;
    size_t count = gpu && !gpu_is_named && find_masked_fault(e, gpu) ? 2 : 1;
    deliver(e->diagnoses, count, STAGE_QUERY, HOST_UNKNOWN);
}

static void diagnose(struct installation_evidence *e, struct object *callee, const char *path)
{
    struct diagnosis *d = &e->diagnoses[0];
    /* The loader's own name for libcuda is used, since a symbolic link may be what is wrong. */
    AUTO_FREE char *loaded = object_name_starting("libcuda.so");
    /* NVIDIA's runtime unloads a libcuda that it cannot use, and then it has to be searched for. */
    const char *rpath_files[] = {path, path_of_executable(), NULL};
    if (!driver_init(loaded ? loaded : driver_path(), rpath_files, &e->driver))
        return;
    e->driver.cuda = driver_cuda_version();
    d->driver = &e->driver;
    if (d->from_runtime && string_starts(path_name(path), "libcudart"))
        d->runtime = library_version(path);
    diagnosis_conclude_installation(d);
    if (d->cause == CAUSE_DRIVER_MISSING)
        missing_library_note(DRIVER_SONAME, d->call, d->code);
    else if (d->cause != CAUSE_NONE)
        add_details_and_deliver(e, callee);
}

/* Programs that can do without a GPU use these calls to find out whether there is one. */
static bool only_asks(enum entry entry)
{
    return entry == ENTRY_cudaGetDeviceCount || entry == ENTRY_cudaGetDevice ||
           entry == ENTRY_cudaGetLastError || entry == ENTRY_cudaPeekAtLastError;
}

void installation_call_failed(const struct call *call, int code)
{
    bool from_runtime = entry_is_runtime(call->entry);
    struct object callee;
    if (error_of_code(code, from_runtime)->code == ERROR_NO_DEVICE ||
        !object_at(call->real, &callee))
        return;
    if (from_runtime && !only_asks(call->entry))
        missing_library_was_needed();
    /* With a broken driver every call fails, and only the first is worth the time. */
    const char *path = object_path(&callee);
    if (!path || !store_first_time((struct store_key){STORED_INSTALLATION_ERROR, path, code}))
        return;
    AUTO_FREE struct installation_evidence *e = calloc(1, sizeof *e);
    if (!e)
        return;
    e->diagnoses[0] = (struct diagnosis){
        .call = entry_name(call->entry), .code = code, .from_runtime = from_runtime};
    diagnose(e, &callee, path);
    capture_deinit(&e->misfit);
    driver_deinit(&e->driver);
}
