#include "probe/code/fatbin.h"

#include "base/array.h"

#include <elf.h>
#include <sys/param.h>

enum {
    FORMAT_VERSION = 0x0101,
    KIND_CONCATENATED = 0x100,
    /* Reading one member unpacks them all, so the work grows with the square of their number. */
    MEMBER_LIMIT = 64,
};

enum {
    FLAGS_64_BIT_LINUX = 0x11,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAGS_OPAQUE = 0x1000 | 0x4000 | 0x10000,
    FLAG_SPECIFIC = 0x100000,
    FLAG_FAMILY = 0x200000,
};

static const uint16_t kind_codes[IMAGE_UNKNOWN] = {
    [IMAGE_PTX] = 1, [IMAGE_CUBIN] = 2, [IMAGE_LTO] = 8, [IMAGE_TILE] = 0x80};

/* These four structs have the layout of the format itself. */
struct container_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
};

struct entry_header {
    uint16_t kind, format_version;
    uint32_t header_size; /* A member has its offset in the unpacked payload here. */
    uint64_t payload_size;
    uint32_t packed_size, options_record;
    uint16_t minor, major;
    uint32_t arch, name_offset, name_size;
    uint64_t flags, obfuscation_key, unpacked_size;
};

struct options_record {
    uint32_t offset, size;
};

struct member_table {
    struct entry_header entry;
    uint32_t count, size;
};

uint64_t fatbin_size(const struct source *source)
{
    struct container_header header;
    if (!source_copy(source, 0, sizeof header, &header) || header.magic != FATBIN_MAGIC ||
        header.version != 1 || header.header_size != sizeof header)
        return 0;
    uint64_t size = header.entries_size;
    return size > UINT64_MAX - sizeof header ? UINT64_MAX : size + sizeof header;
}

static struct image image_of_header(const struct entry_header *header, uint64_t offset)
{
    struct image image = {.arch.number = header->arch, .header_offset = offset};
    while (image.kind < IMAGE_UNKNOWN && kind_codes[image.kind] != header->kind)
        image.kind++;
    if (image.kind == IMAGE_PTX)
        image.isa = VERSION(header->major, header->minor);
    else if (image.kind == IMAGE_CUBIN)
        image.elf_abi = header->minor;
    if (header->flags & FLAGS_OPAQUE)
        image.packing = PACKING_OPAQUE;
    else if (header->flags & FLAG_ZSTD)
        image.packing = PACKING_ZSTD;
    else if (header->flags & FLAG_LZ4)
        image.packing = PACKING_LZ4;
    if (header->arch >= 90 && (header->flags & FLAG_SPECIFIC))
        image.arch.suffix = 'a';
    else if (header->arch >= 100 && (header->flags & FLAG_FAMILY))
        image.arch.suffix = 'f';
    return image;
}

/* Notes the options of a PTX image. Returns where any image's options end in its header. */
static uint64_t find_options(const struct source *header, uint32_t record, struct image *image)
{
    struct options_record options;
    if (!source_copy(header, record, sizeof options, &options))
        return 0;
    if (image->kind == IMAGE_PTX && source_holds(header, options.offset, options.size)) {
        image->options_offset = image->header_offset + options.offset;
        image->options_size = options.size;
    }
    return (uint64_t)options.offset + options.size;
}

/* Reads the entry at `*offset` and moves past it. Returns NULL, or a phrase for the damage. */
static const char *read_entry(const struct source *container, uint64_t *offset, struct image *ret)
{
    struct entry_header header;
    struct source whole_header;
    if (!source_copy(container, *offset, sizeof header, &header) ||
        !source_slice(container, *offset, header.header_size, &whole_header))
        return "an entry's header is cut off";
    if (header.header_size < sizeof header || header.packed_size > header.payload_size)
        return "an entry's header is damaged";
    *ret = image_of_header(&header, *offset);
    ret->header_size = header.header_size;
    ret->offset = *offset + header.header_size;
    if (!source_holds(container, ret->offset, header.payload_size))
        return "an entry is cut off";
    ret->size = ret->packing == PACKING_NONE ? header.payload_size : header.packed_size;
    ret->unpacked_size = header.unpacked_size;
    if (ret->kind == IMAGE_PTX && header.options_record)
        find_options(&whole_header, header.options_record, ret);
    *offset = ret->offset + header.payload_size;
    return NULL;
}

