/* This module lists the regular files below folders, each file once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* This remembers the files seen so far, across calls of folder_walk. A zeroed one is empty. */
struct folder_walk {
    struct seen_inode *seen;
    size_t root_number;
    bool overlapped;
};

/* Receives a file. `error` is 0, the errno from reading `path`, or E2BIG past the entry limit. */
typedef void folder_walk_visitor(void *context, const char *path, uint64_t size, int error);

/*
 * Visits the files below `root`, except those that are text by their name. Returns false if an
 * earlier call has already visited some of them.
 */
bool folder_walk(struct folder_walk *walk, const char *root, folder_walk_visitor *visit,
                 void *context);
void folder_walk_deinit(struct folder_walk *walk);
