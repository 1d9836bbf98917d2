#include "probe/package/rpm.h"

#include "base/files.h"
#include "base/source.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    TAG_NAME = 1000,
    TAG_VERSION = 1001,
    TAG_RELEASE = 1002,
    TAG_DIRINDEXES = 1116,
    TAG_BASENAMES = 1117,
    TAG_DIRNAMES = 1118,
    INDEX_ENTRY_SIZE = 16,
    HEADER_SIZE_LIMIT = 64 << 20,

    SQLITE_INTERIOR = 5,
    SQLITE_LEAF = 13,
    SQLITE_DEPTH_LIMIT = 8,

    BDB_HASH_MAGIC = 0x061561,
    BDB_OLD_HASH_PAGE = 2,
    BDB_HASH_PAGE = 13,
    BDB_NEXT = 16,
    BDB_DATA = 26,
    BDB_ITEM_SIZE = 12,
    BDB_ITEM_ON_OTHER_PAGES = 3,

    NDB_SLOT_PAGE_SIZE = 4096,
    NDB_FIRST_SLOT = 32,
    NDB_BLOCK_SIZE = 16,
};

struct rpm_query {
    struct source file;
    const char *path;
    struct package *ret;
    bool is_sqlite;
    uint32_t page_size;
    uint64_t bytes_left; /* bounds the work if pages form a cycle or rows overlap */
};

static uint32_t big_endian(struct cursor *c, size_t size)
{
    return __builtin_bswap32((uint32_t)cursor_uint(c, size)) >> (32 - 8 * size);
}

/*
 * Returns a cursor at the data of `tag`, which has failed if the tag is absent. An RPM header is an
 * index of tags followed by their data.
 */
static struct cursor find_tag(struct cursor header, uint32_t tag, uint32_t *count_ret)
{
    uint64_t entries = big_endian(&header, 4);
    uint32_t size = big_endian(&header, 4);
    struct cursor data = cursor_slice(header, header.pos + entries * INDEX_ENTRY_SIZE, size);
    for (uint64_t i = 0; i < entries && !data.failed; i++) {
        uint32_t own = big_endian(&header, 4);
        cursor_u32(&header); /* type */
        uint32_t offset = big_endian(&header, 4);
        *count_ret = big_endian(&header, 4);
        if (own == tag) {
            cursor_seek(&data, offset);
            return data;
        }
    }
    *count_ret = 0;
    return (struct cursor){.failed = true};
}

static const char *next_string(struct cursor *c)
{
    const char *string = cursor_string_at(*c, c->pos);
    cursor_take(c, string ? strlen(string) + 1 : UINT64_MAX);
    return string ? string : "";
}

static const char *tag_string(struct cursor header, uint32_t tag)
{
    uint32_t count;
    struct cursor data = find_tag(header, tag, &count);
    return next_string(&data);
}

static bool header_lists(struct cursor header, const char *path)
{
    const char *name = path_name(path);
    size_t length = (size_t)(name - path);
    uint32_t count, folder = 0;
    struct cursor folders = find_tag(header, TAG_DIRNAMES, &count);
    for (; folder < count && !folders.failed; folder++) {
        const char *own = next_string(&folders);
        if (strncmp(own, path, length) == 0 && !own[length])
            break;
    }
    if (folder == count || folders.failed)
        return false;
    struct cursor indexes = find_tag(header, TAG_DIRINDEXES, &count);
    struct cursor names = find_tag(header, TAG_BASENAMES, &count);
    for (uint32_t i = 0; i < count && !names.failed && !indexes.failed; i++) {
        bool same_name = strcmp(next_string(&names), name) == 0;
        if (big_endian(&indexes, 4) == folder && same_name)
            return !indexes.failed;
    }
    return false;
}

static bool try_header(const struct rpm_query *query, struct cursor header)
{
    if (!header_lists(header, query->path))
        return false;
    struct package *package = query->ret;
    *package = (struct package){.manager = MANAGER_RPM};
    snprintf(package->name, sizeof package->name, "%s", tag_string(header, TAG_NAME));
    snprintf(package->version, sizeof package->version, "%s-%s", tag_string(header, TAG_VERSION),
             tag_string(header, TAG_RELEASE));
    return true;
}

