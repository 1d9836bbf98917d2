#include "cli/input/archive/oci_manifests.h"

#include "base/files.h"
#include "cli/common/json_members.h"

enum {
    INDEX_DEPTH_LIMIT = 4,
    MANIFEST_LIMIT = 4096,
    JSON_BYTE_COST = 32, /* for oci_layers_count_work */
};

#define ATTESTATION "vnd.docker.reference.type"
#define TAR_TYPES "*.tar *.tar[.+]gzip *.tar[.+]zstd"
/* Signatures, attestations and bills of materials are stored as layers, but hold no files. */
#define NOTE_TYPES "*json* *xml text/* *signature* *jose* *cose* *.prov"

/* `docker save` lists an image twice. The key is its stack of layers. */
struct docker_image {
    struct input_group *image;
    UT_hash_handle hh;
    char name[];
};

struct manifest_reader {
    struct oci_layers *layers;
    const char *path;
    struct input_group *images;
    size_t manifests;
    struct docker_image *docker_images;
    /* These describe the current image. */
    struct oci_blob *stack[MANIFEST_LIMIT]; /* lowest first */
    size_t height;
    char *flaw;
};

/* An index passes these on to the manifests that it lists. Either may be NULL. */
struct image_labels {
    const char *tag;
    const json_t *platform;
    bool is_optional; /* The image need not have been saved. */
};

static const char *string_in(const json_t *object, const char *key)
{
    const char *string = json_string_of(object, key);
    return string && *string ? string : NULL;
}

bool oci_folder_is_layout(const char *folder)
{
    if (path_exists(folder, "oci-layout") ||
        (path_exists(folder, "blobs/sha256") && path_exists(folder, "index.json")) ||
        (path_exists(folder, "repositories") && path_exists(folder, "manifest.json")))
        return true;
    /* Many other things have a file of this name. */
    AUTO_FREE char *path = or_exit(string_printf("%s/manifest.json", folder));
    OPENED_FILE(file);
    if (!source_open(path, &file) || file.size > OCI_DOCUMENT_LIMIT)
        return false;
    json_auto_t *manifest = json_loadfd(file.fd, 0, NULL);
    return json_is_array(json_object_get(json_array_get(manifest, 0), "Layers")) ||
           json_is_array(json_object_get(manifest, "fsLayers")) ||
           (json_is_array(json_object_get(manifest, "layers")) &&
            string_in(json_object_get(manifest, "config"), "digest") &&
            path_exists(folder, "version"));
}

static json_t *load_document(struct manifest_reader *reader, const struct oci_blob *blob)
{
    if (!blob || !blob->document ||
        !oci_layers_count_work(reader->layers, JSON_BYTE_COST * strlen(blob->document)))
        return NULL;
    return json_loads(blob->document, 0, NULL);
}

static void note_flaw(struct manifest_reader *reader, const char *what, const char *name)
{
    if (!reader->flaw)
        reader->flaw = or_exit(string_printf("%s %.200s", what, name ? name : "(unnamed)"));
}

static void push_layer(struct manifest_reader *reader, struct oci_blob *layer, const char *name)
{
    if (!layer || !layer->is_layer) {
        note_flaw(reader, "lacks its layer", name);
    } else if (reader->height == MANIFEST_LIMIT) {
        input_file_fail(reader->layers->archive, INPUT_UNREADABLE,
                        "the image has more than the limit of %d layers", MANIFEST_LIMIT);
    } else {
        reader->stack[reader->height++] = layer;
    }
}

static void note_platform(struct input_group *image, const json_t *platform)
{
    const char *system = string_in(platform, "os"), *variant = string_in(platform, "variant");
    const char *processor = string_in(platform, "architecture");
    if (system && processor && !*image->platform)
        snprintf(image->platform, sizeof image->platform, "%.40s/%.40s%s%.40s", system, processor,
                 variant ? "/" : "", variant ?: "");
}

static size_t stack_size(const struct manifest_reader *reader)
{
    return reader->height * sizeof(struct oci_blob *);
}

static void clear_image(struct manifest_reader *reader)
{
    free(reader->flaw);
    reader->flaw = NULL;
    reader->height = 0;
}

