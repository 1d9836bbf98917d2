#include "cli/input/input_file.h"

#include "base/spawn.h"
#include "base/string.h"
#include "cli/common/alloc.h"
#include "probe/binary/host_sections.h"
#include "probe/code/unit.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

/* Each hash costs a process, and it only chooses between two remedies. */
#define HASHED_FILE_LIMIT 64

#define PROJECT_FILES "*.lock *.toml *.yml *.yaml *req*.txt *req*.in constraints*.txt *lock*.txt"

struct input_file *input_file_create(const char *path, enum input_origin origin)
{
    struct input_file *file = NEW_OR_EXIT(struct input_file);
    file->path = or_exit(strdup(path));
    file->origin = origin;
    return file;
}

void input_file_destroy(struct input_file *file, const struct file_visitor *visitor)
{
    if (file->result && (!file->result_users || --*file->result_users == 0)) {
        visitor->discard(visitor->context, file->result);
        free(file->result_users);
    }
    if (file->owns_environment) {
        words_deinit(file->image_environment);
        free(file->image_environment);
    }
    free(file->package);
    free(file->why);
    free(file->input_name);
    free(file->path);
    free(file);
}

void input_files_destroy(struct input_file *files, const struct file_visitor *visitor)
{
    struct input_file *file, *next;
    DL_FOREACH_SAFE(files, file, next)
        input_file_destroy(file, visitor);
}

void input_file_share(struct input_file *from, struct input_file *to)
{
    if (from->error)
        input_file_fail(to, from->error, "%s", from->why);
    to->is_as_published = from->is_as_published;
    memcpy(to->sha256, from->sha256, sizeof to->sha256);
    if (!from->result)
        return;
    if (!from->result_users) {
        from->result_users = NEW_OR_EXIT(size_t);
        *from->result_users = 1;
    }
    ++*from->result_users;
    to->result = from->result;
    to->result_users = from->result_users;
}

void input_file_fail(struct input_file *file, enum input_error error, const char *format, ...)
{
    if (file->error)
        return;
    file->error = error;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&file->why, format, arguments) < 0)
        exit_out_of_memory();
    va_end(arguments);
}

void input_file_note_read(struct input_file *file, enum read_result result, const char *why)
{
    if (result != READ_OK)
        input_file_fail(file, result == READ_DAMAGED ? INPUT_DAMAGED : INPUT_UNREADABLE, "%s", why);
}

void input_file_note_errno(struct input_file *file, int error)
{
    if (error == E2BIG)
        input_file_fail(file, INPUT_UNREADABLE, "it holds more than the limit of %d entries",
                        INPUT_ENTRY_LIMIT);
    else if (error == ESPIPE)
        input_file_fail(file, INPUT_UNREADABLE, "it is not a regular file or a folder");
    else
        input_file_fail(file, INPUT_UNREADABLE, "%s", strerror(error));
}

void input_file_set_package(struct input_file *file, const struct package *package)
{
    if (!file->package)
        file->package = NEW_OR_EXIT(struct package);
    *file->package = *package;
}

const char *input_file_name(const struct input_file *file)
{
    const char *name = file->path;
    for (const char *at = name; *at; at++) {
        if (*at == '/' || (*at == '!' && file->origin >= INPUT_IN_PACKAGE))
            name = at + 1;
    }
    return name;
}

/*
 * Builds leave empty object files behind, and thin archives, whose members are separate files.
 * Neither holds device code, and no program loads one.
 */
static bool is_build_leftover(const char *path, struct cursor head)
{
    const char *ending = strrchr(path, '.');
    return head.size ? cursor_accept(&head, THIN_ARCHIVE_MAGIC)
                     : ending && strcasecmp(ending, ".o") == 0;
}

bool input_file_is_candidate(const struct input_file *file, struct cursor head)
{
    if (file->origin != INPUT_NAMED && is_build_leftover(file->path, head))
        return false;
    enum filetype type = filetype_of_head(head);
    enum type_by_name by_name = filetype_by_name(file->path);
    return type == FILE_HOST || type == FILE_DEVICE || file->origin == INPUT_NAMED ||
           by_name == BY_NAME_PTX || (type == FILE_OTHER && filetype_is_damaged(by_name, head));
}

static void examine_other(struct input_file *file, const struct source *source,
                          const struct file_visitor *visitor)
{
    uint8_t buffer[FILETYPE_HEAD_SIZE];
    struct cursor head = source_peek_most(source, 0, sizeof buffer, buffer);
    enum type_by_name by_name = filetype_by_name(file->path);
    bool damaged = filetype_is_damaged(by_name, head);
    bool named = file->origin == INPUT_NAMED;
    bool has_device_name = by_name == BY_NAME_DEVICE || by_name == BY_NAME_PTX;
    bool is_placeholder = head.size == 0 || cursor_accept(&head, "version https");
    /* Try to read it anyway, because PTX may begin with a banner that is longer than the head. */
    AUTO(unit) unit;
    enum read_result result = unit_init(source, &unit);
    if (result == READ_OK)
        visitor->examine(visitor->context, file, source);
    else if (result == READ_FAILED)
        input_file_fail(file, INPUT_UNREADABLE, "reading it failed");
    else if ((damaged || named) && (has_device_name || (damaged && is_placeholder)))
        input_file_fail(file, INPUT_DAMAGED, "%s", unit.damage);
    else if (damaged)
        input_file_fail(file, INPUT_DAMAGED, "it does not begin as a file of its kind does");
    else if (named && string_matches_any(PROJECT_FILES, input_file_name(file)))
        input_file_fail(file, INPUT_UNREADABLE,
                        "it holds no code; to check the packages that it lists, give it to "
                        "`kimg check -r`");
    else if (named)
        input_file_fail(file, INPUT_UNREADABLE,
                        "it is not a program, a library, device code or an archive of those");
}

static void hash_file(struct input_file *file, const struct source *source)
{
    static atomic_uint hashed;
    struct spawn_request request = {(char *[]){"sha256sum", NULL}, environ, .search_path = true,
                                    .fds[STDIN_FILENO] = source->fd};
    pid_t child;
    int fd;
    /* Every record has the hash of an empty file. */
    if (!source->size || source->fd <= 0 || hashed++ >= HASHED_FILE_LIMIT ||
        lseek(source->fd, 0, SEEK_SET) != 0 || spawn_with_pipe(request, &child, &fd) != 0)
        return;
    char line[2 * SHA256_DIGITS] = "";
    ssize_t length = read(fd, line, sizeof line - 1);
    close(fd);
    if (spawn_wait(child) && length > 0 && strspn(line, "0123456789abcdef") == SHA256_DIGITS)
        memcpy(file->sha256, line, SHA256_DIGITS);
}

void input_file_examine(struct input_file *file, const struct source *source,
                        const struct file_visitor *visitor)
{
    enum filetype type = filetype_of_source(source);
    if (type == FILE_DEVICE ||
        (type == FILE_HOST && filetype_by_name(file->path) != BY_NAME_DEVICE))
        visitor->examine(visitor->context, file, source);
    else
        examine_other(file, source, visitor);
    if (file->error == INPUT_DAMAGED && file->origin != INPUT_IN_PACKAGE && type != FILE_OTHER)
        hash_file(file, source);
}
