/*
 * The file system of a container image. A tarball holds layers and manifests in any order, so each
 * layer is noted as it streams past, and the manifest says at the end which files remain.
 */
#pragma once

#include "base/cli/alloc.h"
#include "probe/cli/input/archive_reader.h"

struct layer_entry {
    struct input_file *input_file;
    char *record;                /* a package manager's list of files */
    struct layer_entry *same_as; /* for a hard link */
    bool present, folder, whited_out, opaque;
    UT_hash_handle hh;
    char name[];
};

/* Zero is an archive in which nothing of an image has been seen. */
struct layers {
    struct layer *blobs;
    uint64_t text_bytes;
};

struct layer *layers_add(struct layers *layers, const char *name);

/* Takes over `text`, which may be NULL. */
void layers_add_document(struct layers *layers, const char *name, char *text);

/* `docker save` writes a layer that occurs twice as a link. */
void layers_add_alias(struct layers *layers, const struct member *link);

/* The entry for the caller to fill in, or NULL for a whiteout. */
struct layer_entry *layer_add(struct layer *layer, const struct member *member);

/* Whether the member should be kept as an entry's `record`. */
bool layers_want_record(struct layers *layers, const struct member *member);

/*
 * Takes out the findings that are visible in any image of the tarball at `path`, with their
 * packages. A manifest or a layer that is missing becomes the trouble of `archive`.
 */
struct input_file *layers_flatten(struct layers *layers, const char *path,
                                  struct input_file *archive);

void layers_deinit(struct layers *layers, const struct file_visitor *visitor);
