#include "cli/input/archive/oci_layers.h"

#include "base/files.h"
#include "cli/input/package_records.h"

enum {
    TEXTS_LIMIT = 256 << 20,
    /* These costs count against WORK_LIMIT, whose unit is one hashed byte. */
    STEP_COST = 16,
    FILE_COST = 1024,
};

#define WORK_LIMIT (2U << 30)

#define WHITEOUT ".wh."
#define OPAQUE_WHITEOUT ".wh..wh..opq"

struct oci_flattening {
    struct oci_layers *layers;
    struct oci_blob *const *stack;
    size_t height;
    struct input_group *image;
    struct package_records records;
};

struct oci_blob *oci_layers_add_blob(struct oci_layers *layers, const char *name)
{
    return HASH_FIND_OR_ADD(layers->blobs, name, strlen(name));
}

struct oci_blob *oci_layers_add_layer(struct oci_layers *layers, const char *name, uint64_t size)
{
    struct oci_blob *layer = oci_layers_add_blob(layers, name);
    layer->is_layer = layers->has_layers = true;
    layer->size = size;
    return layer;
}

void oci_layers_add_document(struct oci_layers *layers, const char *name, char *text)
{
    struct oci_blob *blob = oci_layers_add_blob(layers, name);
    layers->text_bytes += text ? strlen(text) : 0;
    if (blob->document && text && strcmp(blob->document, text) != 0 &&
        string_matches_any("manifest.json index.json", name))
        input_file_fail(layers->archive, INPUT_DAMAGED,
                        "it has two of %s, as if tarballs were joined; check each one", name);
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
    struct oci_blob *blob = *target ? oci_layers_add_blob(layers, link->name) : NULL;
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

bool oci_is_settings_file(const char *name)
{
    return string_starts(name, APPTAINER_FOLDER "/env/") || strcmp(name, "etc/environment") == 0;
}

bool oci_layers_want_record(struct oci_layers *layers, const struct archive_member *member)
{
    if (!(package_records_want(member->name) || oci_is_settings_file(member->name)) ||
        layers->text_bytes > TEXTS_LIMIT)
        return false;
    layers->text_bytes += member->size;
    return true;
}

struct oci_blob *oci_layers_find(struct oci_layers *layers, const char *name)
{
    struct oci_blob *blob;
    HASH_FIND_STR(layers->blobs, name, blob);
    if (!blob && layers->fetch) {
        layers->fetch(layers->context, name);
        HASH_FIND_STR(layers->blobs, name, blob);
    }
    if (blob && blob->alias) {
        const char *alias = blob->alias;
        HASH_FIND_STR(layers->blobs, alias, blob);
    }
    return blob;
}

bool oci_layers_count_work(struct oci_layers *layers, size_t bytes)
{
    layers->work += STEP_COST + bytes;
    if (layers->work > WORK_LIMIT)
        input_file_fail(layers->archive, INPUT_UNREADABLE,
                        "applying its layers takes more than the limit of %u GiB of look-ups",
                        WORK_LIMIT >> 30);
    return layers->work <= WORK_LIMIT;
}

static bool hides(struct oci_flattening *flat, const struct oci_blob *upper, const char *name)
{
    for (const char *end = name;; end = strchrnul(end + 1, '/')) {
        if (!oci_layers_count_work(flat->layers, (size_t)(end - name)))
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

/* Whether something other than a folder is visible at the first `length` bytes of `path`. */
static bool has_file_at(struct oci_flattening *flat, const char *path, size_t length)
{
    for (size_t level = flat->height; level-- && oci_layers_count_work(flat->layers, length);) {
        const struct oci_entry *entry = find_entry(flat->stack[level], path, length);
        if (entry && entry->present)
            return !entry->folder && is_visible(flat, level, entry->name);
    }
    return false;
}

/* A path that leads through a link is not followed, and counts as being there. */
static bool lacks(void *flat, const char *path)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        if (has_file_at(flat, path, (size_t)(end - path)))
            return false;
    }
    return true;
}

static void take_file(struct oci_flattening *flat, size_t level, const char *name,
                      struct oci_entry *target)
{
    if (!target->file || target->taken_by == flat->image || !is_visible(flat, level, name))
        return;
    AUTO_FREE char *path = or_exit(string_printf("%s!/%s", flat->image->path, name));
    if (!oci_layers_count_work(flat->layers, FILE_COST + strlen(path)))
        return;
    struct input_file *file = input_file_create(path, INPUT_IN_CONTAINER);
    input_file_share(target->file, file);
    target->taken_by = flat->image;
    DL_APPEND(flat->image->files, file);
}

static void take_record(struct oci_flattening *flat, size_t level, const char *name,
                        struct oci_entry *target)
{
    size_t installed = flat->records.installed_count;
    if (target->record && is_visible(flat, level, name) &&
        oci_layers_count_work(flat->layers, strlen(target->record)))
        package_records_add(&flat->records, name, target->record);
    /* An installed package may be compared with each of the others. */
    if (flat->records.installed_count > installed)
        oci_layers_count_work(flat->layers, STEP_COST * installed);
}

static void each_entry(struct oci_flattening *flat,
                       void (*take)(struct oci_flattening *flat, size_t level, const char *name,
                                    struct oci_entry *target))
{
    for (size_t level = 0; level < flat->height; level++) {
        for (struct oci_entry *at = flat->stack[level]->entries;
             at && oci_layers_count_work(flat->layers, 0); at = at->hh.next)
            take(flat, level, at->name, at->link_target ?: at);
    }
}

void oci_layers_flatten(struct oci_layers *layers, struct oci_blob *const *stack, size_t height,
                        struct input_group *image, bool is_whole)
{
    struct oci_flattening flat = {layers, stack, height, .image = image};
    each_entry(&flat, take_file);
    AUTO_FREE char *prefix = or_exit(string_printf("%s!/", image->path));
    package_records_init(prefix, image->files, &flat.records);
    each_entry(&flat, take_record);
    package_records_set_owners(&flat.records);
    if (is_whole && !layers->archive->error)
        package_records_add_missing(&flat.records, lacks, &flat, &image->files);
    package_records_deinit(&flat.records);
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
