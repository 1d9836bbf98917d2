/* The verdict on a whole file, as docs/cli.md defines it. */
#include "cli/check/rules/gate/gates.h"
#include "cli/input/summary/stored_listing.h"
#include "tests/unit/tables.h"

#include <elf.h>
#include <stdlib.h>
#include <zstd.h>

/* Each section is a list of recipes (see tables.h), in which "sm_80*3" stands for three units. */
struct file_layout {
    const char *fatbin, *relocatable;
    const char *data, *frames; /* These are ordinary data; `frames` is compressed with zstd. */
    const char *name;
    bool object; /* The file is a .o and not a shared library. */
};

/*
 * `expected` reads "VERDICT by DECIDING-UNIT MISFITS/UNITS". After that come "jit" if the file
 * needs it, "doubtful" if the verdict is not certain, and the named kernels in brackets.
 */
static const struct row {
    const char *name;
    struct file_layout file;
    struct device device;
    const char *expected;
} rows[] = {
    // clang-format off
    /* All units agree. */
    {"every unit fits", {.fatbin = "sm_80 other-sm_80"}, {.arch = 86}, "ok by sm_80 0/2"},
    {"nothing fits", {.fatbin = "sm_80 other-sm_80"}, {.arch = 70}, "fail by sm_80 2/2"},
    {"PTX too new for the driver", {.fatbin = "compute_80"},
     {.arch = 80, .driver = VERSION(12, 0)}, "fail by compute_80 1/1"},
    {"cubin too new for the driver", {.fatbin = "sm_80-cuda13"},
     {.arch = 80, .driver = VERSION(12, 9)}, "fail by sm_80-cuda13 1/1"},
    {"misfit by a doubtful rule", {.fatbin = "sm_80"}, {.arch = 87},
     "likely-fail by sm_80 1/1 doubtful"},
    {"fit by a doubtful rule", {.fatbin = "sm_80"}, {.arch = 87, .driver = VERSION(13, 2)},
     "ok by sm_80 0/1 doubtful"},

    /* The main code is where most of the general-purpose code is. */
    {"one bundled unit is wider", {.fatbin = "sm_80+sm_90*3 sm_75+sm_80+sm_90"}, {.arch = 75},
     "likely-fail by sm_80+sm_90 3/4"},
    {"general units in two groups", {.fatbin = "sm_80+sm_90*2 sm_80+sm_100*2 sm_75+sm_80+sm_90"},
     {.arch = 75}, "likely-fail by sm_80+sm_90 4/5"},
    {"a build for one GPU beside a wide unit", {.fatbin = "wide other-sm_80*3"}, {.arch = 70},
     "likely-fail by other-sm_80 3/4"},
    {"the bundled unit alone lacks the GPU", {.fatbin = "old other-sm_80*3"}, {.arch = 80},
     "partial by old 1/4 [_Z3addPf scale]"},
    {"many units with a suffix", {.fatbin = "sm_75+sm_80+sm_90 sm_80+sm_90a*2"}, {.arch = 75},
     "ok-specialised by sm_75+sm_80+sm_90 2/3 [_Z3addPf _Z3addPf scale scale]"},
    {"units without kernels make no majority", {.fatbin = "sm_80 other-sm_50 empty*3"}, {.arch = 80},
     "partial by other-sm_50 4/5 [_Z5otherPi]"},
    {"narrow PTX that is too new", {.fatbin = "sm_120 other-compute_70"},
     {.arch = 120, .driver = VERSION(12, 8)}, "partial by other-compute_70 1/2 [_Z5otherPi]"},
    {"spare PTX in anyone's library", {.fatbin = "sm_70+sm_90 sm_80-ptx"},
     {.arch = 90, .driver = VERSION(12, 0)}, "partial by sm_80-ptx 1/2 [_Z3addPf scale]"},
    {"spare PTX in NVIDIA's", {.fatbin = "sm_70+sm_90 sm_80-ptx", .name = "libcusolver.so.11"},
     {.arch = 90, .driver = VERSION(12, 0)}, "ok-specialised by sm_70+sm_90 1/2 [_Z3addPf scale]"},
    {"narrow misfit", {.fatbin = "wide other-sm_50"}, {.arch = 80},
     "ok-specialised by wide 1/2 [_Z5otherPi]"},
    {"narrow misfit comes first", {.fatbin = "other-sm_50 wide"}, {.arch = 80},
     "ok-specialised by wide 1/2 [_Z5otherPi]"},
    {"only a narrow unit fits", {.fatbin = "other-sm_80 old"}, {.arch = 80},
     "likely-fail by old 1/2"},
    {"half of the main code fits", {.fatbin = "sm_80 other-sm_50"}, {.arch = 80},
     "partial by other-sm_50 1/2 [_Z5otherPi]"},
    {"partial names only the main code", {.fatbin = "other-sm_50 gap old"}, {.arch = 80},
     "partial by old 2/3 [_Z3addPf scale]"},
    {"span counts generations", {.fatbin = "sm_80+sm_86+sm_89 sm_50+sm_70"}, {.arch = 70},
     "ok-specialised by sm_50+sm_70 1/2 [_Z3addPf scale]"},
    {"PTX adds no span", {.fatbin = "sm_80+compute_70 other-sm_50"}, {.arch = 50},
     "partial by sm_80+compute_70 1/2 [_Z3addPf scale]"},

    /* A GPU needs a tenth of the kernels of the best-served one. Each sm_80 unit has two. */
    {"one wide unit among many narrow ones", {.fatbin = "sm_75+sm_80+sm_90 sm_80*10 sm_90*10"},
     {.arch = 75}, "likely-fail by sm_80 20/21"},
    {"exactly a tenth", {.fatbin = "sm_75+sm_80+sm_90 sm_80*9 sm_90*9"}, {.arch = 75},
     "ok-specialised by sm_75+sm_80+sm_90 18/19 [_Z3addPf _Z3addPf scale scale scale]"},
    {"kernels count, and not units", {.fatbin = "sm_75+sm_80+sm_90 other-sm_80*18 sm_90*9"},
     {.arch = 75}, "ok-specialised by sm_75+sm_80+sm_90 27/28 [_Z5otherPi _Z5otherPi _Z5otherPi _Z5otherPi _Z5otherPi]"},
    {"data does not count beside sections", {.fatbin = "wide", .data = "other-sm_80*30"},
     {.arch = 70}, "ok-specialised by wide 30/31 [_Z5otherPi _Z5otherPi _Z5otherPi _Z5otherPi _Z5otherPi]"},
    {"data counts alone", {.data = "other-sm_50 sm_80*6"}, {.arch = 50}, "likely-fail by sm_80 6/7"},

    /* A file needs JIT if some unit fits only through its PTX. */
    {"cubin before PTX", {.fatbin = "sm_80-ptx"}, {.arch = 80}, "ok by sm_80-ptx 0/1"},
    {"only the PTX fits", {.fatbin = "sm_80-ptx"}, {.arch = 90}, "ok by sm_80-ptx 0/1 jit"},
    {"JIT outside the main code", {.fatbin = "sm_80 other-compute_70"}, {.arch = 80},
     "ok by sm_80 0/2 jit"},
    {"JIT before a unit without kernels", {.fatbin = "compute_70 rdc-callee"}, {.arch = 80},
     "ok by compute_70 0/2 jit"},
    {"JIT only without kernels", {.fatbin = "sm_80 rdc-callee"}, {.arch = 80}, "ok by sm_80 0/2"},
    {"JIT disabled", {.fatbin = "sm_80-ptx"}, {.arch = 90, .jit_disabled = true},
     "fail by sm_80-ptx 1/1"},

    /* Units without kernels are in the counts, but decide only in an object file. */
    {"no device code", {0}, {.arch = 80}, "no-device-code 0/0"},
    {"library without kernels", {.fatbin = "empty"}, {.arch = 80}, "no-device-code 1/1"},
    {"empty misfit", {.fatbin = "empty sm_80"}, {.arch = 80}, "ok by sm_80 1/2"},
    {"empty fit", {.fatbin = "empty sm_80"}, {.arch = 52}, "fail by sm_80 1/2"},
    {"wide empty unit", {.fatbin = "empty+rdc-callee-no-ptx sm_80"}, {.arch = 80},
     "ok by sm_80 1/2"},
    {"object of device functions fits", {.relocatable = "rdc-callee", .object = true},
     {.arch = 75}, "ok by rdc-callee 0/1"},
    {"object of device functions fails", {.relocatable = "rdc-callee", .object = true},
     {.arch = 60}, "fail by rdc-callee 1/1"},
    {"kernels decide in an object too", {.fatbin = "empty sm_80", .object = true}, {.arch = 80},
     "ok by sm_80 1/2"},

    /* Some images cannot be judged. */
    {"only LTO", {.fatbin = "lto"}, {.arch = 80}, "unknown by lto 0/1 doubtful"},
    {"LTO beside a fit", {.fatbin = "lto sm_80"}, {.arch = 80}, "ok by sm_80 0/2"},
    {"LTO beside a misfit", {.fatbin = "lto sm_80"}, {.arch = 70}, "fail by sm_80 1/2"},
    {"only an unknown kind", {.fatbin = "unknown:sm_80"}, {.arch = 80},
     "unknown by unknown:sm_80 0/1 doubtful"},
    {"unknown kind beside a misfit", {.fatbin = "sm_80 unknown:sm_70"}, {.arch = 70},
     "unknown by unknown:sm_70 1/2 doubtful"},
    {"unknown kind in the main code", {.fatbin = "sm_80 sm_50+unknown:sm_80"}, {.arch = 80},
     "unknown by sm_50+unknown:sm_80 0/2 doubtful"},
    {"unknown kind outside the main code", {.fatbin = "sm_80 unknown:sm_70"}, {.arch = 80},
     "ok by sm_80 0/2"},

    /* A program picks among the code in its data, so that code is never the main code. */
    {"one fit in data is enough", {.data = "other-sm_50 sm_80"}, {.arch = 80},
     "ok-specialised by sm_80 1/2 [_Z5otherPi]"},
    {"nothing in data fits", {.data = "sm_80 other-sm_50"}, {.arch = 70}, "fail by sm_80 2/2"},
    {"the unit for this GPU explains data", {.data = "sm_90 sm_80-cuda13"},
     {.arch = 80, .driver = VERSION(12, 9)}, "fail by sm_80-cuda13 2/2"},
    {"wide misfit in data", {.fatbin = "other-sm_80", .data = "old"}, {.arch = 80},
     "ok-specialised by other-sm_80 1/2 [_Z3addPf scale]"},
    {"only data fits", {.fatbin = "other-sm_50", .data = "wide"}, {.arch = 80},
     "likely-fail by other-sm_50 1/2"},
    {"data beside an empty section", {.fatbin = "empty", .data = "sm_80"}, {.arch = 80},
     "ok by sm_80 1/2"},
    {"PTX in data decides", {.data = "compute_70"}, {.arch = 80}, "ok by compute_70 0/1 jit"},
    {"spare PTX in data", {.fatbin = "sm_80", .data = "compute_70"}, {.arch = 80},
     "ok by sm_80 0/2"},
    {"only zstd frames", {.frames = "sm_80"}, {.arch = 80}, "ok by sm_80 0/1"},
    {"only a zstd frame fits", {.fatbin = "other-sm_50", .frames = "sm_80"}, {.arch = 80},
     "likely-fail by other-sm_50 1/2"},
    {"frames stay packed after a fit", {.fatbin = "sm_80", .frames = "other-sm_50"}, {.arch = 80},
     "ok by sm_80 0/1"},

    /* The driver links relocatable code again if all of it fits. */
    {"linked cubin fits", {.fatbin = "rdc-linked", .relocatable = "rdc-caller rdc-callee"},
     {.arch = 75}, "ok by rdc-linked 0/1"},
    {"relinked from PTX", {.fatbin = "rdc-linked", .relocatable = "rdc-caller rdc-callee"},
     {.arch = 90}, "ok by rdc-linked 0/1 jit"},
    {"relinked because JIT is forced",
     {.fatbin = "rdc-linked", .relocatable = "rdc-caller rdc-callee"},
     {.arch = 70, .jit_forced = true}, "ok by rdc-linked 0/1 jit"},
    {"one part cannot be relinked",
     {.fatbin = "rdc-linked", .relocatable = "rdc-caller rdc-callee-no-ptx"}, {.arch = 90},
     "fail by rdc-linked 1/1"},
    {"a unit from outside the link",
     {.fatbin = "rdc-linked other-sm_50", .relocatable = "rdc-caller rdc-callee"}, {.arch = 90},
     "partial by other-sm_50 1/2 jit [_Z5otherPi]"},
    {"a link's output has no PTX",
     {.fatbin = "rdc-linked+compute_90a", .relocatable = "rdc-caller rdc-callee"}, {.arch = 80},
     "fail by rdc-linked+compute_90a 1/1"},
    {"object before its link", {.relocatable = "rdc-caller rdc-callee", .object = true},
     {.arch = 90}, "ok by rdc-caller 0/2 jit"},

    /* Damage overrides every other verdict, but only the picked image is checked. */
    {"damaged cubin", {.fatbin = "broken:sm_80"}, {.arch = 80}, "damaged by broken:sm_80 0/1"},
    {"damaged compression", {.fatbin = "broken:zstd"}, {.arch = 80}, "damaged by broken:zstd 0/1"},
    {"damage beside a fit", {.fatbin = "wide broken:sm_80"}, {.arch = 80},
     "damaged by broken:sm_80 0/2"},
    {"damaged header beside a misfit", {.fatbin = "sm_80 torn:sm_50"}, {.arch = 70},
     "damaged by torn:sm_50 1/2"},
    {"damage in an unpicked image", {.fatbin = "broken:sm_50+sm_80"}, {.arch = 80},
     "ok by broken:sm_50+sm_80 0/1"},
    {"every unit of the section is checked", {.fatbin = "sm_80*64 broken:sm_80"}, {.arch = 80},
     "damaged by broken:sm_80 0/65"},
    {"the 64th unit in data is checked", {.data = "sm_80*63 broken:sm_80"}, {.arch = 80},
     "damaged by broken:sm_80 0/64"},
    {"the 65th unit in data is not", {.data = "sm_80*64 broken:sm_80"}, {.arch = 80},
     "ok by sm_80 0/65"},
    // clang-format on
};

