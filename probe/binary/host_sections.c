#include "probe/binary/host_sections.h"

#include "base/string.h"
#include "probe/binary/elf.h"
#include "probe/binary/pe.h"

#include <ar.h>

struct section_walk {
    section_visitor *visit;
    void *context;
    const char **why;
    uint64_t unvisited; /* bytes of the file */
};

/* PE cuts section names to eight characters, so each name has a short form too. */
static enum unit_place place_of(const char *name)
{
    if (strcmp(name, ".nv_fatbin") == 0 || strcmp(name, ".nv_fatb") == 0)
        return PLACE_FATBIN;
    if (strcmp(name, "__nv_relfatbin") == 0 || strcmp(name, "__nv_rel") == 0)
        return PLACE_RELOCATABLE;
    return PLACE_ELSEWHERE;
}

static enum read_result damaged(struct section_walk *walk, const char *why)
{
    *walk->why = why;
    return READ_DAMAGED;
}

/* Limit the total to the file's size, or overlapping sections could have it read many times. */
static enum read_result visit_section(struct section_walk *walk, const struct host_section *section)
{
    if (section->bytes.size > walk->unvisited)
        return damaged(walk, "its sections overlap");
    walk->unvisited -= section->bytes.size;
    return walk->visit(walk->context, section);
}

static enum read_result visit_whole(struct section_walk *walk, const struct source *file,
                                    bool linked)
{
    struct host_section section = {*file, "", PLACE_ELSEWHERE, .linked = linked};
    return walk->visit(walk->context, &section);
}

static bool holds_data(const struct elf_section *header)
{
    return (header->flags & SHF_ALLOC) && !(header->flags & SHF_EXECINSTR) &&
           !string_starts(header->name, ".eh_frame");
}

static enum read_result walk_elf_sections(struct section_walk *walk, const struct elf *elf)
{
    bool has_fatbin = false;
    for (uint32_t i = 0; i < elf->section_count; i++) {
        struct elf_section header = elf_section_at(elf, i);
        has_fatbin |= place_of(header.name) == PLACE_FATBIN;
    }
    enum read_result result = READ_OK;
    for (uint32_t i = 0; result == READ_OK && i < elf->section_count; i++) {
        struct elf_section header = elf_section_at(elf, i);
        struct host_section section = {.name = header.name, .place = place_of(header.name)};
        if (header.type == SHT_NULL || header.type == SHT_NOBITS || header.size == 0)
            continue;
        if (!source_slice(&elf->source, header.offset, header.size, &section.bytes))
            return damaged(walk, "it is cut off: a section lies beyond its end");
        section.linked = elf->type != ET_REL;
        section.already_linked = has_fatbin && section.place == PLACE_RELOCATABLE;
        if (header.type == SHT_PROGBITS &&
            (section.place != PLACE_ELSEWHERE || holds_data(&header)))
            result = visit_section(walk, &section);
    }
    return result;
}

static enum read_result walk_elf(struct section_walk *walk, const struct source *file)
{
    AUTO(elf) elf;
    enum read_result result = elf_init(file, &elf);
    if (result == READ_DAMAGED)
        damaged(walk, "it is cut off, or its ELF section table is damaged");
    else if (result == READ_OK && elf.section_count)
        result = walk_elf_sections(walk, &elf);
    else if (result == READ_OK && !elf_segments_are_whole(&elf))
        result = damaged(walk, "it is cut off: a segment lies beyond its end");
    else if (result != READ_FAILED)
        result = visit_whole(walk, file, true);
    return result;
}

static enum read_result walk_pe(struct section_walk *walk, const struct pe *pe)
{
    struct pe_section header;
    bool has_fatbin = false;
    for (uint16_t i = 0; pe_section_at(pe, i, &header); i++)
        has_fatbin |= place_of(header.name) == PLACE_FATBIN;
    enum read_result result = READ_OK;
    for (uint16_t i = 0; result == READ_OK && i < pe->section_count; i++) {
        if (!pe_section_at(pe, i, &header))
            return READ_FAILED;
        struct host_section section = {.name = header.name, .place = place_of(header.name)};
        if (header.size == 0)
            continue;
        if (!source_slice(&pe->source, header.offset, header.size, &section.bytes))
            return damaged(walk, "it is cut off: a section lies beyond its end");
        section.linked = section.has_gaps = true;
        section.already_linked = has_fatbin && section.place == PLACE_RELOCATABLE;
        if (!header.executable)
            result = visit_section(walk, &section);
    }
    return result;
}

/* Reads a member's size, which has at most ten decimal digits and is padded with spaces. */
static uint64_t read_member_size(struct cursor *c)
{
    uint64_t size = 0;
    for (size_t i = 0; i < sizeof(((struct ar_hdr *)NULL)->ar_size); i++) {
        uint8_t byte = cursor_u8(c);
        if (byte >= '0' && byte <= '9')
            size = size * 10 + (uint64_t)(byte - '0');
        else if (byte != ' ' || i == 0)
            c->failed = true;
    }
    return size;
}

/*
 * Checks that the last object in the symbol index lies inside the file. This detects a library that
 * is cut off exactly between two members.
 */
static bool index_is_whole(const struct source *file, const struct source *index)
{
    uint8_t buffer[sizeof(uint32_t)];
    struct cursor c = source_peek(index, 0, sizeof buffer, buffer);
    uint64_t count = __builtin_bswap32(cursor_u32(&c));
    c = source_peek(index, count * sizeof buffer, sizeof buffer, buffer);
    return __builtin_bswap32(cursor_u32(&c)) < file->size && !c.failed;
}

static enum read_result walk_static_library(struct section_walk *walk, const struct source *file)
{
    enum read_result result = READ_OK;
    for (uint64_t offset = SARMAG; result == READ_OK && offset < file->size;) {
        struct ar_hdr buffer;
        struct cursor c = source_peek(file, offset, sizeof buffer, &buffer);
        bool index = offset == SARMAG && cursor_accept(&c, "/ ");
        cursor_seek(&c, offsetof(struct ar_hdr, ar_size));
        uint64_t size = read_member_size(&c);
        struct source member;
        if (!cursor_accept(&c, ARFMAG) ||
            !source_slice(file, offset + sizeof buffer, size, &member) ||
            (index && !index_is_whole(file, &member)))
            return damaged(walk, "the static library is cut off or damaged");
        result =
            elf_has_magic(&member) ? walk_elf(walk, &member) : visit_whole(walk, &member, false);
        offset += sizeof buffer + size + size % 2;
    }
    return result;
}

enum read_result host_sections_each(const struct source *file, section_visitor *visit,
                                    void *context, const char **why_ret)
{
    struct section_walk walk = {visit, context, why_ret, file->size};
    if (elf_has_magic(file))
        return walk_elf(&walk, file);
    uint8_t buffer[SARMAG];
    struct cursor c = source_peek(file, 0, sizeof buffer, buffer);
    if (cursor_accept(&c, ARMAG))
        return walk_static_library(&walk, file);
    if (cursor_accept(&c, THIN_ARCHIVE_MAGIC)) {
        *why_ret = "it is a thin archive, which holds only names: give its object files instead";
        return READ_OPAQUE;
    }
    struct pe pe;
    enum read_result result = pe_read_header(file, &pe);
    if (result == READ_DAMAGED)
        return damaged(&walk, "it is cut off, or its PE section table is damaged");
    return result == READ_OK ? walk_pe(&walk, &pe) : visit_whole(&walk, file, true);
}
