/*
 * The file system of a container image. A tarball holds layers and manifests in any order, so each
 * layer is noted as it streams past, and the manifest says at the end which files remain.
 */
#pragma once

#include "base/cli/alloc.h"
#include "probe/cli/input/archive_reader.h"

struct oci_entry {
    struct input_file *file;
    char *record;                  /* a package manager's list of files */
    struct oci_entry *link_target; /* for a hard link */
    bool present, folder, whited_out, opaque;
    UT_hash_handle hh;
    char name[];
};

/* Zero is an archive in which nothing of an image has been seen. */
struct oci_layers {
    struct oci_blob *blobs;
    uint64_t text_bytes;
};

struct oci_blob *oci_layers_add_layer(struct oci_layers *layers, const char *name);

/* Takes over `text`, which may be NULL. */
void oci_layers_add_document(struct oci_layers *layers, const char *name, char *text);

/* `docker save` writes a layer that occurs twice as a link. */
void oci_layers_add_alias(struct oci_layers *layers, const struct archive_member *link);

/* The entry for the caller to fill in, or NULL for a whiteout. */
struct oci_entry *oci_layers_add_entry(struct oci_blob *layer, const struct archive_member *member);

/* Whether the member should be kept as an entry's `record`. */
bool oci_layers_want_record(struct oci_layers *layers, const struct archive_member *member);

/*
 * Takes out the findings that are visible in any image of the tarball at `path`, with their
 * packages. A manifest or a layer that is missing becomes the trouble of `archive`.
 */
struct input_file *oci_layers_flatten(struct oci_layers *layers, const char *path,
                                      struct input_file *archive);

void oci_layers_deinit(struct oci_layers *layers, const struct file_visitor *visitor);
