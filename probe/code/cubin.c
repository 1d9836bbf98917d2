#include "probe/code/cubin.h"

#include "probe/binary/elf.h"

enum {
    ABI7_SPECIFIC = 0x800, /* on sm_90 only: some Maxwell and Pascal cubins set it too */
    ABI8_SPECIFIC = 0x8,   /* CUDA 12.8 and 12.9 */
    COMPAT_SIZED = 4,
    COMPAT_SPECIFIC = 9, /* CUDA 13 */
    SYMBOL_IS_KERNEL = 0x10,
    NAME_SHARING_LIMIT = 16,
};

static struct cursor contents(struct cursor bytes, struct elf_section section)
{
    return cursor_slice(bytes, section.offset, section.size);
}

static bool compat_says_specific(struct cursor c)
{
    while (!c.failed && cursor_left(&c)) {
        uint8_t format = cursor_u8(&c);
        uint8_t id = cursor_u8(&c);
        uint16_t value = cursor_u16(&c);
        if (format == COMPAT_SIZED)
            cursor_take(&c, value);
        else if (id == COMPAT_SPECIFIC)
            return value == 1;
    }
    return false;
}

unsigned toolkit_of_banner(struct cursor banner)
{
    return cursor_find(&banner, ", V") ? version_read(&banner) : 0;
}

static unsigned virtual_arch_of_note(struct cursor note)
{
    uint64_t name_size = cursor_u32(&note);
    cursor_seek(&note, sizeof(Elf64_Nhdr) + (name_size + 3) / 4 * 4);
    cursor_u16(&note); /* the note's version */
    return cursor_u16(&note);
}

/* This note holds ptxas's banner and command line. Nothing else records an `f` target. */
static void read_tool_note(struct cursor note, struct image *ret)
{
    ret->toolkit = toolkit_of_banner(note);
    if (cursor_find(&note, "-arch sm_") && cursor_decimal(&note) == ret->arch.number &&
        cursor_accept(&note, "f"))
        ret->arch.suffix = 'f';
}

static bool read_target(const struct elf *elf, struct image *ret)
{
    if (elf->abi_version == 7) {
        ret->arch.number = elf->flags & 0xff;
        ret->virtual_arch = (elf->flags >> 16) & 0xff;
        ret->arch.suffix = ret->arch.number == 90 && (elf->flags & ABI7_SPECIFIC) ? 'a' : 0;
        if (elf->version >= 10 && elf->version < 1000)
            ret->toolkit = VERSION(elf->version / 10, elf->version % 10);
    } else if (elf->abi_version == 8) {
        ret->arch.number = (elf->flags >> 8) & 0xff;
        ret->arch.suffix = elf->flags & ABI8_SPECIFIC ? 'a' : 0;
    }
    return ret->arch.number != 0;
}

static const char *read_sections(const struct elf *elf, struct cursor bytes, struct image *ret)
{
    if (elf->section_count == 0)
        return "it has no sections";
    if (elf_tables_end(elf) > bytes.size)
        return "it is cut off";
    /* Parse these after the loop, so that repeated section names cannot multiply the work. */
    struct cursor tool_note = {0}, cuda_note = {0}, compat = {0};
    for (uint32_t i = 0; i < elf->section_count; i++) {
        struct elf_section section = elf_section_at(elf, i);
        struct cursor own = contents(bytes, section);
        /* NVIDIA's own section types include some that, like SHT_NOBITS, take no room. */
        if (section.type != SHT_NULL && section.type < SHT_NOBITS && own.failed)
            return "a section lies outside it";
        if (strcmp(section.name, ".note.nv.tkinfo") == 0)
            tool_note = own;
        else if (strncmp(section.name, ".note.nv.cu", 11) == 0)
            cuda_note = own;
        else if (strcmp(section.name, ".nv.compat") == 0)
            compat = own;
    }
    if (elf->abi_version == 8) {
        read_tool_note(tool_note, ret);
        ret->virtual_arch = virtual_arch_of_note(cuda_note);
    }
    if (compat_says_specific(compat))
        ret->arch.suffix = 'a';
    return NULL;
}

enum read_result cubin_describe(struct cursor bytes, struct image *ret)
{
    struct source source = source_of_memory(bytes.bytes, bytes.size);
    AUTO(elf) elf;
    enum read_result result = elf_init(&source, &elf);
    if (!elf_has_magic(&source))
        ret->damage = "it does not begin as an ELF file";
    else if (elf.machine != EM_CUDA && elf.machine != EM_NONE)
        ret->damage = "it is host code, not device code";
    else if (!read_target(&elf, ret) && result != READ_DAMAGED)
        result = READ_OPAQUE;
    else if (result == READ_DAMAGED)
        ret->damage = "it is cut off, or its section table is damaged";
    else
        ret->damage = read_sections(&elf, bytes, ret);
    return ret->damage ? READ_DAMAGED : result;
}

static enum read_result visit_symbols(struct cursor symbols, struct cursor names,
                                      kernel_visitor *visit, void *context)
{
    if (symbols.failed || names.failed)
        return READ_DAMAGED;
    /* Symbols may share one long name, so limit the total length to avoid quadratic time. */
    uint64_t name_bytes_left = NAME_SHARING_LIMIT * (uint64_t)names.size;
    for (Elf64_Sym symbol; cursor_left(&symbols) >= sizeof symbol;) {
        memcpy(&symbol, cursor_take(&symbols, sizeof symbol), sizeof symbol);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !(symbol.st_other & SYMBOL_IS_KERNEL) ||
            symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *name = cursor_string_at(names, symbol.st_name);
        size_t length = name ? strlen(name) : 0;
        if (!name || length > name_bytes_left)
            return READ_DAMAGED;
        name_bytes_left -= length;
        if (!visit(context, name, length < KERNEL_NAME_LIMIT ? length : KERNEL_NAME_LIMIT))
            break;
    }
    return READ_OK;
}

enum read_result cubin_each_kernel(struct cursor bytes, kernel_visitor *visit, void *context)
{
    struct source source = source_of_memory(bytes.bytes, bytes.size);
    AUTO(elf) elf;
    enum read_result result = elf_init(&source, &elf);
    for (uint32_t i = 0; result == READ_OK && i < elf.section_count; i++) {
        struct elf_section section = elf_section_at(&elf, i);
        if (section.type == SHT_SYMTAB) {
            struct cursor names = contents(bytes, elf_section_at(&elf, section.link));
            result = visit_symbols(contents(bytes, section), names, visit, context);
            break;
        }
    }
    return result;
}
