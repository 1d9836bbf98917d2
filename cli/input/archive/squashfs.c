#include "cli/input/archive/squashfs.h"

#include "base/io.h"
#include "base/spawn.h"
#include "base/string.h"
#include "cli/common/alloc.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* docs/formats.md describes the parts of a SIF that these belong to. */
enum {
    SIF_TABLE_OFFSET = 88,
    SIF_ENTRY_SIZE = 585,
    SIF_ENTRY_TYPES_OFFSET = 201,
    SIF_PARTITION = 0x4004,
    SIF_SQUASHFS = 1,
    SIF_ROOT = 2,
    SIF_OVERLAY = 4,
};

#define ARGUMENT_BYTES 100000
#define LISTED_ROOT " squashfs-root"
#define NEEDS_TOOL "; install squashfs-tools 4.5 or later, or name a sandbox folder of the image"
#define USE_SANDBOX ", so kimg cannot read it; check a sandbox folder of the image instead"

struct squashfs {
    struct input_file *archive;
    int fd, messages;
    int64_t offset;
    struct archive_member *members;
    size_t count, next, asked; /* The running tool writes the members before `asked`. */
    uint64_t left;             /* of the current member */
    FILE *output;              /* NULL unless the tool is running */
    pid_t child;
};

/* Returns where the root file system starts, or records an error. */
static int64_t find_root(const struct source *file, struct input_file *archive)
{
    uint8_t buffer[SIF_ENTRY_SIZE];
    struct cursor c = source_peek_most(file, 0, sizeof buffer, buffer);
    if (cursor_accept(&c, SQUASHFS_MAGIC))
        return 0;
    cursor_seek(&c, SIF_TABLE_OFFSET);
    uint64_t count = cursor_u64(&c), table = cursor_u64(&c);
    int64_t root = -1;
    for (uint64_t i = 0; i < count && !c.failed; i++) {
        c = source_peek(file, table + i * SIF_ENTRY_SIZE, sizeof buffer, buffer);
        bool is_partition = cursor_u32(&c) == SIF_PARTITION && cursor_u8(&c);
        cursor_take(&c, 3 * sizeof(uint32_t)); /* its own number, its group's and its link's */
        uint64_t offset = cursor_u64(&c), size = cursor_u64(&c);
        cursor_seek(&c, SIF_ENTRY_TYPES_OFFSET);
        uint32_t format = cursor_u32(&c), role = cursor_u32(&c);
        c.failed |= is_partition && !source_holds(file, offset, size);
        if (is_partition && role == SIF_OVERLAY)
            input_file_fail(archive, INPUT_UNREADABLE, "it has an overlay" USE_SANDBOX);
        if (is_partition && role == SIF_ROOT && format == SIF_SQUASHFS)
            root = (int64_t)offset;
    }
    if (c.failed)
        input_file_fail(archive, INPUT_DAMAGED, "the SIF is cut off or damaged");
    else if (root < 0)
        input_file_fail(archive, INPUT_UNREADABLE,
                        "it has no plain squashfs as its root" USE_SANDBOX);
    return archive->error ? -1 : root;
}

static void start_tool(struct squashfs *fs, const char *action, size_t first, size_t end)
{
    char offset[24], **arguments = NULL;
    snprintf(offset, sizeof offset, "%" PRId64, fs->offset);
    const char *start[] = {"unsquashfs", "-o", offset, "-no-wildcards", action, "/dev/stdin"};
    size_t count = 0;
    for (size_t i = 0; i < sizeof start / sizeof *start; i++)
        APPEND_OR_EXIT(arguments, count, (char *)start[i]);
    for (size_t i = first; i < end; i++) {
        if (fs->members[i].size)
            APPEND_OR_EXIT(arguments, count, (char *)fs->members[i].name);
    }
    APPEND_OR_EXIT(arguments, count, NULL);
    struct spawn_request request = {arguments, environ, .search_path = true,
                                    .fds = {fs->fd, 0, fs->messages > 0 ? fs->messages : 0}};
    int fd, error = spawn_with_pipe(request, &fs->child, &fd);
    free(arguments);
    if (error)
        input_file_fail(fs->archive, INPUT_UNREADABLE, "cannot run unsquashfs: %s" NEEDS_TOOL,
                        strerror(error));
    else
        fs->output = or_exit(fdopen(fd, "r"));
}

/* The contents have no marks between them, so the tool has to write exactly what it listed. */
static void finish_tool(struct squashfs *fs, bool is_whole)
{
    if (!fs->output)
        return;
    is_whole = is_whole && getc(fs->output) == EOF;
    fclose(fs->output);
    fs->output = NULL;
    if (spawn_wait(fs->child) && is_whole)
        return;
    char message[160] = "";
    const char *why =
        pread(fs->messages, message, sizeof message - 1, 0) > 0 ? message : "no detail";
    why += strspn(why, "\n");
    if (string_matches_any("SYNTAX* *invalid?option* *unsupported*", why))
        input_file_fail(fs->archive, INPUT_UNREADABLE, "unsquashfs cannot read it" NEEDS_TOOL);
    input_file_fail(fs->archive, INPUT_DAMAGED, "the file system is cut off or damaged (%.*s)",
                    (int)strcspn(why, "\n"), why);
}

