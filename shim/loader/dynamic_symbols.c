#include "shim/loader/dynamic_symbols.h"

#include <string.h>

#define VERSION_HIDDEN 0x8000U

/* Returns the value of the `index`th entry with this tag, or 0. */
static uintptr_t dynamic_value(const struct object *object, ElfW(Sxword) tag, size_t index)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        if (object->segments[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const void *)(object->base + object->segments[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == tag && index-- == 0)
                return entry->d_un.d_val;
        }
    }
    return 0;
}

static const void *dynamic_table(const struct object *object, ElfW(Sxword) tag)
{
    uintptr_t value = dynamic_value(object, tag, 0);
    /* The loader relocates some of these entries in place and leaves others as offsets. */
    return (const void *)(value && value < object->base ? object->base + value : value);
}

static const char *dynamic_name(const struct object *object, ElfW(Sxword) tag, size_t index)
{
    uintptr_t offset = dynamic_value(object, tag, index);
    return offset ? (const char *)dynamic_table(object, DT_STRTAB) + offset : NULL;
}

const char *object_soname(const struct object *object)
{
    return dynamic_name(object, DT_SONAME, 0);
}

const char *object_needed(const struct object *object, size_t index)
{
    return dynamic_name(object, DT_NEEDED, index);
}

bool object_answers_to(const struct object *object, const char *needed)
{
    const char *slash = strrchr(object->name, '/');
    const char *soname = object_soname(object);
    return (soname && strcmp(soname, needed) == 0) || strcmp(object->name, needed) == 0 ||
           (slash && strcmp(slash + 1, needed) == 0);
}

bool object_needs(const struct object *object, const struct object *other)
{
    const char *needed;
    for (size_t i = 0; (needed = object_needed(object, i)); i++) {
        if (object_answers_to(other, needed))
            return true;
    }
    return false;
}

struct symbol_tables {
    const struct object *object;
    const ElfW(Sym) * symbols;
    const char *strings;
    const ElfW(Half) * versions;
};

static struct symbol_tables tables_of(const struct object *object)
{
    return (struct symbol_tables){object, dynamic_table(object, DT_SYMTAB),
                                  dynamic_table(object, DT_STRTAB),
                                  dynamic_table(object, DT_VERSYM)};
}

static const void *advance(const void *record, size_t offset)
{
    return offset ? (const char *)record + offset : NULL;
}

/* Returns the version that symbol `index` is defined or needed with, or NULL. */
static const char *version_of(const struct symbol_tables *tables, size_t index)
{
    unsigned number = tables->versions ? tables->versions[index] & ~VERSION_HIDDEN : 0;
    if (number <= VER_NDX_GLOBAL)
        return NULL;
    const ElfW(Verdef) *defined = dynamic_table(tables->object, DT_VERDEF);
    for (; defined; defined = advance(defined, defined->vd_next)) {
        const ElfW(Verdaux) *name = advance(defined, defined->vd_aux);
        if (defined->vd_ndx == number && name)
            return tables->strings + name->vda_name;
    }
    const ElfW(Verneed) *file = dynamic_table(tables->object, DT_VERNEED);
    for (; file; file = advance(file, file->vn_next)) {
        const ElfW(Vernaux) *needed = advance(file, file->vn_aux);
        for (; needed; needed = advance(needed, needed->vna_next)) {
            if ((needed->vna_other & ~VERSION_HIDDEN) == number)
                return tables->strings + needed->vna_name;
        }
    }
    return NULL;
}

static bool defines(const struct symbol_tables *tables, size_t index, const char *name,
                    const char *version)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || type == STT_GNU_IFUNC || type == STT_TLS ||
        ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
        strcmp(tables->strings + symbol->st_name, name) != 0)
        return false;
    const char *defined = version_of(tables, index);
    if (version && defined)
        return strcmp(version, defined) == 0;
    return !tables->versions || !(tables->versions[index] & VERSION_HIDDEN);
}

static size_t find_gnu(const struct symbol_tables *tables, const uint32_t *table, const char *name,
                       const char *version)
{
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *chain = buckets + table[0];
    for (size_t index = table[0] ? buckets[hash % table[0]] : 0; index; index++) {
        uint32_t link = chain[index - table[1]];
        if ((link | 1) == (hash | 1) && defines(tables, index, name, version))
            return index;
        if (link & 1)
            break;
    }
    return 0;
}

