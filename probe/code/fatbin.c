#include "probe/code/fatbin.h"

enum {
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAGS_OPAQUE = 0x1000 | 0x4000 | 0x10000,
};

uint64_t fatbin_size(const struct source *source)
{
    uint8_t buffer[FATBIN_HEADER_SIZE];
    struct cursor c = source_peek(source, 0, sizeof buffer, buffer);
    if (cursor_u32(&c) != FATBIN_MAGIC || cursor_u16(&c) != 1 || cursor_u16(&c) != sizeof buffer)
        return 0;
    uint64_t size = cursor_u64(&c);
    return size > UINT64_MAX - sizeof buffer ? UINT64_MAX : size + sizeof buffer;
}

static enum image_kind kind_of(uint16_t kind)
{
    switch (kind) {
    case FATBIN_KIND_PTX:
        return IMAGE_PTX;
    case FATBIN_KIND_CUBIN:
        return IMAGE_CUBIN;
    case FATBIN_KIND_LTO:
        return IMAGE_LTO;
    default:
        return IMAGE_UNKNOWN;
    }
}

static void apply_flags(uint64_t flags, struct image *image)
{
    if (flags & FLAGS_OPAQUE)
        image->packing = PACKING_OPAQUE;
    else if (flags & FLAG_ZSTD)
        image->packing = PACKING_ZSTD;
    else if (flags & FLAG_LZ4)
        image->packing = PACKING_LZ4;
    if (image->arch.number >= 90 && (flags & FATBIN_FLAG_SPECIFIC))
        image->arch.suffix = 'a';
    else if (image->arch.number >= 100 && (flags & FATBIN_FLAG_FAMILY))
        image->arch.suffix = 'f';
}

static void find_options(const struct source *header, uint32_t record, uint64_t entry,
                         struct image *image)
{
    uint8_t buffer[8];
    struct cursor c = source_peek(header, record, sizeof buffer, buffer);
    uint32_t offset = cursor_u32(&c);
    uint32_t size = cursor_u32(&c);
    if (source_holds(header, offset, size)) {
        image->options_offset = entry + offset;
        image->options_size = size;
    }
}

const char *fatbin_read_entry(const struct source *container, uint64_t *offset, struct image *ret)
{
    uint8_t buffer[FATBIN_ENTRY_SIZE];
    struct cursor c = source_peek(container, *offset, sizeof buffer, buffer);
    *ret = (struct image){.kind = kind_of(cursor_u16(&c))};
    cursor_u16(&c); /* format version */
    uint32_t header_size = cursor_u32(&c);
    uint64_t payload_size = cursor_u64(&c);
    uint32_t packed_size = cursor_u32(&c);
    uint32_t options_record = cursor_u32(&c);
    uint16_t minor = cursor_u16(&c);
    uint16_t major = cursor_u16(&c);
    ret->arch.number = cursor_u32(&c);
    cursor_u64(&c); /* the source file's name */
    apply_flags(cursor_u64(&c), ret);
    cursor_u64(&c); /* obfuscation key */
    ret->unpacked_size = cursor_u64(&c);

    struct source header;
    if (c.failed || !source_slice(container, *offset, header_size, &header))
        return "an entry's header is cut off";
    if (header_size < sizeof buffer || packed_size > payload_size)
        return "an entry's header is damaged";
    ret->offset = *offset + header_size;
    if (!source_holds(container, ret->offset, payload_size))
        return "an entry is cut off";
    ret->size = ret->packing == PACKING_NONE ? payload_size : packed_size;
    if (ret->kind == IMAGE_PTX) {
        ret->isa = VERSION(major, minor);
        if (options_record)
            find_options(&header, options_record, *offset, ret);
    }
    *offset = ret->offset + payload_size;
    return NULL;
}
