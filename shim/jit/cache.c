#include "shim/jit/cache.h"

#include "base/array.h"
#include "base/files.h"
#include "shim/process/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* Also covers the name, so that an entry cannot stand in for another. */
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
    char *folder = find_folder(false);
    char *path = folder ? string_printf("%s%s", folder, key->name) : NULL;
    struct source file;
    bool found = false;
    if (path && source_open(path, &file)) {
        if (file.size <= CACHE_LIMIT && source_load(&file, 0, file.size, ret) == READ_OK) {
            const uint8_t *stored = cursor_take(&ret->data, sizeof(struct cache_key));
            ret->data = cursor_slice(ret->data, ret->data.pos, cursor_left(&ret->data));
            found = stored && memcmp(stored, checksum(key, ret->data).name, sizeof *key) == 0;
        }
        if (found)
            futimens(file.fd, NULL);
        close(file.fd);
    }
    free(path);
    free(folder);
    return found;
}

struct stock {
    const char *folder;
    struct item {
        char *path;
        long long size;
        time_t used;
    } * items;
    size_t count;
    long long total;
};

static bool add_item(void *context, const char *name)
{
    struct stock *stock = context;
    struct item *items = array_grow(stock->items, stock->count, sizeof *items);
    if (!items)
        return false;
    stock->items = items;
    char *path = string_printf("%s%s", stock->folder, name);
    struct stat status;
    if (!path || lstat(path, &status) != 0) {
        free(path);
        return true;
    }
    /* Most entries are tiny, and each still takes a block. */
    items[stock->count] = (struct item){path, status.st_size + status.st_blksize, status.st_mtime};
    stock->total += items[stock->count++].size;
    return true;
}

static int by_last_use(const void *left, const void *right)
{
    time_t a = ((const struct item *)left)->used, b = ((const struct item *)right)->used;
    return (a > b) - (a < b);
}

static void trim(const char *folder)
{
    struct stock stock = {.folder = folder};
    folder_each(folder, add_item, &stock);
    if (stock.count)
        qsort(stock.items, stock.count, sizeof *stock.items, by_last_use);
    for (size_t i = 0; i < stock.count; i++) {
        if (stock.total > CACHE_LIMIT)
            unlink(stock.items[i].path);
        stock.total -= stock.items[i].size;
        free(stock.items[i].path);
    }
    free(stock.items);
}

void cache_put(const struct cache_key *key, struct cursor contents)
{
    char *folder = contents.size < CACHE_LIMIT / 2 ? find_folder(true) : NULL;
    char *path = folder ? string_printf("%s%s", folder, key->name) : NULL;
    char *draft = path ? string_printf("%s.XXXXXX", path) : NULL;
    int fd = draft ? mkostemp(draft, O_CLOEXEC) : -1;
    if (fd >= 0) {
        bool written = write_quietly(fd, checksum(key, contents).name, sizeof *key) == 0 &&
                       write_quietly(fd, contents.bytes, contents.size) == 0;
        if (close(fd) != 0 || !written || rename(draft, path) != 0)
            unlink(draft);
        trim(folder);
    }
    free(draft);
    free(path);
    free(folder);
}
