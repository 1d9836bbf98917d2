#include "probe/binary/elf.h"

#include <stdlib.h>
#include <string.h>

/* Symbol tables can be huge, so they are read piece by piece. */
#define PIECE_SIZE (2048 * sizeof(Elf64_Sym))

struct elf_table {
    struct source entries, names;
};

typedef bool symbol_test(const struct elf_table *table, const Elf64_Sym *symbol,
                         const void *wanted);

static bool contents(const struct elf *elf, struct elf_section section, struct source *ret)
{
    return source_slice(&elf->source, section.offset, section.size, ret);
}

static bool find_table(const struct elf *elf, uint32_t type, struct elf_table *ret)
{
    for (uint32_t i = 0; i < elf->section_count; i++) {
        struct elf_section section = elf_section_at(elf, i);
        if (section.type == type)
            return contents(elf, section, &ret->entries) &&
                   contents(elf, elf_section_at(elf, section.link), &ret->names);
    }
    return false;
}

static bool find_symbol(const struct elf_table *table, symbol_test *test, const void *wanted,
                        Elf64_Sym *ret)
{
    void *buffer = malloc(PIECE_SIZE);
    bool found = false;
    for (uint64_t at = 0; buffer && !found && at < table->entries.size; at += PIECE_SIZE) {
        struct cursor piece = source_peek_most(&table->entries, at, PIECE_SIZE, buffer);
        for (size_t i = 0; !found && i < piece.size / sizeof *ret; i++) {
            memcpy(ret, piece.bytes + i * sizeof *ret, sizeof *ret);
            found = test(table, ret, wanted);
        }
    }
    free(buffer);
    return found;
}

/*
 * Returns a copy of one name, cut to `limit` bytes, because PyTorch's names have many megabytes.
 * Returns NULL for one that runs off the end of the table.
 */
static char *name_at(const struct elf_table *table, uint64_t offset, size_t limit)
{
    AUTO_FREE void *buffer = malloc(limit);
    struct cursor name =
        buffer ? source_peek_most(&table->names, offset, limit, buffer) : (struct cursor){0};
    bool is_whole = name.size == limit || cursor_string_at(name, 0);
    return is_whole ? strndup((const char *)name.bytes, name.size) : NULL;
}

static bool covers(UNUSED const struct elf_table *table, const Elf64_Sym *symbol,
                   const void *address)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
           *(const uint64_t *)address - symbol->st_value < symbol->st_size;
}

char *elf_function_at(const struct elf *elf, uint64_t address)
{
    struct elf_table table;
    Elf64_Sym symbol;
    bool found = (find_table(elf, SHT_SYMTAB, &table) || find_table(elf, SHT_DYNSYM, &table)) &&
                 find_symbol(&table, covers, &address, &symbol);
    return found ? name_at(&table, symbol.st_name, SYMBOL_NAME_LIMIT) : NULL;
}

static bool is_named(const struct elf_table *table, const Elf64_Sym *symbol, const void *wanted)
{
    char *name = name_at(table, symbol->st_name, strlen(wanted) + 1);
    bool same = name && strcmp(name, wanted) == 0;
    free(name);
    return same;
}

bool elf_has_dynamic_symbol(const struct elf *elf, const char *name)
{
    struct elf_table table;
    return find_table(elf, SHT_DYNSYM, &table) &&
           find_symbol(&table, is_named, name, &(Elf64_Sym){0});
}

char *elf_dynamic_find_in(const struct source *file, uint64_t tag, dynamic_test *accept,
                          const void *context)
{
    AUTO(elf) elf;
    AUTO(blob) entries = {0};
    struct elf_table table;
    if (elf_init(file, &elf) != READ_OK || !find_table(&elf, SHT_DYNAMIC, &table) ||
        source_load(&table.entries, 0, table.entries.size, &entries) != READ_OK)
        return NULL;
    while (cursor_left(&entries.data) >= sizeof(Elf64_Dyn)) {
        uint64_t own = cursor_u64(&entries.data);
        uint64_t at = cursor_u64(&entries.data);
        char *string = own == tag ? name_at(&table, at, UINT16_MAX) : NULL;
        if (string && accept(context, string))
            return string;
        free(string);
    }
    return NULL;
}

char *elf_dynamic_find(const char *path, uint64_t tag, dynamic_test *accept, const void *context)
{
    OPENED_FILE(file);
    return source_open(path, &file) ? elf_dynamic_find_in(&file, tag, accept, context) : NULL;
}

static bool is_wanted(const void *wanted, const char *string)
{
    return !wanted || strcmp(string, wanted) == 0;
}

char *elf_dynamic_string(const char *path, uint64_t tag, const char *wanted)
{
    return elf_dynamic_find(path, tag, is_wanted, wanted);
}
