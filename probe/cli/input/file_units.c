#include "probe/cli/input/file_units.h"

#include "base/cli/alloc.h"

void contents_init(const struct source *file, struct contents *ret)
{
    *ret = (struct contents){.file = *file};
}

static void destroy(struct held *held)
{
    unit_deinit(&held->unit);
    free(held);
}

void contents_deinit(struct contents *contents)
{
    for (size_t i = 0; i < contents->count; i++)
        destroy(contents->units[i]);
    free(contents->units);
    *contents = (struct contents){0};
}

static unsigned span_of(const struct unit *unit)
{
    uint64_t majors = 0;
    for (size_t i = 0; i < unit->image_count; i++) {
        if (unit->images[i].kind == IMAGE_CUBIN)
            majors |= 1ULL << (unit->images[i].arch.number / 10 % 64);
    }
    return (unsigned)__builtin_popcountll(majors);
}

static bool hold(void *context, struct unit *unit, const struct region *region)
{
    struct contents *contents = context;
    if (contents->count == CONTENTS_UNIT_LIMIT) {
        contents->result = READ_OPAQUE;
        contents->why = "it has more than the limit of 500000 units";
        return false;
    }
    struct held *held = MUST_NEW(struct held);
    *held = (struct held){.unit = *unit, .place = region->place, .span = span_of(unit)};
    *unit = (struct unit){0};
    held->linked = region->linked;
    held->spent = region->spent;
    /* What came out of zstd frames would add up to gigabytes. */
    if (held->unit.owned_bytes) {
        held_has_kernels(held);
        unit_drop_bytes(&held->unit);
    }
    MUST_GROW(contents->units, contents->count);
    contents->units[contents->count++] = held;
    return true;
}

void contents_read(struct contents *contents, unsigned scope)
{
    scope &= ~contents->scope;
    if (!scope || contents->result != READ_OK)
        return;
    contents->scope |= scope;
    const char *why;
    enum read_result result = scan_file(&contents->file, scope, hold, contents, &why);
    if (result != READ_OK) {
        contents->result = result;
        contents->why = why;
    }
}

void contents_detach(struct contents *contents)
{
    size_t kept = 0;
    for (size_t i = 0; i < contents->count; i++) {
        struct held *held = contents->units[i];
        if (held->keep == KEEP_NOTHING) {
            destroy(held);
            continue;
        }
        if (held->keep == KEEP_HEADERS || !unit_copy_bytes(&held->unit))
            unit_drop_bytes(&held->unit);
        contents->units[kept++] = held;
    }
    contents->count = kept;
    contents->scope = SCAN_ALL;
    contents->file = source_of_memory(NULL, 0);
}

bool held_has_kernels(struct held *held)
{
    if (!held->asked)
        held->has_kernels = unit_has_kernels(&held->unit);
    held->asked = true;
    return held->has_kernels != ANSWER_NO;
}

void held_inspect(struct held *held, const struct image *image)
{
    size_t index = (size_t)(image - held->unit.images);
    uint64_t bit = index < 64 ? 1ULL << index : 0;
    if (!(held->inspected & bit))
        image_inspect(&held->unit.source, &held->unit.images[index]);
    held->inspected |= bit;
}
