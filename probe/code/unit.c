#include "probe/code/unit.h"

#include "base/array.h"
#include "probe/binary/elf.h"
#include "probe/code/cubin.h"
#include "probe/code/fatbin.h"
#include "probe/code/ptx.h"

#include <sys/param.h>

/* PTX's .version must come within this many bytes. Licence banners may precede it. */
#define PTX_HEAD_SIZE 65536

#define LTO_MAGIC "\xed\x43\x4e\x7f"

enum {
    LTO_HEAD_SIZE = 64,
    LTO_OPTIONS_FIELD = 12,
    LTO_OPTION_TARGET = 1,
};

static enum read_result not_device_code(struct unit *unit, const char *what)
{
    unit->form = UNIT_FOREIGN;
    unit->damage = what;
    return READ_DAMAGED;
}

static enum read_result read_cubin(struct unit *unit)
{
    struct elf elf;
    elf_read_header(&unit->source, &elf);
    if (elf.machine != EM_CUDA && elf.machine != EM_NONE)
        return not_device_code(unit, "it is a host ELF file, not device code");
    unit->form = UNIT_CUBIN;
    struct image image = {.kind = IMAGE_CUBIN, .size = unit->source.size};
    AUTO(blob) blob;
    enum read_result result = image_unpack(&unit->source, &image, &blob);
    if (result == READ_OK)
        result = cubin_describe(blob.data, &image);
    if (result == READ_FAILED)
        return result;
    if (result == READ_OPAQUE)
        image.kind = IMAGE_UNKNOWN;
    unit->damage = image.damage;
    if ((image.arch.number || !image.damage) && !APPEND(unit->images, unit->image_count, image))
        return READ_FAILED;
    return unit->damage ? READ_DAMAGED : READ_OK;
}

static const char lfs_pointer[] = "it is a Git LFS pointer, not the file that it stands for";

bool unit_is_lfs_pointer(const struct unit *unit)
{
    return unit->damage && strcmp(unit->damage, lfs_pointer) == 0;
}

static const char *describe_foreign(struct cursor head)
{
    static const struct {
        const char *start;
        const char *what;
    } kinds[] = {
        {"version https://git-lfs", lfs_pointer},
        {"\x50\xed\x55\xba", "the fat binary's header is cut off or damaged"},
        {"\xb1\x43\x62\x46", "it is a fat binary wrapper without its container"},
        {"!<arch>\n", "it is a static library, not device code"},
        {"MZ", "it is a Windows executable, not device code"},
        {"PK\3\4", "it is a ZIP archive, not device code"},
        {"\x1f\x8b", "it is gzip data, not device code"},
        {"<", "it is HTML or XML, not device code"},
    };
    if (head.size == 0)
        return "it is empty";
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (cursor_accept(&head, kinds[i].start))
            return kinds[i].what;
    }
    return "it is not a fat binary, a cubin or PTX";
}

/* Bare Tile IR has no target, and no header that gives its size. */
static bool is_tile_ir(struct cursor head)
{
    return cursor_accept(&head, TILE_MAGIC) && cursor_u8(&head) == 0;
}

/* Returns the target of bare LTO IR, which is the first of its options, or 0 for other bytes. */
static unsigned lto_ir_target(struct cursor head)
{
    head.size = MIN(head.size, LTO_HEAD_SIZE);
    if (!cursor_accept(&head, LTO_MAGIC))
        return 0;
    cursor_seek(&head, LTO_OPTIONS_FIELD);
    cursor_seek(&head, cursor_u16(&head));
    return cursor_u16(&head) == LTO_OPTION_TARGET ? cursor_u16(&head) / 10 : 0;
}

/* Reads PTX, Tile IR or LTO IR, whose first bytes tell all that we need. */
static enum read_result read_ir(struct unit *unit)
{
    uint64_t size = unit->source.size;
    AUTO(blob) head;
    enum read_result result = source_load(&unit->source, 0, MIN(size, PTX_HEAD_SIZE), &head);
    if (result != READ_OK)
        return result;
    struct image image = {.kind = IMAGE_LTO, .arch.number = lto_ir_target(head.data)};
    struct ptx_header header;
    if (is_tile_ir(head.data))
        image.kind = IMAGE_TILE;
    else if (ptx_read_header(head.data, &header))
        image = (struct image){.kind = IMAGE_PTX, .arch = header.target, .isa = header.isa};
    else if (!image.arch.number)
        return not_device_code(unit, describe_foreign(head.data));
    unit->form = image.kind == IMAGE_PTX ? UNIT_PTX : UNIT_BINARY_IR;
    image.size = size;
    return APPEND(unit->images, unit->image_count, image) ? READ_OK : READ_FAILED;
}

enum read_result unit_init(const struct source *source, struct unit *ret)
{
    *ret = (struct unit){.source = *source};
    uint64_t size = fatbin_size(source);
    if (size)
        return fatbin_read(ret, size);
    return elf_has_magic(source) ? read_cubin(ret) : read_ir(ret);
}

void unit_deinit(struct unit *unit)
{
    for (size_t i = 0; i < unit->part_count; i++)
        unit_deinit(&unit->parts[i]);
    free(unit->parts);
    free(unit->images);
    free(unit->owned_bytes);
    *unit = (struct unit){0};
}

bool unit_add_part(struct unit *unit, struct unit *part)
{
    if (!APPEND(unit->parts, unit->part_count, *part))
        return false;
    *part = (struct unit){0};
    return true;
}

bool unit_copy_bytes(struct unit *unit)
{
    for (size_t i = 0; i < unit->part_count; i++) {
        if (!unit_copy_bytes(&unit->parts[i]))
            return false;
    }
    size_t size = unit->source.size;
    if (size == 0 || unit->owned_bytes)
        return true;
    void *copy = malloc(size);
    if (!copy || !source_copy(&unit->source, 0, size, copy)) {
        free(copy);
        return false;
    }
    unit->owned_bytes = copy;
    unit->source = source_of_memory(copy, size);
    return true;
}

void unit_drop_bytes(struct unit *unit)
{
    for (size_t i = 0; i < unit->part_count; i++)
        unit_drop_bytes(&unit->parts[i]);
    free(unit->owned_bytes);
    unit->owned_bytes = NULL;
    unit->source = source_of_memory(NULL, 0);
}

/* Try cubins first, because a symbol table is much quicker to read than PTX. */
static enum tristate find_kernels(const struct unit *unit, const struct image **image_ret)
{
    enum tristate answer = unit->damage ? ANSWER_UNKNOWN : ANSWER_NO;
    for (int cubins = 1; cubins >= 0; cubins--) {
        for (size_t i = 0; i < unit->image_count; i++) {
            *image_ret = &unit->images[i];
            if ((unit->images[i].kind == IMAGE_CUBIN) != cubins)
                continue;
            enum tristate found = image_has_kernel(&unit->source, *image_ret, NULL);
            if (found == ANSWER_YES)
                return found;
            if (found == ANSWER_UNKNOWN)
                answer = found;
        }
    }
    return answer;
}

enum tristate unit_has_kernels(const struct unit *unit)
{
    const struct image *image;
    return find_kernels(unit, &image);
}

void unit_each_kernel(const struct unit *unit, kernel_visitor *visit, void *context)
{
    const struct image *image;
    if (find_kernels(unit, &image) == ANSWER_YES)
        image_each_kernel(&unit->source, image, visit, context);
}
