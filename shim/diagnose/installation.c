#include "shim/diagnose/installation.h"

#include "base/files.h"
#include "policy/tables/build_flags.h"
#include "probe/machine/gpu_names.h"
#include "shim/deliver/deliver.h"
#include "shim/diagnose/missing_libraries.h"
#include "shim/loader/objects.h"
#include "shim/process/locks.h"
#include "shim/track/cuda.h"
#include "shim/track/host_file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    GPUS_LIMIT = 16,
    FAILURES_LIMIT = 8,
    FILES_LIMIT = 2048,
};

/* On the heap: the calling thread's stack may be small. */
struct inquiry {
    struct driver driver;
    struct device gpus[GPUS_LIMIT];
    size_t gpu_count;
    const char *files[FILES_LIMIT];
    size_t file_count;
    struct capture misfit;
    struct diagnosis diagnoses[2];
};

/* With a broken driver every call fails, and only the first is worth the time. */
static bool is_news(int code, const char *file)
{
    static struct {
        int code;
        const char *file;
        pid_t process;
    } seen[FAILURES_LIMIT];
    static size_t count;
    pid_t process = getpid();
    STATE_LOCKED;
    for (size_t i = 0; i < FAILURES_LIMIT; i++) {
        if (seen[i].code == code && seen[i].file == file && seen[i].process == process)
            return false;
    }
    size_t slot = count++ % FAILURES_LIMIT;
    seen[slot].code = code;
    seen[slot].file = file;
    seen[slot].process = process;
    return true;
}

static void *driver_symbol(void *handle, const char *name)
{
    (void)handle;
    return driver_function(name);
}

static void keep_gpu(void *context, const char *model)
{
    struct inquiry *inquiry = context;
    if (inquiry->gpu_count == GPUS_LIMIT)
        return;
    struct device *gpu = &inquiry->gpus[inquiry->gpu_count++];
    *gpu = (struct device){.index = -1, .arch = gpu_arch_of_name(model)};
    string_copy(gpu->name, sizeof gpu->name, model, sizeof gpu->name);
}

/* libcuda cannot be asked, so the GPUs are known by name only. NULL unless all of them are. */
static const struct device *newest_gpu(struct inquiry *inquiry)
{
    driver_each_gpu_model(keep_gpu, inquiry);
    const struct device *newest = NULL;
    for (size_t i = 0; i < inquiry->gpu_count; i++) {
        if (!inquiry->gpus[i].arch)
            return NULL;
        if (!newest || inquiry->gpus[i].arch > newest->arch)
            newest = &inquiry->gpus[i];
    }
    return newest;
}

static bool keep_file(void *context, const struct object *object)
{
    struct inquiry *inquiry = context;
    const char *path = object_path(object);
    if (path)
        inquiry->files[inquiry->file_count++] = path;
    return inquiry->file_count < FILES_LIMIT;
}

/* The runtime that is too new was not the user's choice if PyTorch brought it along. */
static const char *runtime_user(const struct inquiry *inquiry, const struct object *runtime)
{
    const char *soname = object_soname(runtime);
    for (size_t i = 0; soname && i < inquiry->file_count; i++) {
        const char *file = inquiry->files[i];
        if (string_ends(file, "/libtorch_cuda.so") && library_is_needed_by(soname, file))
            return file;
    }
    return object_path(runtime);
}

/* A fault of the driver hides one of the images. NVIDIA's own libraries may well go unused. */
static bool find_hidden_fault(struct inquiry *inquiry, const struct device *gpu)
{
    struct diagnosis *d = &inquiry->diagnoses[1];
    for (size_t i = 0; i < inquiry->file_count; i++) {
        const char *file = inquiry->files[i];
        if (build_flag_for(NULL, file, false)->notation != NOTATION_NONE &&
            host_file_misfit(file, inquiry->gpus, inquiry->gpu_count, &inquiry->misfit)) {
            *d = (struct diagnosis){.device = gpu, .file = file, .host = HOST_NOTHING_FITS};
            diagnosis_conclude(d, &inquiry->misfit.unit);
            return d->cause != CAUSE_NONE;
        }
    }
    return false;
}

static void deliver(struct inquiry *inquiry, const struct object *callee)
{
    struct diagnosis *d = &inquiry->diagnoses[0];
    const struct device *gpu = newest_gpu(inquiry);
    objects_each(keep_file, inquiry);
    if (d->cause == CAUSE_DRIVER_TOO_OLD) {
        d->file = runtime_user(inquiry, callee);
        d->device = gpu;
    }
    struct diagnosis next;
    struct device unused;
    bool gpu_is_named = diagnosis_next(d, &next, &unused) && cause_is_arch(next.cause);
    SLOW_LOCKED;
    size_t count = gpu && !gpu_is_named && find_hidden_fault(inquiry, gpu) ? 2 : 1;
    outcome_deliver(inquiry->diagnoses, count, STAGE_QUERY, HOST_UNKNOWN);
}

static void inquire(struct inquiry *inquiry, const struct object *callee, const char *path)
{
    struct diagnosis *d = &inquiry->diagnoses[0];
    /* By the loader's name for it, since a link may be what is wrong. */
    char *loaded = library_loaded("libcuda.so");
    /* NVIDIA's runtime unloads a libcuda that it cannot use, and then it has to be searched for. */
    const char *rpath_files[] = {path, path_at((const void *)getauxval(AT_PHDR)), NULL};
    bool known = driver_init(loaded ? loaded : driver_path(), rpath_files, &inquiry->driver);
    free(loaded);
    if (!known)
        return;
    inquiry->driver.cuda = libcuda_version(&(struct libcuda){driver_symbol, NULL});
    d->driver = &inquiry->driver;
    if (d->from_runtime && string_starts(path_name(path), "libcudart"))
        d->runtime = library_version(path);
    diagnosis_conclude_installation(d);
    if (d->cause == CAUSE_DRIVER_MISSING)
        absence_note(DRIVER_SONAME, d->call, d->code);
    else if (d->cause != CAUSE_NONE)
        deliver(inquiry, callee);
}

void installation_call_failed(const char *call, int code, bool from_runtime, const void *function)
{
    const struct cuda_error *error = error_of_code(code, from_runtime);
    struct object callee;
    if (!error || error->code == ERROR_NO_DEVICE || !object_at(function, &callee))
        return;
    const char *path = object_path(&callee);
    struct inquiry *inquiry = path && is_news(code, path) ? calloc(1, sizeof *inquiry) : NULL;
    if (!inquiry)
        return;
    inquiry->diagnoses[0] =
        (struct diagnosis){.call = call, .code = code, .from_runtime = from_runtime};
    inquire(inquiry, &callee, path);
    capture_deinit(&inquiry->misfit);
    driver_deinit(&inquiry->driver);
    free(inquiry);
}

/* The loader's message starts with "NAME: " in every language, and ends with what errno meant. */
void installation_saw_dlerror(const char *message)
{
    const char *end = strstr(message, ": ");
    const char *slash = end ? memrchr(message, '/', (size_t)(end - message)) : NULL;
    const char *start = slash ? slash + 1 : message;
    if (!end || !(string_starts(start, "libcu") || string_starts(start, "libn")))
        return;
    char name[ABSENCE_NAME_SIZE];
    string_copy(name, sizeof name, start, (size_t)(end - start));
    if (cuda_library_is_essential(name) && string_ends(end, strerror(ENOENT)))
        absence_note(name, NULL, 0);
}
