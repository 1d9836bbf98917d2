#include "probe/cli/input/archive_reader.h"

#include "base/cli/alloc.h"
#include "base/io.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BLOCK_SIZE = 1 << 17,
    TAR_BLOCK_SIZE = 512,
    GZIP_WINDOW = 16 + MAX_WBITS,
};

struct stream {
    struct stream_account *account;
    struct archive *archive;
    unsigned depth;
    bool zip;
    /* The input: the current member of `parent` if there is one, or else `file`. */
    struct stream *parent;
    struct source file;
    uint64_t position;
    /* libarchive does not check gzip's CRC, so gzip is undone here. */
    bool gzip, gzip_whole;
    z_stream inflater;
    uint8_t packed[BLOCK_SIZE], plain[BLOCK_SIZE];
    /* The current member. */
    char *name, *target;
    uint64_t size, taken;
    bool paid, has_head;
    uint8_t head[FILETYPE_HEAD_SIZE];
    size_t head_size, head_given;
    int spool;
};

static bool has_failed(const struct stream *stream)
{
    return stream->account->archive->error;
}

static bool damaged(struct stream *stream, const char *why)
{
    input_file_fail(stream->account->archive, INPUT_DAMAGED,
                    "the archive is cut off or damaged%s%.200s (%s)", stream->name ? " at " : "",
                    stream->name ? stream->name : "", why ? why : "no detail");
    return false;
}

static bool past_limit(struct stream *stream, const char *what, uint64_t limit, const char *unit)
{
    input_file_fail(stream->account->archive, INPUT_UNREADABLE, "%s the limit of %llu %s", what,
                    (unsigned long long)limit, unit);
    return false;
}

static bool spend(struct stream *stream, uint64_t bytes)
{
    struct stream_account *account = stream->account;
    uint64_t limit = STREAM_FREE_BYTES + STREAM_RATIO_LIMIT * account->size;
    if (bytes > limit - account->unpacked)
        return past_limit(stream, "it unpacks to more than", limit >> 20, "MiB for its size");
    account->unpacked += bytes;
    return true;
}

/* By the declared size and in advance, so that a refusal is quick. */
static bool pay_for_member(struct stream *stream)
{
    bool paid = stream->paid;
    stream->paid = true;
    return paid || spend(stream, stream->size);
}

static ssize_t unpack(struct stream *stream, uint8_t *buffer, size_t size)
{
    ssize_t got = has_failed(stream) ? -1 : archive_read_data(stream->archive, buffer, size);
    if (got < 0)
        damaged(stream, archive_error_string(stream->archive));
    else if ((stream->taken += (uint64_t)got) > stream->size)
        damaged(stream, "a member is larger than declared");
    return has_failed(stream) ? -1 : got;
}

static ssize_t read_member(struct stream *stream, uint8_t *buffer, size_t size)
{
    size_t left = stream->head_size - stream->head_given;
    if (!pay_for_member(stream))
        return -1;
    if (!left)
        return unpack(stream, buffer, size);
    size = left < size ? left : size;
    memcpy(buffer, stream->head + stream->head_given, size);
    stream->head_given += size;
    return (ssize_t)size;
}

static ssize_t read_packed(struct stream *stream)
{
    if (stream->parent)
        return read_member(stream->parent, stream->packed, BLOCK_SIZE);
    uint64_t left = stream->file.size - stream->position;
    /* A ZIP file is read in jumps, most of them to look at a small member. */
    size_t size = stream->zip && stream->taken < BLOCK_SIZE ? BLOCK_SIZE / 8 : BLOCK_SIZE;
    size = left < size ? left : size;
    if (!source_copy(&stream->file, stream->position, size, stream->packed)) {
        input_file_fail(stream->account->archive, INPUT_UNREADABLE, "reading it failed");
        return -1;
    }
    stream->position += size;
    if (stream->depth == 0 && stream->account->advance)
        stream->account->advance(stream->account->context, size);
    return (ssize_t)size;
}

