/* Lists the regular files below folders. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What has been met so far, so that overlapping folders give each file once. Zero is empty. */
struct folder_walk {
    struct seen_inode *seen;
    size_t root_number;
    bool overlapped;
};

/* `error` is 0, or the errno with which `path` could not be read; E2BIG past the entry limit. */
typedef void folder_walk_visitor(void *context, const char *path, uint64_t size, int error);

/* Leaves out files whose names claim that they are text. False if an earlier walk took any part. */
bool folder_walk(struct folder_walk *walk, const char *root, folder_walk_visitor *visit,
                 void *context);
void folder_walk_deinit(struct folder_walk *walk);
