#include "probe/code/embedded.h"

#include "probe/binary/elf.h"
#include "probe/code/fatbin.h"
#include "probe/code/filetype.h"

#include <zstd.h>

enum {
    CHUNK_SIZE = 1 << 17,
    LONGEST_MAGIC = 32,
    FRAME_STEP = 1 << 14,
};

struct embedded_search {
    struct embedded_kinds wanted;
    embedded_visitor *visit;
    void *context;
    uint64_t work_left; /* bytes that may still be unpacked or read a second time */
    ZSTD_DCtx *zstd;
    enum read_result result;
    bool ended;
};

static void stop_search(struct embedded_search *search, enum read_result result)
{
    search->result = result;
    search->ended = true;
}

static bool count_work(struct embedded_search *search, uint64_t work)
{
    if (work > search->work_left)
        stop_search(search, READ_OPAQUE);
    else
        search->work_left -= work;
    return !search->ended;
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
static bool visit_unit(struct embedded_search *search, const struct source *bytes, void *owned)
{
    AUTO(unit) unit;
    enum read_result result = unit_init(bytes, &unit);
    unit.owned_bytes = owned;
    /* One valid entry proves that this is a container, even if the rest is damaged. */
    bool found = unit.image_count && (result == READ_OK || unit.form == UNIT_CONTAINER) &&
                 (unit.form != UNIT_PTX || is_loadable_text(&unit));
    if (result == READ_FAILED)
        stop_search(search, result);
    else if (found && (owned || search->wanted.bare) && !search->visit(search->context, &unit))
        stop_search(search, READ_OK);
    return found && result == READ_OK;
}

/* Each try_ function examines the start of `rest` and returns how many bytes to skip. */

static uint64_t try_container(struct embedded_search *search, struct source rest)
{
    uint64_t size = fatbin_size(&rest);
    if (size && visit_unit(search, &rest, NULL))
        return size;
    count_work(search, (uint64_t)UNIT_IMAGE_LIMIT * FATBIN_ENTRY_SIZE);
    return 1;
}

static uint64_t try_cubin(struct embedded_search *search, struct source rest)
{
    struct elf elf;
    if (elf_read_header(&rest, &elf) != READ_OK || elf.machine != EM_CUDA ||
        !source_slice(&rest, 0, elf_tables_end(&elf), &rest) || !count_work(search, rest.size))
        return 1;
    return visit_unit(search, &rest, NULL) ? rest.size : 1;
}

static uint64_t try_text(struct embedded_search *search, struct source rest)
{
    uint8_t buffer[4096];
    uint64_t size = 0;
    for (size_t length = sizeof buffer; length == sizeof buffer; size += length) {
        struct cursor c = source_peek_most(&rest, size, sizeof buffer, buffer);
        length = c.failed ? 0 : strnlen((const char *)c.bytes, c.size);
    }
    rest.size = size;
    if (size && search->wanted.bare)
        visit_unit(search, &rest, NULL);
    /* Skip the whole string: it holds no binary unit, and measuring it again is quadratic. */
    return size ? size : 1;
}

static bool make_room(struct embedded_search *search, ZSTD_outBuffer *out)
{
    size_t size = out->size ? 2 * out->size : ZSTD_BLOCKSIZE_MAX;
    if (size >= IMAGE_SIZE_LIMIT || !count_work(search, size - out->size))
        return false;
    void *bytes = realloc(out->dst, size);
    if (!bytes) {
        stop_search(search, READ_FAILED);
        return false;
    }
    out->dst = bytes;
    out->size = size;
    return true;
}

/* Returns the frame's packed size, or 0 if it is incomplete or does not hold device code. */
static uint64_t unpack_frame(struct embedded_search *search, const struct source *rest,
                             ZSTD_outBuffer *out)
{
    uint8_t buffer[FRAME_STEP];
    ZSTD_inBuffer in = {0};
    uint64_t read = 0;
    for (bool known = false;;) {
        if (out->pos == out->size && !make_room(search, out))
            return 0;
        if (in.pos == in.size && read < rest->size) {
            struct cursor c = source_peek_most(rest, read, sizeof buffer, buffer);
            if (c.failed || !count_work(search, c.size))
                return 0;
            in = (ZSTD_inBuffer){c.bytes, c.size, 0};
            read += c.size;
        }
        size_t before = in.pos + out->pos;
        size_t more = ZSTD_decompressStream(search->zstd, out, &in);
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

static uint64_t try_frame(struct embedded_search *search, struct source rest)
{
    if (!search->wanted.frames)
        return 1;
    if (!search->zstd && !(search->zstd = ZSTD_createDCtx())) {
        stop_search(search, READ_FAILED);
        return 1;
    }
    ZSTD_DCtx_reset(search->zstd, ZSTD_reset_session_only);
    ZSTD_outBuffer out = {0};
    uint64_t size = unpack_frame(search, &rest, &out);
    if (!size) {
        free(out.dst);
        return 1;
    }
    struct source bytes = source_of_memory(out.dst, out.pos);
    visit_unit(search, &bytes, out.dst);
    return size;
}

static const struct {
    const char *magic;
    uint64_t (*try)(struct embedded_search *search, struct source rest);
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

static uint64_t try_at(struct embedded_search *search, struct source data, struct cursor chunk)
{
    for (size_t i = 0; i < FORM_COUNT; i++) {
        size_t pos = chunk.pos;
        if (chunk.bytes[pos] == (uint8_t)forms[i].magic[0] &&
            cursor_accept(&chunk, forms[i].magic) &&
            source_slice(&data, pos, data.size - pos, &data))
            return forms[i].try(search, data);
    }
    return 1;
}

/*
 * Tries each position in the first CHUNK_SIZE bytes of `chunk`, which is the start of `data`.
 * Returns how many bytes to skip.
 */
static uint64_t search_chunk(struct embedded_search *search, const struct source *data,
                             struct cursor chunk)
{
    size_t size = chunk.size < CHUNK_SIZE ? chunk.size : CHUNK_SIZE;
    uint64_t pos = 0;
    while (pos < size && !search->ended) {
        while (pos < size && pos + LONGEST_MAGIC <= chunk.size &&
               !may_hold_magic(chunk.bytes + pos))
            pos += sizeof(byte_vector);
        for (uint64_t stop = pos + sizeof(byte_vector);
             pos < stop && pos < size && !search->ended;) {
            chunk.pos = pos;
            pos += try_at(search, *data, chunk);
        }
    }
    return pos;
}

enum read_result embedded_find_units(const struct source *data, struct embedded_kinds wanted,
                                     uint64_t *work_left, embedded_visitor *visit, void *context)
{
    struct embedded_search search = {
        .wanted = wanted, .visit = visit, .context = context, .work_left = *work_left};
    size_t room = CHUNK_SIZE + LONGEST_MAGIC;
    void *buffer = malloc(room);
    if (!buffer)
        return READ_FAILED;
    for (struct source rest = *data; rest.size && !search.ended;) {
        struct cursor chunk = source_peek_most(&rest, 0, room, buffer);
        if (chunk.failed) {
            stop_search(&search, READ_FAILED);
            break;
        }
        uint64_t step = search_chunk(&search, &rest, chunk);
        if (!source_slice(&rest, step, rest.size - step, &rest))
            break;
    }
    free(buffer);
    ZSTD_freeDCtx(search.zstd);
    *work_left = search.work_left;
    return search.result;
}
