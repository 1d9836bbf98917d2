/*
 * Reads the image that a program hands to CUDA. The API gives no length, and the pointer or the
 * sizes inside may be wrong, so memory is checked before it is read.
 */
#pragma once

#include "probe/code/unit.h"

enum capture_origin {
    CAPTURE_MEMORY,    /* made or read at run time; `file` is the code that loaded it */
    CAPTURE_HOST_FILE, /* part of the executable or of a shared object */
    CAPTURE_FILE,      /* named by its path */
};

struct capture {
    struct unit unit;
    enum capture_origin origin;
    const char *file;  /* NULL if not known */
    bool from_wrapper; /* the runtime passed it on, or the program acts as one */
    bool read_only;    /* its bytes stay as they are for as long as `file` is loaded */
    size_t budget_used;
    char *owned_file;
    int fd;
};

/*
 * `size` is 0 where the API has none. False if there is nothing to judge (a null pointer, no such
 * file, no memory). `ret` is safe to deinit whatever the result.
 */
bool capture_memory(const void *image, size_t size, const void *caller, struct capture *ret);
bool capture_file(const char *path, struct capture *ret);
void capture_deinit(struct capture *capture);

/* Lets the program free the image: keeps a copy if it is small, and else only its headers. */
void capture_keep(struct capture *capture);

/* Before reading a kept capture's images: forgets bytes whose library has been unloaded. */
void capture_refresh(struct capture *capture);

/* Copies `size` bytes if all of them can be read. */
bool memory_peek(const void *address, size_t size, void *ret);
