#include "shim/track/registry.h"

#include "shim/jit/rescue.h"
#include "shim/process/locks.h"

#include <stdlib.h>

#define MEMBERS_PER_BLOCK 128
#define FIRST_BUCKET_COUNT 256

static struct module *modules, *registered_by_image;
/* Not uthash, whose 56 bytes an entry would double what PyTorch's kernels and variables cost. */
static struct member **buckets;
static size_t bucket_count, member_count;
static struct member *spare_members;
static bool gaps;

/*
 * By itself uthash lets chains reach ten entries, each a cache miss, and stops growing for good
 * after two uneven rounds, which a run of handles can cause.
 */
static void keep_chains_short(UT_hash_table *table)
{
    __attribute__((unused)) int out_of_memory = 0;
    if (table->num_items > table->num_buckets)
        HASH_EXPAND_BUCKETS(hh, table, out_of_memory);
    table->noexpand = 1;
}

static struct module *find_module(const void *handle)
{
    STATE_LOCKED;
    struct module *module;
    HASH_FIND_PTR(modules, &handle, module);
    return module;
}

/* What points to the member with this handle, or else the end of its bucket. */
static struct member **link_to(const void *handle)
{
    struct member **link = &buckets[handle_hash(handle) & (bucket_count - 1)];
    while (*link && (*link)->handle != handle)
        link = &(*link)->chain;
    return link;
}

/* False only if there is no table at all: one that cannot grow still works. */
static bool make_room(void)
{
    size_t count = bucket_count ? 2 * bucket_count : FIRST_BUCKET_COUNT;
    struct member **grown = member_count < bucket_count ? NULL : calloc(count, sizeof(void *));
    if (!grown)
        return buckets != NULL;
    for (size_t i = 0; i < bucket_count; i++) {
        for (struct member *member; (member = buckets[i]);) {
            struct member **bucket = &grown[handle_hash(member->handle) & (count - 1)];
            buckets[i] = member->chain;
            member->chain = *bucket;
            *bucket = member;
        }
    }
    free(buckets);
    buckets = grown;
    bucket_count = count;
    return true;
}

struct member *registry_member(const void *handle)
{
    STATE_LOCKED;
    return buckets ? *link_to(handle) : NULL;
}

struct module *registry_module(const void *handle)
{
    STATE_LOCKED;
    struct module *module = find_module(handle);
    struct member *alias = module ? NULL : registry_member(handle);
    return alias ? alias->module : module;
}

struct module *registry_next_module(const struct module *module)
{
    STATE_LOCKED;
    return module ? module->hh.next : modules;
}

/* The first stays: another thread may be reading it. */
static void give_rescue(struct module *module, struct rescue *rescue)
{
    if (module && !module->rescue)
        __atomic_store_n(&module->rescue, rescue_retain(rescue), __ATOMIC_RELEASE);
}

void registry_set_rescue(const void *handle_or_image, struct rescue *rescue)
{
    if (!rescue)
        return;
    STATE_LOCKED;
    give_rescue(find_module(handle_or_image), rescue);
    struct module *newest;
    HASH_FIND(by_image, registered_by_image, &handle_or_image, sizeof(void *), newest);
    /* One image can be registered several times, and then all are in one bucket. */
    for (UT_hash_handle *link = newest ? &newest->by_image : NULL; link; link = link->hh_next) {
        struct module *module = ELMT_FROM_HH(link->tbl, link);
        if (module->image == handle_or_image)
            give_rescue(module, rescue);
    }
}

static void unlist(struct member *member)
{
    if (!member->handle)
        return;
    *link_to(member->handle) = member->chain;
    member_count--;
    __atomic_store_n(&member->handle, NULL, __ATOMIC_RELEASE);
}

static void recycle(struct member *member)
{
    if (member->owns_symbol)
        free((char *)member->symbol);
    member->owns_symbol = false;
    member->next = spare_members;
    spare_members = member;
}

static bool list_module(struct module *module)
{
    STATE_LOCKED;
    HASH_ADD_PTR(modules, handle, module);
    if (!module->hh.tbl)
        return false;
    keep_chains_short(module->hh.tbl);
    if (!module->runtime)
        return true;
    HASH_ADD(by_image, registered_by_image, image, sizeof(void *), module);
    if (module->by_image.tbl)
        keep_chains_short(module->by_image.tbl);
    else
        HASH_DEL(modules, module);
    return module->by_image.tbl != NULL;
}

