#include "probe/cli/input/input_file.h"

#include "base/cli/alloc.h"
#include "probe/code/unit.h"

#include <stdarg.h>
#include <stdio.h>

struct input_file *input_file_create(const char *path, enum input_origin origin)
{
    struct input_file *input_file = NEW_OR_EXIT(struct input_file);
    input_file->path = or_exit(strdup(path));
    input_file->origin = origin;
    return input_file;
}

void input_file_destroy(struct input_file *input_file, const struct file_visitor *visitor)
{
    if (input_file->result)
        visitor->discard(visitor->context, input_file->result);
    free(input_file->package);
    free(input_file->why);
    free(input_file->path);
    free(input_file);
}

void input_file_fail(struct input_file *input_file, enum input_error error, const char *format, ...)
{
    if (input_file->error)
        return;
    input_file->error = error;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&input_file->why, format, arguments) < 0)
        exit_out_of_memory();
    va_end(arguments);
}

void input_file_note_read(struct input_file *input_file, enum read_result result, const char *why)
{
    if (result != READ_OK)
        input_file_fail(input_file, result == READ_DAMAGED ? INPUT_DAMAGED : INPUT_UNREADABLE, "%s",
                        why);
}

void input_file_set_package(struct input_file *input_file, const struct package *package)
{
    if (!input_file->package)
        input_file->package = NEW_OR_EXIT(struct package);
    *input_file->package = *package;
}

const char *input_file_name(const struct input_file *input_file)
{
    const char *name = input_file->path;
    for (const char *at = name; *at; at++) {
        if (*at == '/' || (*at == '!' && input_file->origin >= INPUT_IN_PACKAGE))
            name = at + 1;
    }
    return name;
}

bool input_file_is_candidate(const struct input_file *input_file, struct cursor head)
{
    enum filetype type = filetype_of_head(head);
    enum claim claim = filetype_claim(input_file->path);
    return type == FILE_HOST || type == FILE_DEVICE || input_file->origin == INPUT_NAMED ||
           claim == CLAIM_PTX || (type == FILE_OTHER && filetype_is_wreck(claim, head));
}

static void examine_other(struct input_file *input_file, const struct source *file,
                          const struct file_visitor *visitor)
{
    uint8_t buffer[FILETYPE_HEAD_SIZE];
    struct cursor head = source_peek_most(file, 0, sizeof buffer, buffer);
    enum claim claim = filetype_claim(input_file->path);
    bool wreck = filetype_is_wreck(claim, head);
    bool named = input_file->origin == INPUT_NAMED;
    bool claims_device = claim == CLAIM_DEVICE || claim == CLAIM_PTX;
    bool is_placeholder = head.size == 0 || cursor_accept(&head, "version https");
    /* PTX may begin with a longer banner than the head holds. */
    struct unit unit;
    enum read_result result = unit_init(file, &unit);
    if (result == READ_OK)
        visitor->examine(visitor->context, input_file, file);
    else if (result == READ_FAILED)
        input_file_fail(input_file, INPUT_UNREADABLE, "reading it failed");
    else if ((wreck || named) && (claims_device || (wreck && is_placeholder)))
        input_file_fail(input_file, INPUT_DAMAGED, "%s", unit.damage);
    else if (wreck)
        input_file_fail(input_file, INPUT_DAMAGED, "it does not begin as a file of its kind does");
    else if (named)
        input_file_fail(input_file, INPUT_UNREADABLE,
                        "it is not a program, a library, device code or an archive of those");
    unit_deinit(&unit);
}

void input_file_examine(struct input_file *input_file, const struct source *file,
                        const struct file_visitor *visitor)
{
    enum filetype type = filetype_of_source(file);
    if (type == FILE_DEVICE ||
        (type == FILE_HOST && filetype_claim(input_file->path) != CLAIM_DEVICE))
        visitor->examine(visitor->context, input_file, file);
    else
        examine_other(input_file, file, visitor);
}