/* An ELF file in memory, with the recipe of each unit in the order in which a scan finds them. */
struct built_file {
    struct text bytes;
    char recipes[1024][64];
    size_t unit_count;
    struct source source;
    const char *name;
};

static void add_unit(struct built_file *file, const char *recipe, bool framed)
{
    ck_assert(file->unit_count < ROW_COUNT(file->recipes));
    strncat(file->recipes[file->unit_count++], recipe, sizeof *file->recipes - 1);
    if (!framed) {
        recipe_add_bytes(&file->bytes, recipe);
        return;
    }
    struct text plain = {0};
    char frame[1 << 16];
    recipe_add_bytes(&plain, recipe);
    size_t size = ZSTD_compress(frame, sizeof frame, plain.bytes, plain.length, 1);
    ck_assert(!ZSTD_isError(size));
    text_add_bytes(&file->bytes, frame, size);
    text_deinit(&plain);
}

static Elf64_Shdr add_section(struct built_file *file, Elf64_Word name, const char *recipes,
                              bool framed)
{
    if (!recipes)
        return (Elf64_Shdr){0};
    Elf64_Shdr section = {name, SHT_PROGBITS, SHF_ALLOC, .sh_offset = file->bytes.length};
    char *copy = strdup(recipes), *rest = copy;
    for (char *word; (word = strsep(&rest, " "));) {
        const char *recipe = strsep(&word, "*");
        for (long count = word ? strtol(word, NULL, 10) : 1; count > 0; count--)
            add_unit(file, recipe, framed);
    }
    free(copy);
    section.sh_size = file->bytes.length - section.sh_offset;
    return section;
}

