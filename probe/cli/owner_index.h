/*
 * The owning packages of many files at once: each record is read one time, and only its lines about
 * wanted files are kept. For the CLI only.
 */
#pragma once

#include "probe/package/package.h"

/* Zero is empty. */
struct owner_index {
    struct owner_entry *names, *paths;
    const char *dpkg_status;
};

void owner_index_deinit(struct owner_index *index);

/* Every file that will be asked about has to be named first. */
void owner_index_want(struct owner_index *index, const char *path);

/* As package_of_file. */
bool owner_index_find_on_disk(struct owner_index *index, const char *path, struct package *ret);

/*
 * For a file system that is not on disk, with pip's, conda's and dpkg's records. Paths start at its
 * root, without a slash. `text` is borrowed.
 */
bool owner_index_reads(const char *path);
void owner_index_add_file(struct owner_index *index, const char *path, const char *text);
bool owner_index_find_in_added(const struct owner_index *index, const char *path,
                               struct package *ret);
