#include "cli/input/package_records.h"

#include "base/files.h"
#include "cli/common/alloc.h"

#include <fnmatch.h>
#include <limits.h>

#define MISSING_LIMIT 256 /* for one package */

/* People strip these from images, and no program needs them. */
#define SPARE_PATHS "*/test/* */tests/* */examples/* */samples/* */stubs/*"
#define GPU_PATHS "*cuda* *nvidia* *gpu* *libcu[!r]* *libcura* *libnv* *.cubin *.fatbin *.ptx"

/*
 * In `names`, a key is the name of a wanted file. In `paths`, a key is a manager's number, a root
 * and a listed path, and `record` names the record that lists it.
 */
struct record_key {
    UT_hash_handle hh;
    char *record;
    char name[];
};

struct installed_record {
    char *path;
    const char *text;
};

struct record_reading {
    struct package_records *records;
    const struct package_db *db;
    const char *key_prefix, *name;
    const char *folder; /* of a database on disk */
};

struct record_check {
    struct package_records *records;
    bool (*lacks)(void *context, const char *path);
    void *context;
    const char *path, *root;
    bool is_conda;
    uint64_t largest[2]; /* of the libraries that are there, and of those that are gone */
    struct words missing;
};

static void want_name(struct package_records *records, const char *path)
{
    HASH_FIND_OR_ADD(records->names, path_name(path), strlen(path_name(path)));
}

void package_records_init(const char *prefix, struct input_file *files, struct package_records *ret)
{
    *ret = (struct package_records){prefix, .files = files};
    want_name(ret, "RECORD");
    for (struct input_file *file = files; file; file = file->next) {
        AUTO_FREE char *real = *prefix ? NULL : realpath(file->path, NULL);
        if (real)
            want_name(ret, real);
        if (real || *prefix)
            want_name(ret, file->path + strlen(prefix));
        if (*file->sha256)
            APPEND_OR_EXIT(ret->damaged, ret->damaged_count, file);
    }
}

static void forget_installed(struct package_records *records)
{
    while (records->installed_count)
        free(records->installed[--records->installed_count].path);
}

static void destroy_key(struct record_key *key)
{
    free(key->record);
    free(key);
}

void package_records_deinit(struct package_records *records)
{
    HASH_DESTROY(records->names, destroy_key);
    HASH_DESTROY(records->paths, destroy_key);
    forget_installed(records);
    free(records->installed);
    free(records->damaged);
}

/* Frees `key`. Returns false if the table has it already. */
static bool add_path(struct package_records *records, char *key, const char *record)
{
    size_t length = strlen(or_exit(key));
    struct record_key *entry = HASH_FIND_OR_ADD(records->paths, key, length);
    free(key);
    if (entry->record)
        return false;
    entry->record = or_exit(strdup(record));
    return true;
}

/* Returns the name of the record for `key`, or NULL. Frees `key`. */
static const char *record_of(const struct package_records *records, char *key)
{
    struct record_key *entry;
    HASH_FIND_STR(records->paths, key, entry);
    free(key);
    return entry ? entry->record : NULL;
}

static bool note_path(void *context, const char *path, size_t length)
{
    const struct record_reading *reading = context;
    const char *slash = memrchr(path, '/', length), *name = slash ? slash + 1 : path;
    struct record_key *wanted;
    HASH_FIND(hh, reading->records->names, name, length - (size_t)(name - path), wanted);
    if (wanted)
        add_path(reading->records, string_printf("%s%.*s", reading->key_prefix, (int)length, path),
                 reading->name);
    return true;
}

/* Whether the text of a record has this digest, in conda's spelling or in Python's. */
static bool has_hash(const char *text, const char *sha256)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    /* Three hexadecimal digits are two of base 64. The one that is left over is not needed. */
    char base64[SHA256_DIGITS] = "", *to = base64;
    for (const char *at = sha256; at + 3 <= sha256 + SHA256_DIGITS; at += 3) {
        unsigned long bits = strtoul((char[]){at[0], at[1], at[2], 0}, NULL, 16);
        *to++ = digits[bits >> 6];
        *to++ = digits[bits & 63];
    }
    return strstr(text, sha256) || strstr(text, base64);
}

