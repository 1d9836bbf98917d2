/* This module lists the regular files below folders, each file once for each input. */
#pragma once

#include "cli/common/words.h"

#include <sys/stat.h>

/* This remembers the files seen so far, across calls of folder_walk. */
struct folder_walk {
    /*
     * Receives a file or a leaf. `error` is 0, the errno from reading `path`, or E2BIG past the
     * entry limit. `status` is NULL with an error. A link that leads nowhere gives ENOENT.
     */
    void (*visit)(void *context, const char *path, const struct stat *status, int error);
    void *context;
    /* The caller may change these between calls. */
    size_t input_number;                 /* Roots with the same number are one input. */
    bool walks_all;                      /* Folders inside an earlier input are walked again. */
    bool (*is_leaf)(const char *folder); /* Such a folder is visited, not entered. May be NULL. */

    /* These start at zero. */
    struct seen_inode *seen;
    struct words folders, links;
    size_t entries, links_followed;
    bool overlapped;
};

/*
 * Visits the files below `root`, except those that are text by their name. Returns false if it left
 * out a folder because that lies inside an earlier input.
 */
bool folder_walk(struct folder_walk *walk, const char *root);
void folder_walk_deinit(struct folder_walk *walk);
