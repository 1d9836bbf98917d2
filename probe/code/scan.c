#include "probe/code/scan.h"

#include "probe/code/embedded.h"
#include "probe/code/fatbin.h"
#include "probe/code/filetype.h"

#define HOLE_SIZE 512

struct scan {
    unsigned scope;
    scan_visitor *visit;
    void *context;
    const struct host_section *region;
    const char **why;
    uint64_t work_left; /* for all searches in the file */
    bool ended;
};

static bool deliver(void *context, struct unit *unit)
{
    struct scan *scan = context;
    scan->ended = !scan->visit(scan->context, unit, scan->region);
    return !scan->ended;
}

/* How many zeros come at `offset`, counting to HOLE_SIZE at most. */
static size_t padding_at(const struct source *section, uint64_t offset)
{
    uint8_t buffer[HOLE_SIZE];
    struct cursor c = source_peek_most(section, offset, sizeof buffer, buffer);
    size_t count = 0;
    while (cursor_u8(&c) == 0 && !c.failed)
        count++;
    return count;
}

static enum read_result walk_containers(struct scan *scan, const struct source *section)
{
    for (uint64_t offset = 0; offset < section->size && !scan->ended;) {
        struct source rest = {0};
        source_slice(section, offset, section->size - offset, &rest);
        uint64_t size = fatbin_size(&rest);
        if (!size) {
            size_t padding = padding_at(section, offset);
            /* Containers are aligned to 8: this many zeros are a hole where code was. */
            if (!padding || padding == HOLE_SIZE) {
                *scan->why = "the header of a fat binary in it is damaged";
                return READ_DAMAGED;
            }
            offset += padding;
            continue;
        }
        struct unit unit;
        enum read_result result = unit_init(&rest, &unit);
        const char *damage = unit.damage;
        if (result != READ_FAILED)
            deliver(scan, &unit);
        unit_deinit(&unit);
        if (result == READ_FAILED || size > rest.size) {
            *scan->why = damage;
            return result;
        }
        offset += size;
    }
    return READ_OK;
}

static enum read_result scan_region(void *context, const struct host_section *region)
{
    struct scan *scan = context;
    scan->region = region;
    if (scan->ended)
        return READ_OK;
    if (region->place != PLACE_ELSEWHERE)
        return scan->scope & SCAN_SECTIONS ? walk_containers(scan, &region->bytes) : READ_OK;
    if (!(scan->scope & (SCAN_DATA | SCAN_FRAMES)))
        return READ_OK;
    struct search_for wanted = {scan->scope & SCAN_DATA, scan->scope & SCAN_FRAMES};
    enum read_result result = search_units(&region->bytes, wanted, &scan->work_left, deliver, scan);
    if (result == READ_OPAQUE)
        *scan->why = "searching its data would unpack over 256 MiB and 256 times its size";
    return result;
}

static enum read_result scan_device_file(struct scan *scan, const struct source *file)
{
    if (!(scan->scope & SCAN_SECTIONS))
        return READ_OK;
    if (fatbin_size(file))
        return walk_containers(scan, file);
    struct unit unit;
    enum read_result result = unit_init(file, &unit);
    /* Only its text shows whether PTX is whole. */
    if (result == READ_OK && unit.form == UNIT_PTX && image_inspect(file, unit.images) != READ_OK)
        unit.damage = unit.images->damage;
    if (result != READ_FAILED)
        deliver(scan, &unit);
    unit_deinit(&unit);
    return result == READ_FAILED ? result : READ_OK;
}

enum read_result scan_file(const struct source *file, unsigned scope, scan_visitor *visit,
                           void *context, const char **why_ret)
{
    *why_ret = NULL;
    struct host_section whole = {.bytes = *file, .section = "", .place = PLACE_FATBIN};
    struct scan scan = {scope, visit, context, &whole, why_ret, search_allowance(file->size),
                        false};
    enum read_result result = filetype_of_source(file) == FILE_HOST
                                  ? host_sections_each(file, scan_region, &scan, why_ret)
                                  : scan_device_file(&scan, file);
    if (result == READ_FAILED)
        *why_ret = "reading it failed, or memory ran out";
    return result;
}

struct by_place {
    unit_visitor *visit;
    void *context;
};

static bool visit_by_place(void *context, struct unit *unit, const struct host_section *region)
{
    const struct by_place *inner = context;
    return inner->visit(inner->context, unit, region->place);
}

enum read_result scan_sections(const struct source *file, unit_visitor *visit, void *context)
{
    const char *why;
    return scan_file(file, SCAN_SECTIONS, visit_by_place, &(struct by_place){visit, context}, &why);
}

enum read_result scan_elsewhere(const struct source *file, unit_visitor *visit, void *context)
{
    const char *why;
    return scan_file(file, SCAN_DATA | SCAN_FRAMES, visit_by_place,
                     &(struct by_place){visit, context}, &why);
}
