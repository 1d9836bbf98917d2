#include "probe/package/package_db.h"

#include "base/files.h"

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

char *package_db_read_details(const struct package_db *db, const char *root, const char *name)
{
    if (db->manager == MANAGER_DPKG)
        return file_read(root, DPKG_STATUS, NULL);
    AUTO_FREE char *path =
        db->manager == MANAGER_PACMAN ? string_printf("%s%s/desc", db->folder, name) : NULL;
    return path ? file_read(root, path, NULL) : NULL;
}

/* `name` has the form "libk.list" or "libk:amd64.list". */
static void describe_dpkg(const char *name, const char *status, struct package *ret)
{
    *ret = (struct package){.manager = MANAGER_DPKG};
    size_t length = strchr(name, ':') ? strcspn(name, ":") : strlen(name) - strlen(".list");
    string_copy(ret->name, sizeof ret->name, name, length);
    AUTO_FREE char *start = string_printf("\nPackage: %s\n", ret->name);
    if (status && start) {
        const char *entry = string_starts(status, start + 1) ? status : strstr(status, start);
        string_copy_field(ret->version, sizeof ret->version, entry, "\nVersion: ");
    }
}

bool package_db_describe(const struct package_db *db, const char *name, const char *details,
                         struct package *ret)
{
    if (db->manager == MANAGER_DPKG) {
        describe_dpkg(name, details, ret);
        return true;
    }
    if (db->manager != MANAGER_PACMAN)
        return package_of_name(name, ret);
    *ret = (struct package){.manager = MANAGER_PACMAN};
    string_copy_field(ret->version, sizeof ret->version, details, "%VERSION%\n");
    return string_copy_field(ret->name, sizeof ret->name, details, "%NAME%\n");
}
