/*
 * An archive reader goes through an archive of any format member by member. Its limits guard
 * against decompression bombs, and apply to an archive on disk together with all archives nested in
 * it.
 */
#pragma once

#include "cli/input/input_file.h"

#include <stdio.h>

#define ARCHIVE_NAME_LIMIT 65536
#define ARCHIVE_NAMES_LIMIT (512ULL << 20)
#define ARCHIVE_DEPTH_LIMIT 4
/* An archive may unpack to the base limit plus this ratio times its size. Deflate reaches 1032. */
#define ARCHIVE_BASE_LIMIT (1ULL << 30)
#define ARCHIVE_RATIO_LIMIT 1100
/* A member counts before its bytes arrive, so a stream is credited with this many. */
#define ARCHIVE_STREAM_CREDIT (64ULL << 20)

/*
 * A task is the reading of one file, with all archives nested in it. Errors are recorded in
 * `archive`, and the first one stops all of its readers.
 */
struct archive_task {
    struct input_file *archive;
    const struct file_visitor *visitor;
    uint64_t bytes_left; /* of this file, for the progress line */
    uint64_t total;      /* the bytes of all files */
    FILE *stream;        /* If it is set, the outermost archive is a tar that goes on in it. */
    bool is_layout;      /* The outermost archives are the layers in a folder. */
    uint64_t size;       /* of the file or the folder */
    /* These start at zero. */
    uint64_t unpacked, entries, name_bytes;
};

/* Tells the visitor that more bytes were read. */
void archive_task_advance(struct archive_task *task, uint64_t bytes);

enum archive_member_kind {
    ARCHIVE_MEMBER_FILE,
    ARCHIVE_MEMBER_FOLDER,
    ARCHIVE_MEMBER_HARD_LINK,
    ARCHIVE_MEMBER_SYMLINK,
    ARCHIVE_MEMBER_OTHER,
};

/* The strings of a member are valid until the next call of archive_reader_next. */
struct archive_member {
    const char *name;   /* without "./" before it or "/" after it */
    const char *target; /* of a link, trimmed as the name is */
    enum archive_member_kind kind;
    uint64_t size;
};

struct archive_reader;

/*
 * Opens `file`, or if that is NULL the current member of `parent`, as a tar archive and without
 * copying it. The outermost archive has no parent. Never returns NULL: an error goes to the task.
 */
struct archive_reader *archive_reader_create(struct archive_task *task,
                                             struct archive_reader *parent,
                                             const struct source *file);
void archive_reader_destroy(struct archive_reader *reader);

/* Moves to the next member. Returns false at the end, or after any error. */
bool archive_reader_next(struct archive_reader *reader, struct archive_member *ret);

/* Returns the first bytes of the current member, without consuming them. */
struct cursor archive_reader_head(struct archive_reader *reader);

/* Returns the current member as a string to free, or NULL if it is larger than `limit`. */
char *archive_reader_text(struct archive_reader *reader, size_t limit);

/* Copies the current member to an unnamed temporary file, which lasts until the next member. */
bool archive_reader_extract(struct archive_reader *reader, struct source *ret);

/*
 * Appends to a temporary file, which is created if `file->fd` is -1. It has no name, so nothing is
 * left behind. It is in TMPDIR, or else in memory. `owner` gets any error, which mentions `what`.
 */
void temporary_file_add(struct source *file, struct cursor bytes, struct input_file *owner,
                        const char *what);
