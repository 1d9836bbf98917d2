#include "probe/cli/input/oci_layers.h"

#include "base/files.h"
#include "probe/cli/owner_index.h"

#include <jansson.h>

enum {
    TEXTS_LIMIT = 256 << 20,
    INDEX_DEPTH_LIMIT = 4,
    MANIFEST_LIMIT = 4096,
    /* These costs count against WORK_LIMIT, whose unit is one hashed byte. */
    STEP_COST = 16,
    JSON_BYTE_COST = 32,
};

#define WORK_LIMIT (2U << 30)

#define WHITEOUT ".wh."
#define OPAQUE_WHITEOUT ".wh..wh..opq"

/* A blob is a layer, a JSON document, or an alias of one of them. */
struct oci_blob {
    struct oci_entry *entries, *replaced;
    char *document, *alias;
    bool is_layer;
    UT_hash_handle hh;
    char name[];
};

struct oci_flattening {
    struct oci_layers *layers;
    const char *path;
    struct input_file *archive, *files;
    struct oci_blob **stack; /* of the current image, lowest first */
    size_t height, images, manifests;
    uint64_t work;
};

static struct oci_blob *add_blob(struct oci_layers *layers, const char *name)
{
    return HASH_FIND_OR_ADD(layers->blobs, name, strlen(name));
}

struct oci_blob *oci_layers_add_layer(struct oci_layers *layers, const char *name)
{
    struct oci_blob *layer = add_blob(layers, name);
    layer->is_layer = true;
    return layer;
}

void oci_layers_add_document(struct oci_layers *layers, const char *name, char *text)
{
    struct oci_blob *blob = add_blob(layers, name);
    layers->text_bytes += text ? strlen(text) : 0;
    if (blob->document || layers->text_bytes > 2ULL * TEXTS_LIMIT)
        free(text);
    else
        blob->document = text;
}

void oci_layers_add_alias(struct oci_layers *layers, const struct archive_member *link)
{
    const char *target = link->target;
    while (string_starts(target, "../"))
        target += strlen("../");
    struct oci_blob *blob = *target ? add_blob(layers, link->name) : NULL;
    if (blob && !blob->alias)
        blob->alias = or_exit(strdup(target));
}

static struct oci_entry *find_entry(const struct oci_blob *layer, const char *name, size_t length)
{
    struct oci_entry *entry;
    HASH_FIND(hh, layer->entries, name, length, entry);
    return entry;
}

static struct oci_entry *add_entry(struct oci_blob *layer, const char *name, size_t length)
{
    return HASH_FIND_OR_ADD(layer->entries, name, length);
}

struct oci_entry *oci_layers_add_entry(struct oci_blob *layer, const struct archive_member *member)
{
    const char *name = member->name, *last = path_name(name);
    size_t folder_length = (size_t)(last - name);
    if (strcmp(last, OPAQUE_WHITEOUT) == 0) {
        add_entry(layer, name, folder_length - !!folder_length)->opaque = true;
        return NULL;
    }
    if (string_starts(last, WHITEOUT)) {
        AUTO_FREE char *gone =
            or_exit(string_printf("%.*s%s", (int)folder_length, name, last + strlen(WHITEOUT)));
        add_entry(layer, gone, strlen(gone))->whited_out = true;
        return NULL;
    }
    struct oci_entry *entry = add_entry(layer, name, strlen(name));
    if (entry->file || entry->record) {
        /* If a name comes twice, the later one wins, but links to the earlier keep their file. */
        HASH_DEL(layer->entries, entry);
        HASH_ADD(hh, layer->replaced, name, strlen(name), entry);
        entry = add_entry(layer, name, strlen(name));
    }
    entry->present = true;
    entry->folder = member->kind == ARCHIVE_MEMBER_FOLDER;
    entry->link_target = member->kind == ARCHIVE_MEMBER_HARD_LINK
                             ? find_entry(layer, member->target, strlen(member->target))
                             : NULL;
    if (entry->link_target && entry->link_target->link_target)
        entry->link_target = entry->link_target->link_target;
    return entry;
}

