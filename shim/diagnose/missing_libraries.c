#include "shim/diagnose/missing_libraries.h"

#include "base/files.h"
#include "shim/deliver/deliver.h"
#include "shim/loader/objects.h"
#include "shim/process/locks.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define ABSENCES_LIMIT 32

struct absence {
    char name[ABSENCE_NAME_SIZE];
    const char *call;
    int code;
    unsigned relatives; /* how many other versions were loaded at the time */
    pid_t process;
};

/* An entry is complete before it is counted. */
static struct absence absences[ABSENCES_LIMIT];
static size_t absence_count;

struct census {
    const char *name;
    unsigned relatives;
    bool loaded;
    const char *python_library; /* any, for the wheels around it */
};

static bool count_object(void *context, const struct object *object)
{
    struct census *census = context;
    const char *name = object_soname(object) ? object_soname(object) : path_name(object->name);
    size_t stem = strcspn(census->name, ".");
    /* auditwheel turns libcudart.so.12 into libcudart-1234abcd.so.12. */
    if (strncmp(name, census->name, stem) == 0 && (name[stem] == '.' || name[stem] == '-'))
        census->relatives++;
    census->loaded |= string_starts(name, census->name) || object_answers_to(object, census->name);
    if (!census->python_library && strstr(object->name, "-packages/"))
        census->python_library = object_path(object);
    return true;
}

static struct census take_census(const char *name)
{
    struct census census = {.name = name};
    objects_each(count_object, &census);
    return census;
}

/* Another version that was loaded afterwards is the program's fallback. */
static bool is_still_absent(const struct absence *absence)
{
    struct census census = take_census(absence->name);
    if (absence->process != getpid() || census.loaded || census.relatives > absence->relatives)
        return false;
    /* It may have been loaded and closed again. */
    struct library library;
    bool found = library_find(absence->name, NULL, &library);
    library_deinit(&library);
    return !found;
}

/* A name with a version says more than one without, and the runtime is what the others go by. */
static unsigned rank(const struct absence *absence)
{
    return 1U + !string_ends(absence->name, ".so") +
           2U * string_starts(absence->name, "libcudart.") + 4U * (absence->call != NULL);
}

static const struct absence *choose(bool of_driver)
{
    const struct absence *best = NULL;
    size_t count = __atomic_load_n(&absence_count, __ATOMIC_ACQUIRE);
    for (size_t i = 0; i < count; i++) {
        const struct absence *absence = &absences[i];
        if (string_starts(absence->name, "libcuda.") == of_driver &&
            (!best || rank(absence) > rank(best)) && is_still_absent(absence))
            best = absence;
    }
    return best;
}

struct post_mortem {
    struct driver driver;
    struct library_versions on_disk;
    struct diagnosis diagnoses[2];
    size_t count;
};

static void examine(struct post_mortem *post_mortem, bool of_driver, int status)
{
    const struct absence *absence = choose(of_driver);
    if (!absence || (of_driver && post_mortem->driver.kind != DRIVER_ABSENT))
        return;
    struct diagnosis *d = &post_mortem->diagnoses[post_mortem->count];
    *d = (struct diagnosis){
        .call = absence->call,
        .code = absence->code,
        .from_runtime = true,
        .driver = &post_mortem->driver,
        .missing = absence->name,
        .exit_status = status,
    };
    if (!of_driver) {
        const char *rpath_files[] = {path_at((const void *)getauxval(AT_PHDR)),
                                     take_census(absence->name).python_library, NULL};
        library_versions_init(absence->name, rpath_files, &post_mortem->on_disk);
        d->on_disk = &post_mortem->on_disk;
    }
    diagnosis_conclude_installation(d);
    post_mortem->count += d->cause != CAUSE_NONE;
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    status &= 0xff;
    if (status == 0)
        return;
    AS_GUEST;
    struct post_mortem *post_mortem = calloc(1, sizeof *post_mortem);
    if (!post_mortem)
        return;
    if (driver_init(NULL, NULL, &post_mortem->driver)) {
        examine(post_mortem, true, status);
        examine(post_mortem, false, status);
    }
    if (post_mortem->count)
        outcome_deliver_at_exit(post_mortem->diagnoses, post_mortem->count);
    library_versions_deinit(&post_mortem->on_disk);
    driver_deinit(&post_mortem->driver);
    free(post_mortem);
}

/* True for the first of the process and its ancestors. */
static bool store(const struct absence *absence)
{
    STATE_LOCKED;
    for (size_t i = 0; i < absence_count; i++) {
        if (strcmp(absences[i].name, absence->name) == 0 &&
            absences[i].process == absence->process && (absences[i].call || !absence->call))
            return false;
    }
    if (absence_count == ABSENCES_LIMIT)
        return false;
    absences[absence_count] = *absence;
    return __atomic_fetch_add(&absence_count, 1, __ATOMIC_RELEASE) == 0;
}

/* See musl.c. */
#pragma weak on_exit

void absence_note(const char *library, const char *call, int code)
{
    struct census census = take_census(library);
    struct absence absence = {"", call, code, census.relatives, getpid()};
    string_copy(absence.name, sizeof absence.name, library, sizeof absence.name);
    if (!census.loaded && store(&absence) && on_exit)
        on_exit(at_exit, NULL);
}
