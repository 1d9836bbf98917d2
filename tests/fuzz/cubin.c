/* Cubins of both ELF ABIs, and the container that the writer puts around a bare one. */
#include "probe/code/cubin.h"
#include "probe/code/fatbin.h"
#include "tests/fuzz/fuzz.h"

static void wrap(const struct unit *unit)
{
    struct text writer = {0};
    fatbin_add_copy(&writer, unit, unit->images);
    struct source source = source_of_memory(writer.bytes, writer.length);
    struct unit wrapped;
    assert(unit_init(&source, &wrapped) == READ_OK && wrapped.image_count == 1);
    assert(wrapped.images->arch.number == unit->images->arch.number);
    assert(image_inspect(&source, wrapped.images) == READ_OK);
    assert(unit_has_kernels(&wrapped) == unit_has_kernels(unit));
    unit_deinit(&wrapped);
    free(writer.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct image image = {0};
    cubin_describe(cursor_over(bytes, size), &image);
    cubin_each_kernel(cursor_over(bytes, size), touch_kernel, NULL);
    toolkit_of_banner(cursor_over(bytes, size));
    struct source source = source_of_memory(bytes, size);
    struct unit unit;
    if (unit_init(&source, &unit) == READ_OK && unit.form == UNIT_CUBIN &&
        unit.images->kind == IMAGE_CUBIN && unit_has_kernels(&unit) != ANSWER_UNKNOWN)
        wrap(&unit);
    exercise_unit(&unit);
    unit_deinit(&unit);
    return 0;
}
