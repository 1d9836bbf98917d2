#include "probe/cli/input/archive.h"

#include "base/cli/alloc.h"
#include "base/files.h"
#include "probe/cli/input/archive_reader.h"
#include "probe/cli/input/oci_layers.h"

enum {
    TEXT_LIMIT = 32 << 20,
    DIGEST_LENGTH = 64,
};

/* This collects the results of one archive. The two tar files in a conda package share one. */
struct archive_state {
    const struct file_visitor *visitor;
    struct archive_budget *budget;
    const char *path;
    struct input_file *files;
    struct package package;
    bool has_package;
    struct oci_layers layers;
};

static void read_archive(const struct source *source, struct archive_reader *parent,
                         struct archive_state *state);

/* Examines the current member. Returns NULL if it has neither device code nor an error. */
static struct input_file *examine_member(struct archive_reader *reader,
                                         const struct archive_state *state, const char *name,
                                         enum input_origin origin)
{
    AUTO_FREE char *whole = or_exit(
        string_printf("%s!%s%s", state->path, origin == INPUT_IN_CONTAINER ? "/" : "", name));
    struct input_file *file = input_file_create(whole, origin);
    struct source copy;
    if (input_file_is_candidate(file, archive_reader_head(reader)) &&
        archive_reader_extract(reader, &copy))
        input_file_examine(file, &copy, state->visitor);
    if (file->result || file->error)
        return file;
    input_file_destroy(file, state->visitor);
    return NULL;
}

static void read_layer(struct archive_reader *parent, struct archive_state *state, const char *name)
{
    struct oci_blob *layer = oci_layers_add_layer(&state->layers, name);
    struct archive_reader *reader = archive_reader_create_nested(parent);
    for (struct archive_member member; archive_reader_next(reader, &member);) {
        struct oci_entry *entry = oci_layers_add_entry(layer, &member);
        enum type_by_name by_name = filetype_by_name(member.name);
        if (!entry || member.kind != ARCHIVE_MEMBER_FILE || by_name == BY_NAME_TEXT ||
            by_name == BY_NAME_PACKAGE)
            continue;
        if (oci_layers_want_record(&state->layers, &member))
            entry->record = archive_reader_text(reader, TEXT_LIMIT);
        else
            entry->file = examine_member(reader, state, member.name, INPUT_IN_CONTAINER);
    }
    archive_reader_destroy(reader);
}

/* Recognises the names that OCI layouts, Docker and Podman give to layers and manifests. */
static bool is_blob(const char *name)
{
    if (string_starts(name, "sha256:"))
        name += strlen("sha256:");
    return string_starts(name, "blobs/") || strspn(name, "0123456789abcdef") == DIGEST_LENGTH ||
           string_ends(name, "/layer.tar");
}

static bool is_empty_tar(struct cursor head)
{
    return head.size == FILETYPE_HEAD_SIZE && !head.bytes[0] &&
           memcmp(head.bytes, head.bytes + 1, head.size - 1) == 0;
}

/* Returns false if the member is not part of a container image. */
static bool read_image_part(struct archive_reader *reader, struct archive_state *state,
                            const struct archive_member *member)
{
    bool root =
        strcmp(member->name, "manifest.json") == 0 || strcmp(member->name, "index.json") == 0;
    if (!root && !is_blob(member->name))
        return false;
    if (member->kind != ARCHIVE_MEMBER_FILE) {
        oci_layers_add_alias(&state->layers, member);
        return true;
    }
    struct cursor head = archive_reader_head(reader);
    if (filetype_of_head(head) == FILE_TAR)
        read_layer(reader, state, member->name);
    else if (is_empty_tar(head))
        oci_layers_add_layer(&state->layers, member->name);
    else if (root || cursor_accept(&head, "{"))
        oci_layers_add_document(&state->layers, member->name,
                                archive_reader_text(reader, TEXT_LIMIT));
    else
        return false;
    return true;
}

static void read_metadata(struct archive_reader *reader, struct archive_state *state,
                          const char *name)
{
    AUTO_FREE char *text = archive_reader_text(reader, TEXT_LIMIT);
    struct package package = {0};
    if (text && package_of_metadata(name, text, &package)) {
        /* Keep the platform tag from the wheel's file name, because its metadata has none. */
        if (!*package.build && state->has_package)
            memcpy(package.build, state->package.build, sizeof package.build);
        state->package = package;
        state->has_package = true;
    }
}

static bool is_metadata(const char *name)
{
    return strcmp(name, "info/index.json") == 0 ||
           (string_ends(name, ".dist-info/METADATA") && strchr(name, '/') == strrchr(name, '/'));
}

static bool is_conda_part(const char *name)
{
    return (string_starts(name, "pkg-") || string_starts(name, "info-")) &&
           string_ends(name, ".tar.zst");
}

static void read_inner_package(struct archive_reader *reader, struct archive_state *state,
                               const char *name)
{
    struct source copy;
    if (!archive_reader_extract(reader, &copy))
        return;
    AUTO_FREE char *path = or_exit(string_printf("%s!%s", state->path, name));
    struct archive_state inner = {.visitor = state->visitor, .budget = state->budget, .path = path};
    read_archive(&copy, reader, &inner);
    DL_CONCAT(state->files, inner.files);
}

static void read_members(struct archive_reader *reader, struct archive_state *state)
{
    for (struct archive_member member; archive_reader_next(reader, &member);) {
        enum type_by_name by_name = filetype_by_name(member.name);
        if (by_name == BY_NAME_TEXT || read_image_part(reader, state, &member) ||
            member.kind != ARCHIVE_MEMBER_FILE)
            continue;
        enum filetype type = filetype_of_head(archive_reader_head(reader));
        if (is_metadata(member.name)) {
            read_metadata(reader, state, member.name);
        } else if (is_conda_part(member.name)) {
            struct archive_reader *part = archive_reader_create_nested(reader);
            read_members(part, state);
            archive_reader_destroy(part);
        } else if (by_name == BY_NAME_PACKAGE && (type == FILE_ZIP || type == FILE_TAR)) {
            read_inner_package(reader, state, member.name);
        } else {
            struct input_file *file = examine_member(reader, state, member.name, INPUT_IN_PACKAGE);
            if (file)
                DL_APPEND(state->files, file);
        }
    }
}

static void read_archive(const struct source *source, struct archive_reader *parent,
                         struct archive_state *state)
{
    const char *inner = strrchr(state->path, '!');
    state->has_package = package_of_name(inner ? inner + 1 : state->path, &state->package);
    struct archive_reader *reader = archive_reader_create(source, parent, state->budget);
    read_members(reader, state);
    archive_reader_destroy(reader);
    struct input_file *file;
    DL_FOREACH(state->files, file) {
        if (state->has_package && !file->package)
            input_file_set_package(file, &state->package);
    }
    file = oci_layers_flatten(&state->layers, state->path, state->budget->archive);
    DL_CONCAT(state->files, file);
    oci_layers_deinit(&state->layers, state->visitor);
}

struct input_file *archive_examine(struct input_file *archive, const struct source *source,
                                   const struct file_visitor *visitor,
                                   void (*advance)(void *context, uint64_t bytes), void *context)
{
    struct archive_budget budget = {
        .archive = archive, .size = source->size, .advance = advance, .context = context};
    struct archive_state state = {.visitor = visitor, .budget = &budget, .path = archive->path};
    read_archive(source, NULL, &state);
    return state.files;
}