static void read_config(struct manifest_reader *reader, const struct oci_blob *blob,
                        const char *name, struct input_group *image)
{
    json_auto_t *config = load_document(reader, blob);
    if (name && !config)
        note_flaw(reader, "lacks its configuration", name);
    struct words *variables = &image->environment;
    json_t *item;
    size_t i;
    json_array_foreach(json_object_get(json_object_get(config, "config"), "Env"), i, item) {
        if (json_is_string(item))
            APPEND_OR_EXIT(variables->items, variables->count,
                           or_exit(strdup(json_string_value(item))));
    }
}

/* Returns NULL for an attestation or a signature, which has no layer of files. */
static struct input_group *finish_image(struct manifest_reader *reader, struct image_labels labels,
                                        const struct oci_blob *config, const char *config_name)
{
    if (!reader->height && !reader->flaw)
        return NULL;
    struct input_group *image = input_group_create(INPUT_IS_IMAGE, reader->path);
    string_copy(image->tag, sizeof image->tag, labels.tag ?: "", SIZE_MAX);
    note_platform(image, labels.platform);
    oci_layers_flatten(reader->layers, reader->stack, reader->height, image, !reader->flaw);
    read_config(reader, config, config_name, image);
    /* Damage to the whole archive is the better reason. */
    if (reader->flaw && !reader->layers->archive->error)
        input_file_fail(input_group_add_self(image), INPUT_DAMAGED, "the image %s%s%s", image->tag,
                        *image->tag ? " " : "", reader->flaw);
    DL_APPEND(reader->images, image);
    return image;
}

static bool may_read_manifest(struct manifest_reader *reader)
{
    if (++reader->manifests > MANIFEST_LIMIT)
        input_file_fail(reader->layers->archive, INPUT_UNREADABLE,
                        "it has more than the limit of %d manifests", MANIFEST_LIMIT);
    return reader->manifests <= MANIFEST_LIMIT;
}

/* skopeo's `dir:` names a blob by its bare digest. */
static struct oci_blob *find_by_digest(struct manifest_reader *reader, const char *digest)
{
    const char *colon = digest ? strchr(digest, ':') : NULL;
    if (!colon)
        return NULL;
    AUTO_FREE char *name =
        or_exit(string_printf("blobs/%.*s/%s", (int)(colon - digest), digest, colon + 1));
    struct oci_blob *blob = oci_layers_find(reader->layers, name);
    return blob ? blob : oci_layers_find(reader->layers, colon + 1);
}

static void push_described_layer(struct manifest_reader *reader, const json_t *descriptor)
{
    const char *type = string_in(descriptor, "mediaType");
    const char *digest = string_in(descriptor, "digest");
    if (type && string_matches_any(NOTE_TYPES, type) && !strstr(type, "tar"))
        return;
    struct oci_blob *layer = find_by_digest(reader, digest);
    if (type && !(layer && layer->is_layer) && !string_matches_any(TAR_TYPES, type))
        note_flaw(reader, "has a layer that kimg cannot read, of the type", type);
    /* A layer need not have tar's end mark, so only its size shows that it is whole. */
    if (layer && (json_int_t)layer->size < json_number_of(descriptor, "size"))
        note_flaw(reader, "has only a part of its layer", digest);
    push_layer(reader, layer, digest);
}

/* containerd's annotation has the whole name, and the standard one often only the version. */
static struct image_labels labels_of(const json_t *descriptor, struct image_labels outer)
{
    const json_t *annotations = json_object_get(descriptor, "annotations");
    const json_t *platform = json_object_get(descriptor, "platform");
    const char *tag = outer.tag ? outer.tag : string_in(annotations, "io.containerd.image.name");
    tag = tag ? tag : string_in(annotations, "org.opencontainers.image.ref.name");
    return (struct image_labels){tag, .platform = platform ? platform : outer.platform};
}

/* Returns false for a platform whose manifest alone was saved. */
static bool read_oci_manifest(struct manifest_reader *reader, const json_t *manifest,
                              struct image_labels labels)
{
    const json_t *layers = json_object_get(manifest, "layers");
    if (!json_is_array(layers))
        note_flaw(reader, "has a manifest of an unknown form in", reader->path);
    json_t *item;
    size_t i;
    json_array_foreach(layers, i, item)
        push_described_layer(reader, item);
    const char *digest = string_in(json_object_get(manifest, "config"), "digest");
    const struct oci_blob *config = find_by_digest(reader, digest);
    bool is_saved = !labels.is_optional || reader->height || config || !digest;
    struct docker_image *known;
    HASH_FIND(hh, reader->docker_images, reader->stack, stack_size(reader), known);
    if (known)
        note_platform(known->image, labels.platform);
    else if (is_saved)
        finish_image(reader, labels, config, digest);
    clear_image(reader);
    return is_saved;
}

