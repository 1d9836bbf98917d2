#include "shim/loader/dynamic_symbols.h"

#include "base/files.h"
#include "shim/process/process.h"

#include <sys/param.h>

#define VERSION_HIDDEN 0x8000U

#if defined(__x86_64__)
enum {
    RELOCATION_CALL = R_X86_64_JUMP_SLOT,
    RELOCATION_ADDRESS = R_X86_64_GLOB_DAT,
    RELOCATION_DATA = R_X86_64_64,
};
#else
enum {
    RELOCATION_CALL = R_AARCH64_JUMP_SLOT,
    RELOCATION_ADDRESS = R_AARCH64_GLOB_DAT,
    RELOCATION_DATA = R_AARCH64_ABS64,
};
#endif

/* glibc has the first of these and musl the second; see musl.c. */
#pragma weak _r_debug
extern struct r_debug *_dl_debug_addr __attribute__((weak, visibility("default")));

/* Returns the start of the loader's own list, which needs no lock as far as it cannot change. */
static const struct link_map *first_map(void)
{
    return &_r_debug ? _r_debug.r_map : _dl_debug_addr->r_map;
}

/*
 * The list does not change while an object starts. The code is that of the nearest object below it,
 * which is certain once that object's dynamic section lies above; patchelf may have moved it below.
 */
bool object_being_started(const void *code, struct object *ret)
{
    const struct link_map *nearest = NULL;
    for (const struct link_map *map = first_map(); map; map = map->l_next) {
        if (map->l_addr > (uintptr_t)code || (nearest && map->l_addr <= nearest->l_addr))
            continue;
        nearest = map;
        if (code < (const void *)map->l_ld)
            break;
    }
    if (nearest)
        *ret = (struct object){nearest->l_name, nearest->l_addr, .dynamic = nearest->l_ld};
    return nearest != NULL;
}

/* Returns the `index`th value with this tag in the dynamic section, or 0. */
static uintptr_t object_value(const struct object *object, ElfW(Sxword) tag, size_t index)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag && index-- == 0)
            return entry->d_un.d_val;
    }
    return 0;
}

static const void *object_table(const struct object *object, ElfW(Sxword) tag)
{
    uintptr_t value = object_value(object, tag, 0);
    /* The loader relocates some of these entries in place and leaves others as offsets. */
    return (const void *)(value && value < object->base ? object->base + value : value);
}

static const char *string_at(const struct object *object, size_t offset)
{
    return (const char *)object_table(object, DT_STRTAB) + offset;
}

static const ElfW(Sym) * symbols_of(const struct object *object)
{
    return object_table(object, DT_SYMTAB);
}

static const char *dynamic_name(const struct object *object, ElfW(Sxword) tag, size_t index)
{
    uintptr_t offset = object_value(object, tag, index);
    return offset ? string_at(object, offset) : NULL;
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
    const char *soname = object_soname(object);
    return (soname && strcmp(soname, needed) == 0) || strcmp(object->name, needed) == 0 ||
           strcmp(path_name(object->name), needed) == 0;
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

static const void *advance(const void *record, size_t offset)
{
    return offset ? (const char *)record + offset : NULL;
}

static unsigned version_number(const struct object *object, size_t index)
{
    const ElfW(Half) *numbers = object_table(object, DT_VERSYM);
    return numbers ? numbers[index] : 0;
}

/* Returns the version that symbol `index` is defined or needed with, or NULL. */
static const char *version_of(const struct object *object, size_t index)
{
    unsigned number = version_number(object, index) & ~VERSION_HIDDEN;
    if (number <= VER_NDX_GLOBAL)
        return NULL;
    const ElfW(Verdef) *defined = object_table(object, DT_VERDEF);
    for (; defined; defined = advance(defined, defined->vd_next)) {
        const ElfW(Verdaux) *name = advance(defined, defined->vd_aux);
        if (defined->vd_ndx == number && name)
            return string_at(object, name->vda_name);
    }
    const ElfW(Verneed) *file = object_table(object, DT_VERNEED);
    for (; file; file = advance(file, file->vn_next)) {
        const ElfW(Vernaux) *needed = advance(file, file->vn_aux);
        for (; needed; needed = advance(needed, needed->vna_next)) {
            if ((needed->vna_other & ~VERSION_HIDDEN) == number)
                return string_at(object, needed->vna_name);
        }
    }
    return NULL;
}

static bool defines(const struct object *object, size_t index, const char *name,
                    const char *version)
{
    const ElfW(Sym) *symbol = &symbols_of(object)[index];
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || type == STT_GNU_IFUNC || type == STT_TLS ||
        ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
        strcmp(string_at(object, symbol->st_name), name) != 0)
        return false;
    const char *defined = version_of(object, index);
    if (version && defined)
        return strcmp(version, defined) == 0;
    return !(version_number(object, index) & VERSION_HIDDEN);
}

static size_t find_gnu(const struct object *object, const uint32_t *table, const char *name,
                       const char *version)
{
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *chain = buckets + table[0];
    for (size_t index = table[0] ? buckets[hash % table[0]] : 0; index; index++) {
        uint32_t link = chain[index - table[1]];
        if ((link | 1) == (hash | 1) && defines(object, index, name, version))
            return index;
        if (link & 1)
            break;
    }
    return 0;
}

