#include "cli/input/archive/archive_reader.h"

#include "base/io.h"
#include "cli/common/alloc.h"
#include "cli/input/archive/squashfs.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <sys/param.h>
#include <unistd.h>

#define TEMPORARY_FILE_LIMIT (8ULL << 30)

enum {
    BLOCK_SIZE = 1 << 17,
    SMALL_BLOCK_SIZE = 1 << 12,

    ZIP_HEADER_SIZE = 30,
    /* Writers add few extra fields to a name, so this finds the header of any usual member. */
    ZIP_HEADER_SEARCH_SIZE = 1024,
    ZIP_ENCRYPTED = 1,
    ZIP_CRC_FOLLOWS_DATA = 8,
    ZIP_DEFLATE = 8,
};

/* A gzip file is any number of parts, each with a header and a checksum. A ZIP member is one. */
enum inflate_stage {
    BETWEEN_PARTS,
    IN_HEADER,
    IN_DATA,
};

/*
 * ISA-L unpacks gzip files and deflated ZIP members. It is several times as fast as the zlib in
 * libarchive, which also does not check gzip's CRC.
 */
struct inflater {
    struct inflate_state state;
    enum inflate_stage stage;
    struct isal_gzip_header gzip_header;
    uint16_t zip_flags;
    uint32_t zip_crc;
    uint64_t position; /* in the file */
    uint8_t packed[BLOCK_SIZE];
};

struct archive_reader {
    struct archive_task *task;
    struct archive *archive;
    struct squashfs *squashfs; /* If it is set, it gives the members in place of `archive`. */
    unsigned depth;
    bool zip, gzip;
    /* The input is the current member of `parent` if that is set, or else `file`, then `stream`. */
    struct archive_reader *parent;
    struct source file;
    FILE *stream;
    uint64_t position; /* libarchive's, in `file` */
    uint8_t block[BLOCK_SIZE];
    struct inflater inflater;
    /* The remaining fields describe the current member. */
    char *name, *target;
    uint64_t size, taken;
    bool counted, deflated; /* A deflated member is read by `inflater`. */
    bool skips_freely;      /* It is sparse or in a ZIP file, so it counts only if it is read. */
    uint8_t head[FILETYPE_HEAD_SIZE];
    size_t head_size, head_given;
    struct source extracted;
};

static bool has_failed(const struct archive_reader *reader)
{
    return reader->task->archive->error;
}

static bool damaged(struct archive_reader *reader, const char *why)
{
    input_file_fail(reader->task->archive, INPUT_DAMAGED,
                    "the archive is cut off or damaged%s%.200s (%s)", reader->name ? " at " : "",
                    reader->name ? reader->name : "", why ? why : "no detail");
    return false;
}

static bool past_limit(struct archive_reader *reader, const char *what, uint64_t limit,
                       const char *unit)
{
    input_file_fail(reader->task->archive, INPUT_UNREADABLE, "%s the limit of %llu %s", what,
                    (unsigned long long)limit, unit);
    return false;
}

static bool count_unpacked(struct archive_reader *reader, uint64_t bytes)
{
    struct archive_task *task = reader->task;
    uint64_t limit = ARCHIVE_BASE_LIMIT + ARCHIVE_RATIO_LIMIT * task->size;
    if (bytes > limit - task->unpacked)
        return past_limit(reader, "it unpacks to more than", limit >> 20, "MiB for its size");
    task->unpacked += bytes;
    return true;
}

/* Counts the member's declared size before unpacking it, so that a bomb is refused at once. */
static bool count_member(struct archive_reader *reader)
{
    bool counted = reader->counted;
    reader->counted = true;
    return counted || count_unpacked(reader, reader->size);
}

void archive_task_advance(struct archive_task *task, uint64_t bytes)
{
    bytes = MIN(bytes, task->bytes_left);
    task->bytes_left -= bytes;
    if (bytes && task->visitor->advance)
        task->visitor->advance(task->visitor->context, bytes, task->total);
}

/* The functions that read return the number of bytes, which is 0 at the end or at an error. */
static size_t read_member(struct archive_reader *reader, uint8_t *buffer, size_t size);

