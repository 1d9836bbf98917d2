#include "probe/package/package.h"

#include "base/files.h"
#include "probe/package/rpm.h"

#include <stdlib.h>

const struct package_db package_dbs[PACKAGE_DB_COUNT] = {
    [PACKAGE_DB_CONDA] = {MANAGER_CONDA, "conda-meta/", ".json", "", true},
    [PACKAGE_DB_PYTHON] = {MANAGER_PIP, "", ".dist-info", "/RECORD", true},
    [PACKAGE_DB_DPKG] = {MANAGER_DPKG, "var/lib/dpkg/info/", ".list", "", true},
    [PACKAGE_DB_PACMAN] = {MANAGER_PACMAN, "var/lib/pacman/local/", "", "/files", false},
};

char *package_db_read_list(const struct package_db *db, const char *folder, const char *name)
{
    AUTO_FREE char *list =
        string_ends(name, db->suffix) ? string_printf("%s%s", name, db->file_list) : NULL;
    return list ? file_read(folder, list, NULL) : NULL;
}

bool package_db_each_path(const struct package_db *db, const char *text,
                          package_path_visitor *visit, void *context)
{
    /* conda's records are JSON, Python's are CSV, and the others have a path on each line. */
    char separator = db->manager == MANAGER_CONDA ? '"' : '\n';
    for (const char *end; *text; text = end + !!*end) {
        end = strchrnul(text, separator);
        bool quoted = db->manager == MANAGER_PIP && *text == '"';
        text += quoted || (db->manager == MANAGER_DPKG && *text == '/');
        size_t length = db->manager == MANAGER_PIP ? strcspn(text, quoted ? "\"\n" : ",\n")
                                                   : (size_t)(end - text);
        if (length && !visit(context, text, length))
            return false;
    }
    return true;
}

bool package_db_describe(const struct package_db *db, const char *name, const char *dpkg_status,
                         struct package *ret)
{
    if (db->manager != MANAGER_DPKG)
        return package_of_name(name, ret);
    *ret = (struct package){.manager = MANAGER_DPKG};
    /* The name has the form "libk.list" or "libk:amd64.list". */
    size_t length = strchr(name, ':') ? strcspn(name, ":") : strlen(name) - strlen(".list");
    string_copy(ret->name, sizeof ret->name, name, length);
    AUTO_FREE char *start = string_printf("\nPackage: %s\n", ret->name);
    if (dpkg_status && start) {
        const char *entry =
            string_starts(dpkg_status, start + 1) ? dpkg_status : strstr(dpkg_status, start);
        string_copy_field(ret->version, sizeof ret->version, entry, "\nVersion: ");
    }
    return true;
}

/* This splits a file's path into a folder above it, `root`, and the rest. */
struct rooted_path {
    struct record_finder finder;
    const char *root, *path;
};

struct record_search {
    const struct package_db *db;
    char *folder;
    const char *path;
    char hints[2][32];
    bool likely; /* whether this pass reads the records that match a hint, or the others */
    char *found;
};

static bool differs(void *context, const char *path, size_t length)
{
    const struct record_search *search = context;
    return strncmp(search->path, path, length) != 0 || search->path[length];
}

static bool try_record(void *context, const char *name)
{
    struct record_search *search = context;
    bool likely = strcasestr(name, search->hints[0]) || strcasestr(name, search->hints[1]);
    AUTO_FREE char *text =
        likely == search->likely ? package_db_read_list(search->db, search->folder, name) : NULL;
    if (text && strstr(text, search->path) &&
        !package_db_each_path(search->db, text, differs, search))
        search->found = strdup(name);
    return !search->found;
}

static char *search_records(UNUSED void *context, const struct package_db *db, const char *root,
                            const char *path)
{
    struct record_search search = {
        .db = db,
        .folder = string_printf("%s/%s", root, db->folder),
        .path = path + 1,
        .likely = true,
    };
    /* Packages tend to be named after their library or top folder, so read such records first. */
    const char *stem = path_name(path);
    stem += string_starts(stem, "lib") ? strlen("lib") : 0;
    string_copy(search.hints[0], sizeof *search.hints, stem, strcspn(stem, "._-"));
    if (db->manager == MANAGER_PIP)
        stem = path + 1;
    string_copy(search.hints[1], sizeof *search.hints, stem, strcspn(stem, "./"));
    if (search.folder && folder_each(search.folder, try_record, &search)) {
        search.likely = false;
        folder_each(search.folder, try_record, &search);
    }
    free(search.folder);
    return search.found;
}

