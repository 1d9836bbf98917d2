/* Reads a ZIP or tar archive member by member, within limits that hold for all nested in it. */
#pragma once

#include "probe/cli/input/input_file.h"

#define STREAM_MEMBER_LIMIT (8ULL << 30)
#define STREAM_NAME_LIMIT 65536
#define STREAM_NAMES_LIMIT (512ULL << 20)
#define STREAM_DEPTH_LIMIT 4
/* All that is unpacked may be this much, plus this many times the archive. Deflate reaches 1032. */
#define STREAM_FREE_BYTES (1ULL << 30)
#define STREAM_RATIO_LIMIT 1100

/* Shared by an archive on disk and all inside it. Once `archive` has a trouble, all reading ends.
 */
struct stream_account {
    struct input_file *archive;
    uint64_t size, unpacked, entries, name_bytes;
    void (*advance)(void *context, uint64_t bytes);
    void *context;
};

enum member_kind {
    MEMBER_FILE,
    MEMBER_FOLDER,
    MEMBER_HARD_LINK,
    MEMBER_SYMLINK,
    MEMBER_OTHER,
};

/* Valid until the next member is asked for. */
struct member {
    const char *name;   /* without "./" before it or "/" after it */
    const char *target; /* of a link; for a hard link, trimmed as the name is */
    enum member_kind kind;
    uint64_t size;
};

struct stream;

/* These never return NULL. `parent` is NULL for the archive on disk. */
struct stream *stream_create(const struct source *file, struct stream *parent,
                             struct stream_account *account);
/* Over the tar archive that is the current member of `parent`, without a copy. */
struct stream *stream_create_nested(struct stream *parent);
void stream_destroy(struct stream *stream);

/* False at the end, or after any trouble. */
bool stream_next(struct stream *stream, struct member *ret);

/* The current member's first bytes. They remain part of what the next two give. */
struct cursor stream_head(struct stream *stream);

/* The current member with a NUL after it, to be freed; NULL if it is larger than `limit`. */
char *stream_text(struct stream *stream, size_t limit);

/* Copies the current member to a file that has no name and lasts until the next member. */
bool stream_spool(struct stream *stream, struct source *ret);
