/*
 * This module works out the file system of a container image in OCI or Docker format. A tarball
 * holds its layers and manifests in any order and is read only once. So the entries of each layer
 * are recorded as they pass, and at the end the manifest decides which files are visible.
 */
#pragma once

#include "cli/common/alloc.h"
#include "cli/input/archive/archive_reader.h"
#include "cli/input/input_group.h"

#define OCI_DOCUMENT_LIMIT (32 << 20)
#define APPTAINER_FOLDER ".singularity.d"

/* An entry is one path in one layer. */
struct oci_entry {
    struct input_file *file;
    char *record;                       /* a package's list of files, or the image's settings */
    struct oci_entry *link_target;      /* for a hard link */
    const struct input_group *taken_by; /* the last image that has `file` under some name */
    bool present, folder, whited_out, opaque;
    UT_hash_handle hh;
    char name[];
};

/* A blob is a layer, a JSON document, or an alias of one of them. */
struct oci_blob {
    struct oci_entry *entries, *replaced;
    char *document, *alias;
    bool is_layer;
    uint64_t size; /* of a layer, as it is stored */
    UT_hash_handle hh;
    char name[];
};

/* To start one, set `archive` and perhaps `fetch`, and zero the rest. */
struct oci_layers {
    struct input_file *archive; /* gets the errors that concern no single image */
    /* A folder's blobs are read on demand. This adds the blob `name`, if there is one. */
    void (*fetch)(void *context, const char *name);
    void *context;

    struct oci_blob *blobs;
    bool has_layers;
    uint64_t text_bytes, work;
};

/* These return the blob of that name, which is new if there was none. */
struct oci_blob *oci_layers_add_blob(struct oci_layers *layers, const char *name);
struct oci_blob *oci_layers_add_layer(struct oci_layers *layers, const char *name, uint64_t size);

/* Adds a manifest or another JSON document. Takes ownership of `text`, which may be NULL. */
void oci_layers_add_document(struct oci_layers *layers, const char *name, char *text);

/* Adds another name for a blob. `docker save` writes a repeated layer as a link. */
void oci_layers_add_alias(struct oci_layers *layers, const struct archive_member *link);

/* Returns the new entry for the caller to fill in, or NULL for a whiteout (a deletion mark). */
struct oci_entry *oci_layers_add_entry(struct oci_blob *layer, const struct archive_member *member);

/* Whether Apptainer or enroot takes an image's variables from the file of this name. */
bool oci_is_settings_file(const char *name);

/* Returns true if the caller should store the member's text as the entry's `record`. */
bool oci_layers_want_record(struct oci_layers *layers, const struct archive_member *member);

/* Returns the blob that `name` stands for, or NULL. */
struct oci_blob *oci_layers_find(struct oci_layers *layers, const char *name);

/*
 * Limits the total work, since many manifests or deep paths can make a small file very costly. The
 * unit is one hashed byte. Past the limit, it records an error and returns false.
 */
bool oci_layers_count_work(struct oci_layers *layers, size_t bytes);

/*
 * Adds to `image` the files that are visible in a stack of layers, lowest first, with packages. If
 * the stack is whole, it also adds those that a package lists and that are gone.
 */
void oci_layers_flatten(struct oci_layers *layers, struct oci_blob *const *stack, size_t height,
                        struct input_group *image, bool is_whole);

void oci_layers_deinit(struct oci_layers *layers, const struct file_visitor *visitor);
