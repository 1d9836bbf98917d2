#include "shim/loader/objects.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/files.h"
#include "base/threads.h"
#include "shim/process/locks.h"
#include "shim/process/process.h"
#include "shim/process/store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

/*
 * The loader holds a lock during a walk, and a program's own callback may meanwhile call into the
 * shim, or wait for the GIL. So dl_iterate_phdr is called in a way that cannot deadlock.
 */
typedef int walk_callback(struct dl_phdr_info *info, size_t size, void *context);

/* A wait is given up after this many steps, since the other thread may be waiting for this one. */
enum {
    WAIT_STEPS = 200,
    STEP_MICROSECONDS = 500,
    HANG_MILLISECONDS = 2000,
};

struct script_walk {
    walk_callback *callback;
    void *context;
    int result;
    struct dl_phdr_info *list;
    size_t count;
};

/* LOCK_STATE guards these. */
static unsigned shim_walks, script_walks;
static const struct script_walk *lender;

/* While this is not 0, the thread has the loader's lock, and another walk cannot block. */
static THREAD_LOCAL unsigned own_walks;

static void wait_one_step(void)
{
    PRESERVE_CALLER_STATE;
    usleep(STEP_MICROSECONDS);
}

static bool shim_is_walking(void)
{
    return shim_walks && !own_walks;
}

static void forget_other_threads(void)
{
    shim_walks = script_walks = 0;
}

static void count_down(unsigned *walks)
{
    STATE_LOCKED;
    *walks -= *walks > 0;
}

static int iterate(walk_callback *callback, void *context)
{
    own_walks++;
    int result = dl_iterate_phdr(callback, context);
    own_walks--;
    return result;
}

/* The shim's own walk. The callback may take LOCK_STATE, so the caller must not hold it. */
static void walk_objects(walk_callback *callback, void *context)
{
    if (own_walks) {
        iterate(callback, context);
        return;
    }
    /* A fork in the middle of the walk would leave the loader's lock held in the child. */
    FORKS_DELAYED;
    for (unsigned step = 0;; step++, wait_one_step()) {
        STATE_LOCKED;
        if (lender) {
            for (size_t i = 0; i < lender->count; i++) {
                if (callback(&lender->list[i], sizeof *lender->list, context))
                    break;
            }
            return;
        }
        if (!script_walks || step >= WAIT_STEPS) {
            call_in_forked_children(forget_other_threads);
            shim_walks++;
            break;
        }
    }
    iterate(callback, context);
    count_down(&shim_walks);
}

static int read_unloads(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    *(unsigned long long *)context = info->dlpi_subs;
    return 1;
}

unsigned long long objects_unloaded(void)
{
    unsigned long long count = 0;
    walk_objects(read_unloads, &count);
    return count;
}

static void *try_walk(UNUSED void *unused)
{
    dl_iterate_phdr(read_unloads, &(unsigned long long){0});
    return NULL;
}

bool walk_would_hang(void)
{
    return is_forked_child() &&
           run_with_deadline(try_walk, NULL, HANG_MILLISECONDS) != RUN_FINISHED;
}

static int copy_entry(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    struct script_walk *walk = context;
    return !APPEND(walk->list, walk->count, *info);
}

static const struct script_walk *replace_lender(const struct script_walk *walk)
{
    STATE_LOCKED;
    const struct script_walk *before = lender;
    lender = walk;
    return before;
}

/* This runs as a callback itself, so that the loader's lock is held from start to end. */
static int lend_and_walk(UNUSED struct dl_phdr_info *first, UNUSED size_t size, void *context)
{
    struct script_walk *walk = context;
    bool whole = dl_iterate_phdr(copy_entry, walk) == 0;
    const struct script_walk *before = replace_lender(whole ? walk : NULL);
    walk->result = dl_iterate_phdr(walk->callback, walk->context);
    replace_lender(before);
    return 1;
}

int walk_for_script(walk_callback *callback, void *context)
{
    for (unsigned step = 0;; step++, wait_one_step()) {
        STATE_LOCKED;
        script_walks += step == 0;
        if (!shim_is_walking() || step == WAIT_STEPS)
            break;
    }
    struct script_walk walk = {.callback = callback, .context = context};
    iterate(lend_and_walk, &walk);
    count_down(&script_walks);
    free(walk.list);
    return walk.result;
}

struct object_walk {
    object_visitor *visit;
    void *context, *result;
    bool after_shim;
};

