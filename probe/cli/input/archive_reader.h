/* Reads a ZIP or tar archive member by member, within limits that hold for all nested in it. */
#pragma once

#include "probe/cli/input/input_file.h"

#define ARCHIVE_MEMBER_LIMIT (8ULL << 30)
#define ARCHIVE_NAME_LIMIT 65536
#define ARCHIVE_NAMES_LIMIT (512ULL << 20)
#define ARCHIVE_DEPTH_LIMIT 4
/* All that is unpacked may be this much, plus this many times the archive. Deflate reaches 1032. */
#define ARCHIVE_BASE_LIMIT (1ULL << 30)
#define ARCHIVE_RATIO_LIMIT 1100

/* Shared by an archive on disk and all inside it. Once `archive` has a trouble, all reading ends.
 */
struct archive_budget {
    struct input_file *archive;
    uint64_t size, unpacked, entries, name_bytes;
    void (*advance)(void *context, uint64_t bytes);
    void *context;
};

enum archive_member_kind {
    ARCHIVE_MEMBER_FILE,
    ARCHIVE_MEMBER_FOLDER,
    ARCHIVE_MEMBER_HARD_LINK,
    ARCHIVE_MEMBER_SYMLINK,
    ARCHIVE_MEMBER_OTHER,
};

/* Valid until the next member is asked for. */
struct archive_member {
    const char *name;   /* without "./" before it or "/" after it */
    const char *target; /* of a link; for a hard link, trimmed as the name is */
    enum archive_member_kind kind;
    uint64_t size;
};

struct archive_reader;

/* These never return NULL. `parent` is NULL for the archive on disk. */
struct archive_reader *archive_reader_create(const struct source *file,
                                             struct archive_reader *parent,
                                             struct archive_budget *budget);
/* Over the tar archive that is the current member of `parent`, without a copy. */
struct archive_reader *archive_reader_create_nested(struct archive_reader *parent);
void archive_reader_destroy(struct archive_reader *reader);

/* False at the end, or after any trouble. */
bool archive_reader_next(struct archive_reader *reader, struct archive_member *ret);

/* The current member's first bytes. They remain part of what the next two give. */
struct cursor archive_reader_head(struct archive_reader *reader);

/* The current member with a NUL after it, to be freed; NULL if it is larger than `limit`. */
char *archive_reader_text(struct archive_reader *reader, size_t limit);

/* Copies the current member to a file that has no name and lasts until the next member. */
bool archive_reader_extract(struct archive_reader *reader, struct source *ret);
