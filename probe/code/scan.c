#include "probe/code/scan.h"

#include "probe/binary/elf.h"
#include "probe/code/fatbin.h"
#include "probe/code/filetype.h"

#include <zstd.h>

enum {
    PADDING_LIMIT = 512,
    CHUNK_SIZE = 1 << 17,
    LONGEST_MAGIC = 32,
    FRAME_STEP = 1 << 14,
};

struct unit_scan {
    unsigned scope;
    scan_visitor *visit;
    void *context;
    const struct host_section *section;
    uint64_t work_left; /* bytes that may still be unpacked or read a second time */
    ZSTD_DCtx *zstd;
    enum read_result result;
    const char *why;
    bool ended;
};

static void stop(struct unit_scan *scan, enum read_result result, const char *why)
{
    scan->result = result;
    scan->why = why;
    scan->ended = true;
}

static void fail(struct unit_scan *scan)
{
    stop(scan, READ_FAILED, NULL);
}

static void visit_unit(struct unit_scan *scan, struct unit *unit, enum read_result read)
{
    if (read == READ_FAILED)
        fail(scan);
    else if (!scan->visit(scan->context, unit, scan->section))
        scan->ended = true;
}

/* Returns the bytes from `offset` on, which are none if that lies beyond the end. */
static struct source bytes_from(const struct source *bytes, uint64_t offset)
{
    struct source rest = {0};
    source_slice(bytes, offset, bytes->size - offset, &rest);
    return rest;
}

static uint64_t count_zeros(const struct source *bytes)
{
    uint8_t buffer[4096];
    for (uint64_t count = 0;;) {
        struct cursor c = source_peek_most(bytes, count, sizeof buffer, buffer);
        while (cursor_u8(&c) == 0 && !c.failed)
            count++;
        if (!c.failed || c.size < sizeof buffer)
            return count;
    }
}

static void walk_containers(struct unit_scan *scan, const struct source *bytes)
{
    for (uint64_t offset = 0, size; offset < bytes->size && !scan->ended; offset += size) {
        struct source rest = bytes_from(bytes, offset);
        size = fatbin_size(&rest);
        if (!size) {
            size = count_zeros(&rest);
            /* Unless the linker has left room after a container, many zeros mean lost code. */
            if (!size || (size >= PADDING_LIMIT && !(scan->section->has_gaps && offset)))
                stop(scan, READ_DAMAGED, "the header of a fat binary in it is damaged");
            continue;
        }
        AUTO(unit) unit;
        enum read_result result = unit_init(&rest, &unit);
        if (size > rest.size)
            stop(scan, result, unit.damage);
        visit_unit(scan, &unit, result);
    }
}

/* Other data has no table of contents, so its units are found by their magic numbers. */

static bool count_work(struct unit_scan *scan, uint64_t work)
{
    if (work > scan->work_left)
        stop(scan, READ_OPAQUE,
             "searching its data would unpack over 256 MiB and 256 times its size");
    else
        scan->work_left -= work;
    return !scan->ended;
}

/* Compilers and loaders contain fragments of PTX, so accept only complete PTX with a kernel. */
static bool is_loadable_text(struct unit *unit)
{
    return image_inspect(&unit->source, unit->images) == READ_OK &&
           unit_has_kernels(unit) == ANSWER_YES;
}

/*
 * Visits the unit in `bytes`, if there is one, and takes ownership of `owned`. Returns true if the
 * unit is undamaged.
 */
static bool visit_if_unit(struct unit_scan *scan, const struct source *bytes, void *owned)
{
    AUTO(unit) unit;
    enum read_result result = unit_init(bytes, &unit);
    unit.owned_bytes = owned;
    /* One valid entry proves that this is a container, even if the rest is damaged. */
    bool found = unit.image_count && (result == READ_OK || unit.form == UNIT_CONTAINER) &&
                 (unit.form != UNIT_PTX || is_loadable_text(&unit));
    if (result == READ_FAILED || (found && (owned || (scan->scope & SCAN_DATA))))
        visit_unit(scan, &unit, result);
    return found && result == READ_OK;
}

/* Each try_ function examines the start of `rest` and returns how many bytes to skip. */

