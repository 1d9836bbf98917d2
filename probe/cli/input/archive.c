#include "probe/cli/input/archive.h"

#include "base/cli/alloc.h"
#include "base/files.h"
#include "probe/cli/input/archive_reader.h"
#include "probe/cli/input/oci_layers.h"

enum {
    TEXT_LIMIT = 32 << 20,
    DIGEST_LENGTH = 64,
};

/* One archive with the archives that are its parts, such as the two in a conda package. */
struct shelf {
    const struct file_visitor *visitor;
    struct stream_account *account;
    const char *path;
    struct input_file *files;
    struct package package;
    bool has_package;
    struct layers layers;
};

static struct input_file *read_archive(struct stream *stream, const char *path,
                                       const struct file_visitor *visitor,
                                       struct stream_account *account);

/* The member's finding, or NULL if nothing is to be said of it. */
static struct input_file *examine_member(struct stream *stream, const struct shelf *shelf,
                                         const char *name, enum input_origin origin)
{
    char *whole = or_exit(
        string_printf("%s!%s%s", shelf->path, origin == INPUT_IN_CONTAINER ? "/" : "", name));
    struct input_file *input_file = input_file_create(whole, origin);
    free(whole);
    struct source copy;
    if (input_file_is_candidate(input_file, stream_head(stream)) && stream_spool(stream, &copy))
        input_file_examine(input_file, &copy, shelf->visitor);
    if (input_file->result || input_file->error)
        return input_file;
    input_file_destroy(input_file, shelf->visitor);
    return NULL;
}

static void read_layer(struct stream *parent, struct shelf *shelf, const char *name)
{
    struct layer *layer = layers_add(&shelf->layers, name);
    struct stream *stream = stream_create_nested(parent);
    for (struct member member; stream_next(stream, &member);) {
        struct layer_entry *entry = layer_add(layer, &member);
        enum claim claim = filetype_claim(member.name);
        if (!entry || member.kind != MEMBER_FILE || claim == CLAIM_TEXT || claim == CLAIM_PACKAGE)
            continue;
        if (layers_want_record(&shelf->layers, &member))
            entry->record = stream_text(stream, TEXT_LIMIT);
        else
            entry->input_file = examine_member(stream, shelf, member.name, INPUT_IN_CONTAINER);
    }
    stream_destroy(stream);
}

/* The names that OCI layouts, Docker and Podman give to layers and manifests. */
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

/* False if the member is no part of a container image. */
static bool read_image_part(struct stream *stream, struct shelf *shelf, const struct member *member)
{
    bool root =
        strcmp(member->name, "manifest.json") == 0 || strcmp(member->name, "index.json") == 0;
    if (!root && !is_blob(member->name))
        return false;
    if (member->kind != MEMBER_FILE) {
        layers_add_alias(&shelf->layers, member);
        return true;
    }
    struct cursor head = stream_head(stream);
    if (filetype_of_head(head) == FILE_TAR)
        read_layer(stream, shelf, member->name);
    else if (is_empty_tar(head))
        layers_add(&shelf->layers, member->name);
    else if (root || cursor_accept(&head, "{"))
        layers_add_document(&shelf->layers, member->name, stream_text(stream, TEXT_LIMIT));
    else
        return false;
    return true;
}

static void read_metadata(struct stream *stream, struct shelf *shelf, const char *name)
{
    char *text = stream_text(stream, TEXT_LIMIT);
    struct package package = {0};
    if (text && package_of_metadata(name, text, &package)) {
        /* Only a wheel's file name has its platform. */
        if (!*package.build && shelf->has_package)
            memcpy(package.build, shelf->package.build, sizeof package.build);
        shelf->package = package;
        shelf->has_package = true;
    }
    free(text);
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

static void read_inner_package(struct stream *stream, struct shelf *shelf, const char *name)
{
    struct source copy;
    if (!stream_spool(stream, &copy))
        return;
    char *path = or_exit(string_printf("%s!%s", shelf->path, name));
    struct stream *inner = stream_create(&copy, stream, shelf->account);
    struct input_file *files = read_archive(inner, path, shelf->visitor, shelf->account);
    DL_CONCAT(shelf->files, files);
    stream_destroy(inner);
    free(path);
}

static void read_members(struct stream *stream, struct shelf *shelf)
{
    for (struct member member; stream_next(stream, &member);) {
        enum claim claim = filetype_claim(member.name);
        if (claim == CLAIM_TEXT || read_image_part(stream, shelf, &member) ||
            member.kind != MEMBER_FILE)
            continue;
        enum filetype type = filetype_of_head(stream_head(stream));
        if (is_metadata(member.name)) {
            read_metadata(stream, shelf, member.name);
        } else if (is_conda_part(member.name)) {
            struct stream *part = stream_create_nested(stream);
            read_members(part, shelf);
            stream_destroy(part);
        } else if (claim == CLAIM_PACKAGE && (type == FILE_ZIP || type == FILE_TAR)) {
            read_inner_package(stream, shelf, member.name);
        } else {
            struct input_file *input_file =
                examine_member(stream, shelf, member.name, INPUT_IN_PACKAGE);
            if (input_file)
                DL_APPEND(shelf->files, input_file);
        }
    }
}

static struct input_file *read_archive(struct stream *stream, const char *path,
                                       const struct file_visitor *visitor,
                                       struct stream_account *account)
{
    struct shelf shelf = {.visitor = visitor, .account = account, .path = path};
    const char *inner = strrchr(path, '!');
    shelf.has_package = package_of_name(inner ? inner + 1 : path, &shelf.package);
    read_members(stream, &shelf);
    struct input_file *input_file;
    DL_FOREACH(shelf.files, input_file) {
        if (shelf.has_package && !input_file->package)
            input_file_set_package(input_file, &shelf.package);
    }
    input_file = layers_flatten(&shelf.layers, path, account->archive);
    DL_CONCAT(shelf.files, input_file);
    layers_deinit(&shelf.layers, visitor);
    return shelf.files;
}

struct input_file *bundle_read(struct input_file *archive, const struct source *source,
                               const struct file_visitor *visitor,
                               void (*advance)(void *context, uint64_t bytes), void *context)
{
    struct stream_account account = {
        .archive = archive, .size = source->size, .advance = advance, .context = context};
    struct stream *stream = stream_create(source, NULL, &account);
    struct input_file *files = read_archive(stream, archive->path, visitor, &account);
    stream_destroy(stream);
    return files;
}
