#include "shim/process/store.h"

#include "base/hash.h"
#include "shim/process/locks.h"

#include <unistd.h>

struct store_value {
    struct store_value *next;
    enum store_topic topic;
    pid_t process;
    long number;
    max_align_t bytes[];
};

static struct store_name {
    UT_hash_handle hh;
    struct store_value *values;
    char name[];
} * names;

static pid_t process_for(enum store_topic topic)
{
    return topic < STORED_FIRST_INHERITED ? getpid() : 0;
}

static struct store_name *find_name(const char *name, bool add)
{
    STATE_LOCKED;
    struct store_name *found;
    HASH_FIND_STR(names, name, found);
    if (found || !add || !(found = calloc(1, sizeof *found + strlen(name) + 1)))
        return found;
    memcpy(found->name, name, strlen(name) + 1);
    HASH_ADD_STR(names, name, found);
    if (found->hh.tbl)
        return found;
    free(found);
    return NULL;
}

const char *store_intern(const char *name)
{
    const struct store_name *found = find_name(name, true);
    return found ? found->name : NULL;
}

void *store_find(struct store_key key)
{
    STATE_LOCKED;
    const struct store_name *name = find_name(key.name, false);
    pid_t process = process_for(key.topic);
    for (struct store_value *value = name ? name->values : NULL; value; value = value->next) {
        if (value->topic == key.topic && value->number == key.number && value->process == process)
            return value->bytes;
    }
    return NULL;
}

void *store_add(struct store_key key, const void *initial, size_t size)
{
    STATE_LOCKED;
    void *known = store_find(key);
    struct store_name *name = known ? NULL : find_name(key.name, true);
    struct store_value *value = name ? malloc(sizeof *value + size) : NULL;
    if (!value)
        return known;
    *value = (struct store_value){name->values, key.topic, process_for(key.topic), key.number};
    name->values = value;
    return memcpy(value->bytes, initial, size);
}

const char *store_add_string(struct store_key key, const char *initial)
{
    return store_add(key, initial, strlen(initial) + 1);
}

bool store_first_time(struct store_key key)
{
    STATE_LOCKED;
    bool first = !store_find(key);
    if (first)
        store_add(key, "", 0);
    return first;
}

void store_each(enum store_topic topic, void (*visit)(void *context, const char *name, void *value),
                void *context)
{
    STATE_LOCKED;
    pid_t process = process_for(topic);
    for (const struct store_name *name = names; name; name = name->hh.next) {
        for (struct store_value *value = name->values; value; value = value->next) {
            if (value->topic == topic && value->process == process)
                visit(context, name->name, value->bytes);
        }
    }
}
