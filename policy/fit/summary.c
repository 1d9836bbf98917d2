#include "policy/fit/summary.h"

#include "base/array.h"
#include "policy/fit/main_code.h"
#include "policy/fit/verdict.h"
#include "policy/tables/cuda_libraries.h"
#include "policy/tables/releases.h"

enum {
    /*
     * A group's kernels are counted in its first units, up to this many bytes, and then in one byte
     * of eight. Sizes alone mislead: cuBLASLt 11 has 23% of its kernels for sm_50, in 5% of its
     * bytes.
     */
    COUNTED_BYTES = 256 << 10,
    COUNTED_ONE_IN = 8,
    /* Outside the fat binary sections, only this many units of a group are inspected. */
    ELSEWHERE_INSPECTED = 64,
    /* CUDA 12 writes this ABI only from sm_100 on, and CUDA 13 always. */
    NEW_ABI = 8,
    FIRST_ARCH_WITH_NEW_ABI = 100,
    LAST_CUDA_WITH_OLD_ABI = 12,
};

struct symbol_list {
    char **all;
    size_t count;
    size_t limit, seen; /* Symbols past the limit are only counted. */
    bool failed;
};

struct summary_builder {
    const struct summary_request *request;
    struct code_summary *summary;
    /* If outputs of a device link are looked for, these are its sorted kernels. */
    struct symbol_list linked;
    struct main_code main;
    size_t units;
    enum read_result result;
    const char **why;
};

static bool add_symbol(void *context, const char *symbol, size_t length)
{
    struct symbol_list *list = context;
    list->seen++;
    if (list->count >= list->limit)
        return true;
    char *copy = strndup(symbol, length);
    if (!copy || !APPEND(list->all, list->count, copy)) {
        free(copy);
        list->failed = true;
    }
    return !list->failed;
}