static struct built_file *build(const struct file_layout *wanted)
{
    static const char names[][16] = {"", ".nv_fatbin", "__nv_relfatbin", ".rodata"};
    struct built_file *file = calloc(1, sizeof *file);
    Elf64_Shdr sections[6] = {
        [1] = {.sh_type = SHT_STRTAB, .sh_offset = sizeof(Elf64_Ehdr), .sh_size = sizeof names},
    };
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
        .e_type = wanted->object ? ET_REL : ET_DYN,
        .e_machine = EM_X86_64,
        .e_shentsize = sizeof *sections,
        .e_shnum = ROW_COUNT(sections),
        .e_shstrndx = 1,
    };
    text_add_bytes(&file->bytes, (const char *)&header, sizeof header);
    text_add_bytes(&file->bytes, (const char *)names, sizeof names);
    sections[2] = add_section(file, 1 * sizeof *names, wanted->fatbin, false);
    sections[3] = add_section(file, 2 * sizeof *names, wanted->relocatable, false);
    sections[4] = add_section(file, 3 * sizeof *names, wanted->data, false);
    sections[5] = add_section(file, 3 * sizeof *names, wanted->frames, true);
    header.e_shoff = file->bytes.length;
    memcpy(file->bytes.bytes, &header, sizeof header);
    text_add_bytes(&file->bytes, (const char *)sections, sizeof sections);
    file->source = source_of_memory(file->bytes.bytes, file->bytes.length);
    file->name = wanted->name ?: "libk.so";
    return file;
}

