#include "cli/report/rules/merge.h"

#include "base/string.h"
#include "cli/common/alloc.h"
#include "cli/common/json_members.h"

static void put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(object, key, value) != 0)
        exit_out_of_memory();
}

void merge_deinit(struct merge *merge)
{
    json_decref(merge->entries);
    free(merge->devices);
}

enum level merge_level_of_line(const json_t *line)
{
    if (json_flag_of(line, "fatal") || strcmp(json_text_of(line, "action"), "abort") == 0)
        return LEVEL_FAILURE;
    if (json_object_get(line, "type"))
        return LEVEL_WARNING;
    return json_object_get(line, "cause") ? LEVEL_UNKNOWN : LEVEL_PASS;
}

enum level merge_level_of_entry(const json_t *entry)
{
    enum level level = LEVEL_FAILURE;
    while (level && strcmp(level_name(level), json_text_of(entry, "level")) != 0)
        level--;
    return level;
}

/* Until merge_finish, every list is a set: an object whose keys tell its members apart. */
static json_t *entry_for(struct merge *merge, const json_t *line)
{
    const char *cause = json_text_of(line, "cause"), *file = json_string_of(line, "file");
    bool rescued = strcmp(json_text_of(line, "type"), "rescue") == 0;
    AUTO_FREE char *key = or_exit(string_printf("%d %s %s", rescued, cause, file ?: ""));
    if (!merge->entries)
        merge->entries = or_exit(json_object());
    if (!json_object_get(merge->entries, key))
        put(merge->entries, key,
            json_pack("{s:n, s:s, s:s?, s:b, s:{}, s:{}, s:{}, s:{}, s:{}, s:{}}", "level", "cause",
                      cause, "file", file, "rescued", rescued, "processes", "hosts", "ranks",
                      "failed_ranks", "kernels", "cases"));
    return json_object_get(merge->entries, key);
}

static void include(json_t *entry, const char *set, const char *key, json_t *member)
{
    if (key)
        put(json_object_get(entry, set), key, json_incref(member));
}

static void add_origin(json_t *entry, const json_t *origin, enum level level)
{
    const char *host = json_string_of(origin, "host");
    json_t *rank = json_object_get(origin, "rank");
    char number[24] = "";
    if (json_is_integer(rank)) {
        snprintf(number, sizeof number, "%lld", (long long)json_integer_value(rank));
        include(entry, "ranks", number, rank);
        include(entry, "failed_ranks", level == LEVEL_FAILURE ? number : NULL, rank);
    }
    long long pid = json_number_of(origin, "pid");
    AUTO_FREE char *process = or_exit(string_printf("%lld %s %s", pid, number, host ?: ""));
    include(entry, "processes", process, json_null());
    include(entry, "hosts", host, json_object_get(origin, "host"));
}

void merge_add(struct merge *merge, json_t *line, const json_t *origin)
{
    json_t *entry = entry_for(merge, line);
    enum level level = merge_level_of_line(line);
    add_origin(entry, origin, level);
    json_t *symbol = json_object_get(json_object_get(line, "kernel"), "symbol");
    include(entry, "kernels", json_string_value(symbol), symbol);
    /* Each kind of GPU and summary keeps the first of its most serious lines. */
    AUTO_FREE char *key = or_exit(
        string_printf("%s %s %s", json_string_in(line, "device", "arch") ?: "",
                      json_string_in(line, "device", "name") ?: "", json_text_of(line, "summary")));
    const json_t *kept = json_object_get(json_object_get(entry, "cases"), key);
    if (!kept || (json_flag_of(line, "fatal") && !json_flag_of(kept, "fatal")))
        include(entry, "cases", key, line);
    if (level > merge_level_of_entry(entry))
        put(entry, "level", json_string(level_name(level)));
}

static int most_serious_first(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    int order = (int)merge_level_of_entry(b) - (int)merge_level_of_entry(a);
    if (!order)
        order = strcmp(json_text_of(a, "cause"), json_text_of(b, "cause"));
    return order ?: strcmp(json_text_of(a, "file"), json_text_of(b, "file"));
}

static int ascending(const void *left, const void *right)
{
    json_int_t a = json_integer_value(*(json_t *const *)left);
    json_int_t b = json_integer_value(*(json_t *const *)right);
    return (a > b) - (a < b);
}

/* Returns a new array of the set's members. Without an `order`, they stay as they were added. */
static json_t *list_of(json_t *set, int (*order)(const void *, const void *))
{
    json_t **members = NULL, *member, *list = json_array();
    size_t count = 0;
    const char *key;
    json_object_foreach(set, key, member)
        APPEND_OR_EXIT(members, count, member);
    if (order && count)
        qsort(members, count, sizeof(json_t *), order);
    for (size_t i = 0; i < count; i++) {
        if (json_array_append(list, members[i]) != 0)
            exit_out_of_memory();
    }
    free(members);
    return or_exit(list);
}

void merge_finish(struct merge *merge)
{
    json_t *set = merge->entries, *entry, *member;
    const char *key, *name;
    json_object_foreach(set, key, entry) {
        size_t processes = json_object_size(json_object_get(entry, "processes"));
        put(entry, "processes", json_integer((json_int_t)processes));
        json_object_foreach(entry, name, member) {
            if (json_is_object(member))
                put(entry, name, list_of(member, string_ends(name, "ranks") ? ascending : NULL));
        }
    }
    merge->entries = list_of(set, most_serious_first);
    json_decref(set);
}

const char *merge_doubt(const struct merge *merge)
{
    if (merge->unreadable_files)
        return "some reports could not be read";
    if (merge->skipped_lines)
        return "some lines could not be read";
    if (merge->device_count && !merge->kernel_lines)
        return "no launch was recorded: run the job with KIMG_RECORD=1 and KIMG_REPORT";
    return NULL;
}

enum level merge_level(const struct merge *merge)
{
    enum level level = merge_doubt(merge) ? LEVEL_UNKNOWN : LEVEL_PASS;
    enum level worst = merge_level_of_entry(json_array_get(merge->entries, 0));
    return worst > level ? worst : level;
}
