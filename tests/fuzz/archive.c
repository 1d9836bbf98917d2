/* What the project reads around libarchive: deflate, gzip, nesting, image layers and their
 * manifests, and a squashfs's listing and scripts. */
#include "cli/input/archive/archive.h"
#include "cli/input/archive/squashfs.h"
#include "cli/input/summary/file_summary.h"
#include "tests/fuzz/fuzz.h"

enum {
    BLOCK = 512,
    SUM = 148,
    SUM_SIZE = 8,
    MAGIC = 257,
};

/* Without this, no change to a name, a size or a link would get past libarchive. */
__attribute__((no_sanitize("coverage"))) static void set_tar_sums(uint8_t *bytes, size_t size)
{
    for (uint8_t *header = bytes; size >= BLOCK; header += BLOCK, size -= BLOCK) {
        if (memcmp(header + MAGIC, "ustar", strlen("ustar")) != 0)
            continue;
        memset(header + SUM, ' ', SUM_SIZE);
        unsigned sum = 0;
        for (size_t i = 0; i < BLOCK; i++)
            sum += header[i];
        snprintf((char *)header + SUM, SUM_SIZE, "%06o", sum);
    }
}

static void examine(struct cursor bytes, bool as_stream)
{
    struct file_visitor visitor = summary_visitor(&(struct summary_options){.with_listing = true});
    struct input_file *archive = input_file_create("k-1.0-py3-none-any.whl", INPUT_NAMED);
    struct source source = source_of_memory(bytes.bytes, as_stream ? BLOCK : bytes.size);
    FILE *rest = as_stream
                     ? or_exit(fmemopen((void *)(bytes.bytes + BLOCK), bytes.size - BLOCK, "r"))
                     : NULL;
    struct archive_task task = {archive, &visitor, .stream = rest};
    struct archive_contents contents = archive_examine(&task, &source);
    if (rest)
        fclose(rest);
    struct input_file *files = input_groups_dissolve(contents.images);
    DL_CONCAT(files, contents.files);
    for (struct input_file *next; files; files = next) {
        next = files->next;
        assert(files->result || files->why || files->origin == INPUT_NAMED);
        touch_string(input_file_name(files));
        input_file_destroy(files, &visitor);
    }
    assert(!archive->error == !archive->why);
    input_file_destroy(archive, &visitor);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = memcpy(or_exit(malloc(size)), bytes, size);
    set_tar_sums(copy, size);
    struct source source = source_of_memory(copy, size);
    examine(cursor_over(copy, size), false);
    if (archive_begins_as_image(&source) == ANSWER_YES && size > BLOCK &&
        filetype_of_source(&source) == FILE_TAR)
        examine(cursor_over(copy, size), true);
    free(copy);
    char *script = or_exit(strndup((const char *)bytes, size));
    struct words variables = {0};
    squashfs_read_variables(script, &variables);
    words_deinit(&variables);
    for (char *rest = script; rest;) {
        char *line = or_exit(strdup(strsep(&rest, "\n")));
        struct archive_member member;
        if (squashfs_read_listed(line, &member)) {
            assert(*member.name == '/' && (member.kind == ARCHIVE_MEMBER_FILE || !member.size));
            free((char *)member.name);
        }
        free(line);
    }
    free(script);
    return 0;
}