static void destroy(struct built_file *file)
{
    text_deinit(&file->bytes);
    free(file);
}

static struct code_summary summary_for(const struct built_file *file,
                                       struct summary_request request)
{
    struct code_summary summary;
    const char *why;
    request.scope = SCAN_ALL;
    ck_assert(code_summary_init(&file->source, file->name, &request, &summary, &why) == READ_OK);
    return summary;
}

/* Frees the file, and returns it as `kimg fix` gets it back from its cache. */
static struct input_file *written_and_read(struct input_file *fresh)
{
    AUTO(text) json = {0}, why = {0};
    stored_listing_write(&json, fresh);
    summaries_free(fresh);
    FILE *stream = tmpfile();
    ck_assert(fputs(text_string(&json), stream) >= 0 && fflush(stream) == 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(stream));
    struct input_file *read = stored_listing_read(path, &why);
    ck_assert_msg(read && !why.length, "%s", text_string(&why));
    fclose(stream);
    return read;
}

static struct input_file *stored(const struct built_file *file)
{
    struct input_file *fresh = input_file_create(file->name, INPUT_NAMED);
    fresh->result = file_summary_create(fresh, &file->source, &whole_summaries);
    return written_and_read(fresh);
}

/* Returns the first recipe whose unit would be in the group. */
static const char *recipe_of(const struct built_file *file, const struct unit_group *group)
{
    for (size_t i = 0; i < file->unit_count; i++) {
        AUTO(unit) unit = recipe_unit(file->recipes[i]);
        bool same = unit.image_count == group->unit.image_count;
        for (size_t k = 0; same && k < unit.image_count; k++) {
            const struct image *own = &group->unit.images[k];
            if (own->damage)
                image_inspect(&unit.source, &unit.images[k]);
            same = unit.images[k].kind == own->kind && !unit.images[k].damage == !own->damage &&
                   (own->kind == IMAGE_UNKNOWN || image_order(&unit.images[k], own) == 0);
        }
        if (same && (!group->symbol_count ||
                     image_has_kernel(&unit.source, unit.images, *group->symbols) != ANSWER_NO))
            return file->recipes[i];
    }
    return "?";
}