static size_t find_sysv(const struct object *object, const char *name, const char *version)
{
    const uint32_t *table = object_table(object, DT_HASH);
    uint32_t hash = 0;
    for (const char *c = name; *c; c++) {
        hash = (hash << 4) + (unsigned char)*c;
        hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
    }
    size_t index = table && table[0] ? table[2 + hash % table[0]] : 0;
    while (index && !defines(object, index, name, version))
        index = table[2 + table[0] + index];
    return index;
}

void *object_symbol(const struct object *object, const char *name, const char *version)
{
    const uint32_t *table = object_table(object, DT_GNU_HASH);
    size_t index =
        table ? find_gnu(object, table, name, version) : find_sysv(object, name, version);
    return index ? (void *)(object->base + symbols_of(object)[index].st_value) : NULL;
}

static void *definition_in(void *name, const struct object *object)
{
    return object_symbol(object, name, NULL);
}

void *symbol_anywhere(const char *name)
{
    return objects_each(definition_in, (char *)name);
}

/* The C library ends the search, and no object up to it is ever unloaded. */
void *symbol_after_shim(const char *name)
{
    void *before = NULL;
    bool after_shim = false;
    for (const struct link_map *map = first_map(); map; map = map->l_next) {
        struct object object = {.base = map->l_addr, .dynamic = map->l_ld};
        void *found = address_is_in_shim(map->l_ld) ? NULL : object_symbol(&object, name, NULL);
        if (found && after_shim)
            return found;
        before = before ?: found;
        after_shim |= address_is_in_shim(map->l_ld);
    }
    return before;
}

void *symbol_beside(const void *address, const char *name)
{
    struct object object;
    return address && object_at(address, &object) ? object_symbol(&object, name, NULL) : NULL;
}

/* The linker defines these at the two ends of the section. */
extern const char __start_kimg_exports[] __attribute__((visibility("hidden")));
extern const char __stop_kimg_exports[] __attribute__((visibility("hidden")));

bool address_is_export(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)__start_kimg_exports &&
           (uintptr_t)address < (uintptr_t)__stop_kimg_exports;
}

/* The calls come first. Of the others, those that only add the object's base are left out. */
struct relocations {
    const ElfW(Rela) * calls, *others;
    size_t call_count, count;
};

static struct relocations relocations_of(const struct object *object)
{
    const ElfW(Rela) *calls = object_table(object, DT_JMPREL);
    const ElfW(Rela) *others = object_table(object, DT_RELA);
    size_t call_count = calls ? object_value(object, DT_PLTRELSZ, 0) / sizeof *calls : 0;
    size_t other_count = others ? object_value(object, DT_RELASZ, 0) / sizeof *others : 0;
    size_t skipped = MIN(object_value(object, DT_RELACOUNT, 0), other_count);
    return (struct relocations){calls, others ? others + skipped : NULL, call_count,
                                call_count + other_count - skipped};
}

/* These two are inline, because PyTorch alone has some hundred thousand relocations. */
static inline const ElfW(Rela) * relocation_at(const struct relocations *all, size_t i)
{
    return i < all->call_count ? &all->calls[i] : &all->others[i - all->call_count];
}

static inline bool stores_address(const ElfW(Rela) * entry)
{
    unsigned type = ELF64_R_TYPE(entry->r_info);
    return (type == RELOCATION_CALL || type == RELOCATION_ADDRESS || type == RELOCATION_DATA) &&
           !entry->r_addend && entry->r_offset % sizeof(void *) == 0;
}

bool object_may_import_cuda(const struct object *object)
{
    const char *needed;
    for (size_t i = 0; (needed = object_needed(object, i)); i++) {
        if (strstr(needed, "libcuda"))
            return true;
    }
    struct relocations all = relocations_of(object);
    for (size_t i = 0; i < all.count; i++) {
        const ElfW(Rela) *entry = relocation_at(&all, i);
        if (stores_address(entry) &&
            address_is_export(*(const void **)(object->base + entry->r_offset)))
            return true;
    }
    return false;
}

bool object_next_import(const struct object *object, struct import *import)
{
    struct relocations all = relocations_of(object);
    const ElfW(Sym) *symbols = symbols_of(object);
    const char *names = object_table(object, DT_STRTAB);
    for (size_t i = import->next; symbols && i < all.count; i++) {
        const ElfW(Rela) *entry = relocation_at(&all, i);
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
        if (likely(!may_be_cuda_symbol(names + symbol->st_name)) || !stores_address(entry))
            continue;
        const void **place = (const void **)(object->base + entry->r_offset);
        bool is_call = ELF64_R_TYPE(entry->r_info) == RELOCATION_CALL;
        *import = (struct import){
            .name = names + symbol->st_name,
            .version = version_of(object, ELF64_R_SYM(entry->r_info)),
            .target = __atomic_load_n(place, __ATOMIC_RELAXED),
            .place = place,
            .is_call = is_call,
            .is_function = is_call || ELF64_ST_TYPE(symbol->st_info) == STT_FUNC,
            .is_weak = ELF64_ST_BIND(symbol->st_info) == STB_WEAK,
            .next = i + 1,
        };
        return true;
    }
    return false;
}

bool object_import(const struct object *object, const char *name, const char *version,
                   struct import *ret)
{
    for (*ret = (struct import){0}; object_next_import(object, ret);) {
        if (strcmp(ret->name, name) == 0 && strcmp(ret->version ?: "", version ?: "") == 0)
            return true;
    }
    return false;
}
