/* This file reads just enough of a cubin or PTX to find its target and its kernels. */
#include "tests/standin/driver/driver.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MACHINE_CUDA 190
#define SYMBOL_IS_ENTRY 0x10

size_t cubin_extent(const void *cubin)
{
    Elf64_Ehdr header;

    memcpy(&header, cubin, sizeof(header));
    size_t sections = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    size_t segments = header.e_phoff + (size_t)header.e_phnum * header.e_phentsize;
    return sections > segments ? sections : segments;
}

static bool within(const struct image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset;
}

static const Elf64_Shdr *section_at(const struct image *image, size_t index)
{
    const Elf64_Ehdr *header = (const void *)image->bytes;
    const Elf64_Shdr *section = (const Elf64_Shdr *)(image->bytes + header->e_shoff) + index;

    return index < header->e_shnum && within(image, section->sh_offset, section->sh_size) ? section
                                                                                          : NULL;
}

static const char *string_at(const struct image *image, size_t table, size_t offset)
{
    const Elf64_Shdr *strings = section_at(image, table);

    return strings && offset < strings->sh_size ? image->bytes + strings->sh_offset + offset : "";
}

static const Elf64_Shdr *section_named(const struct image *image, const char *name)
{
    const Elf64_Ehdr *header = (const void *)image->bytes;

    for (size_t i = 0; i < header->e_shnum; i++) {
        const Elf64_Shdr *section = section_at(image, i);
        if (section && strcmp(string_at(image, header->e_shstrndx, section->sh_name), name) == 0)
            return section;
    }
    return NULL;
}

/* Both notes have a 12-byte header and a 12-byte owner name before their values. */
static int note_value(const struct image *image, const Elf64_Shdr *note, size_t offset)
{
    uint16_t value = 0;

    if (note && note->sh_size >= 24 + offset + sizeof(value))
        memcpy(&value, image->bytes + note->sh_offset + 24 + offset, sizeof(value));
    return value;
}

static bool compat_says_specific(const struct image *image)
{
    const Elf64_Shdr *compat = section_named(image, ".nv.compat");

    for (size_t at = 0; compat && at + 4 <= compat->sh_size; at += 4) {
        const uint8_t *record = (const uint8_t *)image->bytes + compat->sh_offset + at;
        if (record[1] == 9)
            return record[2] == 1;
        if (record[0] == 4)
            at += record[2] + 256U * record[3];
    }
    return false;
}

static bool read_cubin(struct image *image)
{
    const Elf64_Ehdr *header = (const void *)image->bytes;
    bool specific;

    if (image->size < sizeof(*header) || header->e_machine != MACHINE_CUDA ||
        !within(image, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)) ||
        !section_named(image, ".shstrtab"))
        return false;
    if (header->e_ident[EI_ABIVERSION] < 8) {
        image->arch = (uint8_t)header->e_flags;
        image->virtual_arch = (uint8_t)(header->e_flags >> 16);
        image->made_by = (int)header->e_version;
        specific = image->arch == 90 && header->e_flags & 0x800;
    } else {
        const Elf64_Shdr *info = section_named(image, ".note.nv.cuinfo");
        image->arch = (uint8_t)(header->e_flags >> 8);
        image->virtual_arch = note_value(image, info ?: section_named(image, ".note.nv.cuver"), 2);
        image->made_by = info ? note_value(image, info, 4) : 128;
        specific = info ? compat_says_specific(image) : header->e_flags & 8;
    }
    image->suffix = specific ? 'a' : 0;
    return true;
}

/* Returns the text after the next `directive` outside a // comment, or NULL. */
static const char *after_directive(const char *text, const char *directive)
{
    for (const char *line = text; *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        const char *comment = memmem(line, length, "//", 2);
        const char *at =
            memmem(line, comment ? (size_t)(comment - line) : length, directive, strlen(directive));

        if (at && isspace((unsigned char)at[strlen(directive)]))
            return at + strlen(directive) + strspn(at + strlen(directive), " \t\r\n");
        line += length;
    }
    return NULL;
}

static bool read_ptx(struct image *image)
{
    const char *version = after_directive(image->bytes, ".version");
    const char *target = after_directive(image->bytes, ".target");
    char *end;

    if (!version || !target || strncmp(target, "sm_", 3) != 0)
        return false;
    image->size = strlen(image->bytes);
    image->made_by = (int)strtol(version, &end, 10) * 10;
    image->made_by += *end == '.' ? (int)strtol(end + 1, NULL, 10) : 0;
    image->arch = image->virtual_arch = (int)strtol(target + 3, &end, 10);
    if (*end == 'a' || *end == 'f')
        image->suffix = *end;
    return true;
}

bool image_init(struct image *image, char *bytes, size_t size)
{
    *image = (struct image){.bytes = bytes, .size = size};
    image->is_ptx = strncmp(bytes, ELFMAG, SELFMAG) != 0;
    if (!(image->is_ptx ? read_ptx(image) : read_cubin(image)))
        return false;
    snprintf(image->target, sizeof(image->target), "%s_%u%.1s", image->is_ptx ? "compute" : "sm",
             (uint16_t)image->arch, &image->suffix);
    return true;
}

static bool cubin_has_kernel(const struct image *image, const char *name)
{
    const Elf64_Shdr *table = section_named(image, ".symtab");

    for (size_t i = 0; table && i < table->sh_size / sizeof(Elf64_Sym); i++) {
        const Elf64_Sym *symbol = (const Elf64_Sym *)(image->bytes + table->sh_offset) + i;
        if (symbol->st_other & SYMBOL_IS_ENTRY && symbol->st_shndx != SHN_UNDEF &&
            (!name || strcmp(string_at(image, table->sh_link, symbol->st_name), name) == 0))
            return true;
    }
    return false;
}

bool image_has_kernel(const struct image *image, const char *name)
{
    if (!image->is_ptx)
        return cubin_has_kernel(image, name);
    for (const char *at = image->bytes; (at = after_directive(at, ".entry"));)
        if (!name || (strcspn(at, "( \t\r\n{") == strlen(name) && !strncmp(at, name, strlen(name))))
            return true;
    return false;
}