/* Reads a block of the archive itself. */
static size_t read_input(struct archive_reader *reader, uint64_t *position, uint8_t *block)
{
    if (reader->parent)
        return read_member(reader->parent, block, BLOCK_SIZE);
    /* Most seeks in a ZIP file lead to a small member, or to one of which only the head is read. */
    size_t size = reader->zip && reader->taken < BLOCK_SIZE ? SMALL_BLOCK_SIZE : BLOCK_SIZE;
    bool failed;
    if (*position == reader->file.size && reader->stream) {
        size = fread(block, 1, size, reader->stream);
        failed = ferror(reader->stream);
        reader->task->size += size;
    } else {
        size = MIN(size, reader->file.size - *position);
        failed = !source_copy(&reader->file, *position, size, block);
        *position += size;
    }
    if (failed)
        input_file_fail(reader->task->archive, INPUT_UNREADABLE, "reading it failed");
    archive_task_advance(reader->task, reader->depth ? 0 : size);
    return failed ? 0 : size;
}

/* ISA-L forgets a gzip header that it reads by itself, if that is split over two blocks. */
static int inflate_step(struct inflater *inflater)
{
    struct inflate_state *state = &inflater->state;
    if (inflater->stage == BETWEEN_PARTS) {
        for (; state->avail_in && *state->next_in == 0; state->avail_in--) /* padding */
            state->next_in++;
        if (!state->avail_in)
            return ISAL_DECOMP_OK;
        isal_inflate_reset(state);
        isal_gzip_header_init(&inflater->gzip_header);
        inflater->stage = IN_HEADER;
    }
    if (inflater->stage == IN_HEADER) {
        int status = isal_read_gzip_header(state, &inflater->gzip_header);
        if (status != ISAL_DECOMP_OK)
            return status == ISAL_END_INPUT ? ISAL_DECOMP_OK : status;
        state->crc_flag = ISAL_GZIP_NO_HDR_VER;
        inflater->stage = IN_DATA;
    }
    int status = isal_inflate(state);
    if (state->block_state == ISAL_BLOCK_FINISH)
        inflater->stage = BETWEEN_PARTS;
    return status;
}

static bool zip_crc_matches(const struct inflater *inflater, const struct source *file)
{
    const struct inflate_state *state = &inflater->state;
    if (!(inflater->zip_flags & ZIP_CRC_FOLLOWS_DATA))
        return state->crc == inflater->zip_crc;
    /* ISA-L reads ahead by some bits. The record's signature is optional. */
    uint64_t end = inflater->position - state->avail_in - (uint64_t)state->read_in_length / 8;
    uint8_t buffer[8];
    struct cursor c = source_peek(file, end, sizeof buffer, buffer);
    cursor_accept(&c, "PK\7\10");
    return cursor_u32(&c) == state->crc && !c.failed;
}

static size_t read_inflated(struct archive_reader *reader, uint8_t *buffer, size_t size)
{
    struct inflater *inflater = &reader->inflater;
    struct inflate_state *state = &inflater->state;
    bool zip = reader->zip;
    state->next_out = buffer;
    state->avail_out = (uint32_t)size;
    while (state->avail_out == size && !has_failed(reader) &&
           !(zip && inflater->stage == BETWEEN_PARTS)) {
        if (!state->avail_in) {
            state->next_in = inflater->packed;
            state->avail_in = (uint32_t)read_input(reader, &inflater->position, inflater->packed);
        }
        bool starved = !state->avail_in;
        if (starved && inflater->stage == BETWEEN_PARTS)
            break;
        int status = inflate_step(inflater);
        bool finished = inflater->stage == BETWEEN_PARTS;
        if (status == ISAL_INCORRECT_CHECKSUM)
            damaged(reader, "its gzip checksum is wrong");
        else if (status != ISAL_DECOMP_OK)
            damaged(reader,
                    zip ? "its compressed data does not unpack" : "its gzip data does not unpack");
        else if (starved && state->avail_out == size && !finished)
            damaged(reader, zip ? "its compressed data ends early" : "its gzip data ends early");
        else if (zip && finished && !zip_crc_matches(inflater, &reader->file))
            damaged(reader, "its checksum is wrong");
    }
    return has_failed(reader) ? 0 : size - state->avail_out;
}