bool oci_layers_want_record(struct oci_layers *layers, const struct archive_member *member)
{
    if (!owner_index_reads(member->name) || layers->text_bytes > TEXTS_LIMIT)
        return false;
    layers->text_bytes += member->size;
    return true;
}

/* Limits the total work, since many manifests or deep paths can make a small file very costly. */
static bool count_work(struct oci_flattening *flat, size_t bytes)
{
    flat->work += STEP_COST + bytes;
    if (flat->work > WORK_LIMIT)
        input_file_fail(flat->archive, INPUT_UNREADABLE,
                        "applying its layers takes more than the limit of %u GiB of look-ups",
                        WORK_LIMIT >> 30);
    return flat->work <= WORK_LIMIT;
}

static bool hides(struct oci_flattening *flat, const struct oci_blob *upper, const char *name)
{
    for (const char *end = name;; end = strchrnul(end + 1, '/')) {
        if (!count_work(flat, (size_t)(end - name)))
            return true;
        const struct oci_entry *entry = find_entry(upper, name, (size_t)(end - name));
        if (!*end)
            return entry && (entry->present || entry->whited_out);
        if (entry && (entry->opaque || entry->whited_out || (entry->present && !entry->folder)))
            return true;
    }
}

static bool is_visible(struct oci_flattening *flat, size_t level, const char *name)
{
    while (++level < flat->height) {
        if (hides(flat, flat->stack[level], name))
            return false;
    }
    return true;
}

static void take_file(struct oci_flattening *flat, struct oci_entry *target, const char *name,
                      const struct owner_index *owners)
{
    struct input_file *file = target->file;
    target->file = NULL;
    free(file->path);
    file->path = or_exit(string_printf("%s!/%s", flat->path, name));
    struct package package;
    if (owner_index_find_in_added(owners, name, &package))
        input_file_set_package(file, &package);
    DL_APPEND(flat->files, file);
}

enum oci_pass {
    PASS_NAMES,
    PASS_RECORDS,
    PASS_FILES,
};

static void pass_entry(struct oci_flattening *flat, enum oci_pass pass, size_t level,
                       struct oci_entry *entry, struct owner_index *owners)
{
    struct oci_entry *target = entry->link_target ? entry->link_target : entry;
    if (pass == PASS_NAMES && target->file)
        owner_index_want(owners, entry->name);
    else if (pass == PASS_RECORDS && target->record && is_visible(flat, level, entry->name) &&
             count_work(flat, strlen(target->record)))
        owner_index_add_file(owners, entry->name, target->record);
    else if (pass == PASS_FILES && target->file && is_visible(flat, level, entry->name))
        take_file(flat, target, entry->name, owners);
}

static void flatten_stack(struct oci_flattening *flat)
{
    AUTO(owner_index) owners = {0};
    for (enum oci_pass pass = PASS_NAMES; pass <= PASS_FILES; pass++) {
        for (size_t level = 0; level < flat->height; level++) {
            for (struct oci_entry *at = flat->stack[level]->entries; at && count_work(flat, 0);
                 at = at->hh.next)
                pass_entry(flat, pass, level, at, &owners);
        }
    }
    flat->height = 0;
    flat->images++;
}

static struct oci_blob *find_blob(const struct oci_layers *layers, const char *name)
{
    struct oci_blob *blob = NULL;
    if (name)
        HASH_FIND_STR(layers->blobs, name, blob);
    if (blob && blob->alias) {
        const char *alias = blob->alias;
        HASH_FIND_STR(layers->blobs, alias, blob);
    }
    return blob;
}

static json_t *load_document(struct oci_flattening *flat, const char *name)
{
    const struct oci_blob *blob = find_blob(flat->layers, name);
    if (!blob || !blob->document || !count_work(flat, JSON_BYTE_COST * strlen(blob->document)))
        return NULL;
    return json_loads(blob->document, 0, NULL);
}

