/* Containers: their entries, unpacking, and the writer, whose output must read back the same. */
#include "probe/code/fatbin_writer.h"
#include "tests/fuzz/fuzz.h"

static void check_same(const struct unit *unit, const struct image *image, const struct unit *copy,
                       const struct image *copied)
{
    assert(copied->kind == image->kind && copied->packing == image->packing);
    assert(copied->arch.number == image->arch.number && copied->arch.suffix == image->arch.suffix);
    assert(copied->isa == image->isa && copied->size == image->size);
    assert(copied->options_size == image->options_size);
    assert(memcmp(copy->source.bytes + copied->offset, unit->source.bytes + image->offset,
                  image->size) == 0);
}

/* Backwards, so that no entry lies where it did. */
static void rebuild(const struct unit *unit)
{
    struct fatbin_writer writer = {0};
    size_t count = unit->image_count;
    for (size_t i = count; i-- > 0;)
        fatbin_add_copy(&writer, unit, &unit->images[i]);
    assert(!writer.failed);
    struct source source = source_of_memory(writer.bytes, writer.size);
    struct unit copy;
    assert(unit_init(&source, &copy) == READ_OK && copy.image_count == count);
    for (size_t i = 0; i < count; i++)
        check_same(unit, &unit->images[i], &copy, &copy.images[count - 1 - i]);
    unit_deinit(&copy);
    free(writer.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct source source = source_of_memory(bytes, size);
    struct unit unit;
    bool damaged = unit_init(&source, &unit) == READ_DAMAGED;
    assert(damaged == (unit.damage != NULL));
    if (unit.form == UNIT_CONTAINER && unit.image_count)
        rebuild(&unit);
    assert(unit_copy_bytes(&unit));
    exercise_unit(&unit);
    unit_deinit(&unit);
    return 0;
}