static struct text describe(const struct built_file *file, const struct code_summary *summary,
                            const struct device *device)
{
    struct file_verdict verdict = verdict_of(summary, device);
    verdict_name_kernels(&verdict, summary, device);
    struct text text = {0};
    text_add(&text, verdict_name(verdict.kind));
    if (verdict.deciding)
        text_printf(&text, " by %s", recipe_of(file, verdict.deciding));
    text_printf(&text, " %zu/%zu%s%s", verdict.misfits, verdict.units,
                verdict.needs_jit ? " jit" : "", verdict.certain ? "" : " doubtful");
    if (verdict.kernel_count) {
        text_add(&text, " [");
        add_sorted_words(&text, verdict.kernels, verdict.kernel_count);
        text_add(&text, "]");
    }
    free((void *)verdict.kernels);
    return text;
}

START_TEST(test_the_verdict_follows_from_the_units)
{
    const struct row *row = &rows[_i];
    struct built_file *file = build(&row->file);
    AUTO(code_summary) own =
        summary_for(file, (struct summary_request){&row->device, 1, .inspected = SIZE_MAX});
    struct text text = describe(file, &own, &row->device);
    ASSERT_ROW_TEXT(row, &text, row->expected);

    struct input_file *read = stored(file);
    text = describe(file, &summary_of(read)->code, &row->device);
    ASSERT_ROW_TEXT(row, &text, row->expected);
    summaries_free(read);

    AUTO(code_summary) quick =
        summary_for(file, (struct summary_request){&row->device, .device_count = 1});
    if (verdict_of(&own, &row->device).kind != VERDICT_DAMAGED) {
        text = describe(file, &quick, &row->device);
        ASSERT_ROW_TEXT(row, &text, row->expected);
    }
    destroy(file);
}
END_TEST

