#include "shim/loader/binding.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "shim/loader/real_dl.h"

struct binding_query {
    const void *caller, *hint;
    const char *name, *version;
    void *global; /* the first definition in the global scope */
    size_t definitions;
    bool defined_before_shim, local_only;
    struct binding result;
    /* These are all the objects. They are valid only while `decide` runs. */
    struct object *objects;
    size_t count;
};

/* An object that has been given a wrapper of its own no longer calls the exported one. */
static bool calls_export(const struct binding_query *q, const struct object *object)
{
    struct import import;
    return object_import(object, q->name, q->version, &import) &&
           (address_is_export(import.target) || !address_is_in_shim(import.target));
}

static void *count_definitions(void *context, const struct object *object)
{
    struct binding_query *q = context;
    void *definition = object_symbol(object, q->name, q->version);
    if (definition && q->definitions++ == 0)
        q->result.definition = definition;
    q->defined_before_shim |= definition && !object->after_shim;
    const ElfW(Phdr) *segment = object_segment_at(object, q->caller);
    if (segment) {
        q->result.start = object->base + segment->p_vaddr;
        q->result.size = segment->p_memsz;
    }
    return NULL;
}

static const struct object *holder_of(const struct binding_query *q, const void *address)
{
    EACH_ITEM(const struct object, object, q->objects, q->count) {
        if (object_holds(object, address))
            return object;
    }
    return NULL;
}

/* Returns the object whose dlopen brought this one in. A library loads after its first user. */
static const struct object *root_of(const struct binding_query *q, const struct object *object)
{
    for (size_t earlier = (size_t)(object - q->objects); earlier-- > 0;) {
        if (object_needs(&q->objects[earlier], object))
            object = &q->objects[earlier];
    }
    return object;
}

static void enqueue_needed(const struct binding_query *q, const char *needed,
                           const struct object **queue, size_t *length)
{
    size_t index = 0;
    while (index < q->count && !object_answers_to(&q->objects[index], needed))
        index++;
    for (size_t i = 0; i < *length; i++) {
        if (queue[i] == &q->objects[index])
            return;
    }
    if (index < q->count)
        queue[(*length)++] = &q->objects[index];
}

/* Searches the libraries that came with the importer's dlopen, breadth first as the loader does. */
static void *find_local(const struct binding_query *q, const struct object *importer)
{
    const struct object **queue = malloc(q->count * sizeof(void *));
    if (!queue)
        return NULL;
    queue[0] = root_of(q, importer);
    void *found = NULL;
    for (size_t next = 0, length = 1; !found && next < length; next++) {
        found = object_symbol(queue[next], q->name, q->version);
        const char *needed;
        for (size_t i = 0; !found && (needed = object_needed(queue[next], i)); i++)
            enqueue_needed(q, needed, queue, &length);
    }
    free(queue);
    return found;
}

/*
 * The global scope comes first, but only as it stood when the importer was bound. If the loader has
 * bound another symbol that both libraries define, that shows its choice; else the load order does.
 */
static bool prefers_global(const struct object *importer, const struct object *global,
                           const struct object *local)
{
    for (struct import import = {0}; object_next_import(importer, &import);) {
        void *in_global = object_symbol(global, import.name, import.version);
        void *in_local = object_symbol(local, import.name, import.version);
        if (in_global && in_local && (import.target == in_global || import.target == in_local))
            return import.target == in_global;
    }
    return global < local || global < importer;
}

static void *bind_importer(const struct binding_query *q, const struct object *importer)
{
    void *in_local = find_local(q, importer);
    const struct object *global = holder_of(q, q->global), *local = holder_of(q, in_local);
    if (!global || !local || global == local)
        return global ? q->global : in_local;
    return prefers_global(importer, global, local) ? q->global : in_local;
}

static void *bind_tail_call(struct binding_query *q)
{
    const struct object *preferred = holder_of(q, q->hint);
    void *chosen = NULL;
    EACH_ITEM(const struct object, object, q->objects, q->count) {
        void *found = calls_export(q, object) ? bind_importer(q, object) : NULL;
        q->result.ambiguous |= found && chosen && found != chosen;
        if (found && (!chosen || holder_of(q, found) == preferred))
            chosen = found;
    }
    return chosen ?: q->global;
}

/* This ends the walk if memory runs out. */
static void *collect(void *context, const struct object *object)
{
    struct binding_query *q = context;
    return APPEND(q->objects, q->count, *object) ? NULL : q;
}

static void *choose(struct binding_query *q)
{
    const struct object *caller = holder_of(q, q->caller);
    if (q->local_only)
        return caller ? find_local(q, caller) : NULL;
    return caller && calls_export(q, caller) ? bind_importer(q, caller) : bind_tail_call(q);
}

static void decide(void *context)
{
    struct binding_query *q = context;
    if (!objects_each(collect, q))
        q->result.definition = choose(q) ?: q->result.definition;
    free(q->objects);
}

/*
 * A reference accepts its own version or none. dlvsym finds only the former, so dlsym goes first.
 */
static void *find_global(const char *name, const char *version)
{
    void *any = real_dl_find_next(name, NULL);
    struct object object;
    if (!any || !version || (object_at(any, &object) && object_symbol(&object, name, version)))
        return any;
    return real_dl_find_next(name, version);
}

struct binding binding_find(const void *caller, const char *name, const char *version,
                            const void *hint)
{
    struct binding_query q = {.caller = caller, .hint = hint, .name = name, .version = version};
    objects_each(count_definitions, &q);
    if (q.definitions > 1) {
        /* Only the loader knows which libraries are global. */
        q.global = find_global(name, version);
        objects_hold(decide, &q);
    }
    return q.result;
}

void *binding_find_local(const void *caller, const char *name, const char *version)
{
    struct binding_query q = {
        .caller = caller, .name = name, .version = version, .local_only = true};
    objects_hold(decide, &q);
    return q.result.definition;
}

struct load_binding binding_at_load(const struct object *importer, const struct import *import)
{
    struct binding_query q = {.name = import->name, .version = import->version};
    objects_each(count_definitions, &q);
    struct load_binding binding = {q.result.definition, q.definitions > 1, true};
    if (!q.definitions || (q.definitions == 1 && import->is_function && !import->is_weak))
        return binding;
    void *local = binding_find_local(importer->dynamic, q.name, q.version);
    binding.definition = find_global(q.name, q.version) ?: local;
    binding.is_only_choice = binding.definition == local && !q.defined_before_shim;
    return binding;
}
