/*
 * A range of bytes in memory or in an open file. Files are read with pread, so that walking the
 * headers of a 2 GB library costs no memory and a file that shrinks raises no SIGBUS.
 * A source owns neither its memory nor its descriptor.
 */
#pragma once

#include "base/cursor.h"

struct source {
    const uint8_t *bytes; /* NULL for a file */
    int fd;
    uint64_t start; /* where the range begins in the memory or the file */
    uint64_t size;
};

/* Bytes that are either borrowed from a memory source or owned. */
struct blob {
    struct cursor data;
    void *owned;
};

/* How a read ended. Only READ_DAMAGED says anything against the input. */
enum read_result {
    READ_OK,
    READ_DAMAGED,
    READ_OPAQUE, /* well-formed as far as is known, but not in a form that can be read */
    READ_FAILED, /* out of memory, or an I/O error */
};

struct source source_of_memory(const void *bytes, size_t size);
struct source source_of_fd(int fd, uint64_t size);

/* Opens a regular file; never blocks on a FIFO. False with errno set. Close `ret->fd` after use. */
bool source_open(const char *path, struct source *ret);

bool source_holds(const struct source *source, uint64_t offset, uint64_t size);

/* False if the part does not lie inside `source`. */
bool source_slice(const struct source *source, uint64_t offset, uint64_t size, struct source *ret);

/* A cursor over `size` bytes, which may be copied into `buffer`; failed if they cannot be had. */
struct cursor source_peek(const struct source *source, uint64_t offset, size_t size, void *buffer);

/* The same over fewer bytes, if the source ends before. */
struct cursor source_peek_most(const struct source *source, uint64_t offset, size_t size,
                               void *buffer);

/* Copies `size` bytes into `buffer`. Returns false if they cannot be read. */
bool source_copy(const struct source *source, uint64_t offset, size_t size, void *buffer);

/* `ret` is safe to deinit whatever the result. */
enum read_result source_load(const struct source *source, uint64_t offset, uint64_t size,
                             struct blob *ret);

void blob_deinit(struct blob *blob);