static uint64_t try_container(struct unit_scan *scan, struct source rest)
{
    uint64_t size = fatbin_size(&rest);
    if (size && visit_if_unit(scan, &rest, NULL))
        return size;
    count_work(scan, (uint64_t)UNIT_IMAGE_LIMIT * FATBIN_ENTRY_SIZE);
    return 1;
}

static uint64_t try_cubin(struct unit_scan *scan, struct source rest)
{
    struct elf elf;
    if (elf_read_header(&rest, &elf) != READ_OK || elf.machine != EM_CUDA ||
        !source_slice(&rest, 0, elf_tables_end(&elf), &rest) || !count_work(scan, rest.size))
        return 1;
    return visit_if_unit(scan, &rest, NULL) ? rest.size : 1;
}

static uint64_t try_text(struct unit_scan *scan, struct source rest)
{
    uint8_t buffer[4096];
    uint64_t size = 0;
    for (size_t length = sizeof buffer; length == sizeof buffer; size += length) {
        struct cursor c = source_peek_most(&rest, size, sizeof buffer, buffer);
        length = c.failed ? 0 : strnlen((const char *)c.bytes, c.size);
    }
    rest.size = size;
    if (size && (scan->scope & SCAN_DATA))
        visit_if_unit(scan, &rest, NULL);
    /* Skip the whole string: it holds no binary unit, and measuring it again is quadratic. */
    return size ? size : 1;
}

static bool make_room(struct unit_scan *scan, ZSTD_outBuffer *out)
{
    size_t size = out->size ? 2 * out->size : ZSTD_BLOCKSIZE_MAX;
    if (size >= IMAGE_SIZE_LIMIT || !count_work(scan, size - out->size))
        return false;
    void *bytes = realloc(out->dst, size);
    if (!bytes) {
        fail(scan);
        return false;
    }
    out->dst = bytes;
    out->size = size;
    return true;
}

/* Returns the frame's packed size, or 0 if it is incomplete or does not hold device code. */
static uint64_t unpack_frame(struct unit_scan *scan, const struct source *rest, ZSTD_outBuffer *out)
{
    uint8_t buffer[FRAME_STEP];
    ZSTD_inBuffer in = {0};
    uint64_t read = 0;
    for (bool known = false;;) {
        if (out->pos == out->size && !make_room(scan, out))
            return 0;
        if (in.pos == in.size && read < rest->size) {
            struct cursor c = source_peek_most(rest, read, sizeof buffer, buffer);
            if (c.failed || !count_work(scan, c.size))
                return 0;
            in = (ZSTD_inBuffer){c.bytes, c.size, 0};
            read += c.size;
        }
        size_t before = in.pos + out->pos;
        size_t more = ZSTD_decompressStream(scan->zstd, out, &in);
        if (ZSTD_isError(more) || (more && before == in.pos + out->pos))
            return 0;
        if (!known && (!more || out->pos >= FILETYPE_HEAD_SIZE)) {
            known = filetype_of_head(cursor_over(out->dst, out->pos)) == FILE_DEVICE;
            if (!known)
                return 0;
        }
        if (!more)
            return read - (in.size - in.pos);
    }
}

static uint64_t try_frame(struct unit_scan *scan, struct source rest)
{
    if (!(scan->scope & SCAN_FRAMES))
        return 1;
    if (!scan->zstd && !(scan->zstd = ZSTD_createDCtx())) {
        fail(scan);
        return 1;
    }
    ZSTD_DCtx_reset(scan->zstd, ZSTD_reset_session_only);
    ZSTD_outBuffer out = {0};
    uint64_t size = unpack_frame(scan, &rest, &out);
    if (!size) {
        free(out.dst);
        return 1;
    }
    struct source bytes = source_of_memory(out.dst, out.pos);
    visit_if_unit(scan, &bytes, out.dst);
    return size;
}

static const struct {
    const char *magic;
    uint64_t (*try)(struct unit_scan *scan, struct source rest);
} forms[] = {
    {"\x50\xed\x55\xba\x01", try_container},
    {ELFMAG "\x02\x01", try_cubin},
    {".version ", try_text},
    {"\x28\xb5\x2f\xfd", try_frame},
};

#define FORM_COUNT (sizeof forms / sizeof *forms)

typedef uint8_t byte_vector __attribute__((vector_size(16)));

/*
 * Returns true if the first and fourth bytes of a magic number match at any of the next 16
 * positions. The search spends nearly all its time here, so this uses vector instructions.
 */
