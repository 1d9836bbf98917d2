#include "shim/diagnose/installation.h"

#include "base/files.h"
#include "policy/diagnosis/blame.h"
#include "policy/tables/build_flags.h"
#include "policy/tables/cuda_libraries.h"
#include "probe/machine/gpu_names.h"
#include "shim/deliver/deliver.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/process/locks.h"
#include "shim/process/process.h"
#include "shim/process/store.h"
#include "shim/python/python.h"
#include "shim/track/cuda.h"
#include "shim/track/host_file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct failed_load {
    const char *call; /* the runtime call that failed for want of the library, or NULL */
    int code;
    bool is_dependency;      /* Another library links it, and so failed to load too. */
    unsigned other_versions; /* how many other versions of the library were loaded at the time */
};

/* The program has tried to use a GPU, and has not merely asked whether there is one. */
static bool gpu_was_used;
static bool others_may_have_unloaded;
static pid_t noted_in;

struct loaded_versions {
    const char *name;
    unsigned count;
    bool has_name;              /* The very library with this name is loaded. */
    const char *python_library; /* any file of a Python package, which leads to NVIDIA's wheels */
};

static void *count_version(void *context, const struct object *object)
{
    struct loaded_versions *loaded = context;
    const char *name = object_soname(object) ? object_soname(object) : path_name(object->name);
    size_t stem = strcspn(loaded->name, ".");
    /* auditwheel turns libcudart.so.12 into libcudart-1234abcd.so.12. */
    if (strncmp(name, loaded->name, stem) == 0 && (name[stem] == '.' || name[stem] == '-'))
        loaded->count++;
    loaded->has_name |=
        string_starts(name, loaded->name) || object_answers_to(object, loaded->name);
    if (!loaded->python_library && strstr(object->name, "-packages/"))
        loaded->python_library = object_path(object);
    return NULL;
}

static struct loaded_versions loaded_versions_of(const char *name)
{
    struct loaded_versions loaded = {.name = name};
    objects_each(count_version, &loaded);
    return loaded;
}

static bool is_still_missing(const char *name, const struct failed_load *load)
{
    /* If another version was loaded afterwards, the program has found a fallback. */
    struct loaded_versions loaded = loaded_versions_of(name);
    if (loaded.has_name || loaded.count > load->other_versions)
        return false;
    /* The library may also have been loaded and closed again. */
    AUTO(library) library;
    return !library_find(name, NULL, &library);
}

/* At most two libraries are reported: the driver, and one from the toolkit. */
struct exit_evidence {
    struct driver driver;
    struct library_versions on_disk;
    struct diagnosis of_driver, of_toolkit;
    bool has_dependency;
};

static void keep_most_telling(void *context, const char *name, void *value)
{
    struct exit_evidence *e = context;
    const struct failed_load *load = value;
    struct diagnosis *d = cuda_library_is_driver(name) ? &e->of_driver : &e->of_toolkit;
    unsigned rank = d->missing ? blame_missing_library(d->missing, d->call) : 0;
    if (blame_missing_library(name, load->call) > rank && is_still_missing(name, load)) {
        d->missing = name;
        d->call = load->call;
        d->code = load->code;
    }
    e->has_dependency |= load->is_dependency && is_still_missing(name, load);
}

static void choose_libraries(void *evidence)
{
    store_each(STORED_MISSING_LIBRARY, keep_most_telling, evidence);
}

static void diagnose_missing(struct exit_evidence *e, int status)
{
    e->of_driver = e->of_toolkit = (struct diagnosis){.from_runtime = true, .driver = &e->driver};
    objects_hold(choose_libraries, e);
    bool tried = e->has_dependency || __atomic_load_n(&gpu_was_used, __ATOMIC_RELAXED);
    enum need need = status ? blame_need(python_last_exception(), tried) : NEED_NONE;
    e->of_driver.exit_status = e->of_toolkit.exit_status = need == NEED_NONE ? 0 : status;
    /* A machine without NVIDIA's kernel module has no GPU to miss. */
    bool wants_driver =
        need != NEED_NONE || *e->driver.kernel_module || settings()->policy == POLICY_STRICT;
    if (e->of_driver.missing && e->driver.kind == DRIVER_ABSENT && wants_driver)
        diagnosis_conclude_installation(&e->of_driver);
    const char *name = e->of_toolkit.missing;
    if (name) {
        const char *rpath_files[] = {path_of_executable(), loaded_versions_of(name).python_library,
                                     NULL};
        library_versions_init(name, rpath_files, &e->on_disk);
        e->of_toolkit.on_disk = &e->on_disk;
        diagnosis_conclude_installation(&e->of_toolkit);
    }
    struct diagnosis found[2];
    size_t count = 0;
    if (e->of_driver.cause != CAUSE_NONE)
        found[count++] = e->of_driver;
    if (e->of_toolkit.cause != CAUSE_NONE)
        found[count++] = e->of_toolkit;
    if (count)
        deliver_at_exit(found, count, need, status);
}

