#include "policy/cli/merge.h"

#include "base/cli/alloc.h"
#include "base/files.h"

static const char *or_empty(const char *string)
{
    return string ? string : "";
}

static void put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(object, key, value) != 0)
        must_give_up();
}

static void include(json_t *set, const char *member)
{
    if (member)
        put(set, member, json_null());
}

void merge_deinit(struct merge *merge)
{
    for (size_t index = 0; index < merge->count; index++) {
        const struct merged *e = &merge->entries[index];
        json_t *owned[] = {e->cases, e->hosts, e->ranks, e->failed_ranks, e->processes, e->kernels};
        for (size_t i = 0; i < sizeof owned / sizeof(json_t *); i++)
            json_decref(owned[i]);
        free((char *)e->cause);
        free((char *)e->file);
    }
    json_decref(merge->places);
    free(merge->entries);
    free(merge->tallies);
}

static struct merged *entry_for(struct merge *merge, const json_t *line)
{
    const char *cause = or_empty(report_string(line, "cause", NULL));
    const char *file = report_string(line, "file", NULL);
    bool rescued = strcmp(or_empty(report_string(line, "type", NULL)), "rescue") == 0;
    char *key = must(path_printf("%d %s %s", rescued, cause, or_empty(file)));
    if (!merge->places)
        merge->places = must(json_object());
    if (!json_object_get(merge->places, key)) {
        put(merge->places, key, json_integer((json_int_t)merge->count));
        MUST_GROW(merge->entries, merge->count);
        merge->entries[merge->count++] = (struct merged){
            .cause = must(strdup(cause)),
            .file = file ? must(strdup(file)) : NULL,
            .rescued = rescued,
            .cases = must(json_object()),
            .hosts = must(json_object()),
            .ranks = must(json_object()),
            .failed_ranks = must(json_object()),
            .processes = must(json_object()),
            .kernels = must(json_object()),
        };
    }
    json_int_t index = json_integer_value(json_object_get(merge->places, key));
    free(key);
    return &merge->entries[index];
}

static void add_origin(struct merged *entry, const json_t *origin, enum grade grade)
{
    const char *host = report_string(origin, "host", NULL);
    const json_t *rank = json_object_get(origin, "rank");
    char number[24] = "";
    if (json_is_integer(rank)) {
        snprintf(number, sizeof number, "%lld", (long long)json_integer_value(rank));
        include(entry->ranks, number);
        include(entry->failed_ranks, grade == GRADE_FAILURE ? number : NULL);
    }
    long long pid = json_integer_value(json_object_get(origin, "pid"));
    char *process = must(path_printf("%lld %s %s", pid, number, or_empty(host)));
    include(entry->processes, process);
    include(entry->hosts, host);
    free(process);
}

void merge_add(struct merge *merge, json_t *line, const json_t *origin, enum grade grade)
{
    struct merged *entry = entry_for(merge, line);
    add_origin(entry, origin, grade);
    include(entry->kernels, report_string(line, "kernel", "symbol"));
    char *key = must(path_printf("%s %s %s", or_empty(report_string(line, "device", "arch")),
                                 or_empty(report_string(line, "device", "name")),
                                 or_empty(report_string(line, "summary", NULL))));
    const json_t *kept = json_object_get(entry->cases, key);
    if (!kept || (json_is_true(json_object_get(line, "fatal")) &&
                  !json_is_true(json_object_get(kept, "fatal"))))
        put(entry->cases, key, json_incref(line));
    if (grade > entry->grade)
        entry->grade = grade;
    free(key);
}

static int gravest_first(const void *left, const void *right)
{
    const struct merged *a = left, *b = right;
    if (a->grade != b->grade)
        return (int)b->grade - (int)a->grade;
    int order = strcmp(a->cause, b->cause);
    return order ? order : strcmp(or_empty(a->file), or_empty(b->file));
}

void merge_sort(struct merge *merge)
{
    if (merge->count)
        qsort(merge->entries, merge->count, sizeof *merge->entries, gravest_first);
}

const char *merge_doubt(const struct merge *merge)
{
    if (merge->unreadable_files)
        return "some reports could not be read";
    if (merge->skipped_lines && (merge->tally_count || !merge->lines))
        return "some lines could not be read";
    if (merge->tally_count && !merge->kernel_lines)
        return "no launch was recorded: run the job with KIMG_RECORD=1 and KIMG_REPORT";
    return NULL;
}

enum grade merge_grade(const struct merge *merge)
{
    enum grade grade = merge_doubt(merge) ? GRADE_UNKNOWN : GRADE_PASS;
    return merge->count && merge->entries[0].grade > grade ? merge->entries[0].grade : grade;
}

static int ascending(const void *left, const void *right)
{
    long long a = *(const long long *)left, b = *(const long long *)right;
    return (a > b) - (a < b);
}

long long *merge_sorted_ranks(json_t *ranks)
{
    long long *numbers = must(calloc(json_object_size(ranks) + 1, sizeof *numbers));
    size_t count = 0;
    for (void *at = json_object_iter(ranks); at; at = json_object_iter_next(ranks, at))
        numbers[count++] = strtoll(json_object_iter_key(at), NULL, 10);
    qsort(numbers, count, sizeof *numbers, ascending);
    return numbers;
}