/* Its members stay listed, each until its handle is given out again. */
static struct module *unlist_module(const void *handle)
{
    STATE_LOCKED;
    struct module *module = find_module(handle);
    if (module)
        HASH_DEL(modules, module);
    if (module && module->runtime)
        HASH_DELETE(by_image, registered_by_image, module);
    return module;
}

static void destroy_module(struct module *module)
{
    if (!module)
        return;
    SLOW_LOCKED;
    STATE_LOCKED;
    while (module->members) {
        struct member *member = module->members;
        module->members = member->next;
        unlist(member);
        recycle(member);
    }
    capture_deinit(&module->capture);
    rescue_release(module->rescue);
    free(module);
}

struct module *registry_begin_unload(const void *handle)
{
    if (!find_module(handle))
        return NULL;
    AS_GUEST;
    SLOW_LOCKED;
    return unlist_module(handle);
}

void registry_end_unload(struct module *module, bool unloaded)
{
    AS_GUEST;
    if (module && (unloaded || find_module(module->handle) || !list_module(module)))
        destroy_module(module);
}

void registry_remove_module(const void *handle)
{
    destroy_module(registry_begin_unload(handle));
}

struct module *registry_add_module(const void *handle, const void *image, const void *runtime,
                                   struct capture *capture)
{
    /* Destroying a context unloads its modules with no call that names them. */
    registry_remove_module(handle);
    struct module *module = calloc(1, sizeof *module);
    if (module) {
        *module = (struct module){.handle = handle, .image = image, .runtime = runtime};
        if (capture)
            module->capture = *capture;
        module->captured = capture != NULL;
        if (list_module(module))
            return module;
    }
    free(module);
    __atomic_store_n(&gaps, true, __ATOMIC_RELEASE);
    if (capture)
        capture_deinit(capture);
    return NULL;
}

bool registry_has_gaps(void)
{
    return __atomic_load_n(&gaps, __ATOMIC_ACQUIRE);
}

struct capture *module_capture(struct module *module)
{
    if (module->captured) {
        capture_refresh(&module->capture);
    } else if (module->runtime) {
        struct capture capture;
        if (!capture_memory(module->image, 0, NULL, &capture)) {
            capture_deinit(&capture);
            return NULL;
        }
        STATE_LOCKED;
        module->capture = capture;
        module->captured = true;
    }
    return module->captured ? &module->capture : NULL;
}

static struct member *take_member(void)
{
    if (!spare_members) {
        struct member *block = calloc(MEMBERS_PER_BLOCK, sizeof *block);
        for (size_t i = 0; block && i < MEMBERS_PER_BLOCK; i++)
            recycle(&block[i]);
    }
    struct member *member = spare_members;
    if (member)
        spare_members = member->next;
    return member;
}

static bool same_symbol(const char *left, const char *right)
{
    return left == right || (left && right && strcmp(left, right) == 0);
}

void registry_add_member(const void *module_handle, const void *handle, const char *symbol,
                         bool copy)
{
    STATE_LOCKED;
    struct module *module = registry_module(module_handle);
    struct member *member = registry_member(handle);
    if (member && member->module == module && same_symbol(member->symbol, symbol))
        return;
    /* The handle now means something else, even if what that is cannot be told. */
    if (member)
        unlist(member);
    if (!module || !handle)
        return;
    member = make_room() ? take_member() : NULL;
    if (!member) {
        __atomic_store_n(&gaps, true, __ATOMIC_RELEASE);
        return;
    }
    member->owns_symbol = copy && symbol;
    member->symbol = member->owns_symbol ? strdup(symbol) : symbol;
    member->module = module;
    __atomic_store_n(&member->record, NULL, __ATOMIC_RELAXED);
    __atomic_store_n(&member->handle, handle, __ATOMIC_RELEASE);
    member->chain = NULL;
    *link_to(handle) = member;
    member_count++;
    member->next = module->members;
    module->members = member;
}

const void *registry_runtime_of(const void *handle)
{
    STATE_LOCKED;
    const struct module *module = registry_module(handle);
    return module ? module->runtime : NULL;
}