static inline bool may_hold_magic(const uint8_t *bytes)
{
    byte_vector first, fourth, hits = {0};
    memcpy(&first, bytes, sizeof first);
    memcpy(&fourth, bytes + 3, sizeof fourth);
#pragma GCC unroll 4
    for (size_t i = 0; i < FORM_COUNT; i++)
        hits |= (byte_vector)(first == (uint8_t)forms[i].magic[0]) &
                (byte_vector)(fourth == (uint8_t)forms[i].magic[3]);
    uint64_t halves[2];
    memcpy(halves, &hits, sizeof halves);
    return halves[0] | halves[1];
}

static uint64_t try_at(struct unit_scan *scan, const struct source *data, struct cursor chunk)
{
    size_t pos = chunk.pos;
    for (size_t i = 0; i < FORM_COUNT; i++) {
        if (chunk.bytes[pos] == (uint8_t)forms[i].magic[0] && cursor_accept(&chunk, forms[i].magic))
            return forms[i].try(scan, bytes_from(data, pos));
    }
    return 1;
}

/*
 * Tries each position in the first CHUNK_SIZE bytes of `chunk`, which is the start of `data`.
 * Returns how many bytes to skip.
 */
static uint64_t search_chunk(struct unit_scan *scan, const struct source *data, struct cursor chunk)
{
    size_t size = chunk.size < CHUNK_SIZE ? chunk.size : CHUNK_SIZE;
    uint64_t pos = 0;
    while (pos < size && !scan->ended) {
        while (pos < size && pos + LONGEST_MAGIC <= chunk.size &&
               !may_hold_magic(chunk.bytes + pos))
            pos += sizeof(byte_vector);
        for (uint64_t stop = pos + sizeof(byte_vector); pos < stop && pos < size && !scan->ended;) {
            chunk.pos = pos;
            pos += try_at(scan, data, chunk);
        }
    }
    return pos;
}

static void search_data(struct unit_scan *scan, struct source rest)
{
    size_t room = CHUNK_SIZE + LONGEST_MAGIC;
    void *buffer = malloc(room);
    if (!buffer)
        fail(scan);
    while (rest.size && !scan->ended) {
        struct cursor chunk = source_peek_most(&rest, 0, room, buffer);
        if (chunk.failed)
            fail(scan);
        else
            rest = bytes_from(&rest, search_chunk(scan, &rest, chunk));
    }
    free(buffer);
}

static enum read_result scan_section(void *context, const struct host_section *section)
{
    struct unit_scan *scan = context;
    scan->section = section;
    if (section->place != PLACE_ELSEWHERE && (scan->scope & SCAN_SECTIONS))
        walk_containers(scan, &section->bytes);
    if (section->place == PLACE_ELSEWHERE && (scan->scope & ~SCAN_SECTIONS) && !scan->ended)
        search_data(scan, section->bytes);
    return scan->result;
}

static void scan_bare_unit(struct unit_scan *scan, const struct source *file)
{
    AUTO(unit) unit;
    enum read_result result = unit_init(file, &unit);
    /* PTX has no size field, so only reading its text shows whether it is cut off. */
    if (result == READ_OK && unit.form == UNIT_PTX && image_inspect(file, unit.images) != READ_OK)
        unit.damage = unit.images->damage;
    visit_unit(scan, &unit, result);
}

enum read_result scan_file(const struct source *file, unsigned scope, scan_visitor *visit,
                           void *context, const char **why_ret)
{
    struct host_section whole = {.bytes = *file, .name = "", .place = PLACE_FATBIN};
    /* This limit bounds the time spent on a hostile file, and is far above what real ones need. */
    uint64_t work_limit = (256 << 20) + 256 * file->size;
    struct unit_scan scan = {scope, visit, context, &whole, .work_left = work_limit};
    if (filetype_of_source(file) == FILE_HOST)
        scan.result = host_sections_each(file, scan_section, &scan, &scan.why);
    else if (fatbin_size(file))
        scan_section(&scan, &whole);
    else if (scope & SCAN_SECTIONS)
        scan_bare_unit(&scan, file);
    ZSTD_freeDCtx(scan.zstd);
    if (why_ret)
        *why_ret = scan.result == READ_FAILED ? "reading it failed, or memory ran out" : scan.why;
    return scan.result;
}