static uint64_t padded(uint64_t size)
{
    return (size + 7) & ~7ULL;
}

/* No field gives the size of a member's header. It ends with its last part, a NUL and padding. */
static uint64_t measure_member(const struct source *rest, const struct entry_header *header,
                               struct image *member)
{
    uint64_t end = sizeof *header;
    if (header->name_offset)
        end = MAX(end, (uint64_t)header->name_offset + header->name_size + 1);
    if (header->options_record) {
        uint64_t options_end = find_options(rest, header->options_record, member) + 1;
        end = MAX(end, header->options_record + sizeof(struct options_record));
        end = MAX(end, options_end);
    }
    return padded(end);
}

static bool read_member(const struct source *container, const struct image *entry, uint64_t offset,
                        struct image *ret)
{
    struct entry_header header;
    struct source rest;
    if (!source_slice(container, offset, entry->offset - offset, &rest) ||
        !source_copy(&rest, 0, sizeof header, &header))
        return false;
    *ret = image_of_header(&header, offset);
    uint64_t header_size = measure_member(&rest, &header, ret);
    uint64_t whole = entry->packing == PACKING_NONE ? entry->size : entry->unpacked_size;
    /* NVIDIA's tools pad each member, and compress none a second time. */
    if (header_size > rest.size || whole > UINT32_MAX || header.header_size > whole ||
        header.payload_size > whole - header.header_size || header.payload_size % 8 ||
        ret->packing != PACKING_NONE || header.packed_size)
        return false;
    ret->header_size = (uint32_t)header_size;
    ret->is_member = true;
    ret->member_offset = header.header_size;
    ret->member_size = (uint32_t)header.payload_size;
    ret->packing = entry->packing;
    ret->offset = entry->offset;
    ret->size = entry->size;
    ret->unpacked_size = entry->unpacked_size;
    return true;
}

/* Returns READ_OPAQUE unless `entry` is a concatenated one that is laid out as we know it. */
static enum read_result add_members(struct unit *unit, const struct image *entry)
{
    struct member_table table;
    if (entry->kind != IMAGE_UNKNOWN || entry->header_size < sizeof table ||
        !source_copy(&unit->source, entry->header_offset, sizeof table, &table))
        return READ_OPAQUE;
    if (table.entry.kind != KIND_CONCATENATED || table.entry.major != 0 || table.entry.minor != 1 ||
        table.count == 0 || table.count > MEMBER_LIMIT ||
        table.size != entry->header_size - sizeof table.entry)
        return READ_OPAQUE;
    uint64_t offset = entry->header_offset + sizeof table;
    for (uint32_t i = 0; i < table.count; i++) {
        struct image member;
        if (!read_member(&unit->source, entry, offset, &member))
            return READ_OPAQUE;
        if (!APPEND(unit->images, unit->image_count, member))
            return READ_FAILED;
        offset += member.header_size;
    }
    /* The last header must end where the payload begins. */
    return offset == entry->offset && unit->image_count <= UNIT_IMAGE_LIMIT ? READ_OK : READ_OPAQUE;
}

/* A concatenated entry gives its members, or stays one unknown image if they cannot be read. */
static bool add_entry(struct unit *unit, struct image entry)
{
    size_t before = unit->image_count;
    enum read_result result = add_members(unit, &entry);
    if (result != READ_OPAQUE)
        return result == READ_OK;
    unit->image_count = before;
    return APPEND(unit->images, unit->image_count, entry);
}