static ssize_t read_gzip(struct stream *stream)
{
    z_stream *z = &stream->inflater;
    z->next_out = stream->plain;
    z->avail_out = BLOCK_SIZE;
    while (z->avail_out == BLOCK_SIZE && !has_failed(stream)) {
        ssize_t got = z->avail_in ? (ssize_t)z->avail_in : read_packed(stream);
        if (got < 0 || (got == 0 && stream->gzip_whole))
            return got;
        if (!z->avail_in)
            z->next_in = stream->packed;
        z->avail_in = (uInt)got;
        if (stream->gzip_whole && *z->next_in == 0) { /* padding */
            z->next_in++;
            z->avail_in--;
            continue;
        }
        int status = inflate(z, Z_NO_FLUSH);
        stream->gzip_whole = status == Z_STREAM_END;
        if (stream->gzip_whole)
            inflateReset(z);
        else if (status != Z_OK)
            damaged(stream, z->msg ? z->msg : "its gzip data ends early");
    }
    return has_failed(stream) ? -1 : (ssize_t)(BLOCK_SIZE - z->avail_out);
}

static la_ssize_t on_read(struct archive *archive, void *context, const void **bytes_ret)
{
    (void)archive;
    struct stream *stream = context;
    *bytes_ret = stream->gzip ? stream->plain : stream->packed;
    return stream->gzip ? read_gzip(stream) : read_packed(stream);
}

static la_int64_t on_seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    (void)archive;
    struct stream *stream = context;
    uint64_t base = whence == SEEK_END ? stream->file.size : stream->position;
    uint64_t position = (whence == SEEK_SET ? 0 : base) + (uint64_t)offset;
    if (position > stream->file.size)
        return ARCHIVE_FATAL;
    stream->position = position;
    return (la_int64_t)position;
}

static void open_archive(struct stream *stream, struct cursor head)
{
    struct archive *archive = stream->archive = or_exit(archive_read_new());
    stream->spool = -1;
    stream->zip = filetype_of_head(head) == FILE_ZIP;
    stream->gzip = cursor_accept(&head, "\x1f\x8b");
    if (stream->gzip && inflateInit2(&stream->inflater, GZIP_WINDOW) != Z_OK)
        exit_out_of_memory();
    if (stream->zip) {
        /* Only the central directory shows that a ZIP file is whole. */
        archive_read_support_format_zip_seekable(archive);
        archive_read_set_seek_callback(archive, on_seek);
    } else {
        archive_read_support_format_tar(archive);
        archive_read_support_filter_bzip2(archive);
        archive_read_support_filter_xz(archive);
        archive_read_support_filter_zstd(archive);
    }
    if (stream->depth >= STREAM_DEPTH_LIMIT)
        past_limit(stream, "its archives are nested deeper than", STREAM_DEPTH_LIMIT, "levels");
    else if (archive_read_open(archive, stream, NULL, on_read, NULL) != ARCHIVE_OK)
        damaged(stream, stream->zip ? "the directory at the end of the ZIP file is missing"
                                    : archive_error_string(archive));
}

struct stream *stream_create(const struct source *file, struct stream *parent,
                             struct stream_account *account)
{
    struct stream *stream = NEW_OR_EXIT(struct stream);
    stream->account = account;
    stream->depth = parent ? parent->depth + 1 : 0;
    stream->file = *file;
    open_archive(stream, source_peek_most(file, 0, sizeof stream->head, stream->head));
    return stream;
}

struct stream *stream_create_nested(struct stream *parent)
{
    struct stream *stream = NEW_OR_EXIT(struct stream);
    stream->account = parent->account;
    stream->depth = parent->depth + 1;
    stream->parent = parent;
    open_archive(stream, stream_head(parent));
    return stream;
}

static void leave_member(struct stream *stream)
{
    if (stream->spool >= 0)
        close(stream->spool);
    stream->spool = -1;
    free(stream->name);
    free(stream->target);
    stream->name = stream->target = NULL;
    stream->taken = stream->head_size = stream->head_given = 0;
    stream->paid = stream->has_head = false;
}

void stream_destroy(struct stream *stream)
{
    leave_member(stream);
    archive_read_free(stream->archive);
    if (stream->gzip)
        inflateEnd(&stream->inflater);
    free(stream);
}

/* Checksums come after the last member. Some tools end an image's layer without tar's end mark. */
static void finish_tar(struct stream *stream)
{
    struct archive *archive = stream->archive;
    la_int64_t mark = archive_filter_bytes(archive, 0) - archive_read_header_position(archive);
    if (mark < TAR_BLOCK_SIZE && stream->depth == 0)
        damaged(stream, "the mark that ends a tar file is missing");
    const void *bytes;
    for (ssize_t got; (got = on_read(archive, stream, &bytes)) > 0;) {
        if (!spend(stream, (uint64_t)got))
            break;
    }
}

static char *trim_name(const char *name)
{
    while (name[0] == '/' || (name[0] == '.' && (name[1] == '/' || !name[1])))
        name++;
    size_t length = strlen(name);
    while (length && name[length - 1] == '/')
        length--;
    return or_exit(strndup(name, length));
}

