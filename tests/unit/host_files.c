/* The readers of ELF, PE and static libraries, and the search of their data. */
#include "base/files.h"
#include "probe/code/filetype.h"
#include "probe/code/scan.h"
#include "tests/unit/suite.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

struct bytes {
    uint8_t data[1 << 19];
    size_t size;
};

static struct bytes file;

static void put(const void *data, size_t size)
{
    memcpy(file.data + file.size, data, size);
    file.size += size;
}

static void put_at(size_t offset, uint32_t value)
{
    memcpy(file.data + offset, &value, sizeof value);
}

static size_t put_fixture(const char *name, bool framed)
{
    size_t size;
    char *content = file_read("tests/fixtures", name, &size);
    ck_assert_ptr_nonnull(content);
    if (framed)
        file.size += ZSTD_compress(file.data + file.size, 1 << 16, content, size, 1);
    else
        put(content, size);
    free(content);
    return size;
}

static void put_elf(void)
{
    static const char names[] = "\0.nv_fatbin";
    size_t start = file.size, at = sizeof(Elf64_Ehdr);
    file.size += at;
    size_t size = put_fixture("lz4.fatbin", false);
    put(names, sizeof names);
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
        .e_type = ET_REL,
        .e_machine = EM_X86_64,
        .e_shoff = file.size - start,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 3,
        .e_shstrndx = 2,
    };
    memcpy(file.data + start, &header, sizeof header);
    Elf64_Shdr sections[3] = {
        [1] = {.sh_name = 1, .sh_type = SHT_PROGBITS, .sh_offset = at, .sh_size = size},
        [2] = {.sh_type = SHT_STRTAB, .sh_offset = at + size, .sh_size = sizeof names},
    };
    put(sections, sizeof sections);
}

static void put_pe(void)
{
    put("MZ", 2);
    put_at(60, 64);
    put_at(64, 'P' | 'E' << 8);
    put_at(68, 0x8664 | 1 << 16);
    file.size = 88;
    put(".nv_fatb", 8);
    file.size = 128;
    put_at(104, (uint32_t)put_fixture("lz4.fatbin", false));
    put_at(108, 128);
}

static void put_member_header(size_t offset, const char *name, size_t size)
{
    char header[80];
    snprintf(header, sizeof header, "%-48s%-10zu`\n", name, size);
    memcpy(file.data + offset, header, 60);
}

static void put_library(void)
{
    put("!<arch>\n", 8);
    put_member_header(8, "/", 8);
    put_at(68, __builtin_bswap32(1));
    put_at(72, __builtin_bswap32(76));
    file.size = 136;
    put_elf();
    put_member_header(76, "k.o/", file.size - 136);
}

static void (*const builders[])(void) = {put_elf, put_pe, put_library};

static bool count_sound(void *context, struct unit *unit, UNUSED const struct host_section *section)
{
    *(size_t *)context += !unit->damage;
    return true;
}

/* From a copy of exactly that size, so that a sanitizer sees any read beyond it. */
static enum read_result scan(size_t size, size_t *units_ret)
{
    void *copy = malloc(size);
    memcpy(copy, file.data, size);
    struct source source = source_of_memory(copy, size);
    const char *why;
    *units_ret = 0;
    enum read_result result = scan_file(&source, SCAN_ALL, count_sound, units_ret, &why);
    ck_assert((result == READ_OK) == !why);
    free(copy);
    return result;
}

static void begin(void)
{
    memset(&file, 0, sizeof file);
}

START_TEST(test_every_cut_is_damage)
{
    begin();
    builders[_i]();
    size_t units;
    ck_assert_int_eq(scan(file.size, &units), READ_OK);
    ck_assert_uint_eq(units, 1);
    /* Before that it is not yet a PE file, or it is an empty library. */
    for (size_t size = builders[_i] == put_pe ? 88 : 9; size < file.size; size++)
        ck_assert_msg(scan(size, &units) == READ_DAMAGED, "cut at %zu", size);
}
END_TEST

START_TEST(test_no_changed_byte_makes_a_unit)
{
    begin();
    builders[_i]();
    for (size_t at = 0; at < file.size; at++) {
        size_t units;
        file.data[at] ^= 0xff;
        ck_assert_int_ne(scan(file.size, &units), READ_FAILED);
        ck_assert_uint_le(units, 1);
        file.data[at] ^= 0xff;
    }
}
END_TEST

/* The sections of a 32-bit ELF file are not read, so all of it is searched as data. */
static void begin_data(void)
{
    begin();
    put(ELFMAG "\1\1", SELFMAG + 2);
    file.size = sizeof(Elf64_Ehdr);
}

START_TEST(test_each_form_is_found_once_around_the_end_of_a_chunk)
{
    static const char *const names[] = {"raw.fatbin", "sm_80.cubin", "compute_70.ptx"};
    for (size_t offset = (1 << 17) - 220; offset < (1 << 17) + 20; offset++) {
        begin_data();
        file.size = offset;
        put_fixture(names[_i % 3], _i >= 3);
        size_t units;
        ck_assert_int_eq(scan(file.size, &units), READ_OK);
        ck_assert_msg(units == 1, "%zu at %zu", units, offset);
    }
}
END_TEST

START_TEST(test_marks_alone_are_no_units)
{
    static const char scraps[] = "\x50\xed\x55\xba\x01\0\x10\0 \x28\xb5\x2f\xfd \177ELF\2\1 "
                                 ".version 7.0\n.target sm_70\n\0.version %d.%d";
    begin_data();
    put(scraps, sizeof scraps);
    put_elf();
    file.size = sizeof scraps + 2 * sizeof(Elf64_Ehdr);
    size_t units;
    ck_assert_int_eq(scan(file.size, &units), READ_OK);
    ck_assert_uint_eq(units, 0);
}
END_TEST

START_TEST(test_endless_false_starts_are_refused)
{
    begin_data();
    while (file.size + 5 < sizeof file.data)
        put("\x50\xed\x55\xba\x01", 5);
    size_t units;
    ck_assert_int_eq(scan(file.size, &units), READ_OPAQUE);
}
END_TEST

START_TEST(test_types_by_name)
{
    ck_assert_int_eq(filetype_by_name("a/libk.so.12.1"), BY_NAME_HOST);
    ck_assert_int_eq(filetype_by_name("K.DLL"), BY_NAME_HOST);
    ck_assert_int_eq(filetype_by_name("libk.so.1-gdb.py"), BY_NAME_TEXT);
    ck_assert_int_eq(filetype_by_name("ld.so.conf"), BY_NAME_NONE);
    ck_assert_int_eq(filetype_by_name("a.so/README"), BY_NAME_NONE);
    ck_assert_int_eq(filetype_by_name("k.cubin"), BY_NAME_DEVICE);
    ck_assert_int_eq(filetype_by_name("k-1-0.tar.bz2"), BY_NAME_PACKAGE);
}
END_TEST

UNIT_SUITE(host_files)
{
    tcase_add_loop_test(tcase, test_every_cut_is_damage, 0, 3);
    tcase_add_loop_test(tcase, test_no_changed_byte_makes_a_unit, 0, 3);
    tcase_add_loop_test(tcase, test_each_form_is_found_once_around_the_end_of_a_chunk, 0, 6);
    tcase_add_test(tcase, test_marks_alone_are_no_units);
    tcase_add_test(tcase, test_endless_false_starts_are_refused);
    tcase_add_test(tcase, test_types_by_name);
}
