/*
 * This folder finds the package that owns a file. Each package manager keeps a database below some
 * root folder, with a record for each package that lists its files. So the owner is found by trying
 * each folder above the file as a root. The databases are read directly, because the shim must not
 * start a process to ask a manager. RPM's is a single binary file, which rpm.h reads. site.h adds
 * which installed packages require which.
 */
#pragma once

#include "probe/package/package_name.h"

/* dpkg keeps the versions of all packages in this file, below the root. */
#define DPKG_STATUS "var/lib/dpkg/status"

/* A database is a folder of records, which list their files relative to the root. */
struct package_db {
    enum package_manager manager;
    const char *folder;    /* below the root, with a final slash; "" for the root itself */
    const char *suffix;    /* the end of a record's name */
    const char *file_list; /* if a record is a folder, the list inside it; else "" */
    bool in_containers;    /* also read inside container images */
};

/* If several databases of a container image list a file, the first in this order owns it. */
enum {
    PACKAGE_DB_CONDA,
    PACKAGE_DB_PYTHON,
    PACKAGE_DB_DPKG,
    PACKAGE_DB_PACMAN,
    PACKAGE_DB_COUNT,
};

extern const struct package_db package_dbs[PACKAGE_DB_COUNT];

/*
 * Returns the file list of the record `name` in `folder`, for the caller to free. Returns NULL if
 * that is not a record of this database or cannot be read.
 */
char *package_db_read_list(const struct package_db *db, const char *folder, const char *name);

/*
 * Receives each path of a file list, without a leading slash or a final NUL. It may also receive
 * other words of the record. Returning false stops the iteration.
 */
typedef bool package_path_visitor(void *context, const char *path, size_t length);

/* Returns false if the visitor stopped the iteration. */
bool package_db_each_path(const struct package_db *db, const char *text,
                          package_path_visitor *visit, void *context);

/* Identifies a package by its record's name, except pacman's. `dpkg_status` may be NULL. */
bool package_db_describe(const struct package_db *db, const char *name, const char *dpkg_status,
                         struct package *ret);

/*
 * Also works for an environment that is not active, and for an unpacked root file system. Nothing
 * is cached. Returns false if no package lists the file.
 */
bool package_of_file(const char *path, struct package *ret);

/*
 * Describes the package whose .dist-info folder in `site` is `record`. If it returns true, the
 * caller frees `metadata_ret`, which is the text of METADATA or NULL.
 */
bool package_of_distribution(const char *site, const char *record, struct package *ret,
                             char **metadata_ret);

/* Tells package_of_file_by how to search a database, so that the CLI can use an index. */
struct record_finder {
    /*
     * Returns the name of the record in the database under `root` that lists `path`, or NULL.
     * `path` starts with a slash, and the caller frees the name.
     */
    char *(*find)(void *context, const struct package_db *db, const char *root, const char *path);
    void *context;
};

/* Works like package_of_file, but searches each database through `finder`. */
bool package_of_file_by(const char *path, struct record_finder finder, struct package *ret);