static void free_symbols(char **symbols, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(symbols[i]);
    free((void *)symbols);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool same_damage(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* An image that has not been unpacked is taken to come from the group's toolkit. */
static bool same_image(const struct image *known, const struct image *own)
{
    return image_order(known, own) == 0 && known->isa == own->isa &&
           known->elf_abi == own->elf_abi && known->is_member == own->is_member &&
           (known->packing == PACKING_ZSTD) == (own->packing == PACKING_ZSTD) &&
           same_damage(known->damage, own->damage) &&
           (!own->toolkit || VERSION_MAJOR(known->toolkit) == VERSION_MAJOR(own->toolkit));
}

static struct unit_group *find_group(const struct code_summary *summary,
                                     const struct unit_group *own)
{
    EACH_ITEM(struct unit_group, group, summary->groups, summary->group_count) {
        bool same =
            group->unit.image_count == own->unit.image_count && group->place == own->place &&
            group->linked == own->linked && group->already_linked == own->already_linked &&
            group->in_frames == own->in_frames && group->is_link_output == own->is_link_output &&
            same_damage(group->unit.damage, own->unit.damage);
        for (size_t i = 0; same && i < own->unit.image_count; i++)
            same = same_image(&group->unit.images[i], &own->unit.images[i]);
        if (same)
            return group;
    }
    return NULL;
}

static uint64_t unpacked_size(const struct image *image)
{
    if (image->is_member)
        return image->member_size;
    return image->packing == PACKING_NONE ? image->size : image->unpacked_size;
}

/* Returns the image that is cheapest to read, or NULL. A symbol table is quicker than PTX. */
static const struct image *smallest_image(const struct unit *unit, const struct image *same_abi)
{
    const struct image *best = NULL;
    EACH_ITEM(const struct image, image, unit->images, unit->image_count) {
        if (image_is_loadable(image) && (!same_abi || image->elf_abi == same_abi->elf_abi) &&
            (!best || image->kind < best->kind ||
             (image->kind == best->kind && unpacked_size(image) < unpacked_size(best))))
            best = image;
    }
    return best;
}

/* One run of nvcc makes all cubins of a unit, so one of each ABI shows the toolkit. */
static void add_toolkits(const struct unit *unit, struct unit *ret)
{
    for (size_t i = 0; i < unit->image_count; i++) {
        struct image *image = &ret->images[i];
        if (image->kind != IMAGE_CUBIN || image->toolkit)
            continue;
        struct image *sample = &ret->images[smallest_image(unit, image) - unit->images];
        struct image copy = *sample;
        if (!sample->toolkit && image_inspect(&unit->source, &copy) == READ_OK)
            sample->toolkit = copy.toolkit;
        image->toolkit = sample->toolkit;
    }
}

static struct unit_group *add_group(struct summary_builder *builder, const struct unit_group *own)
{
    struct code_summary *summary = builder->summary;
    if (summary->group_count == SUMMARY_GROUP_LIMIT) {
        builder->result = READ_OPAQUE;
        *builder->why = "its units have more than the limit of 4096 different sets of images";
        return NULL;
    }
    const struct unit *unit = &own->unit;
    struct unit_group group = *own;
    group.unit = (struct unit){.form = unit->form, .damage = unit->damage};
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < unit->image_count; i++)
        is_whole = APPEND(group.unit.images, group.unit.image_count, unit->images[i]);
    if (!is_whole || !APPEND(summary->groups, summary->group_count, group)) {
        unit_deinit(&group.unit);
        builder->result = READ_FAILED;
        return NULL;
    }
    return &summary->groups[summary->group_count - 1];
}

/* Unpacks an image once, for both its kernels and the toolkit of its group's `header`. */
static void read_image(const struct unit *unit, const struct image *image, struct image *header,
                       struct symbol_list *list)
{
    AUTO(blob) blob;
    if (image_unpack(&unit->source, image, &blob) != READ_OK)
        return;
    struct source bytes = source_of_memory(blob.data.bytes, blob.data.size);
    struct image plain = {.kind = image->kind, .arch = image->arch, .size = bytes.size};
    if (image->kind == IMAGE_CUBIN && !header->toolkit && image_inspect(&bytes, &plain) == READ_OK)
        header->toolkit = plain.toolkit;
    image_each_kernel(&bytes, &plain, add_symbol, list);
}

/* Counts and names the unit's kernels, if it is in the group's sample. */
static void add_kernels(struct summary_builder *builder, struct unit_group *group,
                        const struct unit *unit)
{
    const struct image *image = smallest_image(unit, NULL);
    bool is_sampled = !builder->request->skips_count;
    uint64_t size = image && is_sampled ? unpacked_size(image) : 0;
    bool counts =
        !group->has_kernels ||
        (is_sampled && group->counted_bytes <= COUNTED_BYTES + group->bytes / COUNTED_ONE_IN);
    group->bytes += size;
    if (group->already_linked || (!counts && group->symbol_count >= builder->request->symbols))
        return;
    struct symbol_list list = {group->symbols, group->symbol_count,
                               .limit = builder->request->symbols ?: SUMMARY_SYMBOLS};
    if (image)
        read_image(unit, image, &group->unit.images[image - unit->images], &list);
    /* A unit may have kernels for only some of its targets. */
    enum tristate others = list.seen || group->has_kernels ? ANSWER_NO : unit_has_kernels(unit);
    if (others == ANSWER_YES)
        unit_each_kernel(unit, add_symbol, &list);
    group->symbols = list.all;
    group->symbol_count = list.count;
    group->first_kernels = group->first_kernels ?: list.seen;
    group->has_kernels |= list.seen || others != ANSWER_NO;
    group->kernels += counts ? list.seen : 0;
    group->counted_bytes += counts ? size : 0;
    if (list.failed)
        builder->result = READ_FAILED;
}

/*
 * Whether the headers leave it open if the toolkit is too new for the driver. They tell CUDA 13
 * from earlier releases, by the ABI of a cubin for a GPU before sm_100. That fails for a unit that
 * was put together from several toolkits, as one of cuBLAS is, but such a unit starts a group.
 */
static bool hides_toolkit(const struct unit *unit, const struct device *device, bool is_first)
{
    unsigned driver = VERSION_MAJOR(device->driver);
    if (!driver || driver >= VERSION_MAJOR(release_newest()->cuda))
        return false;
    EACH_ITEM(const struct image, image, unit->images, unit->image_count) {
        if (image->kind == IMAGE_CUBIN &&
            (image->elf_abi < NEW_ABI || image->arch.number < FIRST_ARCH_WITH_NEW_ABI))
            return is_first || driver < LAST_CUDA_WITH_OLD_ABI;
    }
    return true;
}

/* Unpacks the images that the devices pick, which reveals damage and too new a toolkit. */
static void inspect(const struct summary_request *request, struct unit *unit, size_t like_units)
{
    bool for_damage = like_units < request->inspected;
    for (size_t i = 0; i < unit->image_count; i++) {
        struct image *image = &unit->images[i];
        bool is_wanted = for_damage && !request->device_count;
        for (size_t k = 0; !is_wanted && k < request->device_count; k++) {
            const struct device *device = &request->devices[k];
            is_wanted =
                (for_damage ||
                 (image->kind == IMAGE_CUBIN && hides_toolkit(unit, device, !like_units))) &&
                fit_image(image, device) < MISFIT_SUFFIX && fit_unit(unit, device).image == image;
        }
        if (is_wanted)
            image_inspect(&unit->source, image);
    }
}

static bool may_be_link_output(const struct main_code *main, const struct unit_group *group)
{
    return group->place == PLACE_FATBIN && !unit_count_images(&group->unit, IMAGE_PTX) &&
           main_code_holds(main, &group->unit);
}

/* The output of a device link has no mark on disk, so it is recognised by its first kernel. */
static bool is_link_output(const struct summary_builder *builder, const struct unit_group *own)
{
    const struct symbol_list *linked = &builder->linked;
    if (!linked->count || !may_be_link_output(&builder->main, own))
        return false;
    struct symbol_list first = {.limit = 1};
    unit_each_kernel(&own->unit, add_symbol, &first);
    bool found =
        first.count && bsearch(first.all, linked->all, linked->count, sizeof *first.all, by_text);
    free_symbols(first.all, first.count);
    return found;
}

static bool add_unit(void *context, struct unit *unit, const struct host_section *section)
{
    struct summary_builder *builder = context;
    if (++builder->units > SUMMARY_UNIT_LIMIT) {
        builder->result = READ_OPAQUE;
        *builder->why = "it has more than the limit of 500000 units";
        return false;
    }
    struct unit_group own = {*unit, section->place, section->linked, section->already_linked,
                             .in_frames = unit->owned_bytes};
    own.is_link_output = is_link_output(builder, &own);
    struct unit_group *group = find_group(builder->summary, &own);
    size_t before = group ? group->units : 0;
    if (!own.already_linked && (own.place != PLACE_ELSEWHERE || before < ELSEWHERE_INSPECTED)) {
        inspect(builder->request, unit, before);
        group = find_group(builder->summary, &own);
    }
    if (group || (group = add_group(builder, &own))) {
        group->units++;
        add_kernels(builder, group, unit);
        if (group->units == 1 && !own.already_linked)
            add_toolkits(unit, &group->unit);
    }
    return builder->result == READ_OK;
}

static bool add_linked_kernels(void *context, struct unit *unit, const struct host_section *section)
{
    struct symbol_list *linked = context;
    if (section->already_linked)
        unit_each_kernel(unit, add_symbol, linked);
    return !linked->failed;
}

/* Finding the outputs of a link unpacks all relocatable code, so it must make a difference. */
static bool needs_link_outputs(const struct summary_builder *builder)
{
    const struct summary_request *request = builder->request;
    const struct code_summary *summary = builder->summary;
    bool has_parts = false;
    EACH_ITEM(const struct unit_group, group, summary->groups, summary->group_count)
        has_parts |= group->already_linked;
    for (size_t i = 0; has_parts && i < summary->group_count; i++) {
        const struct unit_group *group = &summary->groups[i];
        if (!group->has_kernels || !may_be_link_output(&builder->main, group))
            continue;
        EACH_ITEM(const struct device, device, request->devices, request->device_count) {
            if (fit_unit(&group->unit, device).cause && verdict_of(summary, device).relinks)
                return true;
        }
        if (!request->device_count)
            return true;
    }
    return false;
}

static bool needs_frames(const struct summary_builder *builder)
{
    const struct summary_request *request = builder->request;
    EACH_ITEM(const struct device, device, request->devices, request->device_count) {
        if (!verdict_of(builder->summary, device).has_fit)
            return true;
    }
    return !request->device_count;
}

static void read_units(struct summary_builder *builder, const struct source *file, unsigned scope)
{
    if (builder->result != READ_OK || !scope)
        return;
    const char *why;
    enum read_result result = scan_file(file, scope, add_unit, builder, &why);
    if (result != READ_OK) {
        builder->result = result;
        *builder->why = why;
    }
}

enum read_result code_summary_init(const struct source *file, const char *name,
                                   const struct summary_request *request, struct code_summary *ret,
                                   const char **why_ret)
{
    *ret = (struct code_summary){.picks_by_gpu = library_picks_kernels_by_gpu(name)};
    *why_ret = "memory ran out";
    struct summary_builder builder = {request, ret, .linked.limit = SIZE_MAX, .why = why_ret};
    read_units(&builder, file, request->scope & ~SCAN_FRAMES);
    builder.main = main_code_of(ret);
    if (builder.result == READ_OK && needs_link_outputs(&builder)) {
        scan_file(file, SCAN_SECTIONS, add_linked_kernels, &builder.linked, NULL);
        builder.result = builder.linked.failed ? READ_FAILED : READ_OK;
        SORT(builder.linked.all, builder.linked.count, by_text);
        code_summary_deinit(ret);
        builder.units = 0;
        read_units(&builder, file, request->scope & ~SCAN_FRAMES);
    }
    if (needs_frames(&builder))
        read_units(&builder, file, request->scope & SCAN_FRAMES);
    free_symbols(builder.linked.all, builder.linked.count);
    return builder.result;
}

void code_summary_deinit(struct code_summary *summary)
{
    EACH_ITEM(struct unit_group, group, summary->groups, summary->group_count) {
        free_symbols(group->symbols, group->symbol_count);
        unit_deinit(&group->unit);
    }
    free(summary->groups);
    summary->groups = NULL;
    summary->group_count = 0;
}
