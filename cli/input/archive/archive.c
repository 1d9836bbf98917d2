#include "cli/input/archive/archive.h"

#include "base/files.h"
#include "cli/common/alloc.h"
#include "cli/input/archive/oci_manifests.h"
#include "cli/input/archive/squashfs.h"
#include "cli/input/package_records.h"

#include <errno.h>

enum {
    TEXT_LIMIT = 32 << 20,
    FIRST_MEMBERS = 16,
};

/* What a package has of these is its own data, such as a test's input. */
#define PACKAGED "*-packages/* lib/* */lib/* share/* */share/*"
/* A tarball that starts with one of these is an image, or a file system or an environment. */
#define IMAGE_PARTS \
    "blobs oci-layout repositories manifest.json index.json */blobs/sha256/* */oci-layout"
#define TOP_FOLDERS ".dockerenv .wh.* bin boot conda-meta dev etc lib lib64 opt sbin usr var"

/* This collects the results of one archive. The two tar files in a conda package share one. */
struct archive_state {
    struct archive_task *task;
    const char *path;
    struct archive_contents contents;
    /* What its name and its metadata say. A package without a name is none. */
    struct package named, described;
    size_t metadata_count; /* An archive with exactly one is a package. */
    bool is_deb;
    struct oci_blob *records; /* those outside any image */
    struct oci_layers layers;
};

static struct archive_contents read_inner(struct archive_reader *reader,
                                          const struct archive_state *state, const char *name);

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
        input_file_examine(file, &copy, state->task->visitor);
    if (file->result || file->error)
        return file;
    input_file_destroy(file, state->task->visitor);
    return NULL;
}

/* Python imports from a zipped egg, but a layer has room for one file under each name. */
static struct input_file *examine_egg(struct archive_reader *reader,
                                      const struct archive_state *state, const char *name)
{
    struct archive_contents inner = read_inner(reader, state, name);
    struct input_file *egg = NULL, *all = input_groups_dissolve(inner.images);
    DL_CONCAT(all, inner.files);
    if (all)
        input_file_fail(egg = input_file_create(name, INPUT_IN_CONTAINER), INPUT_UNREADABLE,
                        "it is a zipped egg with device code; copy it out and check it");
    input_files_destroy(all, state->task->visitor);
    return egg;
}

/* Destroys `reader`. A wheel or another package that lies in an image is not installed there. */
static struct oci_blob *read_layer(struct archive_reader *reader, struct archive_state *state,
                                   const char *name, uint64_t size)
{
    struct oci_blob *layer = oci_layers_add_layer(&state->layers, name, size);
    for (struct archive_member member; archive_reader_next(reader, &member);) {
        struct oci_entry *entry = oci_layers_add_entry(layer, &member);
        enum type_by_name by_name = filetype_by_name(member.name);
        if (!entry || member.kind != ARCHIVE_MEMBER_FILE || by_name == BY_NAME_TEXT)
            continue;
        if (oci_layers_want_record(&state->layers, &member))
            entry->record = archive_reader_text(reader, TEXT_LIMIT);
        else if (by_name != BY_NAME_PACKAGE)
            entry->file = examine_member(reader, state, member.name, INPUT_IN_CONTAINER);
        else if (string_matches_any("*-packages/*.egg", member.name) &&
                 !strstr(member.name, "/test") &&
                 filetype_of_head(archive_reader_head(reader)) == FILE_ZIP)
            entry->file = examine_egg(reader, state, member.name);
    }
    archive_reader_destroy(reader);
    return layer;
}

/* Recognises the names that OCI layouts, Docker and Podman give to layers and manifests. */
static bool is_blob(const char *name)
{
    if (string_starts(name, "sha256:"))
        name += strlen("sha256:");
    return string_starts(name, "blobs/") || strspn(name, "0123456789abcdef") == SHA256_DIGITS ||
           string_ends(name, "/layer.tar");
}

static bool is_empty_tar(struct cursor head)
{
    return head.size == FILETYPE_HEAD_SIZE && !head.bytes[0] &&
           memcmp(head.bytes, head.bytes + 1, head.size - 1) == 0;
}

static bool is_root_document(const char *name)
{
    return strcmp(name, "oci-layout") == 0 || (string_ends(name, ".json") && !strchr(name, '/'));
}

/* Returns false if the member is not part of a container image. */
static bool read_image_part(struct archive_reader *reader, struct archive_state *state,
                            const struct archive_member *member)
{
    bool root = is_root_document(member->name);
    if (!root && !is_blob(member->name))
        return false;
    if (member->kind != ARCHIVE_MEMBER_FILE) {
        oci_layers_add_alias(&state->layers, member);
        return true;
    }
    struct cursor head = archive_reader_head(reader);
    if (filetype_of_head(head) == FILE_TAR)
        read_layer(archive_reader_create(state->task, reader, NULL), state, member->name,
                   member->size);
    else if (is_empty_tar(head))
        oci_layers_add_layer(&state->layers, member->name, member->size);
    else if (root || cursor_accept(&head, "{"))
        oci_layers_add_document(&state->layers, member->name,
                                archive_reader_text(reader, OCI_DOCUMENT_LIMIT));
    else
        return false;
    return true;
}