static void at_exit(int status, UNUSED void *unused)
{
    PRESERVE_CALLER_STATE;
    bool wanted =
        __atomic_load_n(&noted_in, __ATOMIC_RELAXED) == getpid() &&
        (status & 0xff || settings()->report_folder || settings()->policy == POLICY_STRICT);
    AUTO_FREE struct exit_evidence *e = wanted ? calloc(1, sizeof *e) : NULL;
    if (!e)
        return;
    if (driver_init(NULL, NULL, &e->driver))
        diagnose_missing(e, status & 0xff);
    library_versions_deinit(&e->on_disk);
    driver_deinit(&e->driver);
}

/* musl lacks this; see musl.c. */
#pragma weak on_exit

static void note_missing(const char *library, struct failed_load load)
{
    struct loaded_versions loaded = loaded_versions_of(library);
    if (loaded.has_name)
        return;
    load.other_versions = loaded.count;
    store_add(
        (struct store_key){STORED_MISSING_LIBRARY, library, load.call ? 2 : load.is_dependency},
        &load, sizeof load);
    python_watch_last_exception();
    /* A forked child inherits the handler. */
    if (!__atomic_exchange_n(&noted_in, getpid(), __ATOMIC_RELAXED) && on_exit)
        on_exit(at_exit, NULL);
}

void missing_library_saw_dlclose(void)
{
    __atomic_store_n(&others_may_have_unloaded, true, __ATOMIC_RELAXED);
}

/* The message does not name the library that wanted the missing one, but that was unloaded again.
 */
static bool was_dependency(void)
{
    static unsigned long long seen;
    unsigned long long unloads = objects_unloaded();
    bool is_unsure = __atomic_exchange_n(&others_may_have_unloaded, false, __ATOMIC_RELAXED);
    return __atomic_exchange_n(&seen, unloads, __ATOMIC_RELAXED) != unloads && !is_unsure;
}

/* The loader's message starts with "NAME: " in every language, and ends with the text of errno. */
void missing_library_saw_dlerror(const char *message)
{
    const char *end = strstr(message, ": ") ?: message;
    const char *slash = memrchr(message, '/', (size_t)(end - message));
    const char *start = slash ? slash + 1 : message;
    char name[64];
    string_copy(name, sizeof name, start, (size_t)(end - start));
    if (!cuda_library_is_essential(name) || !string_ends(end, strerror(ENOENT)))
        missing_library_saw_dlclose();
    else if (!walk_would_hang())
        note_missing(name, (struct failed_load){.is_dependency = was_dependency()});
}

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

static void diagnose_call(struct installation_evidence *e, struct object *callee, const char *path)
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
        note_missing(DRIVER_SONAME, (struct failed_load){.call = d->call, .code = d->code});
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
        __atomic_store_n(&gpu_was_used, true, __ATOMIC_RELAXED);
    /* With a broken driver every call fails, and only the first is worth the time. */
    const char *path = object_path(&callee);
    if (!path || !store_first_time((struct store_key){STORED_INSTALLATION_ERROR, path, code}))
        return;
    AUTO_FREE struct installation_evidence *e = calloc(1, sizeof *e);
    if (!e)
        return;
    e->diagnoses[0] = (struct diagnosis){
        .call = entry_name(call->entry), .code = code, .from_runtime = from_runtime};
    diagnose_call(e, &callee, path);
    capture_deinit(&e->misfit);
    driver_deinit(&e->driver);
}
