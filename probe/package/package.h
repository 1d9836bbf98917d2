/*
 * Which package a file belongs to. The package managers' records are read directly, since the shim
 * may start no process. Every string here is someone else's text.
 */
#pragma once

#include "probe/package/package_db.h"

/*
 * Looks for records in each folder above `path`, so it also works in an environment that is not
 * active and in an unpacked root file system. Likely records are read first and nothing is cached.
 */
bool package_of_file(const char *path, struct package *ret);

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
