/*
 * This module works out the file system of a container image in OCI or Docker format. A tarball
 * holds its layers and manifests in any order and is read only once. So the entries of each layer
 * are recorded as they pass, and at the end the manifest decides which files are visible.
 */
#pragma once

#include "base/cli/alloc.h"
#include "probe/cli/input/archive_reader.h"

/* An entry is one path in one layer. */
struct oci_entry {
    struct input_file *file;
    char *record;                  /* a package manager's list of files */
    struct oci_entry *link_target; /* for a hard link */
    bool present, folder, whited_out, opaque;
    UT_hash_handle hh;
    char name[];
};

/* This holds the layers and JSON documents, together called blobs. A zeroed one is empty. */
struct oci_layers {
    struct oci_blob *blobs;
    uint64_t text_bytes;
};

struct oci_blob *oci_layers_add_layer(struct oci_layers *layers, const char *name);

/* Adds a manifest or another JSON document. Takes ownership of `text`, which may be NULL. */
void oci_layers_add_document(struct oci_layers *layers, const char *name, char *text);

/* Adds another name for a blob. `docker save` writes a repeated layer as a link. */
void oci_layers_add_alias(struct oci_layers *layers, const struct archive_member *link);

/* Returns the new entry for the caller to fill in, or NULL for a whiteout (a deletion mark). */
struct oci_entry *oci_layers_add_entry(struct oci_blob *layer, const struct archive_member *member);

/* Returns true if the caller should store the member's text as the entry's `record`. */
bool oci_layers_want_record(struct oci_layers *layers, const struct archive_member *member);

/*
 * Removes and returns the files that are visible in any image of the tarball at `path`, with their
 * packages. A missing manifest or layer is recorded as an error of `archive`.
 */
struct input_file *oci_layers_flatten(struct oci_layers *layers, const char *path,
                                      struct input_file *archive);

void oci_layers_deinit(struct oci_layers *layers, const struct file_visitor *visitor);