static void note_record(struct record_reading *reading, const char *text)
{
    package_db_each_path(reading->db, text, note_path, reading);
    EACH_ITEM(struct input_file *, file, reading->records->damaged, reading->records->damaged_count)
        (*file)->is_as_published |= has_hash(text, (*file)->sha256);
}

static bool read_record(void *context, const char *name)
{
    struct record_reading *reading = context;
    AUTO_FREE char *text = package_db_read_list(reading->db, reading->folder, name);
    reading->name = name;
    if (text)
        note_record(reading, text);
    return true;
}

/* Reads a database on first use. Its key prefix is then added as a key, to mark it as read. */
static char *find_on_disk(void *records, const struct package_db *db, const char *root,
                          const char *path)
{
    AUTO_FREE char *key_prefix = or_exit(string_printf("%d%s\n", db->manager, root));
    AUTO_FREE char *folder = or_exit(string_printf("%s/%s", root, db->folder));
    if (add_path(records, strdup(key_prefix), ""))
        folder_each(folder, read_record,
                    &(struct record_reading){records, db, key_prefix, .folder = folder});
    const char *record = record_of(records, or_exit(string_printf("%s%s", key_prefix, path + 1)));
    return record ? or_exit(strdup(record)) : NULL;
}

static bool find_owner(struct package_records *records, const char *path, struct package *ret)
{
    if (!*records->prefix)
        return package_of_file_by(path, (struct record_finder){find_on_disk, records}, ret);
    EACH_ITEM(const struct package_db, db, package_dbs, PACKAGE_DB_COUNT) {
        const char *record = record_of(records, or_exit(string_printf("%d%s", db->manager, path)));
        if (record)
            return package_db_describe(db, record, records->dpkg_status, ret);
    }
    return false;
}

