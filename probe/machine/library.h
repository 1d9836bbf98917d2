/* This module predicts where the dynamic loader finds a shared library, without loading any. */
#pragma once

#include "base/cursor.h"
#include "base/files.h"

/* These are the places that the loader searches, in its order. */
enum search_step {
    SEARCH_PRELOAD,
    SEARCH_RPATH,
    SEARCH_LIBRARY_PATH,
    SEARCH_RUNPATH,
    SEARCH_CACHE, /* /etc/ld.so.cache */
    SEARCH_SYSTEM,
    SEARCH_ELSEWHERE, /* on no path that the loader searches */
};

struct library {
    char *path; /* NULL if there is none */
    enum search_step step;
    char *entry;       /* the element of the variable or RPATH as written; else the folder */
    char *rpath_owner; /* the file that has that RPATH or RUNPATH, or NULL */
};

void library_deinit(struct library *library);

/* Returns false and leaves `ret` empty if memory runs out. */
bool library_copy(const struct library *library, struct library *ret);

/* This NULL-terminated list names the files whose RPATH and RUNPATH apply. It may be NULL. */
typedef const char *const *rpath_file_list;

/* Receives a library, which is valid only during the call. Returning false stops the search. */
typedef bool library_visitor(void *context, const struct library *library);

/*
 * Visits each library for this CPU whose name matches the shell pattern, first in the loader's
 * order and then in the places where CUDA is usually installed. A file may be visited more than
 * once.
 */
void library_each(const char *pattern, rpath_file_list rpath_files, library_visitor *visit,
                  void *context);

/* Visits each path in the contents of an ld.so.cache file. */
void library_cache_each(struct cursor cache, name_visitor *visit, void *context);

/* Finds the library that the loader would take. `ret` is safe to deinit whatever the result. */
bool library_find(const char *name, rpath_file_list rpath_files, struct library *ret);

/* Finds the search step that leads to the library at `path`. Returns false if memory ran out. */
bool library_trace(const char *path, rpath_file_list rpath_files, struct library *ret);

#define LIBRARY_VERSIONS_LIMIT 8

/* These are the versions of one library on disk, such as libcudart.so.11.0 and libcudart.so.12. */
struct library_versions {
    struct library found[LIBRARY_VERSIONS_LIMIT];
    size_t count;
};

void library_versions_init(const char *name, rpath_file_list rpath_files,
                           struct library_versions *ret);
void library_versions_deinit(struct library_versions *versions);

/* Returns 12.4 (see VERSION) if `path` resolves to libNAME.so.12.4.127, or 0 without a number. */
unsigned library_version(const char *path);

/* Returns true if both paths lead to the same file. */
bool library_same_file(const char *left, const char *right);

/* Returns true if the ELF file at `path` has a DT_NEEDED entry for `name`. */
bool library_is_needed_by(const char *name, const char *path);
