#include "cli/input/summary/listing.h"

#include "base/string.h"

struct listing_builder {
    struct listing *listing;
    struct input_file *file;
    const struct image *image;
};

static void count_target(struct listing_builder *builder, struct target_counts *counts,
                         const struct image *image)
{
    for (size_t i = 0; i < counts->count; i++) {
        if (image_order(&counts->targets[i].target, image) == 0) {
            counts->targets[i].count++;
            return;
        }
    }
    if (counts->count == LISTING_ROW_LIMIT) {
        input_file_fail(builder->file, INPUT_UNREADABLE, "it has more than the limit of %d targets",
                        LISTING_ROW_LIMIT);
        return;
    }
    APPEND_OR_EXIT(counts->targets, counts->count,
                   (struct target_count){{.kind = image->kind, .arch = image->arch}, 1});
    _Static_assert(offsetof(struct target_count, target) == 0, "it is compared as an image");
    SORT(counts->targets, counts->count, image_order);
}

static struct listed_section *section_of(struct listing *listing, const struct unit *unit,
                                         const struct host_section *section)
{
    struct listed_section wanted = {.in_frames = unit->owned_bytes,
                                    .already_linked = section->already_linked};
    string_copy(wanted.name, sizeof wanted.name, section->name, strlen(section->name));
    /* Objects may have a section for each array. Those past the limit share a row. */
    if (listing->section_count >= LISTING_ROW_LIMIT && section->place == PLACE_ELSEWHERE)
        string_copy(wanted.name, sizeof wanted.name, "(others)", sizeof wanted.name);
    for (size_t i = 0; i < listing->section_count; i++) {
        struct listed_section *known = &listing->sections[i];
        if (known->in_frames == wanted.in_frames &&
            known->already_linked == wanted.already_linked && strcmp(known->name, wanted.name) == 0)
            return known;
    }
    APPEND_OR_EXIT(listing->sections, listing->section_count, wanted);
    return &listing->sections[listing->section_count - 1];
}

static bool add_kernel(void *context, const char *symbol, size_t length)
{
    struct listing_builder *builder = context;
    struct listed_kernel *kernel = HASH_FIND_OR_ADD(builder->listing->kernels, symbol, length);
    count_target(builder, &kernel->images, builder->image);
    return true;
}

static void add_kernels(struct listing_builder *builder, const struct unit *unit,
                        const struct image *image)
{
    builder->image = image;
    enum read_result result = image_each_kernel(&unit->source, image, add_kernel, builder);
    if (result == READ_OPAQUE)
        builder->listing->unreadable_images++;
    else
        input_file_note_read(builder->file, result, "one of its images cannot be unpacked");
}

static bool add_unit(void *context, struct unit *unit, const struct host_section *section)
{
    struct listing_builder *builder = context;
    if (unit->damage)
        input_file_fail(builder->file, INPUT_DAMAGED, "%s", unit->damage);
    struct listed_section *row = section_of(builder->listing, unit, section);
    row->units++;
    for (size_t i = 0; i < unit->image_count; i++) {
        const struct image *image = &unit->images[i];
        count_target(builder, &row->images, image);
        if (section->already_linked)
            continue;
        count_target(builder, &builder->listing->images, image);
        if (builder->listing->names_kernels)
            add_kernels(builder, unit, image);
    }
    return builder->file->error != INPUT_UNREADABLE;
}

static void destroy_kernel(struct listed_kernel *kernel)
{
    free(kernel->images.targets);
    free(kernel);
}

void listing_deinit(struct listing *listing)
{
    HASH_DESTROY(listing->kernels, destroy_kernel);
    for (size_t i = 0; i < listing->section_count; i++)
        free(listing->sections[i].images.targets);
    free(listing->sections);
    free(listing->images.targets);
}

static int by_symbol(const struct listed_kernel *left, const struct listed_kernel *right)
{
    return strcmp(left->name, right->name);
}

void listing_init(struct input_file *file, const struct source *bytes, bool with_kernels,
                  struct listing *ret)
{
    *ret = (struct listing){.names_kernels = with_kernels};
    struct listing_builder builder = {.listing = ret, .file = file};
    const char *why;
    enum read_result result = scan_file(bytes, SCAN_ALL, add_unit, &builder, &why);
    input_file_note_read(file, result, why);
    HASH_SORT(ret->kernels, by_symbol);
}