static void push_layer(struct oci_flattening *flat, const char *name)
{
    struct oci_blob *layer = find_blob(flat->layers, name);
    if (!layer || !layer->is_layer) {
        input_file_fail(flat->archive, INPUT_DAMAGED, "the image lacks its layer %.200s",
                        name ? name : "(unnamed)");
    } else if (flat->height == MANIFEST_LIMIT) {
        input_file_fail(flat->archive, INPUT_UNREADABLE,
                        "the image has more than the limit of %d layers", MANIFEST_LIMIT);
    } else {
        flat->stack[flat->height++] = layer;
    }
}

static char *blob_name(const json_t *descriptor)
{
    const char *digest = json_string_value(json_object_get(descriptor, "digest"));
    char *name = or_exit(string_printf("blobs/%s", digest ? digest : ""));
    char *colon = strchr(name, ':');
    if (colon)
        *colon = '/';
    return name;
}

static bool may_read_manifest(struct oci_flattening *flat)
{
    if (++flat->manifests > MANIFEST_LIMIT)
        input_file_fail(flat->archive, INPUT_UNREADABLE,
                        "it has more than the limit of %d manifests", MANIFEST_LIMIT);
    return flat->manifests <= MANIFEST_LIMIT;
}

/* An index may list platforms that were not saved, and attestations, whose layers are not tar. */
static void read_oci(struct oci_flattening *flat, const char *name, unsigned depth)
{
    if (depth == INDEX_DEPTH_LIMIT || !may_read_manifest(flat))
        return;
    json_t *document = load_document(flat, name), *item;
    size_t i;
    json_array_foreach(json_object_get(document, "manifests"), i, item) {
        AUTO_FREE char *inner = blob_name(item);
        read_oci(flat, inner, depth + 1);
    }
    json_array_foreach(json_object_get(document, "layers"), i, item) {
        const char *type = json_string_value(json_object_get(item, "mediaType"));
        AUTO_FREE char *layer = blob_name(item);
        if (!type || strstr(type, "tar"))
            push_layer(flat, layer);
    }
    if (flat->height)
        flatten_stack(flat);
    json_decref(document);
}

static void read_docker(struct oci_flattening *flat)
{
    json_t *manifest = load_document(flat, "manifest.json"), *image, *layer;
    size_t i, j;
    json_array_foreach(manifest, i, image) {
        if (!may_read_manifest(flat))
            break;
        json_array_foreach(json_object_get(image, "Layers"), j, layer)
            push_layer(flat, json_string_value(layer));
        if (flat->height)
            flatten_stack(flat);
    }
    json_decref(manifest);
}

struct input_file *oci_layers_flatten(struct oci_layers *layers, const char *path,
                                      struct input_file *archive)
{
    struct oci_flattening flat = {.layers = layers, .path = path, .archive = archive};
    flat.stack = or_exit(calloc(MANIFEST_LIMIT, sizeof(struct oci_blob *)));
    read_docker(&flat);
    if (!flat.images)
        read_oci(&flat, "index.json", 0);
    for (const struct oci_blob *blob = layers->blobs; blob && !flat.images; blob = blob->hh.next) {
        if (blob->is_layer)
            input_file_fail(archive, INPUT_DAMAGED, "it has layers, and no readable manifest");
    }
    free(flat.stack);
    return flat.files;
}

static void destroy_entries(struct oci_entry **entries, const struct file_visitor *visitor)
{
    for (struct oci_entry *entry = *entries; entry; entry = entry->hh.next) {
        if (entry->file)
            input_file_destroy(entry->file, visitor);
        free(entry->record);
    }
    HASH_DESTROY(*entries, free);
}

void oci_layers_deinit(struct oci_layers *layers, const struct file_visitor *visitor)
{
    for (struct oci_blob *blob = layers->blobs; blob; blob = blob->hh.next) {
        destroy_entries(&blob->entries, visitor);
        destroy_entries(&blob->replaced, visitor);
        free(blob->document);
        free(blob->alias);
    }
    HASH_DESTROY(layers->blobs, free);
}
