/*
 * A source is a range of bytes in memory or in an open file; it owns neither the memory nor the
 * descriptor. Files are read with pread, not mmap, so walking the headers of a 2 GB library costs
 * no memory and a file that shrinks raises no SIGBUS.
 */
#pragma once

#include "base/cleanup.h"
#include "base/cursor.h"

struct source {
    const uint8_t *bytes; /* NULL for a file */
    int fd;
    uint64_t start; /* where the range begins in the memory or the file */
    uint64_t size;
};

/* A blob holds loaded bytes. It borrows them from a memory source, and owns a copy otherwise. */
struct blob {
    struct cursor data;
    void *owned;
};

/* Readers return one of these. Only READ_DAMAGED means that the input is at fault. */
enum read_result {
    READ_OK,
    READ_DAMAGED,
    READ_OPAQUE, /* not known to be damaged, but in a form that we cannot read */
    READ_FAILED, /* out of memory, or an I/O error */
};

struct source source_of_memory(const void *bytes, size_t size);
struct source source_of_fd(int fd, uint64_t size);

/*
 * Opens a regular file, without blocking if it turns out to be a FIFO. Returns false with errno set
 * on failure. The caller closes `ret->fd`, or declares `ret` with OPENED_FILE.
 */
bool source_open(const char *path, struct source *ret);

/* This declares a source for source_open, and closes its file at the end of the block. */
#define OPENED_FILE(name) __attribute__((cleanup(source_close))) struct source name = {.fd = -1}

void source_close(const struct source *source);

/* Returns true if the range lies inside `source`. */
bool source_holds(const struct source *source, uint64_t offset, uint64_t size);

/* Makes a source for a part of `source`. Returns false if the part does not lie inside. */
bool source_slice(const struct source *source, uint64_t offset, uint64_t size, struct source *ret);

/*
 * Returns a cursor over `size` bytes, which has failed if they cannot be read. Bytes from a file
 * are copied into `buffer`; bytes in memory are used in place.
 */
struct cursor source_peek(const struct source *source, uint64_t offset, size_t size, void *buffer);

/* Works like source_peek, but returns fewer bytes if the source ends early. */
struct cursor source_peek_most(const struct source *source, uint64_t offset, size_t size,
                               void *buffer);

/* Copies `size` bytes into `buffer`. Returns false if they cannot be read. */
bool source_copy(const struct source *source, uint64_t offset, size_t size, void *buffer);

/* Loads a range into a blob. `ret` is safe to deinit whatever the result. */
enum read_result source_load(const struct source *source, uint64_t offset, uint64_t size,
                             struct blob *ret);

void blob_deinit(struct blob *blob);