static void read_metadata(struct archive_reader *reader, struct archive_state *state,
                          const char *name)
{
    AUTO_FREE char *text = archive_reader_text(reader, TEXT_LIMIT);
    struct package package;
    if (!text || !package_of_metadata(name, text, &package))
        return;
    /* Keep the platform tag from the wheel's file name, because its metadata has none. */
    if (!*package.build)
        memcpy(package.build, state->named.build, sizeof package.build);
    state->described = package;
    state->metadata_count++;
}

static bool is_metadata(const char *name)
{
    return strcmp(name, "info/index.json") == 0 ||
           (string_ends(name, ".dist-info/METADATA") && strchr(name, '/') == strrchr(name, '/'));
}

/* A conda package and a .deb keep their files in tar archives of these names. */
static bool is_package_part(const struct archive_state *state, const char *name)
{
    return string_matches_any("pkg-*.tar.zst info-*.tar.zst", name) ||
           (state->is_deb && string_starts(name, "data.tar"));
}

/* Returns false if the member is no package or image of its own. */
static bool read_nested(struct archive_reader *reader, struct archive_state *state,
                        const char *name)
{
    bool is_data =
        *state->named.name || state->metadata_count || string_matches_any(PACKAGED, name);
    if (!is_data && string_matches_any("*/oci-layout", name))
        input_file_fail(state->task->archive, INPUT_UNREADABLE,
                        "it holds an image in a folder; unpack it and check that folder");
    if (!filetype_is_archive(filetype_of_head(archive_reader_head(reader))) ||
        (filetype_by_name(name) != BY_NAME_PACKAGE && (is_data || !archive_has_image_name(name))))
        return false;
    struct archive_contents inner = read_inner(reader, state, name);
    DL_CONCAT(state->contents.files, inner.files);
    DL_CONCAT(state->contents.images, inner.images);
    return true;
}

static void read_members(struct archive_reader *reader, struct archive_state *state)
{
    for (struct archive_member member; archive_reader_next(reader, &member);) {
        state->is_deb |= strcmp(member.name, "debian-binary") == 0;
        if (filetype_by_name(member.name) == BY_NAME_TEXT ||
            read_image_part(reader, state, &member) || member.kind != ARCHIVE_MEMBER_FILE)
            continue;
        if (is_metadata(member.name)) {
            read_metadata(reader, state, member.name);
        } else if (is_package_part(state, member.name)) {
            struct archive_reader *part = archive_reader_create(state->task, reader, NULL);
            read_members(part, state);
            archive_reader_destroy(part);
        } else if (oci_layers_want_record(&state->layers, &member)) {
            struct oci_entry *entry = oci_layers_add_entry(state->records, &member);
            if (entry)
                entry->record = archive_reader_text(reader, TEXT_LIMIT);
        } else if (!read_nested(reader, state, member.name)) {
            struct input_file *file = examine_member(reader, state, member.name, INPUT_IN_PACKAGE);
            if (file)
                DL_APPEND(state->contents.files, file);
        }
    }
}

/* A packed environment, such as conda-pack's, has a record for each of its packages. */
static void find_owners(const struct archive_state *state)
{
    AUTO_FREE char *prefix = or_exit(string_printf("%s!", state->path));
    AUTO(package_records) records;
    package_records_init(prefix, state->contents.files, &records);
    for (const struct oci_entry *at = state->records->entries; at; at = at->hh.next) {
        if (at->record)
            package_records_add(&records, at->name, at->record);
    }
    package_records_set_owners(&records);
}

/* Destroys `reader`. */
static void read_archive(struct archive_reader *reader, struct archive_state *state)
{
    const char *inner = strrchr(state->path, '!');
    package_of_name(inner ? inner + 1 : state->path, &state->named);
    state->records = oci_layers_add_blob(&state->layers, "");
    read_members(reader, state);
    archive_reader_destroy(reader);
    const struct package *package = state->metadata_count == 1 ? &state->described : &state->named;
    if (state->metadata_count != 1)
        find_owners(state);
    for (struct input_file *file = state->contents.files; file && *package->name;
         file = file->next) {
        if (!file->package)
            input_file_set_package(file, package);
        /* Reading a package's member has verified the package's own checksum. */
        file->is_as_published |= file->error == INPUT_DAMAGED && !state->task->archive->error;
    }
    struct input_group *images = oci_read_images(&state->layers, state->path);
    DL_CONCAT(state->contents.images, images);
}