bool squashfs_read_listed(char *line, struct archive_member *ret)
{
    char *name = strstr(line, LISTED_ROOT "/"), *size = strchr(line, '/');
    if (!name)
        return false;
    *strchrnul(name, '\n') = 0;
    char *arrow = *line == 'l' ? strstr(name, " -> ") : NULL;
    if (arrow)
        *arrow = 0;
    *ret =
        (struct archive_member){or_exit(strdup(name + strlen(LISTED_ROOT))),
                                .kind = *line == '-' ? ARCHIVE_MEMBER_FILE : ARCHIVE_MEMBER_OTHER};
    if (*line == 'd')
        ret->kind = ARCHIVE_MEMBER_FOLDER;
    else if (*line == '-' && filetype_by_name(name) != BY_NAME_TEXT)
        ret->size = strtoull(strchrnul(size, ' '), NULL, 10);
    return true;
}

struct squashfs *squashfs_create(const struct source *file, struct input_file *archive)
{
    struct squashfs *fs = NEW_OR_EXIT(struct squashfs);
    *fs = (struct squashfs){archive, file->fd, memory_file(cursor_over("", 0)),
                            .offset = find_root(file, archive)};
    if (!archive->error)
        start_tool(fs, "-lln", 0, 0);
    char *line = NULL;
    size_t room = 0, total = 0;
    for (ssize_t length; fs->output && (length = getline(&line, &room, fs->output)) > 0;) {
        if ((total += (size_t)length) > ARCHIVE_NAMES_LIMIT) {
            input_file_note_errno(archive, E2BIG);
            break;
        }
        struct archive_member member;
        if (squashfs_read_listed(line, &member))
            APPEND_OR_EXIT(fs->members, fs->count, member);
    }
    free(line);
    finish_tool(fs, true);
    return fs;
}

void squashfs_destroy(struct squashfs *fs)
{
    finish_tool(fs, false);
    for (size_t i = 0; i < fs->count; i++)
        free((char *)fs->members[i].name);
    free(fs->members);
    close(fs->messages);
    free(fs);
}

size_t squashfs_read(struct squashfs *fs, void *buffer, size_t size)
{
    size = size < fs->left ? size : fs->left;
    size_t got = fs->output ? fread(buffer, 1, size, fs->output) : 0;
    fs->left -= got;
    if (got < size)
        finish_tool(fs, false);
    return got;
}

bool squashfs_next(struct squashfs *fs, struct archive_member *ret)
{
    char skipped[1 << 16];
    while (squashfs_read(fs, skipped, sizeof skipped) > 0) {
    }
    if (fs->next == fs->asked) {
        finish_tool(fs, true);
        size_t bytes = 0;
        for (; fs->asked < fs->count && bytes < ARGUMENT_BYTES; fs->asked++)
            bytes += fs->members[fs->asked].size ? strlen(fs->members[fs->asked].name) + 1 : 0;
        if (bytes && !fs->archive->error)
            start_tool(fs, "-cat", fs->next, fs->asked);
    }
    if (fs->archive->error || fs->next == fs->count)
        return false;
    *ret = fs->members[fs->next++];
    fs->left = ret->size;
    return true;
}

/* Apptainer writes a variable of a Docker image as NAME="${NAME:-"value"}". */
static void add_variable(char *line, struct words *variables)
{
    line += string_starts(line, "export ") ? strlen("export ") : 0;
    char *value = line + strspn(line, PACKAGE_NAME_CHARACTERS), *to;
    if (value == line || *value++ != '=')
        return;
    const char *from = value, *fallback = strstr(value, ":-"), *end = strstr(value, " #");
    if (fallback && string_starts(value + (*value == '"'), "${")) {
        from = fallback + strlen(":-");
        end = strrchr(from, '}');
    }
    for (to = value; *from && from != end; from++) {
        if (*from != '"' && *from != '\'')
            *to++ = *from;
    }
    *to = 0;
    APPEND_OR_EXIT(variables->items, variables->count, or_exit(strdup(line)));
}

void squashfs_read_variables(const char *script, struct words *variables)
{
    char *copy = or_exit(strdup(script)), *rest = copy;
    for (int depth = 0; rest;) {
        char *line = strsep(&rest, "\n");
        line += strspn(line, " \t");
        depth += string_starts(line, "if ") || string_starts(line, "case ");
        depth -= depth && string_matches_any("fi *[;\t]fi *;?fi esac", line);
        if (!depth)
            add_variable(line, variables);
    }
    free(copy);
}