static size_t unpack(struct archive_reader *reader, uint8_t *buffer, size_t size)
{
    if (has_failed(reader))
        return 0;
    ssize_t got = reader->squashfs   ? (ssize_t)squashfs_read(reader->squashfs, buffer, size)
                  : reader->deflated ? (ssize_t)read_inflated(reader, buffer, size)
                                     : archive_read_data(reader->archive, buffer, size);
    if (got < 0)
        damaged(reader, archive_error_string(reader->archive));
    else if ((reader->taken += (uint64_t)got) > reader->size)
        damaged(reader, "a member is larger than declared");
    else if (reader->deflated && reader->inflater.stage == BETWEEN_PARTS &&
             reader->taken < reader->size)
        damaged(reader, "a member is smaller than declared");
    return has_failed(reader) ? 0 : (size_t)got;
}

static size_t read_member(struct archive_reader *reader, uint8_t *buffer, size_t size)
{
    size_t left = reader->head_size - reader->head_given;
    if (!count_member(reader) || !left)
        return unpack(reader, buffer, size);
    size = MIN(size, left);
    memcpy(buffer, reader->head + reader->head_given, size);
    reader->head_given += size;
    return size;
}

static la_ssize_t on_read(UNUSED struct archive *archive, void *context, const void **bytes_ret)
{
    struct archive_reader *reader = context;
    *bytes_ret = reader->block;
    size_t size = reader->gzip ? read_inflated(reader, reader->block, BLOCK_SIZE)
                               : read_input(reader, &reader->position, reader->block);
    return has_failed(reader) ? -1 : (la_ssize_t)size;
}

static la_int64_t on_seek(UNUSED struct archive *archive, void *context, la_int64_t offset,
                          int whence)
{
    struct archive_reader *reader = context;
    uint64_t base = whence == SEEK_END ? reader->file.size : reader->position;
    uint64_t position = (whence == SEEK_SET ? 0 : base) + (uint64_t)offset;
    if (position > reader->file.size)
        return ARCHIVE_FATAL;
    reader->position = position;
    return (la_int64_t)position;
}

