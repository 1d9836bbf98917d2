#include "probe/cli/input/file_units.h"

#include "base/cli/alloc.h"

void file_units_init(const struct source *file, struct file_units *ret)
{
    *ret = (struct file_units){.file = *file};
}

static void destroy(struct file_unit *file_unit)
{
    unit_deinit(&file_unit->unit);
    free(file_unit);
}

void file_units_deinit(struct file_units *contents)
{
    for (size_t i = 0; i < contents->count; i++)
        destroy(contents->units[i]);
    free(contents->units);
    *contents = (struct file_units){0};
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

static bool hold(void *context, struct unit *unit, const struct host_section *region)
{
    struct file_units *contents = context;
    if (contents->count == FILE_UNIT_LIMIT) {
        contents->result = READ_OPAQUE;
        contents->why = "it has more than the limit of 500000 units";
        return false;
    }
    struct file_unit *file_unit = NEW_OR_EXIT(struct file_unit);
    *file_unit = (struct file_unit){.unit = *unit, .place = region->place, .span = span_of(unit)};
    *unit = (struct unit){0};
    file_unit->linked = region->linked;
    file_unit->already_linked = region->already_linked;
    /* What came out of zstd frames would add up to gigabytes. */
    if (file_unit->unit.owned_bytes) {
        file_unit_has_kernels(file_unit);
        unit_drop_bytes(&file_unit->unit);
    }
    GROW_OR_EXIT(contents->units, contents->count);
    contents->units[contents->count++] = file_unit;
    return true;
}

void file_units_read(struct file_units *contents, unsigned scope)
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

void file_units_detach(struct file_units *contents)
{
    size_t kept = 0;
    for (size_t i = 0; i < contents->count; i++) {
        struct file_unit *file_unit = contents->units[i];
        if (file_unit->keep == KEEP_NOTHING) {
            destroy(file_unit);
            continue;
        }
        if (file_unit->keep == KEEP_HEADERS || !unit_copy_bytes(&file_unit->unit))
            unit_drop_bytes(&file_unit->unit);
        contents->units[kept++] = file_unit;
    }
    contents->count = kept;
    contents->scope = SCAN_ALL;
    contents->file = source_of_memory(NULL, 0);
}

bool file_unit_has_kernels(struct file_unit *file_unit)
{
    if (!file_unit->asked)
        file_unit->has_kernels = unit_has_kernels(&file_unit->unit);
    file_unit->asked = true;
    return file_unit->has_kernels != ANSWER_NO;
}

void file_unit_inspect(struct file_unit *file_unit, const struct image *image)
{
    size_t index = (size_t)(image - file_unit->unit.images);
    uint64_t bit = index < 64 ? 1ULL << index : 0;
    if (!(file_unit->inspected & bit))
        image_inspect(&file_unit->unit.source, &file_unit->unit.images[index]);
    file_unit->inspected |= bit;
}
