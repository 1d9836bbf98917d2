#include "tests/unit/tables.h"

#include "base/string.h"
#include "probe/code/fatbin.h"
#include "tests/unit/guarded.h"

#include <stdio.h>
#include <stdlib.h>

void add_separator(struct text *text, const char *separator)
{
    if (text->length)
        text_add(text, separator);
}

static int by_word(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void add_sorted_words(struct text *text, const char **words, size_t count)
{
    if (count)
        qsort(words, count, sizeof *words, by_word);
    for (size_t i = 0; i < count; i++)
        text_printf(text, "%s%s", i ? " " : "", words[i]);
}

void add_image_name(struct text *text, const struct image *image, unsigned isa)
{
    bool ptx = image->kind == IMAGE_PTX;
    text_printf(text, "%s_%u%.1s", ptx ? "compute" : "sm", image->arch.number, &image->arch.suffix);
    if (ptx)
        text_printf(text, " %u.%u", VERSION_MAJOR(isa), VERSION_MINOR(isa));
}

void add_plan_outcome(struct text *text, const struct rescue_plan *plan)
{
    static const char *const refusals[REFUSAL_COUNT] = {
        [REFUSAL_NO_PTX] = "no-ptx",
        [REFUSAL_SUFFIX] = "suffix",
        [REFUSAL_RELOCATABLE] = "relocatable",
        [REFUSAL_DEVICE_LAUNCH] = "device-launch",
        [REFUSAL_JIT_DISABLED] = "jit-disabled",
        [REFUSAL_JIT_FORCED] = "jit-forced",
        [REFUSAL_NATIVE_BESIDE] = "native-beside",
        [REFUSAL_MIXED_FILE] = "mixed-file",
        [REFUSAL_UNREADABLE] = "unreadable",
        [REFUSAL_COMPILER] = "compiler",
        [REFUSAL_NOTHING_SAVED] = "nothing-saved",
    };
    /* A plan with both a method and a refusal shows both, and so matches no row. */
    if (plan->method || !plan->refusal)
        text_add(text, rescue_method_name(plan->method));
    if (plan->refusal)
        text_printf(text, "refused %s", refusals[plan->refusal] ? refusals[plan->refusal] : "?");
}

/* Returns the entry's size. The offsets into its header are those of docs/formats.md. */
static size_t alter_entry(uint8_t *entry, const char *name)
{
    enum {
        KIND = 0,
        HEADER_SIZE = 4,
        PAYLOAD_SIZE = 8,
        FLAGS = 40
    };
    uint32_t header_size;
    uint64_t payload_size;
    memcpy(&header_size, entry + HEADER_SIZE, sizeof header_size);
    memcpy(&payload_size, entry + PAYLOAD_SIZE, sizeof payload_size);
    if (string_starts(name, "broken:"))
        memset(entry + header_size, 0, 16);
    else if (string_starts(name, "torn:"))
        memset(entry + HEADER_SIZE, 0, sizeof header_size);
    else if (string_starts(name, "unknown:"))
        entry[KIND] = 0x77;
    else if (string_starts(name, "opaque:"))
        entry[FLAGS + 1] |= 0x10;
    else
        ck_abort_msg("%s has an unknown prefix", name);
    return header_size + payload_size;
}

void recipe_add_bytes(struct text *bytes, const char *recipe)
{
    struct text entries = {0};
    char *names = strdup(recipe), *rest = names;
    for (const char *name; (name = strsep(&rest, "+"));) {
        const char *colon = strchr(name, ':');
        char file[64];
        snprintf(file, sizeof file, "%s.fatbin", colon ? colon + 1 : name);
        struct source fixture = fixture_bytes(file);
        uint8_t *first = (uint8_t *)fixture.bytes + FATBIN_HEADER_SIZE;
        size_t size = fixture.size - FATBIN_HEADER_SIZE;
        for (size_t offset = 0; colon && offset < size;)
            offset += alter_entry(first + offset, name);
        text_add_bytes(&entries, (const char *)first, size);
    }
    struct {
        uint32_t magic;
        uint16_t version, header_size;
        uint64_t size;
    } header = {FATBIN_MAGIC, 1, FATBIN_HEADER_SIZE, entries.length};
    text_add_bytes(bytes, (const char *)&header, sizeof header);
    text_add_bytes(bytes, entries.bytes, entries.length);
    text_deinit(&entries);
    free(names);
}

struct unit recipe_unit(const char *recipe)
{
    struct text bytes = {0};
    recipe_add_bytes(&bytes, recipe);
    struct source source = source_of_memory(bytes.bytes, bytes.length);
    struct unit unit;
    ck_assert_int_ne(unit_init(&source, &unit), READ_FAILED);
    ck_assert(unit_copy_bytes(&unit));
    text_deinit(&bytes);
    return unit;
}
