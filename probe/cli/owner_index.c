#include "probe/cli/owner_index.h"

#include "base/cli/alloc.h"
#include "base/files.h"

#define DPKG_STATUS "var/lib/dpkg/status"

/* In order of precedence. `folder` begins at the root from which the record's paths start. */
static const struct kind {
    enum package_manager manager;
    char folder[20], ending[20];
} kinds[] = {
    {MANAGER_CONDA, "conda-meta/", ".json"},
    {MANAGER_PIP, "", ".dist-info/RECORD"},
    {MANAGER_DPKG, "var/lib/dpkg/info/", ".list"},
};

#define KIND_COUNT (sizeof kinds / sizeof *kinds)

/* A path's key is its manager's number, the root, and the path as listed. */
struct record_line {
    char *key, *record;
    UT_hash_handle hh;
};

static struct record_line *find_line(struct record_line *table, const char *key, size_t length)
{
    struct record_line *line;
    HASH_FIND(hh, table, key, length, line);
    return line;
}

/* Takes over `key`. False if it was there already. */
static bool add_line(struct record_line **table, char *key, const char *record)
{
    if (find_line(*table, or_exit(key), strlen(key))) {
        free(key);
        return false;
    }
    struct record_line *line = NEW_OR_EXIT(struct record_line);
    *line = (struct record_line){.key = key, .record = record ? or_exit(strdup(record)) : NULL};
    HASH_ADD_KEYPTR(hh, *table, key, strlen(key), line);
    return true;
}

static void destroy_line(struct record_line *line)
{
    free(line->key);
    free(line->record);
    free(line);
}

void records_deinit(struct records *records)
{
    HASH_DESTROY(records->names, destroy_line);
    HASH_DESTROY(records->paths, destroy_line);
}

void records_want(struct records *records, const char *path)
{
    add_line(&records->names, strdup(path_name(path)), NULL);
}

struct reading {
    struct records *records;
    char *start; /* of each key */
    const char *record;
    /* On disk: */
    const struct record_kind *kind;
    char *folder;
};

static bool note_path(void *context, const char *path, size_t length)
{
    const struct reading *reading = context;
    const char *slash = memrchr(path, '/', length), *name = slash ? slash + 1 : path;
    if (find_line(reading->records->names, name, length - (size_t)(name - path)))
        add_line(&reading->records->paths,
                 string_printf("%s%.*s", reading->start, (int)length, path), reading->record);
    return true;
}

/* Takes over `key`. */
static const char *record_of(const struct records *records, char *key)
{
    const struct record_line *line = find_line(records->paths, or_exit(key), strlen(key));
    free(key);
    return line ? line->record : NULL;
}

static bool read_record(void *context, const char *name)
{
    struct reading *reading = context;
    char *text = package_read_record(reading->kind, reading->folder, name);
    reading->record = name;
    if (text)
        package_each_listed(reading->kind->manager, text, note_path, reading);
    free(text);
    return true;
}

/* The start of a folder's keys is a key too, which says that the folder has been read. */
static char *find_record(void *context, const struct record_kind *kind, const char *root,
                         const char *path)
{
    struct reading reading = {.records = context, .kind = kind};
    reading.start = or_exit(string_printf("%d%s\n", kind->manager, root));
    reading.folder = or_exit(string_printf("%s/%s", root, kind->folder));
    if (add_line(&reading.records->paths, strdup(reading.start), NULL))
        folder_each(reading.folder, read_record, &reading);
    const char *record = record_of(context, string_printf("%s%s", reading.start, path + 1));
    free(reading.start);
    free(reading.folder);
    return record ? or_exit(strdup(record)) : NULL;
}

bool records_find_on_disk(struct records *records, const char *path, struct package *ret)
{
    return package_of_file_by(path, (struct record_finder){find_record, records}, ret);
}

/* Where the root ends in the path of a record of this kind, or NULL. */
static const char *root_end(const struct kind *kind, const char *path)
{
    if (!string_ends(path, kind->ending))
        return NULL;
    if (*kind->folder)
        return strstr(path, kind->folder);
    const char *slash = memrchr(path, '/', strlen(path) - strlen(kind->ending));
    return slash ? slash + 1 : path;
}

bool records_is_record(const char *path)
{
    for (size_t i = 0; i < KIND_COUNT; i++) {
        if (root_end(&kinds[i], path))
            return true;
    }
    return strcmp(path, DPKG_STATUS) == 0;
}

void records_add(struct records *records, const char *path, const char *text)
{
    if (strcmp(path, DPKG_STATUS) == 0)
        records->dpkg_status = text;
    for (const struct kind *kind = kinds; kind < kinds + KIND_COUNT; kind++) {
        const char *end = root_end(kind, path);
        if (!end)
            continue;
        struct reading reading = {.records = records, .record = path};
        reading.start = or_exit(string_printf("%d%.*s", kind->manager, (int)(end - path), path));
        package_each_listed(kind->manager, text, note_path, &reading);
        free(reading.start);
    }
}

bool records_find(const struct records *records, const char *path, struct package *ret)
{
    for (const struct kind *kind = kinds; kind < kinds + KIND_COUNT; kind++) {
        const char *record = record_of(records, string_printf("%d%s", kind->manager, path));
        if (!record)
            continue;
        if (kind->manager == MANAGER_DPKG) {
            package_of_dpkg_list(path_name(record), records->dpkg_status, ret);
            return true;
        }
        char *name = or_exit(kind->manager == MANAGER_PIP ? path_folder(record) : strdup(record));
        bool named = package_of_name(name, ret);
        free(name);
        return named;
    }
    return false;
}
