#include "shim/jit/cache.h"

#include "base/array.h"
#include "base/files.h"
#include "base/io.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* With GCC 14 and -Og, xxHash fails to compile unless its forced inlining is turned off. */
#define XXH_NO_INLINE_HINTS 1
#define XXH_INLINE_ALL
#include <xxhash.h>

#define CACHE_LIMIT (256LL << 20)

struct cache_key cache_key(const struct cursor *parts, size_t count)
{
    XXH128_hash_t hash = {0};
    for (size_t i = 0; i < count; i++) {
        XXH128_hash_t pair[] = {hash, XXH3_128bits(parts[i].bytes, parts[i].size)};
        hash = XXH3_128bits(pair, sizeof pair);
    }
    struct cache_key key;
    snprintf(key.name, sizeof key.name, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return key;
}

/* The checksum covers the name too, so that a renamed entry is not taken for another. */
static struct cache_key checksum(const struct cache_key *key, struct cursor contents)
{
    return cache_key((struct cursor[]){cursor_over(key, sizeof *key), contents}, 2);
}

/* Entries are code that will run, so a folder that others can write to is not used. */
static char *find_folder(bool create)
{
    const char *base = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    char *folder = NULL;
    if (base && *base == '/')
        folder = string_printf("%s/kimgshim/jit/", base);
    else if (home && *home == '/')
        folder = string_printf("%s/.cache/kimgshim/jit/", home);
    if (folder && create)
        make_parent_folders(folder, 0700);
    struct stat status;
    if (folder && stat(folder, &status) == 0 && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)))
        return folder;
    free(folder);
    return NULL;
}

bool cache_get(const struct cache_key *key, struct blob *ret)
{
    *ret = (struct blob){0};
    AUTO_FREE char *folder = find_folder(false);
    AUTO_FREE char *path = folder ? string_printf("%s%s", folder, key->name) : NULL;
    OPENED_FILE(file);
    if (!path || !source_open(path, &file) || file.size > CACHE_LIMIT ||
        source_load(&file, 0, file.size, ret) != READ_OK)
        return false;
    const uint8_t *stored = cursor_take(&ret->data, sizeof(struct cache_key));
    ret->data = cursor_slice(ret->data, ret->data.pos, cursor_left(&ret->data));
    bool found = stored && memcmp(stored, checksum(key, ret->data).name, sizeof *key) == 0;
    if (found)
        futimens(file.fd, NULL);
    return found;
}

struct cache_listing {
    const char *folder;
    struct cache_file {
        char *path;
        long long size;
        time_t used;
    } * files;
    size_t count;
    long long total;
};

static bool add_file(void *context, const char *name)
{
    struct cache_listing *listing = context;
    struct cache_file file = {.path = string_printf("%s%s", listing->folder, name)};
    struct stat status;
    if (file.path && lstat(file.path, &status) == 0) {
        /* Most entries are tiny, and each still takes a block. */
        file.size = status.st_size + status.st_blksize;
        file.used = status.st_mtime;
        listing->total += file.size;
    }
    if (!file.size || !APPEND(listing->files, listing->count, file))
        free(file.path);
    return true;
}

static int by_last_use(const void *left, const void *right)
{
    time_t a = ((const struct cache_file *)left)->used,
           b = ((const struct cache_file *)right)->used;
    return (a > b) - (a < b);
}

static void trim(const char *folder)
{
    struct cache_listing listing = {.folder = folder};
    folder_each(folder, add_file, &listing);
    SORT(listing.files, listing.count, by_last_use);
    for (size_t i = 0; i < listing.count; i++) {
        if (listing.total > CACHE_LIMIT)
            unlink(listing.files[i].path);
        listing.total -= listing.files[i].size;
        free(listing.files[i].path);
    }
    free(listing.files);
}

void cache_put(const struct cache_key *key, struct cursor contents)
{
    AUTO_FREE char *folder = contents.size < CACHE_LIMIT / 2 ? find_folder(true) : NULL;
    AUTO_FREE char *path = folder ? string_printf("%s%s", folder, key->name) : NULL;
    AUTO_FREE char *draft = path ? string_printf("%s.XXXXXX", path) : NULL;
    int fd = draft ? mkostemp(draft, O_CLOEXEC) : -1;
    if (fd >= 0) {
        bool written = write_quietly(fd, checksum(key, contents).name, sizeof *key) == 0 &&
                       write_quietly(fd, contents.bytes, contents.size) == 0;
        if (close(fd) != 0 || !written || rename(draft, path) != 0)
            unlink(draft);
        trim(folder);
    }
}