START_TEST(test_a_stored_file_keeps_its_error)
{
    struct input_file *file = input_file_create("k.whl!k.so", INPUT_IN_PACKAGE);
    input_file_fail(file, (enum input_error)_i, "it is cut off");
    file->is_as_published = true;
    struct input_file *read = written_and_read(file);
    ck_assert(read->error == (enum input_error)_i && read->is_as_published);
    ck_assert_str_eq(read->why, "it is cut off");
    summaries_free(read);
}
END_TEST

static void add_random_units(struct text *out, unsigned *seed, int most)
{
    static const char *const recipes[] = {
        "sm_50",      "sm_70",       "sm_80",       "sm_90",         "sm_120",
        "sm_90a",     "other-sm_50", "other-sm_80", "sm_80-ptx",     "sm_80-cuda13",
        "compute_70", "compute_90a", "old",         "gap",           "wide",
        "empty",      "lto",         "sm_80+sm_90", "unknown:sm_80", "sm_75+sm_80+sm_90",
    };
    for (int left = rand_r(seed) % (most + 1); left > 0; left--) {
        add_separator(out, " ");
        text_add(out, recipes[(size_t)rand_r(seed) % ROW_COUNT(recipes)]);
        text_printf(out, "*%d", rand_r(seed) % 3 ? 1 : 1 + rand_r(seed) % 16);
    }
}

static struct built_file *build_random(unsigned *seed)
{
    AUTO(text) fatbin = {0}, data = {0}, frames = {0};
    bool linked = rand_r(seed) % 8 == 0;
    text_add(&fatbin, linked ? "rdc-linked" : "");
    add_random_units(&fatbin, seed, 4);
    add_random_units(&data, seed, rand_r(seed) % 3);
    add_random_units(&frames, seed, rand_r(seed) % 4 == 0);
    return build(&(struct file_layout){
        fatbin.length ? fatbin.bytes : NULL, linked ? "rdc-caller rdc-callee" : NULL,
        data.length ? data.bytes : NULL, .frames = frames.length ? frames.bytes : NULL});
}

/* Requires the shim, a check of the file and a stored summary to give one verdict. */
static enum verdict_kind agreed_verdict(const struct built_file *file,
                                        const struct input_file *read, const struct device *device)
{
    AUTO(code_summary) own =
        summary_for(file, (struct summary_request){device, 1, .inspected = SIZE_MAX});
    struct file_verdict check = verdict_of(&own, device);
    struct file_verdict later = verdict_of(&summary_of(read)->code, device);
    ck_assert(later.kind == check.kind && later.misfits == check.misfits &&
              later.units == check.units && later.needs_jit == check.needs_jit);
    enum host_fit shim = host_fit_of(&file->source, file->name, device, true);
    ck_assert(verdict_passes(check.kind)          ? shim == HOST_FITS
              : check.kind == VERDICT_PARTIAL     ? shim == HOST_PARTLY_FITS
              : check.kind == VERDICT_LIKELY_FAIL ? shim == HOST_HARDLY_FITS
              : check.kind == VERDICT_UNKNOWN     ? shim == HOST_UNKNOWN || shim == HOST_FITS
                                                  : shim == HOST_NOTHING_FITS);
    return check.kind;
}

static bool has_gpu(enum verdict_kind kind)
{
    return verdict_passes(kind) || kind == VERDICT_PARTIAL;
}

START_TEST(test_the_shim_the_check_and_the_baseline_agree)
{
    static const unsigned archs[] = {50, 61, 70, 75, 80, 86, 90, 120};
    unsigned seed = (unsigned)_i;
    for (int round = 0; round < 10; round++) {
        struct built_file *files[2] = {build_random(&seed), build_random(&seed)};
        struct input_file *old = stored(files[0]), *new = stored(files[1]);
        for (size_t i = 0; i < ROW_COUNT(archs); i++) {
            struct device device = {.arch = archs[i], .driver = VERSION(12, rand_r(&seed) % 10)};
            agreed_verdict(files[0], old, &device);
            device.driver = 0;
            enum verdict_kind before = agreed_verdict(files[0], old, &device);
            enum verdict_kind after = agreed_verdict(files[1], new, &device);
            struct check check = {&device, 1, .gates.compares_named_gpus = true};
            compare_releases(&check, old, old);
            ck_assert_uint_eq(check.gates.finding_count, 0);
            compare_releases(&check, old, new);
            bool lost = false, warned = false, gained = false;
            EACH_ITEM(const struct finding, item, check.gates.findings, check.gates.finding_count) {
                lost |= item->kind == FINDING_LOST || item->kind == FINDING_GONE;
                warned |= item->kind == FINDING_NEW_MISFITS;
                gained |= item->kind == FINDING_GAINED;
            }
            ck_assert(!lost || has_gpu(before));
            ck_assert(!gained || has_gpu(after));
            ck_assert(lost || !has_gpu(before) || has_gpu(after) || after == VERDICT_UNKNOWN);
            ck_assert(lost || warned || !verdict_passes(before) || after != VERDICT_PARTIAL);
            gates_deinit(&check.gates);
        }
        summaries_free(old);
        summaries_free(new);
        destroy(files[0]);
        destroy(files[1]);
    }
}
END_TEST

