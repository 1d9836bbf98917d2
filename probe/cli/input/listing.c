#include "probe/cli/input/listing.h"

#include "base/files.h"

struct lister {
    struct listing *listing;
    struct input_file *input_file;
    const struct image *image;
    bool with_kernels;
};

static void tally_add(struct lister *lister, struct target_counts *counts,
                      const struct image *image)
{
    for (size_t i = 0; i < counts->count; i++) {
        const struct image *known = &counts->targets[i].target;
        if (known->kind == image->kind && known->arch.number == image->arch.number &&
            known->arch.suffix == image->arch.suffix) {
            counts->targets[i].count++;
            return;
        }
    }
    if (counts->count == LISTING_ROW_LIMIT) {
        input_file_fail(lister->input_file, INPUT_UNREADABLE,
                        "it has more than the limit of %d targets", LISTING_ROW_LIMIT);
        return;
    }
    GROW_OR_EXIT(counts->targets, counts->count);
    counts->targets[counts->count++] =
        (struct target_count){{.kind = image->kind, .arch = image->arch}, 1};
}

static struct listed_section *section_of(struct listing *listing, const struct unit *unit,
                                         const struct host_section *region)
{
    struct listed_section wanted = {.in_frames = unit->owned_bytes,
                                    .already_linked = region->already_linked};
    string_copy(wanted.name, sizeof wanted.name, region->section, strlen(region->section));
    /* Objects may have a section for each array. Those past the limit share a row. */
    if (listing->section_count >= LISTING_ROW_LIMIT && region->place == PLACE_ELSEWHERE)
        string_copy(wanted.name, sizeof wanted.name, "(others)", sizeof wanted.name);
    for (size_t i = 0; i < listing->section_count; i++) {
        struct listed_section *known = &listing->sections[i];
        if (known->in_frames == wanted.in_frames &&
            known->already_linked == wanted.already_linked && strcmp(known->name, wanted.name) == 0)
            return known;
    }
    GROW_OR_EXIT(listing->sections, listing->section_count);
    listing->sections[listing->section_count] = wanted;
    return &listing->sections[listing->section_count++];
}

static bool add_kernel(void *context, const char *symbol, size_t length)
{
    struct lister *lister = context;
    struct listed_kernel *kernel;
    HASH_FIND(hh, lister->listing->kernels, symbol, length, kernel);
    if (!kernel) {
        kernel = or_exit(calloc(1, sizeof *kernel + length + 1));
        memcpy(kernel->symbol, symbol, length);
        HASH_ADD(hh, lister->listing->kernels, symbol, length, kernel);
    }
    tally_add(lister, &kernel->images, lister->image);
    return true;
}

static void add_kernels(struct lister *lister, const struct unit *unit, const struct image *image)
{
    lister->image = image;
    enum read_result result = image_each_kernel(&unit->source, image, add_kernel, lister);
    if (result == READ_OPAQUE)
        lister->listing->unreadable_images++;
    else
        input_file_note_read(lister->input_file, result, "one of its images cannot be unpacked");
}

static bool add_unit(void *context, struct unit *unit, const struct host_section *region)
{
    struct lister *lister = context;
    if (unit->damage)
        input_file_fail(lister->input_file, INPUT_DAMAGED, "%s", unit->damage);
    struct listed_section *section = section_of(lister->listing, unit, region);
    section->units++;
    for (size_t i = 0; i < unit->image_count; i++) {
        const struct image *image = &unit->images[i];
        tally_add(lister, &section->images, image);
        if (region->already_linked)
            continue;
        tally_add(lister, &lister->listing->images, image);
        if (lister->with_kernels)
            add_kernels(lister, unit, image);
    }
    return lister->input_file->error != INPUT_UNREADABLE;
}

static void destroy_kernel(struct listed_kernel *kernel)
{
    free(kernel->images.targets);
    free(kernel);
}

static void discard(void *context, void *result)
{
    (void)context;
    struct listing *listing = result;
    HASH_DESTROY(listing->kernels, destroy_kernel);
    for (size_t i = 0; i < listing->section_count; i++)
        free(listing->sections[i].images.targets);
    free(listing->sections);
    free(listing->images.targets);
    free(listing);
}

static int by_symbol(const struct listed_kernel *left, const struct listed_kernel *right)
{
    return strcmp(left->symbol, right->symbol);
}

static void examine(void *context, struct input_file *input_file, const struct source *file)
{
    struct listing *listing = NEW_OR_EXIT(struct listing);
    struct lister lister = {listing, input_file, NULL, *(const bool *)context};
    const char *why;
    enum read_result result = scan_file(file, SCAN_ALL, add_unit, &lister, &why);
    input_file_note_read(input_file, result, why);
    HASH_SORT(listing->kernels, by_symbol);
    if (listing->images.count)
        input_file->result = listing;
    else
        discard(context, listing);
}

struct file_visitor listing_visitor(bool *with_kernels)
{
    return (struct file_visitor){.examine = examine, .discard = discard, .context = with_kernels};
}