static size_t find_sysv(const struct symbol_tables *tables, const uint32_t *table, const char *name,
                        const char *version)
{
    uint32_t hash = 0;
    for (const char *c = name; *c; c++) {
        hash = (hash << 4) + (unsigned char)*c;
        hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
    }
    size_t index = table[0] ? table[2 + hash % table[0]] : 0;
    while (index && !defines(tables, index, name, version))
        index = table[2 + table[0] + index];
    return index;
}

void *object_symbol(const struct object *object, const char *name, const char *version)
{
    struct symbol_tables tables = tables_of(object);
    if (!tables.symbols || !tables.strings)
        return NULL;
    size_t index = 0;
    const uint32_t *table = dynamic_table(object, DT_GNU_HASH);
    if (table) {
        index = find_gnu(&tables, table, name, version);
    } else {
        table = dynamic_table(object, DT_HASH);
        index = table ? find_sysv(&tables, table, name, version) : 0;
    }
    return index ? (void *)(object->base + tables.symbols[index].st_value) : NULL;
}

struct symbol_search {
    const void *beside;
    bool after_shim;
    const char *name;
    void *found;
};

static bool match_symbol(void *context, const struct object *object)
{
    struct symbol_search *search = context;
    if ((search->beside && !object_holds(object, search->beside)) ||
        (search->after_shim && !object->after_shim))
        return true;
    search->found = object_symbol(object, search->name, NULL);
    return !search->found && !search->beside;
}

void *symbol_anywhere(const char *name)
{
    struct symbol_search search = {.name = name};
    objects_each(match_symbol, &search);
    return search.found;
}

void *symbol_after_shim(const char *name)
{
    struct symbol_search search = {.after_shim = true, .name = name};
    objects_each(match_symbol, &search);
    return search.found ? search.found : symbol_anywhere(name);
}

void *symbol_beside(const void *address, const char *name)
{
    struct symbol_search search = {.beside = address, .name = name};
    if (address)
        objects_each(match_symbol, &search);
    return search.found;
}

static bool is_binding(ElfW(Xword) info)
{
#if defined(__x86_64__)
    return ELF64_R_TYPE(info) == R_X86_64_JUMP_SLOT || ELF64_R_TYPE(info) == R_X86_64_GLOB_DAT;
#else
    return ELF64_R_TYPE(info) == R_AARCH64_JUMP_SLOT || ELF64_R_TYPE(info) == R_AARCH64_GLOB_DAT;
#endif
}

void object_each_import(const struct object *object,
                        bool (*visit)(void *context, const struct import *import), void *context)
{
    struct symbol_tables tables = tables_of(object);
    const struct {
        const ElfW(Rela) * table;
        size_t first, size;
    } lists[] = {
        {dynamic_table(object, DT_JMPREL), 0, dynamic_value(object, DT_PLTRELSZ, 0)},
        {dynamic_table(object, DT_RELA), dynamic_value(object, DT_RELACOUNT, 0),
         dynamic_value(object, DT_RELASZ, 0)},
    };
    for (size_t list = 0; list < 2 && tables.symbols; list++) {
        size_t count = lists[list].table ? lists[list].size / sizeof(ElfW(Rela)) : 0;
        for (size_t i = lists[list].first; i < count; i++) {
            const ElfW(Rela) *relocation = &lists[list].table[i];
            size_t index = ELF64_R_SYM(relocation->r_info);
            const char *name = tables.strings + tables.symbols[index].st_name;
            if (!is_binding(relocation->r_info) || !may_be_cuda_symbol(name))
                continue;
            const void *const *slot = (const void *)(object->base + relocation->r_offset);
            struct import import = {name, version_of(&tables, index),
                                    __atomic_load_n(slot, __ATOMIC_RELAXED)};
            if (!visit(context, &import))
                return;
        }
    }
}

struct import_search {
    const char *name, *version;
    bool found;
};

static bool match_import(void *context, const struct import *import)
{
    struct import_search *search = context;
    search->found =
        strcmp(import->name, search->name) == 0 &&
        strcmp(import->version ? import->version : "", search->version ? search->version : "") == 0;
    return !search->found;
}

bool object_imports(const struct object *object, const char *name, const char *version)
{
    struct import_search search = {name, version, false};
    object_each_import(object, match_import, &search);
    return search.found;
}
