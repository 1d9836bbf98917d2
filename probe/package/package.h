/*
 * Which package a file belongs to. The package managers' records are read directly, since the shim
 * may start no process. Every string here is someone else's text.
 */
#pragma once

#include "probe/package/package_name.h"

/*
 * Looks for records in each folder above `path`, so it also works in an environment that is not
 * active and in an unpacked root file system. Likely records are read first and nothing is cached.
 */
bool package_of_file(const char *path, struct package *ret);

/* A folder with one record for each package, which lists the package's files. */
struct record_kind {
    enum package_manager manager;
    char folder[24]; /* below the root that the listed paths start from */
    char suffix[12];
    char listing[8]; /* if a record is a folder, the file in it */
};

struct record_finder {
    /* The name, to free, of the record under `root` that lists `path`, which starts with a slash.
     */
    char *(*find)(void *context, const struct record_kind *kind, const char *root,
                  const char *path);
    void *context;
};

/* package_of_file, for a caller that remembers records. */
bool package_of_file_by(const char *path, struct record_finder finder, struct package *ret);

/* The text, to free, of the record `name` in `folder`; NULL if it is none of this kind. */
char *package_read_record(const struct record_kind *kind, const char *folder, const char *name);
