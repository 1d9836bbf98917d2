/* Containers: entries, members, unpacking, and the writer, whose output must read back the same. */
#include "probe/code/fatbin.h"
#include "tests/fuzz/fuzz.h"

static void check_same(const struct unit *unit, const struct image *image, const struct unit *copy,
                       const struct image *copied)
{
    assert(copied->kind == image->kind && !copied->is_member);
    assert(copied->arch.number == image->arch.number && copied->arch.suffix == image->arch.suffix);
    assert(copied->isa == image->isa && copied->options_size == image->options_size);
    assert(copied->packing == (image->is_member ? PACKING_NONE : image->packing));
    AUTO(blob) expected;
    enum read_result result =
        image->is_member ? image_unpack(&unit->source, image, &expected)
                         : source_load(&unit->source, image->offset, image->size, &expected);
    assert(result == READ_OK && !expected.data.failed && copied->size == expected.data.size);
    assert(memcmp(copy->source.bytes + copied->offset, expected.data.bytes, copied->size) == 0);
}

/* A member is copied unpacked. One of an unknown kind could itself be a table of members. */
static bool can_be_copied(const struct unit *unit, const struct image *image)
{
    AUTO(blob) blob = {0};
    return !image->is_member ||
           (image->kind != IMAGE_UNKNOWN && image_unpack(&unit->source, image, &blob) == READ_OK);
}

/* Backwards, so that no entry lies where it did. */
static void rebuild(const struct unit *unit)
{
    struct text writer = {0};
    size_t count = unit->image_count;
    for (size_t i = 0; i < count; i++) {
        if (!can_be_copied(unit, &unit->images[i]))
            return;
    }
    for (size_t i = count; i-- > 0;)
        fatbin_add_copy(&writer, unit, &unit->images[i]);
    assert(!writer.failed);
    struct source source = source_of_memory(writer.bytes, writer.length);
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