void package_records_set_owners(struct package_records *records)
{
    struct package package;
    for (struct input_file *file = records->files; file; file = file->next) {
        if (!file->package && find_owner(records, file->path + strlen(records->prefix), &package))
            input_file_set_package(file, &package);
    }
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

bool package_records_want(const char *path)
{
    for (size_t i = 0; i < PACKAGE_DB_COUNT; i++) {
        if (root_end(&package_dbs[i], path))
            return true;
    }
    return strcmp(path, DPKG_STATUS) == 0;
}

static bool is_conda_record(const char *path)
{
    return fnmatch("*conda-meta/*.json", path, 0) == 0;
}

/* Vendored and frozen packages, and those in conda's cache, keep records that no longer hold. */
static bool is_installed(const char *path)
{
    if (!string_ends(path, ".dist-info/RECORD"))
        return string_ends(path, ".json") && is_conda_record(path);
    const char *site_end = memrchr(path, '/', strlen(path) - strlen("/RECORD"));
    const char *ending = "-packages";
    return site_end && (size_t)(site_end - path) >= strlen(ending) &&
           string_starts(site_end - strlen(ending), ending) && !strstr(path, "/pkgs/");
}

void package_records_add(struct package_records *records, const char *path, const char *text)
{
    if (is_installed(path))
        APPEND_OR_EXIT(records->installed, records->installed_count,
                       (struct installed_record){or_exit(strdup(path)), text});
    if (strcmp(path, DPKG_STATUS) == 0)
        records->dpkg_status = text;
    EACH_ITEM(const struct package_db, db, package_dbs, PACKAGE_DB_COUNT) {
        const char *end = text ? root_end(db, path) : NULL;
        if (!end)
            continue;
        char *record = or_exit(strndup(path, strlen(path) - strlen(db->file_list)));
        AUTO_FREE char *key_prefix =
            or_exit(string_printf("%d%.*s", db->manager, (int)(end - path), path));
        note_record(&(struct record_reading){records, db, key_prefix, .name = path_name(record)},
                    text);
        free(record);
    }
}

/* Reads the end of "PATH,HASH,SIZE". A file without a size may be the largest. */
static uint64_t listed_size(const char *rest)
{
    const char *size = memrchr(rest, ',', strcspn(rest, "\n"));
    return size && ascii_is_digit(size[1]) ? strtoull(size + 1, NULL, 10) : UINT64_MAX;
}

static bool check_path(void *context, const char *listed, size_t length)
{
    struct record_check *check = context;
    char name[PATH_MAX];
    string_copy(name, sizeof name, listed, length);
    /* After `pip install --target`, the paths that lead out of the folder are wrong. */
    if (!filetype_name_is_loadable(name) || *name == '/' || strstr(name, "../"))
        return true;
    /* When pip replaces one of conda's Python packages, it leaves conda's record behind. */
    if (string_matches_any(SPARE_PATHS, name) ||
        (check->is_conda && strstr(name, "site-packages/")))
        return true;
    AUTO_FREE char *path = or_exit(string_printf("%s%s", check->root, name));
    bool is_gone = check->lacks(check->context, path);
    if (is_gone)
        words_add(&check->missing, "%s", name);
    /* conda's sizes are not read, so any library that is there counts as the larger. */
    uint64_t size = check->is_conda ? 1U + !is_gone : listed_size(listed + length);
    if (size > check->largest[is_gone])
        check->largest[is_gone] = size;
    return check->missing.count < MISSING_LIMIT;
}

/* An upgrade that was cut short leaves the old release's record beside the new one. */
static bool has_twin(const struct record_check *check)
{
    size_t length = strlen(check->root) + strcspn(check->path + strlen(check->root), "-") + 1;
    EACH_ITEM(const struct installed_record, other, check->records->installed,
              check->records->installed_count) {
        if (other->path != check->path && strncasecmp(other->path, check->path, length) == 0)
            return true;
    }
    return false;
}

static bool has_device_code(const struct input_file *files, const struct package *package)
{
    for (const struct input_file *file = files; file; file = file->next) {
        if (file->result && file->package && package_is(file->package, package->name))
            return true;
    }
    return false;
}

static bool find_package(const struct record_check *check, struct package *ret)
{
    if (check->is_conda)
        return package_of_name(check->path, ret);
    AUTO_FREE char *folder = or_exit(path_folder(check->path));
    /* Those who repackage a wheel move its libraries, and keep its record as it was. */
    return !has_twin(check) &&
           (find_owner(check->records, check->path, ret) ? ret->manager <= MANAGER_UV
                                                         : package_of_name(folder, ret));
}

static void add_missing(const struct record_check *check, const struct package *package,
                        struct input_file **files)
{
    /* Device code is so large that it is nearly always in a package's largest library. */
    bool all_count =
        check->largest[true] >= check->largest[false] || has_device_code(*files, package);
    const char *prefix = check->records->prefix;
    EACH_ITEM(char *const, name, check->missing.items, check->missing.count) {
        if (!all_count && !string_matches_any(GPU_PATHS, *name))
            continue;
        AUTO_FREE char *path = or_exit(string_printf("%s%s%s", prefix, check->root, *name));
        struct input_file *file =
            input_file_create(path, *prefix ? INPUT_IN_CONTAINER : INPUT_IN_FOLDER);
        input_file_set_package(file, package);
        input_file_fail(file, INPUT_MISSING, "it is gone, although its package lists it");
        DL_APPEND(*files, file);
    }
}

void package_records_add_missing(struct package_records *records,
                                 bool (*lacks)(void *context, const char *path), void *context,
                                 struct input_file **files)
{
    EACH_ITEM(const struct installed_record, record, records->installed, records->installed_count) {
        const char *path = record->path;
        /* Both kinds of record lie in a folder directly below the root. */
        size_t length = (size_t)(path_name(path) - path) - 1;
        while (length && path[length - 1] != '/')
            length--;
        AUTO_FREE char *root = or_exit(strndup(path, length));
        AUTO_FREE char *read = record->text ? NULL : file_read(*path == '/' ? "" : ".", path, NULL);
        struct record_check check = {records, lacks, context,
                                     path,    root,  .is_conda = is_conda_record(path)};
        package_db_each_path(&package_dbs[check.is_conda ? PACKAGE_DB_CONDA : PACKAGE_DB_PYTHON],
                             record->text ?: read ?: "", check_path, &check);
        struct package package;
        if (check.missing.count && find_package(&check, &package))
            add_missing(&check, &package, files);
        words_deinit(&check.missing);
    }
    forget_installed(records);
}
