#include "probe/cli/owner_index.h"

#include "base/cli/alloc.h"
#include "base/files.h"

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
    const struct package_db *db;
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
    char *text = package_db_read_list(reading->db, reading->folder, name);
    reading->record = name;
    if (text)
        package_db_each_path(reading->db, text, note_path, reading);
    free(text);
    return true;
}

/* The start of a folder's keys is a key too, which says that the folder has been read. */
static char *find_record(void *context, const struct package_db *db, const char *root,
                         const char *path)
{
    struct reading reading = {.records = context, .db = db};
    reading.start = or_exit(string_printf("%d%s\n", db->manager, root));
    reading.folder = or_exit(string_printf("%s/%s", root, db->folder));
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

/* Returns where the root ends in `path` if that is a file list of this database, or else NULL. */
static const char *root_end(const struct package_db *db, const char *path)
{
    size_t length = strlen(path), ending = strlen(db->suffix) + strlen(db->file_list);
    if (!db->in_containers || length < ending || !string_ends(path, db->file_list) ||
        !string_starts(path + length - ending, db->suffix))
        return NULL;
    if (*db->folder)
        return strstr(path, db->folder);
    const char *slash = memrchr(path, '/', length - ending);
    return slash ? slash + 1 : path;
}

bool records_is_record(const char *path)
{
    for (size_t i = 0; i < PACKAGE_DB_COUNT; i++) {
        if (root_end(&package_dbs[i], path))
            return true;
    }
    return strcmp(path, DPKG_STATUS) == 0;
}

void records_add(struct records *records, const char *path, const char *text)
{
    if (strcmp(path, DPKG_STATUS) == 0)
        records->dpkg_status = text;
    for (const struct package_db *db = package_dbs; db < package_dbs + PACKAGE_DB_COUNT; db++) {
        const char *end = root_end(db, path);
        if (!end)
            continue;
        char *record = or_exit(strndup(path, strlen(path) - strlen(db->file_list)));
        struct reading reading = {.records = records, .record = path_name(record)};
        reading.start = or_exit(string_printf("%d%.*s", db->manager, (int)(end - path), path));
        package_db_each_path(db, text, note_path, &reading);
        free(reading.start);
        free(record);
    }
}

bool records_find(const struct records *records, const char *path, struct package *ret)
{
    for (const struct package_db *db = package_dbs; db < package_dbs + PACKAGE_DB_COUNT; db++) {
        const char *record = record_of(records, string_printf("%d%s", db->manager, path));
        if (record)
            return package_db_describe(db, record, records->dpkg_status, ret);
    }
    return false;
}
