#include "shim/diagnose/missing_libraries.h"

#include "base/files.h"
#include "policy/diagnosis/blame.h"
#include "policy/tables/cuda_libraries.h"
#include "shim/deliver/deliver.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/loader/walk.h"
#include "shim/process/process.h"
#include "shim/process/store.h"
#include "shim/python/python.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct failed_load {
    const char *call;
    int code;
    bool is_dependency;      /* Another library links it, and so failed to load too. */
    unsigned other_versions; /* how many other versions of the library were loaded at the time */
};

static bool gpu_was_used, others_may_have_unloaded;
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

static void diagnose(struct exit_evidence *e, int status)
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
        diagnose(e, status & 0xff);
    library_versions_deinit(&e->on_disk);
    driver_deinit(&e->driver);
}

/* musl lacks this; see musl.c. */
#pragma weak on_exit

static void note(const char *library, struct failed_load load)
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

void missing_library_note(const char *library, const char *call, int code)
{
    note(library, (struct failed_load){.call = call, .code = code});
}

void missing_library_was_needed(void)
{
    __atomic_store_n(&gpu_was_used, true, __ATOMIC_RELAXED);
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
        note(name, (struct failed_load){.is_dependency = was_dependency()});
}
