/*
 * The owning packages of many files at once: each record is read one time, and only its lines about
 * wanted files are kept. For the CLI only.
 */
#pragma once

#include "probe/package/package.h"

/* Zero is empty. */
struct records {
    struct record_line *names, *paths;
    const char *dpkg_status;
};

void records_deinit(struct records *records);

/* Every file that will be asked about has to be named first. */
void records_want(struct records *records, const char *path);

/* As package_of_file. */
bool records_find_on_disk(struct records *records, const char *path, struct package *ret);

/*
 * For a file system that is not on disk, with pip's, conda's and dpkg's records. Paths start at its
 * root, without a slash. `text` is borrowed.
 */
bool records_is_record(const char *path);
void records_add(struct records *records, const char *path, const char *text);
bool records_find(const struct records *records, const char *path, struct package *ret);