static bool describe(struct stream *stream, struct archive_entry *entry, struct member *ret)
{
    const char *name = archive_entry_pathname(entry);
    const char *hard = archive_entry_hardlink(entry), *soft = archive_entry_symlink(entry);
    name = name ? name : archive_entry_pathname_utf8(entry);
    name = name ? name : "(a name that is not text)";
    size_t length = strlen(name);
    if (length > STREAM_NAME_LIMIT)
        return past_limit(stream, "a name in it is longer than", STREAM_NAME_LIMIT, "bytes");
    if ((stream->account->name_bytes += length) > STREAM_NAMES_LIMIT)
        return past_limit(stream, "its names exceed", STREAM_NAMES_LIMIT >> 20, "MiB");
    free(stream->name);
    stream->name = trim_name(name);
    stream->target = hard ? trim_name(hard) : or_exit(strdup(soft ? soft : ""));
    stream->size = archive_entry_size(entry) > 0 ? (uint64_t)archive_entry_size(entry) : 0;
    *ret = (struct member){stream->name, stream->target, MEMBER_OTHER, stream->size};
    if (hard || soft)
        ret->kind = hard ? MEMBER_HARD_LINK : MEMBER_SYMLINK;
    else if (archive_entry_filetype(entry) == AE_IFREG)
        ret->kind = MEMBER_FILE;
    else if (archive_entry_filetype(entry) == AE_IFDIR)
        ret->kind = MEMBER_FOLDER;
    /* In a tar file, passing over a member costs as much as reading it. */
    return stream->zip || archive_entry_sparse_count(entry) || pay_for_member(stream);
}

bool stream_next(struct stream *stream, struct member *ret)
{
    if (has_failed(stream))
        return false;
    char *previous = stream->name;
    stream->name = NULL;
    leave_member(stream);
    stream->name = previous;
    struct archive_entry *entry;
    int status = archive_read_next_header(stream->archive, &entry);
    if (status == ARCHIVE_EOF && !stream->zip)
        finish_tar(stream);
    if (status == ARCHIVE_EOF)
        return false;
    /* A warning is about the character set of a name. */
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
        return damaged(stream, archive_error_string(stream->archive));
    if (++stream->account->entries > INPUT_ENTRY_LIMIT)
        return past_limit(stream, "it holds more than", INPUT_ENTRY_LIMIT, "entries");
    return describe(stream, entry, ret);
}

struct cursor stream_head(struct stream *stream)
{
    for (ssize_t got = 1; !stream->has_head && got > 0; stream->head_size += (size_t)got) {
        size_t room = sizeof stream->head - stream->head_size;
        got = room ? unpack(stream, stream->head + stream->head_size, room) : 0;
        if (got < 0)
            break;
    }
    stream->has_head = true;
    return cursor_over(stream->head, stream->head_size);
}

char *stream_text(struct stream *stream, size_t limit)
{
    if (stream->size > limit)
        return NULL;
    char *text = or_exit(calloc(1, stream->size + 2));
    size_t length = 0;
    for (ssize_t got;
         (got = read_member(stream, (uint8_t *)text + length, stream->size + 1 - length)) > 0;)
        length += (size_t)got;
    return text;
}

/* In memory if no folder can be written to. */
static int create_spool(void)
{
    const char *folder = getenv("TMPDIR");
    int fd = open(folder && *folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd >= 0 ? fd : (int)syscall(SYS_memfd_create, "kimg", 0);
}

bool stream_spool(struct stream *stream, struct source *ret)
{
    if (stream->size > STREAM_MEMBER_LIMIT)
        return past_limit(stream, "a member unpacks to more than", STREAM_MEMBER_LIMIT >> 30,
                          "GiB");
    stream->spool = create_spool();
    int error = stream->spool < 0 ? errno : 0;
    uint8_t *buffer = or_exit(malloc(BLOCK_SIZE));
    for (ssize_t got; !error && (got = read_member(stream, buffer, BLOCK_SIZE)) > 0;)
        error = write_quietly(stream->spool, buffer, (size_t)got);
    if (error)
        input_file_fail(stream->account->archive, INPUT_UNREADABLE,
                        "cannot keep a temporary copy of %.200s: %s (TMPDIR chooses the folder)",
                        stream->name, strerror(error));
    free(buffer);
    *ret = source_of_fd(stream->spool, stream->taken);
    return !has_failed(stream);
}
