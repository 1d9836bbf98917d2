#include "probe/binary/elf.h"

bool elf_has_magic(const struct source *source)
{
    uint8_t buffer[SELFMAG];
    struct cursor c = source_peek(source, 0, sizeof buffer, buffer);
    return cursor_accept(&c, ELFMAG);
}

/* `names` must be empty or end in a NUL. */
static struct elf_section read_section(struct cursor c, struct cursor names)
{
    struct elf_section section;
    uint32_t name = cursor_u32(&c);
    section.name = name < names.size ? (const char *)names.bytes + name : "";
    section.type = cursor_u32(&c);
    section.flags = cursor_u64(&c);
    section.address = cursor_u64(&c);
    section.offset = cursor_u64(&c);
    section.size = cursor_u64(&c);
    section.link = cursor_u32(&c);
    return section;
}

enum read_result elf_read_header(const struct source *source, struct elf *ret)
{
    *ret = (struct elf){.source = *source};
    uint8_t buffer[sizeof(Elf64_Ehdr)];
    struct cursor c = source_peek(source, 0, sizeof buffer, buffer);
    if (!cursor_accept(&c, ELFMAG))
        return READ_DAMAGED;
    if (cursor_u8(&c) != ELFCLASS64 || cursor_u8(&c) != ELFDATA2LSB)
        return READ_OPAQUE;
    cursor_seek(&c, EI_ABIVERSION);
    ret->abi_version = cursor_u8(&c);
    cursor_seek(&c, EI_NIDENT);
    ret->type = cursor_u16(&c);
    ret->machine = cursor_u16(&c);
    ret->version = cursor_u32(&c);
    cursor_u64(&c); /* entry point */
    ret->segments_offset = cursor_u64(&c);
    ret->sections_offset = cursor_u64(&c);
    ret->flags = cursor_u32(&c);
    cursor_seek(&c, offsetof(Elf64_Ehdr, e_phnum));
    ret->segment_count = cursor_u16(&c);
    uint16_t section_size = cursor_u16(&c);
    ret->section_count = cursor_u16(&c);
    ret->names_index = cursor_u16(&c);
    if (ret->sections_offset == 0) {
        ret->section_count = 0;
        return READ_OK;
    }
    if (ret->section_count == 0 || ret->names_index == SHN_XINDEX) {
        /* A count that does not fit in 16 bits is stored in section 0. */
        c = source_peek(source, ret->sections_offset, sizeof(Elf64_Shdr), buffer);
        struct elf_section first = read_section(c, cursor_over(NULL, 0));
        if (c.failed || first.size > UINT32_MAX)
            return READ_DAMAGED;
        if (ret->section_count == 0)
            ret->section_count = (uint32_t)first.size;
        if (ret->names_index == SHN_XINDEX)
            ret->names_index = first.link;
    }
    return section_size == sizeof(Elf64_Shdr) ? READ_OK : READ_DAMAGED;
}

enum read_result elf_init(const struct source *source, struct elf *ret)
{
    enum read_result result = elf_read_header(source, ret);
    if (result != READ_OK || ret->section_count == 0)
        return result;
    result = source_load(source, ret->sections_offset, ret->section_count * sizeof(Elf64_Shdr),
                         &ret->sections);
    if (result != READ_OK)
        return result;
    if (ret->names_index >= ret->section_count)
        return READ_DAMAGED;
    struct elf_section names = elf_section_at(ret, ret->names_index);
    result = source_load(source, names.offset, names.size, &ret->names);
    /* Trim the table to its last NUL here, because checking each name would be quadratic. */
    struct cursor *table = &ret->names.data;
    while (table->size && table->bytes[table->size - 1])
        table->size--;
    return result;
}

void elf_deinit(struct elf *elf)
{
    blob_deinit(&elf->sections);
    blob_deinit(&elf->names);
}

struct elf_section elf_section_at(const struct elf *elf, uint32_t index)
{
    size_t size = sizeof(Elf64_Shdr);
    return read_section(cursor_slice(elf->sections.data, index * size, size), elf->names.data);
}

static uint64_t table_end(uint64_t offset, uint64_t size)
{
    if (size == 0)
        return sizeof(Elf64_Ehdr);
    return offset > UINT64_MAX - size ? UINT64_MAX : offset + size;
}

uint64_t elf_tables_end(const struct elf *elf)
{
    uint64_t sections = table_end(elf->sections_offset, elf->section_count * sizeof(Elf64_Shdr));
    uint64_t segments = table_end(elf->segments_offset, elf->segment_count * sizeof(Elf64_Phdr));
    return sections > segments ? sections : segments;
}

bool elf_segment_at(const struct elf *elf, uint32_t index, Elf64_Phdr *ret)
{
    return source_copy(&elf->source, elf->segments_offset + index * sizeof *ret, sizeof *ret, ret);
}

bool elf_segments_are_whole(const struct elf *elf)
{
    for (uint32_t i = 0; i < elf->segment_count; i++) {
        Elf64_Phdr segment;
        if (!elf_segment_at(elf, i, &segment) ||
            (segment.p_filesz && !source_holds(&elf->source, segment.p_offset, segment.p_filesz)))
            return false;
    }
    return true;
}