bool package_of_distribution(const char *site, const char *record, struct package *ret,
                             char **metadata_ret)
{
    AUTO_FREE char *folder = string_printf("%s/%s", site, record);
    if (!folder || !package_of_name(record, ret))
        return false;
    char *metadata = file_read(folder, "METADATA", NULL);
    AUTO_FREE char *wheel = file_read(folder, "WHEEL", NULL);
    AUTO_FREE char *origin = file_read(folder, "direct_url.json", NULL);
    AUTO_FREE char *installer = file_read(folder, "INSTALLER", NULL);
    struct package from_metadata;
    if (metadata && package_of_metadata(".dist-info/METADATA", metadata, &from_metadata))
        *ret = from_metadata;
    char tag[128];
    if (string_copy_field(tag, sizeof tag, wheel, "\nTag: ") && strrchr(tag, '-'))
        string_copy(ret->build, sizeof ret->build, strrchr(tag, '-') + 1, sizeof tag);
    ret->built_locally = origin && (strstr(origin, "\"dir_info\"") || strstr(origin, "\"vcs_"));
    if (installer && string_starts(installer, "uv"))
        ret->manager = MANAGER_UV;
    /* PyPI allows no "+cu128" in a version, but torch/version.py still has the tag. */
    AUTO_FREE char *version_py =
        package_is(ret, "torch") ? file_read(site, "torch/version.py", NULL) : NULL;
    if (version_py && !ret->cuda)
        ret->cuda = package_cuda_of_version(version_py);
    *metadata_ret = metadata;
    return true;
}

/* Unless pip or uv installed a distribution, conda or a system package may be the real owner. */
static bool is_from_pip_or_uv(const char *site, const char *record)
{
    AUTO_FREE char *path = string_printf("%s/INSTALLER", record);
    AUTO_FREE char *installer = path ? file_read(site, path, NULL) : NULL;
    return installer && (string_starts(installer, "pip") || string_starts(installer, "uv"));
}

static bool find_python(struct rooted_path file, struct package *ret, bool *certain_ret)
{
    const struct package_db *db = &package_dbs[PACKAGE_DB_PYTHON];
    const char *root = file.root;
    /* `setup.py install` makes a folder that is named after the package. */
    if (string_ends(root, ".egg") && package_of_name(root, ret))
        return ret->built_locally = *certain_ret = true;
    AUTO_FREE char *record = file.finder.find(file.finder.context, db, root, file.path);
    char *metadata;
    if (!record || !package_of_distribution(root, record, ret, &metadata))
        return false;
    free(metadata);
    *certain_ret = is_from_pip_or_uv(root, record);
    return true;
}

static bool find_in_db(size_t index, struct rooted_path file, struct package *ret)
{
    const struct package_db *db = &package_dbs[index];
    AUTO_FREE char *record = file.finder.find(file.finder.context, db, file.root, file.path);
    if (!record)
        return false;
    if (db->manager != MANAGER_PACMAN) {
        AUTO_FREE char *status =
            db->manager == MANAGER_DPKG ? file_read(file.root, DPKG_STATUS, NULL) : NULL;
        return package_db_describe(db, record, status, ret);
    }
    AUTO_FREE char *path = string_printf("%s%s/desc", db->folder, record);
    AUTO_FREE char *description = path ? file_read(file.root, path, NULL) : NULL;
    *ret = (struct package){.manager = MANAGER_PACMAN};
    string_copy_field(ret->version, sizeof ret->version, description, "%VERSION%\n");
    return string_copy_field(ret->name, sizeof ret->name, description, "%NAME%\n");
}

static bool find_not_python(struct rooted_path file, struct package *ret)
{
    if (find_in_db(PACKAGE_DB_CONDA, file, ret) || find_in_db(PACKAGE_DB_DPKG, file, ret) ||
        find_in_db(PACKAGE_DB_PACMAN, file, ret) || rpm_find(file.root, file.path, ret))
        return true;
    if (!string_starts(file.path, "/usr/lib"))
        return false;
    /* With a merged /usr, records may still say /lib. */
    file.path += strlen("/usr");
    return find_in_db(PACKAGE_DB_DPKG, file, ret);
}

static bool find_upwards(const char *path, struct record_finder finder, struct package *ret)
{
    char *root = strdup(path);
    bool found = false, certain = false;
    for (char *slash; root && !certain && (slash = strrchr(root, '/'));) {
        *slash = 0;
        struct rooted_path file = {finder, root, path + (slash - root)};
        found = found || find_python(file, ret, &certain);
        struct package other;
        if (!certain && find_not_python(file, &other)) {
            *ret = other;
            found = certain = true;
        }
    }
    free(root);
    return found;
}

/*
 * Resolves links in the folders only. The file itself may be a link into a cache, and the database
 * then lists the link.
 */
static char *resolve_folder(const char *path)
{
    AUTO_FREE char *folder = path_folder(path);
    AUTO_FREE char *real = folder ? realpath(folder, NULL) : NULL;
    return real ? string_printf("%s/%s", real[1] ? real : "", path_name(path)) : NULL;
}

bool package_of_file_by(const char *path, struct record_finder finder, struct package *ret)
{
    AUTO_FREE char *near = resolve_folder(path);
    AUTO_FREE char *real = realpath(path, NULL);
    bool found = near && *path_name(near) && find_upwards(near, finder, ret);
    if (!found && near && real && real[1] && strcmp(near, real) != 0)
        found = find_upwards(real, finder, ret);
    return found;
}

bool package_of_file(const char *path, struct package *ret)
{
    return package_of_file_by(path, (struct record_finder){search_records, NULL}, ret);
}
