/*
 * A package record is a package manager's list of one package's files. This module holds files
 * against the records around them, to find their packages, the libraries that are gone, and the
 * damaged files that were published so. It reads each record only once, and keeps only the paths
 * that it will be asked for.
 */
#pragma once

#include "cli/input/input_file.h"

struct package_records {
    const char *prefix;
    struct input_file *files;
    struct record_key *names, *paths;
    const char *dpkg_status;
    struct input_file **damaged;
    size_t damaged_count;
    struct installed_record *installed;
    size_t installed_count;
};

/*
 * Borrows both. The paths of `files` start with `prefix`, which leads into an archive or an image,
 * and is "" on disk. All other paths here are without it.
 */
void package_records_init(const char *prefix, struct input_file *files,
                          struct package_records *ret);
void package_records_deinit(struct package_records *records);

/* Whether the file at `path` in an archive or an image is one for package_records_add. */
bool package_records_want(const char *path);

/* Borrows `text`. On disk that is NULL, and `path` may be any file's. */
void package_records_add(struct package_records *records, const char *path, const char *text);

/*
 * Gives each file without a package the one that lists it, and `is_as_published` if a record has
 * its hash. On disk it finds the records itself, and agrees with package_of_file for any file that
 * exists.
 */
void package_records_set_owners(struct package_records *records);

/*
 * Goes through the records that were added since the last call. It appends an INPUT_MISSING file
 * for each library or file of device code that the file system `lacks` and that may have served a
 * GPU. The other `files` must have their packages already.
 */
void package_records_add_missing(struct package_records *records,
                                 bool (*lacks)(void *context, const char *path), void *context,
                                 struct input_file **files);