enum read_result fatbin_read(struct unit *unit, uint64_t size)
{
    unit->form = UNIT_CONTAINER;
    bool whole = source_slice(&unit->source, 0, size, &unit->source);
    for (uint64_t offset = FATBIN_HEADER_SIZE; offset < size;) {
        struct image image;
        unit->damage = read_entry(&unit->source, &offset, &image);
        if (!unit->damage && unit->image_count == UNIT_IMAGE_LIMIT)
            unit->damage = "the fat binary has more than 4096 entries";
        else if (unit->damage && !whole)
            unit->damage = "the fat binary is cut off";
        if (unit->damage)
            return READ_DAMAGED;
        if (!add_entry(unit, image))
            return READ_FAILED;
    }
    return READ_OK;
}

/* Adds `part` and then zeros, `size` bytes in all, and brings the container's header up to date. */
static void add_part(struct text *container, struct cursor part, size_t size)
{
    static const char zeros[FATBIN_HEADER_SIZE];
    if (!container->length)
        text_add_bytes(container, zeros, sizeof zeros);
    if (part.size)
        text_add_bytes(container, (const char *)part.bytes, part.size);
    text_add_bytes(container, zeros, size - part.size);
    struct container_header header = {FATBIN_MAGIC, 1, sizeof header,
                                      container->length - sizeof header};
    if (!container->failed)
        memcpy(container->bytes, &header, sizeof header);
}

void fatbin_add(struct text *container, const struct image *image, struct cursor payload,
                struct cursor options)
{
    /* nvJitLink crashes on PTX without an options record, and refuses it without a NUL. */
    bool ptx = image->kind == IMAGE_PTX;
    struct options_record record = {FATBIN_ENTRY_SIZE + sizeof record, (uint32_t)options.size};
    struct cursor abi = cursor_slice(payload, EI_ABIVERSION, 1);
    struct entry_header header = {
        .kind = kind_codes[ptx ? IMAGE_PTX : IMAGE_CUBIN],
        .format_version = FORMAT_VERSION,
        .header_size = ptx ? record.offset + padded(options.size + 1) : sizeof header,
        .payload_size = padded(payload.size + ptx),
        .options_record = ptx ? sizeof header : 0,
        .minor = ptx ? VERSION_MINOR(image->isa) : cursor_u8(&abi),
        .major = ptx ? VERSION_MAJOR(image->isa) : 1,
        .arch = image->arch.number,
        .flags = FLAGS_64_BIT_LINUX | (image->arch.suffix == 'a' ? FLAG_SPECIFIC : 0) |
                 (image->arch.suffix == 'f' ? FLAG_FAMILY : 0),
    };
    add_part(container, cursor_over(&header, sizeof header), sizeof header);
    if (ptx) {
        add_part(container, cursor_over(&record, sizeof record), sizeof record);
        add_part(container, options, header.header_size - record.offset);
    }
    add_part(container, payload, header.payload_size);
}

void fatbin_add_copy(struct text *container, const struct unit *unit, const struct image *image)
{
    AUTO(blob) unpacked = {0}, rest = {0};
    if (unit->form != UNIT_CONTAINER || image->is_member)
        container->failed |= image_unpack(&unit->source, image, &unpacked) != READ_OK;
    if (unit->form != UNIT_CONTAINER) {
        fatbin_add(container, image, unpacked.data, cursor_over(NULL, 0));
        return;
    }
    struct entry_header header = {0};
    container->failed |= !source_copy(&unit->source, image->header_offset, sizeof header, &header);
    /* A member's header is an uncompressed entry's, but for this field. No payload follows it. */
    header.header_size = image->header_size;
    uint64_t size = image->header_size + (image->is_member ? 0 : header.payload_size);
    container->failed |= source_load(&unit->source, image->header_offset + sizeof header,
                                     size - sizeof header, &rest) != READ_OK;
    add_part(container, cursor_over(&header, sizeof header), sizeof header);
    add_part(container, rest.data, rest.data.size);
    add_part(container, unpacked.data, unpacked.data.size);
}