static bool count_bytes(struct rpm_query *query, uint64_t bytes)
{
    if (bytes > query->bytes_left)
        return false;
    query->bytes_left -= bytes;
    return true;
}

static bool may_read_header(struct rpm_query *query, uint64_t size)
{
    return size && size <= HEADER_SIZE_LIMIT && count_bytes(query, size);
}

/* SQLite counts pages from 1. `ret` is safe to deinit whatever the result. */
static bool load_page(struct rpm_query *query, uint64_t number, struct blob *ret)
{
    *ret = (struct blob){0};
    uint64_t size = query->page_size;
    return number && size >= 512 && size <= 65536 && count_bytes(query, size) &&
           source_load(&query->file, (number - query->is_sqlite) * size, size, ret) == READ_OK;
}

/*
 * Tries a header of `size` bytes that begins with `start` and goes on at the page `next`. SQLite
 * and Berkeley DB both keep a long value in such a chain of pages.
 */
static bool try_chain(struct rpm_query *query, struct cursor start, uint32_t next, uint64_t size)
{
    uint8_t *bytes = size && !start.failed && may_read_header(query, size) ? malloc(size) : NULL;
    if (!bytes)
        return false;
    memcpy(bytes, start.bytes, start.size);
    size_t done = start.size;
    while (done < size) {
        AUTO(blob) page;
        if (!load_page(query, next, &page))
            break;
        struct cursor c = page.data;
        cursor_seek(&c, query->is_sqlite ? 0 : BDB_NEXT);
        next = query->is_sqlite ? big_endian(&c, 4) : cursor_u32(&c);
        cursor_seek(&c, query->is_sqlite ? 4 : BDB_DATA);
        size_t part = size - done < cursor_left(&c) ? size - done : cursor_left(&c);
        memcpy(bytes + done, c.bytes + c.pos, part);
        done += part;
    }
    bool found = done == size && try_header(query, cursor_over(bytes, size));
    free(bytes);
    return found;
}

static uint64_t sqlite_number(struct cursor *c)
{
    uint64_t value = 0;
    for (int i = 0; i < 8; i++) {
        uint8_t byte = cursor_u8(c);
        value = value << 7 | (byte & 0x7fU);
        if (byte < 0x80)
            return value;
    }
    return value << 8 | cursor_u8(c);
}

/* A row of the Packages table has two columns: the key, which takes no room, and the header. */
static bool sqlite_try_row(struct rpm_query *query, struct cursor cell)
{
    uint64_t size = sqlite_number(&cell);
    sqlite_number(&cell); /* key */
    /*
     * Compute the part of the row that is on this page. See section 1.6 of
     * https://www.sqlite.org/fileformat.html.
     */
    uint64_t most = query->page_size - 35;
    uint64_t least = (query->page_size - 12) * 32 / 255 - 23;
    uint64_t local = size <= most ? size : least + (size - least) % (query->page_size - 4);
    local = local <= most ? local : least;
    struct cursor row = cursor_slice(cell, cell.pos, local);
    cursor_take(&cell, local);
    uint64_t types = sqlite_number(&row);
    return try_chain(query, cursor_slice(row, types, local - types), big_endian(&cell, 4),
                     size - types);
}

static bool sqlite_walk(struct rpm_query *query, uint32_t number, unsigned depth)
{
    AUTO(blob) page;
    if (!load_page(query, number, &page) || depth >= SQLITE_DEPTH_LIMIT)
        return false;
    struct cursor c = page.data;
    uint8_t type = cursor_u8(&c);
    cursor_seek(&c, 3);
    uint32_t cells = type == SQLITE_INTERIOR || type == SQLITE_LEAF ? big_endian(&c, 2) : 0;
    cursor_seek(&c, 8);
    bool found = type == SQLITE_INTERIOR && sqlite_walk(query, big_endian(&c, 4), depth + 1);
    for (uint32_t i = 0; i < cells && !found && !c.failed; i++) {
        struct cursor cell = page.data;
        cursor_seek(&cell, big_endian(&c, 2));
        found = type == SQLITE_LEAF ? sqlite_try_row(query, cell)
                                    : sqlite_walk(query, big_endian(&cell, 4), depth + 1);
    }
    return found;
}