/* Returns false if no manifest that `document` leads to was saved. */
static bool read_oci(struct manifest_reader *reader, const json_t *document,
                     struct image_labels labels, unsigned depth)
{
    const json_t *manifests = json_object_get(document, "manifests");
    if (!manifests)
        return read_oci_manifest(reader, document, labels);
    if (depth == INDEX_DEPTH_LIMIT)
        input_file_fail(reader->layers->archive, INPUT_UNREADABLE,
                        "its indexes are nested deeper than the limit of %d", INDEX_DEPTH_LIMIT);
    bool any = false;
    json_t *item;
    size_t i;
    json_array_foreach(manifests, i, item) {
        if (depth == INDEX_DEPTH_LIMIT || !may_read_manifest(reader))
            break;
        const char *digest = string_in(item, "digest");
        const struct oci_blob *blob = find_by_digest(reader, digest);
        json_auto_t *inner = load_document(reader, blob);
        struct image_labels own = labels_of(item, labels);
        /* Tools save an image's index whole, but only the platforms that they have pulled. */
        own.is_optional = depth || (own.platform && !own.tag);
        bool is_saved = inner && read_oci(reader, inner, own, depth + 1);
        any |= is_saved && !json_object_get(json_object_get(item, "annotations"), ATTESTATION);
        if (!is_saved && (!own.is_optional || (blob && !inner))) {
            note_flaw(reader, "lacks its manifest", digest);
            finish_image(reader, own, NULL, NULL);
            clear_image(reader);
        }
    }
    return any;
}

static void read_docker(struct manifest_reader *reader, const json_t *manifest)
{
    json_t *item, *layer;
    size_t i, j;
    json_array_foreach(manifest, i, item) {
        if (!may_read_manifest(reader))
            break;
        json_array_foreach(json_object_get(item, "Layers"), j, layer) {
            const char *name = json_string_value(layer);
            push_layer(reader, name ? oci_layers_find(reader->layers, name) : NULL, name);
        }
        const char *tag = json_string_value(json_array_get(json_object_get(item, "RepoTags"), 0));
        const char *config = string_in(item, "Config");
        struct input_group *image =
            finish_image(reader, (struct image_labels){.tag = tag},
                         config ? oci_layers_find(reader->layers, config) : NULL, config);
        if (image)
            HASH_FIND_OR_ADD(reader->docker_images, reader->stack, stack_size(reader))->image =
                image;
        clear_image(reader);
    }
}

struct input_group *oci_read_images(struct oci_layers *layers, const char *path)
{
    struct manifest_reader reader = {.layers = layers, .path = path};
    json_auto_t *manifest = load_document(&reader, oci_layers_find(layers, "manifest.json"));
    read_docker(&reader, manifest);
    /* containerd's manifest.json has one platform of each image, and its index.json has all. */
    json_auto_t *index = load_document(&reader, oci_layers_find(layers, "index.json"));
    bool is_image = layers->has_layers || layers->fetch || oci_layers_find(layers, "oci-layout");
    if (is_image && json_object_get(index, "manifests"))
        read_oci(&reader, index, (struct image_labels){0}, 0);
    else if (is_image && oci_layers_find(layers, "index.json") && reader.images)
        input_file_fail(layers->archive, INPUT_DAMAGED, "its index.json cannot be read");
    /* Outside an image, a manifest.json may have "layers" that mean something else. */
    if (!reader.images && is_image && json_is_object(manifest))
        read_oci(&reader, manifest, (struct image_labels){0}, 0);
    if (!reader.images && is_image)
        input_file_fail(layers->archive, INPUT_DAMAGED, "it has %sno readable manifest",
                        layers->has_layers ? "layers, and " : "");
    HASH_DESTROY(reader.docker_images, free);
    return reader.images;
}
