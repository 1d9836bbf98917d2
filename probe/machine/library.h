/* Where the dynamic loader finds shared libraries, worked out without loading any. */
#pragma once

#include "base/cursor.h"
#include "base/files.h"

/* In the loader's order. */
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
    enum search_step origin;
    char *entry;       /* of the variable or the RPATH, as written there; or else the folder */
    char *rpath_owner; /* the file that has that RPATH or RUNPATH, or NULL */
};

void library_deinit(struct library *library);

/* False, with `ret` empty, if memory runs out. */
bool library_copy(const struct library *library, struct library *ret);

/* The files whose RPATH and RUNPATH count, NULL-terminated. It may be NULL itself. */
typedef const char *const *rpath_file_list;

/* Returning false ends the walk. */
typedef bool library_visitor(void *context, const struct library *library);

/*
 * Each library for this CPU whose name matches the shell pattern, in the loader's order; then those
 * in the places where CUDA tends to be installed. One file may come up more than once.
 */
void library_each(const char *pattern, rpath_file_list rpath_files, library_visitor *visit,
                  void *context);

/* The paths in the bytes of an ld.so.cache. */
void library_cache_each(struct cursor cache, name_visitor *visit, void *context);

/* The one that the loader would take. `ret` is safe to deinit whatever the result. */
bool library_find(const char *name, rpath_file_list rpath_files, struct library *ret);

/* How the library that was loaded from `path` came to be found. */
bool library_trace(const char *path, rpath_file_list rpath_files, struct library *ret);

#define LIBRARY_VERSIONS_LIMIT 8

/* The versions on disk of a library such as libcudart.so.12: those with the same stem. */
struct library_versions {
    struct library found[LIBRARY_VERSIONS_LIMIT];
    size_t count;
};

void library_versions_init(const char *name, rpath_file_list rpath_files,
                           struct library_versions *ret);
void library_versions_deinit(struct library_versions *versions);

/* 12.4 (see VERSION) for a path that leads to libNAME.so.12.4.127; 0 if its name has no number. */
unsigned library_version(const char *path);

/* The path of a library in this process whose name starts with `prefix`, to free; or NULL. */
char *library_loaded(const char *prefix);

/* Whether both paths lead to one file. */
bool library_same_file(const char *left, const char *right);

/* Whether the ELF file at `path` names `name` as a library that it needs. */
bool library_is_needed_by(const char *name, const char *path);