/* rpm creates Packages before any other table, which puts its root on page 2. */
static bool sqlite_find(struct rpm_query *query, struct cursor start)
{
    uint32_t size = big_endian(&start, 2);
    query->page_size = size == 1 ? 65536 : size;
    query->is_sqlite = true;
    return sqlite_walk(query, 2, 0);
}

static bool bdb_try_page(struct rpm_query *query, struct cursor c)
{
    cursor_seek(&c, 20);
    unsigned items = cursor_u16(&c);
    cursor_seek(&c, 25);
    uint8_t type = cursor_u8(&c);
    for (unsigned i = 0; (type == BDB_HASH_PAGE || type == BDB_OLD_HASH_PAGE) && i < items; i++) {
        uint16_t offset = cursor_u16(&c);
        struct cursor item = cursor_slice(c, offset, BDB_ITEM_SIZE);
        bool is_chain = cursor_u8(&item) == BDB_ITEM_ON_OTHER_PAGES;
        cursor_take(&item, 3);
        uint32_t first = cursor_u32(&item);
        if (is_chain && try_chain(query, cursor_over("", 0), first, cursor_u32(&item)))
            return true;
    }
    return false;
}

static bool bdb_find(struct rpm_query *query, struct cursor start)
{
    cursor_seek(&start, 20);
    query->page_size = cursor_u32(&start);
    for (uint64_t number = 1;; number++) {
        AUTO(blob) page;
        if (!load_page(query, number, &page))
            return false;
        if (bdb_try_page(query, page.data))
            return true;
    }
}

/* Slots at the start of the file say where each header lies, in blocks. */
static bool ndb_find(struct rpm_query *query, struct cursor start)
{
    cursor_seek(&start, 12);
    uint64_t end = (uint64_t)cursor_u32(&start) * NDB_SLOT_PAGE_SIZE;
    bool found = false;
    for (uint64_t at = NDB_FIRST_SLOT; at < end && !found; at += NDB_BLOCK_SIZE) {
        uint8_t buffer[NDB_BLOCK_SIZE];
        struct cursor slot = source_peek(&query->file, at, sizeof buffer, buffer);
        if (!cursor_accept(&slot, "Slot"))
            break;
        cursor_u32(&slot); /* package number */
        uint64_t offset = (uint64_t)cursor_u32(&slot) * NDB_BLOCK_SIZE;
        uint64_t size = (uint64_t)cursor_u32(&slot) * NDB_BLOCK_SIZE;
        AUTO(blob) blob = {0};
        if (offset && may_read_header(query, size) &&
            source_load(&query->file, offset + NDB_BLOCK_SIZE, size - NDB_BLOCK_SIZE, &blob) ==
                READ_OK)
            found = try_header(query, blob.data);
    }
    return found;
}

static bool find_in_file(struct rpm_query *query)
{
    /* Allow more than the file's size, because a header counts both as pages and by itself. */
    query->bytes_left = 4 * query->file.size;
    uint8_t buffer[32];
    struct cursor start = source_peek(&query->file, 0, sizeof buffer, buffer);
    if (cursor_accept(&start, "SQLite format 3") && cursor_u8(&start) == 0)
        return sqlite_find(query, start);
    if (cursor_accept(&start, "RpmP"))
        return ndb_find(query, start);
    cursor_seek(&start, 12);
    return cursor_u32(&start) == BDB_HASH_MAGIC && bdb_find(query, start);
}

bool rpm_find(const char *root, const char *path, struct package *ret)
{
    static const char *const databases[] = {
        "usr/lib/sysimage/rpm/rpmdb.sqlite",
        "var/lib/rpm/rpmdb.sqlite",
        "usr/lib/sysimage/rpm/Packages.db",
        "var/lib/rpm/Packages.db",
        "var/lib/rpm/Packages",
    };
    for (size_t i = 0; i < sizeof databases / sizeof *databases; i++) {
        AUTO_FREE char *name = string_printf("%s/%s", root, databases[i]);
        OPENED_FILE(file);
        if (name && source_open(name, &file))
            return find_in_file(&(struct rpm_query){file, path, .ret = ret});
    }
    return false;
}