static void support_formats(const struct archive_reader *reader)
{
    struct archive *archive = reader->archive;
    if (reader->zip) {
        /* Only the central directory shows that a ZIP file is whole. */
        archive_read_support_format_zip_seekable(archive);
        archive_read_set_seek_callback(archive, on_seek);
        return;
    }
    archive_read_support_format_tar(archive);
    /* Without this, whatever follows the first end mark would be skipped in silence. */
    if (!reader->parent && !reader->task->is_layout)
        archive_read_set_options(archive, "tar:read_concatenated_archives");
    archive_read_support_format_ar(archive);
    archive_read_support_format_cpio(archive);
    archive_read_support_filter_rpm(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_lzma(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
}

struct archive_reader *archive_reader_create(struct archive_task *task,
                                             struct archive_reader *parent,
                                             const struct source *file)
{
    struct archive_reader *reader = NEW_OR_EXIT(struct archive_reader);
    reader->task = task;
    reader->archive = or_exit(archive_read_new());
    reader->depth = parent ? parent->depth + 1 : 0;
    reader->parent = file ? NULL : parent;
    reader->file = file ? *file : source_of_memory(NULL, 0);
    reader->stream = parent ? NULL : task->stream;
    reader->extracted.fd = -1;
    struct cursor head =
        reader->parent ? archive_reader_head(parent)
                       : source_peek_most(&reader->file, 0, sizeof reader->head, reader->head);
    enum filetype type = filetype_of_head(head);
    reader->zip = type == FILE_ZIP;
    reader->gzip = cursor_accept(&head, "\x1f\x8b");
    isal_inflate_init(&reader->inflater.state);
    support_formats(reader);
    if (reader->depth >= ARCHIVE_DEPTH_LIMIT)
        past_limit(reader, "its archives are nested deeper than", ARCHIVE_DEPTH_LIMIT, "levels");
    else if (type == FILE_SQUASHFS && file)
        reader->squashfs = squashfs_create(file, task->archive);
    else if (archive_read_open(reader->archive, reader, NULL, on_read, NULL) != ARCHIVE_OK)
        damaged(reader, reader->zip ? "the directory at the end of the ZIP file is missing"
                                    : archive_error_string(reader->archive));
    return reader;
}

void archive_reader_destroy(struct archive_reader *reader)
{
    if (reader->squashfs)
        squashfs_destroy(reader->squashfs);
    archive_read_free(reader->archive);
    source_close(&reader->extracted);
    free(reader->name);
    free(reader->target);
    free(reader);
}

/*
 * Reads on to the end, because the checksums follow the last member. Only the outermost archive
 * must have tar's end mark, since some tools omit it from an image's layers.
 */
static void finish_tar(struct archive_reader *reader)
{
    struct archive *archive = reader->archive;
    la_int64_t mark = archive_filter_bytes(archive, 0) - archive_read_header_position(archive);
    bool is_tar = (archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
    if (is_tar && mark < TAR_BLOCK_SIZE && reader->depth == 0 && !reader->task->is_layout)
        damaged(reader, "the mark that ends a tar file is missing");
    const void *bytes;
    for (ssize_t got; (got = on_read(archive, reader, &bytes)) > 0;) {
        if (!count_unpacked(reader, (uint64_t)got))
            break;
    }
}

/* Returns a copy of `name` without a leading "./" or "/" and without trailing slashes. */
static char *trim_name(const char *name)
{
    while (name[0] == '/' || (name[0] == '.' && (name[1] == '/' || !name[1])))
        name++;
    size_t length = strlen(name);
    while (length && name[length - 1] == '/')
        length--;
    return or_exit(strndup(name, length));
}

/* libarchive tells neither the checksum nor where a member's header is, only where that ends. */
static bool start_deflated(struct archive_reader *reader)
{
    struct inflater *inflater = &reader->inflater;
    inflater->position = (uint64_t)archive_filter_bytes(reader->archive, 0);
    size_t size = MIN(inflater->position, ZIP_HEADER_SEARCH_SIZE);
    struct cursor before =
        source_peek(&reader->file, inflater->position - size, size, inflater->packed);
    for (size_t length = ZIP_HEADER_SIZE; length <= size; length++) {
        struct cursor c = cursor_slice(before, size - length, length);
        if (!cursor_accept(&c, "PK\3\4"))
            continue;
        cursor_u16(&c); /* version */
        inflater->zip_flags = cursor_u16(&c);
        uint16_t method = cursor_u16(&c);
        cursor_u32(&c); /* time and date */
        inflater->zip_crc = cursor_u32(&c);
        cursor_u64(&c); /* the two sizes */
        size_t name_size = cursor_u16(&c), extra_size = cursor_u16(&c);
        if (name_size + extra_size == cursor_left(&c) && method == ZIP_DEFLATE &&
            !(inflater->zip_flags & ZIP_ENCRYPTED)) {
            isal_inflate_init(&inflater->state);
            inflater->state.crc_flag = ISAL_GZIP_NO_HDR;
            inflater->stage = IN_DATA;
            return true;
        }
    }
    return false;
}

/* Gives libarchive's next member, with the names as they are stored. */
static bool read_header(struct archive_reader *reader, struct archive_member *ret)
{
    struct archive_entry *entry;
    int status = archive_read_next_header(reader->archive, &entry);
    if (status == ARCHIVE_EOF && !reader->zip)
        finish_tar(reader);
    if (status == ARCHIVE_EOF)
        return false;
    /* ARCHIVE_WARN concerns a name's character set, or headers that disagree with the directory. */
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
        return damaged(reader, archive_error_string(reader->archive));
    reader->deflated = reader->zip && status == ARCHIVE_OK && start_deflated(reader);
    reader->skips_freely = reader->zip || archive_entry_sparse_count(entry);
    const char *name = archive_entry_pathname(entry) ?: archive_entry_pathname_utf8(entry);
    const char *hard = archive_entry_hardlink(entry), *soft = archive_entry_symlink(entry);
    *ret =
        (struct archive_member){name ?: "(a name that is not text)", hard ?: soft,
                                ARCHIVE_MEMBER_OTHER, (uint64_t)MAX(archive_entry_size(entry), 0)};
    if (hard || soft)
        ret->kind = hard ? ARCHIVE_MEMBER_HARD_LINK : ARCHIVE_MEMBER_SYMLINK;
    else if (archive_entry_filetype(entry) == AE_IFREG)
        ret->kind = ARCHIVE_MEMBER_FILE;
    else if (archive_entry_filetype(entry) == AE_IFDIR)
        ret->kind = ARCHIVE_MEMBER_FOLDER;
    return true;
}

bool archive_reader_next(struct archive_reader *reader, struct archive_member *ret)
{
    source_close(&reader->extracted);
    reader->extracted.fd = -1;
    reader->taken = reader->head_size = reader->head_given = 0;
    if (has_failed(reader) ||
        !(reader->squashfs ? squashfs_next(reader->squashfs, ret) : read_header(reader, ret)))
        return false;
    size_t length = strlen(ret->name);
    if (++reader->task->entries > INPUT_ENTRY_LIMIT)
        return past_limit(reader, "it holds more than", INPUT_ENTRY_LIMIT, "entries");
    if (length > ARCHIVE_NAME_LIMIT)
        return past_limit(reader, "a name in it is longer than", ARCHIVE_NAME_LIMIT, "bytes");
    if ((reader->task->name_bytes += length) > ARCHIVE_NAMES_LIMIT)
        return past_limit(reader, "its names exceed", ARCHIVE_NAMES_LIMIT >> 20, "MiB");
    free(reader->name);
    free(reader->target);
    ret->name = reader->name = trim_name(ret->name);
    ret->target = reader->target = trim_name(ret->target ?: "");
    reader->size = ret->size;
    /* An uncompressed stream has to deliver every byte that it declares, so that is no bomb. */
    reader->counted = !reader->skips_freely && reader->stream && !reader->gzip &&
                      archive_filter_count(reader->archive) == 1;
    /* In a tar file, skipping a member costs as much as reading it, so count it here. */
    return reader->skips_freely || count_member(reader);
}

struct cursor archive_reader_head(struct archive_reader *reader)
{
    for (size_t got = 1; got && reader->head_size < sizeof reader->head; reader->head_size += got)
        got = unpack(reader, reader->head + reader->head_size,
                     sizeof reader->head - reader->head_size);
    return cursor_over(reader->head, reader->head_size);
}

char *archive_reader_text(struct archive_reader *reader, size_t limit)
{
    if (reader->size > limit)
        return NULL;
    uint8_t *text = or_exit(calloc(1, reader->size + 2));
    for (size_t length = 0, got = 1; got; length += got)
        got = read_member(reader, text + length, reader->size + 1 - length);
    return (char *)text;
}

void temporary_file_add(struct source *file, struct cursor bytes, struct input_file *owner,
                        const char *what)
{
    const char *folder = getenv("TMPDIR");
    if (file->fd < 0)
        *file = source_of_fd(
            open(folder && *folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600), 0);
    if (file->fd < 0)
        file->fd = memory_file(cursor_over("", 0));
    file->size += bytes.size;
    int error = file->fd < 0 ? errno
                : file->size > TEMPORARY_FILE_LIMIT
                    ? EFBIG
                    : write_quietly(file->fd, bytes.bytes, bytes.size);
    if (error)
        input_file_fail(owner, INPUT_UNREADABLE,
                        "cannot keep a temporary copy of %.200s: %s (TMPDIR chooses the folder)",
                        what, strerror(error));
}

bool archive_reader_extract(struct archive_reader *reader, struct source *ret)
{
    if (reader->size > TEMPORARY_FILE_LIMIT)
        return past_limit(reader, "a member unpacks to more than", TEMPORARY_FILE_LIMIT >> 30,
                          "GiB");
    uint8_t *buffer = or_exit(malloc(BLOCK_SIZE));
    for (size_t got = 1; got;) {
        got = read_member(reader, buffer, BLOCK_SIZE);
        temporary_file_add(&reader->extracted, cursor_over(buffer, got), reader->task->archive,
                           reader->name);
    }
    free(buffer);
    *ret = reader->extracted;
    return !has_failed(reader);
}