static const struct limit_row {
    const char *name, *fatbin;
    enum verdict_kind kind;
    size_t kernel_count;
} limits[] = {
    {"specialised names 5", "wide*2 sm_50*4", VERDICT_SPECIALISED, 5},
    {"partial names 1,000", "sm_80*501 sm_50*501", VERDICT_PARTIAL, 1000},
};

START_TEST(test_the_list_of_kernels_is_limited)
{
    const struct limit_row *row = &limits[_i];
    struct built_file *file = build(&(struct file_layout){.fatbin = row->fatbin});
    struct device device = {.arch = 80};
    AUTO(code_summary) summary = summary_for(file, (struct summary_request){.symbols = 2000});
    struct file_verdict verdict = verdict_of(&summary, &device);
    verdict_name_kernels(&verdict, &summary, &device);
    ASSERT_ROW(row, verdict.kind == row->kind);
    ASSERT_ROW(row, verdict.kernel_count == row->kernel_count);
    free((void *)verdict.kernels);
    destroy(file);
}
END_TEST

START_TEST(test_one_reading_serves_several_gpus)
{
    static const struct {
        const char *name;
        unsigned arch;
        const char *expected;
    } gpus[] = {
        {"first GPU", 90, "fail by old 2/2"},
        {"second GPU", 60, "ok-specialised by old 1/2 [_Z5otherPi]"},
        {"third GPU", 80, "likely-fail by old 1/2"},
    };
    struct built_file *file = build(&(struct file_layout){.fatbin = "old other-sm_80"});
    AUTO(code_summary) summary = summary_for(file, (struct summary_request){0});
    for (size_t i = 0; i < ROW_COUNT(gpus); i++) {
        struct text text = describe(file, &summary, &(struct device){.arch = gpus[i].arch});
        ASSERT_ROW_TEXT(&gpus[i], &text, gpus[i].expected);
    }
    destroy(file);
}
END_TEST

/* The verdicts that fail are those for which `kimg check` exits with 1. */
static const struct kind_row {
    const char *name;
    enum verdict_kind kind;
    bool fails;
} kinds[] = {
    {"no-device-code", VERDICT_NO_CODE, false},
    {"ok", VERDICT_OK, false},
    {"ok-specialised", VERDICT_SPECIALISED, false},
    {"unknown", VERDICT_UNKNOWN, false},
    {"partial", VERDICT_PARTIAL, true},
    {"likely-fail", VERDICT_LIKELY_FAIL, true},
    {"fail", VERDICT_FAIL, true},
    {"unreadable", VERDICT_UNREADABLE, false},
    {"damaged", VERDICT_DAMAGED, false},
};

START_TEST(test_each_kind_has_its_name_and_status)
{
    const struct kind_row *row = &kinds[_i];
    ck_assert_str_eq(verdict_name(row->kind), row->name);
    ASSERT_ROW(row, verdict_fails(row->kind) == row->fails);
}
END_TEST

UNIT_SUITE(file_verdict)
{
    ADD_TABLE(tcase, test_the_verdict_follows_from_the_units, rows);
    tcase_add_loop_test(tcase, test_the_shim_the_check_and_the_baseline_agree, 0, 40);
    tcase_add_loop_test(tcase, test_a_stored_file_keeps_its_error, INPUT_DAMAGED,
                        INPUT_MISSING + 1);
    ADD_TABLE(tcase, test_the_list_of_kernels_is_limited, limits);
    tcase_add_test(tcase, test_one_reading_serves_several_gpus);
    ADD_TABLE(tcase, test_each_kind_has_its_name_and_status, kinds);
}