/* The linker defines these at the two ends of the shim. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

bool address_is_in_shim(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)_end;
}

static const ElfW(Phdr) * segment_of_type(const struct object *object, ElfW(Word) type)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        if (object->segments[i].p_type == type)
            return &object->segments[i];
    }
    return NULL;
}

static int visit_one(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    struct object_walk *walk = context;
    struct object object = {
        .name = info->dlpi_name,
        .base = info->dlpi_addr,
        .segments = info->dlpi_phdr,
        .segment_count = info->dlpi_phnum,
        .after_shim = walk->after_shim,
    };
    const ElfW(Phdr) *dynamic = segment_of_type(&object, PT_DYNAMIC);
    object.dynamic = dynamic ? (const void *)(object.base + dynamic->p_vaddr) : NULL;
    if (address_is_in_shim(object.dynamic))
        walk->after_shim = true;
    else
        walk->result = walk->visit(walk->context, &object);
    return walk->result != NULL;
}

void *objects_each(object_visitor *visit, void *context)
{
    struct object_walk walk = {visit, .context = context};
    walk_objects(visit_one, &walk);
    return walk.result;
}

struct held_work {
    void (*work)(void *context);
    void *context;
};

static int run_held(UNUSED struct dl_phdr_info *first, UNUSED size_t size, void *context)
{
    const struct held_work *held = context;
    held->work(held->context);
    return 1;
}

void objects_hold(void (*work)(void *context), void *context)
{
    walk_objects(run_held, &(struct held_work){work, context});
}

const ElfW(Phdr) * object_segment_at(const struct object *object, const void *address)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - object->base - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

struct address_search {
    const void *address;
    struct object *found;
};

static void *match_address(void *context, const struct object *object)
{
    struct address_search *search = context;
    if (!object_holds(object, search->address))
        return NULL;
    *search->found = *object;
    return search->found;
}

bool object_at(const void *address, struct object *ret)
{
    *ret = (struct object){0};
    return objects_each(match_address, &(struct address_search){address, ret}) != NULL;
}

/* The loader makes this part of the data read-only once it has been relocated. */
static bool is_relro(const struct object *object, const void *address)
{
    const ElfW(Phdr) *relro = segment_of_type(object, PT_GNU_RELRO);
    return relro && (uintptr_t)address - object->base - relro->p_vaddr < relro->p_memsz;
}

size_t object_file_bytes(const struct object *object, const void *address, bool *writable_ret)
{
    const ElfW(Phdr) *segment = object_segment_at(object, address);
    if (!segment || !(segment->p_flags & PF_R))
        return 0;
    uintptr_t offset = (uintptr_t)address - object->base - segment->p_vaddr;
    if (offset >= segment->p_filesz)
        return 0;
    *writable_ret = (segment->p_flags & PF_W) && !is_relro(object, address);
    return segment->p_filesz - offset;
}

void object_write(const struct object *object, const void **place, const void *address)
{
    const ElfW(Phdr) *segment = object_segment_at(object, place);
    uintptr_t page_size = getauxval(AT_PAGESZ);
    char *page = (char *)((uintptr_t)place & -page_size);
    /* The loader protects a page only if the read-only part reaches its end. */
    bool protected = is_relro(object, page + page_size - 1);
    if (!segment || !(segment->p_flags & PF_W) ||
        (protected && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0))
        return;
    __atomic_store_n(place, address, __ATOMIC_RELEASE);
    if (protected)
        mprotect(page, page_size, PROT_READ);
}

/* Asks the kernel, which knows the file even if it was opened by a relative name before a chdir. */
static char *mapped_path(uintptr_t address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return NULL;
    AUTO_FREE char *line = NULL;
    char *path = NULL;
    size_t room = 0;
    while (getline(&line, &room, maps) > 0) {
        char *rest;
        if (address < strtoul(line, &rest, 16) || address >= strtoul(rest + 1, &rest, 16))
            continue;
        rest = strchr(rest, '/');
        path = rest ? strndup(rest, strcspn(rest, "\n")) : NULL;
        break;
    }
    fclose(maps);
    for (char *escape = path; escape && (escape = strstr(escape, "\\012"));) {
        *escape++ = '\n';
        memmove(escape, escape + 3, strlen(escape + 3) + 1);
    }
    return path;
}

static char *resolve(const struct object *object)
{
    char *path = NULL;
    if (object->name[0] != '/')
        path = mapped_path((uintptr_t)object->dynamic);
    if (!path)
        path = realpath(*object->name ? object->name : "/proc/self/exe", NULL);
    return path ? path : strdup(*object->name ? object->name : program_invocation_name);
}

const char *object_path(const struct object *object)
{
    STATE_LOCKED;
    /* A relative name may mean another file the next time, so it is never remembered. */
    bool lasting = object->name[0] == '/' || object->name[0] == 0;
    struct store_key key = {.topic = STORED_OBJECT_PATH, .name = object->name};
    const char **known = lasting ? store_find(key) : NULL;
    if (known)
        return *known;
    char *resolved = resolve(object);
    const char *path = resolved ? store_intern(resolved) : NULL;
    free(resolved);
    if (path && lasting)
        store_add(key, &path, sizeof path);
    return path;
}

const char *path_at(const void *address)
{
    struct object object;
    return object_at(address, &object) ? object_path(&object) : NULL;
}

const char *path_of_executable(void)
{
    return path_at((const void *)getauxval(AT_PHDR));
}

static void *copy_name_if_it_starts(void *prefix, const struct object *object)
{
    return string_starts(path_name(object->name), prefix) ? strdup(object->name) : NULL;
}

char *object_name_starting(const char *prefix)
{
    return objects_each(copy_name_if_it_starts, (char *)prefix);
}