/* A squashfs is an image of one layer, whose variables are in scripts. Destroys `reader`. */
static void read_squashfs(struct archive_reader *reader, struct archive_state *state)
{
    struct oci_blob *layer = read_layer(reader, state, "", 0);
    struct input_group *image = input_group_create(INPUT_IS_IMAGE, state->path);
    oci_layers_flatten(&state->layers, &layer, 1, image, true);
    for (const struct oci_entry *at = layer->entries; at; at = at->hh.next) {
        bool of_apptainer = string_starts(at->name, APPTAINER_FOLDER);
        image->in_apptainer |= of_apptainer;
        /* The folder's name sorts first, and Apptainer does not read /etc/environment. */
        if (at->record && oci_is_settings_file(at->name) && of_apptainer == image->in_apptainer)
            squashfs_read_variables(at->record, &image->environment);
    }
    DL_APPEND(state->contents.images, image);
}

/* The name comes from a manifest, and so must not lead out of the layout. */
static void fetch_blob(void *context, const char *name)
{
    struct archive_state *state = context;
    if (strstr(name, ".."))
        return;
    OPENED_FILE(file);
    AUTO_FREE char *path = or_exit(string_printf("%s/%s", state->path, name));
    if (!source_open(path, &file)) {
        if (errno != ENOENT)
            input_file_fail(state->task->archive, INPUT_UNREADABLE, "%.200s: %s", name,
                            strerror(errno));
        return;
    }
    uint8_t buffer[FILETYPE_HEAD_SIZE];
    struct cursor head = source_peek_most(&file, 0, sizeof buffer, buffer);
    if (filetype_of_head(head) == FILE_TAR)
        read_layer(archive_reader_create(state->task, NULL, &file), state, name, file.size);
    else if (is_empty_tar(head))
        oci_layers_add_layer(&state->layers, name, file.size);
    else
        oci_layers_add_document(&state->layers, name,
                                file.size <= OCI_DOCUMENT_LIMIT ? file_read(state->path, name, NULL)
                                                                : NULL);
}

static struct archive_contents read_source(struct archive_task *task, struct archive_reader *parent,
                                           const struct source *source, const char *path)
{
    struct archive_state state = {task, path, .layers.archive = task->archive};
    if (!source) {
        state.layers = (struct oci_layers){task->archive, .fetch = fetch_blob, .context = &state};
        state.contents.images = oci_read_images(&state.layers, path);
    } else if (filetype_of_source(source) == FILE_SQUASHFS) {
        read_squashfs(archive_reader_create(task, parent, source), &state);
    } else {
        read_archive(archive_reader_create(task, parent, source), &state);
    }
    oci_layers_deinit(&state.layers, task->visitor);
    return state.contents;
}

/* Of the archives that are no packages, only images are read. */
static struct archive_contents read_inner(struct archive_reader *reader,
                                          const struct archive_state *state, const char *name)
{
    AUTO_FREE char *path = or_exit(string_printf("%s!%s", state->path, name));
    struct source copy;
    if (archive_reader_extract(reader, &copy) &&
        (filetype_by_name(name) == BY_NAME_PACKAGE || archive_begins_as_image(&copy) == ANSWER_YES))
        return read_source(state->task, reader, &copy, path);
    return (struct archive_contents){0};
}

struct archive_contents archive_examine(struct archive_task *task, const struct source *source)
{
    task->is_layout = !source;
    if (source)
        task->size = task->stream ? ARCHIVE_STREAM_CREDIT : source->size;
    struct archive_contents contents = read_source(task, NULL, source, task->archive->path);
    for (struct input_group *image = contents.images; image; image = image->next) {
        if (task->archive->error || !image->files)
            input_file_share(task->archive, input_group_add_self(image));
    }
    return contents;
}

static enum tristate judge_first_member(const struct archive_member *member)
{
    char top[16];
    string_copy(top, sizeof top, member->name, strcspn(member->name, "/"));
    if (is_blob(member->name) || string_matches_any(IMAGE_PARTS, member->name) ||
        string_matches_any(TOP_FOLDERS, top))
        return ANSWER_YES;
    /* Other tools put a folder, macOS's attributes or a version first. */
    bool says_nothing = member->kind != ARCHIVE_MEMBER_FILE ||
                        string_matches_any("._* version *.json", member->name);
    return says_nothing ? ANSWER_UNKNOWN : ANSWER_NO;
}

enum tristate archive_begins_as_image(const struct source *source)
{
    if (filetype_of_source(source) == FILE_SQUASHFS)
        return ANSWER_YES;
    struct input_file archive = {0};
    struct archive_task task = {.archive = &archive, .size = source->size};
    struct archive_reader *reader = archive_reader_create(&task, NULL, source);
    enum tristate answer = ANSWER_UNKNOWN;
    for (struct archive_member member; answer == ANSWER_UNKNOWN && task.entries < FIRST_MEMBERS &&
                                       archive_reader_next(reader, &member);)
        answer = judge_first_member(&member);
    archive_reader_destroy(reader);
    free(archive.why);
    return answer == ANSWER_UNKNOWN && !archive.error ? ANSWER_NO : answer;
}

bool archive_has_image_name(const char *name)
{
    return string_matches_any("*.tar *.t[gx]z *.tar.[gxl]z *.tar.zst *.tar.lz4 *.tar.gpg *.tar.a? "
                              "*.tar*.part *.7z *.sif *.simg *.sqsh *.sqfs *.squashfs",
                              name);
}
