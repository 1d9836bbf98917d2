#include "shim/track/launch_counts.h"

#include "report/diagnosis_json.h"
#include "report/image_text.h"
#include "report/kernel_name.h"
#include "shim/intercept/kernels.h"
#include "shim/process/locks.h"
#include "shim/process/output.h"
#include "shim/process/settings.h"
#include "shim/track/cuda.h"
#include "shim/track/registry.h"

#include <stdlib.h>

#define RECENT_COUNT 4096
#define LANE_COUNT 32

/* Threads that counted in one cache line would slow each other's launches. */
struct lane {
    unsigned long long launches;
    char padding[56];
};

/* Put into words at once, because the unit may be unloaded long before the process ends. */
struct record {
    UT_hash_handle hh; /* by `words` */
    struct record *next;
    unsigned long long launches; /* by the first thread */
    struct lane *lanes;          /* by the others; made when one needs them */
    bool pending;
    struct text words, json_members;
};

static struct record *records, **records_end = &records;
static struct record *records_by_words;
static struct member *recent[RECENT_COUNT];

static void describe(struct text *out, const char *symbol, const struct capture *capture)
{
    struct text name = {0};
    kernel_name(&name, symbol);
    text_add_safe(out, text_string(&name));
    text_deinit(&name);
    text_add(out, capture->origin == CAPTURE_MEMORY ? "\n      in memory, from " : "\n      in ");
    text_add_safe(out, capture->file ? capture->file : "an unknown file");
    text_add(out, ":");
    for (size_t i = 0; i < capture->unit.image_count; i++) {
        text_add(out, " ");
        describe_target(out, &capture->unit.images[i]);
    }
    text_add(out, "\n");
}

/* Unpacks the image once for two questions. Fills in what only its payload tells. */
static enum answer look_inside(const struct unit *unit, const char *symbol, struct image *image)
{
    struct blob bytes = {0};
    enum answer answer = ANSWER_UNKNOWN;
    if (unit->source.size && image_unpack(&unit->source, image, &bytes) == READ_OK) {
        struct source source = source_of_memory(bytes.data.bytes, bytes.data.size);
        struct image plain = *image;
        plain.packing = PACKING_NONE;
        plain.offset = 0;
        plain.size = plain.unpacked_size = source.size;
        image_inspect(&source, &plain);
        image->toolkit = plain.toolkit;
        image->isa = plain.isa;
        image->damage = plain.damage;
        answer = image_has_kernel(&source, &plain, symbol);
    }
    blob_deinit(&bytes);
    return answer;
}

/* With all that it takes to judge them against another GPU or driver later. */
static void put_images(struct text *out, const struct unit *unit, const char *symbol,
                       const struct device *device)
{
    json_open(out, "images", '[');
    for (size_t i = 0; i < unit->image_count; i++) {
        struct image image = unit->images[i];
        enum answer has_kernel = symbol ? look_inside(unit, symbol, &image) : ANSWER_UNKNOWN;
        json_open(out, NULL, '{');
        json_put_image(out, &image, device);
        if (has_kernel != ANSWER_UNKNOWN)
            json_put_bool(out, "has_kernel", has_kernel == ANSWER_YES);
        if (image.packing == PACKING_ZSTD)
            json_put_bool(out, "zstd", true);
        if (image.damage)
            json_put_string(out, "damage", image.damage);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void put_members(struct text *out, const char *symbol, const struct capture *capture,
                        const struct device *device)
{
    json_put_kernel(out, symbol);
    json_put_string(out, "file", capture->file);
    json_put_bool(out, "in_memory", capture->origin == CAPTURE_MEMORY);
    json_put_device(out, device);
    put_images(out, &capture->unit, symbol, device);
    json_open(out, "parts", '[');
    for (size_t i = 0; i < capture->unit.part_count; i++) {
        json_open(out, NULL, '{');
        put_images(out, &capture->unit.parts[i], NULL, NULL);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static unsigned long long take_launches(struct record *record)
{
    unsigned long long sum = __atomic_exchange_n(&record->launches, 0, __ATOMIC_RELAXED);
    struct lane *lanes = __atomic_load_n(&record->lanes, __ATOMIC_ACQUIRE);
    for (size_t i = 0; lanes && i < LANE_COUNT; i++)
        sum += __atomic_exchange_n(&lanes[i].launches, 0, __ATOMIC_RELAXED);
    return sum;
}

__attribute__((cold)) static struct lane *add_lanes(struct record *record)
{
    AS_GUEST;
    STATE_LOCKED;
    if (!record->lanes)
        __atomic_store_n(&record->lanes, calloc(LANE_COUNT, sizeof(struct lane)), __ATOMIC_RELEASE);
    return record->lanes;
}

static unsigned long long *own_counter(struct record *record)
{
    static unsigned threads;
    static THREAD_LOCAL unsigned ordinal;
    if (unlikely(!ordinal))
        ordinal = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
    if (ordinal == 1)
        return &record->launches;
    struct lane *lanes = __atomic_load_n(&record->lanes, __ATOMIC_ACQUIRE) ?: add_lanes(record);
    return lanes ? &lanes[ordinal % LANE_COUNT].launches : &record->launches;
}

/* The parent reports what happened before the fork. */
static void forget_in_child(void)
{
    for (struct record *record = records; record; record = record->next) {
        take_launches(record);
        record->pending = false;
    }
}

/* One record for a kernel however many handles and reloads it has. Takes over `fresh`. */
static struct record *intern(struct record *fresh)
{
    STATE_LOCKED;
    const struct text *key = &fresh->words;
    struct record *found = NULL;
    if (!key->failed && !fresh->json_members.failed) {
        unsigned hash;
        HASH_JEN(key->bytes, key->length, hash);
        HASH_FIND_BYHASHVALUE(hh, records_by_words, key->bytes, key->length, hash, found);
        if (!found)
            HASH_ADD_KEYPTR_BYHASHVALUE(hh, records_by_words, key->bytes, key->length, hash, fresh);
    }
    if (fresh->hh.tbl) {
        __atomic_store_n(records_end, fresh, __ATOMIC_RELEASE);
        records_end = &fresh->next;
        return fresh;
    }
    text_deinit(&fresh->words);
    text_deinit(&fresh->json_members);
    free(fresh);
    return found;
}

static struct record *create_record(const struct call *call, const void *kernel)
{
    call_in_forked_children(forget_in_child);
    struct gpus gpus;
    gpus_init(call, &gpus);
    SLOW_LOCKED;
    struct member *member = registry_member(kernel);
    const struct capture *capture =
        member && member->symbol ? module_capture(member->module) : NULL;
    struct record *record = capture ? calloc(1, sizeof *record) : NULL;
    if (record) {
        describe(&record->words, member->symbol, capture);
        if (settings()->report_folder)
            put_members(&record->json_members, member->symbol, capture, gpus.current);
        record = intern(record);
        __atomic_store_n(&member->record, record, __ATOMIC_RELEASE);
    }
    gpus_deinit(&gpus);
    return record;
}

static struct record *find_record(const struct call *call, const void *kernel, struct member **slot)
{
    AS_GUEST;
    {
        STATE_LOCKED;
        struct member *member = registry_member(kernel);
        if (!member || !member->symbol)
            return NULL;
        __atomic_store_n(slot, member, __ATOMIC_RELEASE);
        struct record *record = __atomic_load_n(&member->record, __ATOMIC_ACQUIRE);
        if (record)
            return record;
    }
    return create_record(call, kernel);
}

void record_request(const struct call *call, const void *kernel, unsigned launches)
{
    if (kernel == KERNEL_UNNAMED || !kernel)
        return;
    struct member **slot = &recent[handle_hash(kernel) % RECENT_COUNT];
    const struct member *member = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    struct record *record = NULL;
    if (likely(member && __atomic_load_n(&member->handle, __ATOMIC_ACQUIRE) == kernel))
        record = __atomic_load_n(&member->record, __ATOMIC_ACQUIRE);
    if (unlikely(!record))
        record = find_record(call, kernel, slot);
    if (!record)
        return;
    __atomic_add_fetch(own_counter(record), launches, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&record->pending, __ATOMIC_RELAXED))
        __atomic_store_n(&record->pending, true, __ATOMIC_RELAXED);
}

void record_write(void)
{
    struct record *record = __atomic_load_n(&records, __ATOMIC_ACQUIRE);
    if (!record)
        return;
    AS_GUEST;
    struct text words = {0}, lines = {0}, complaint = {0};
    for (; record; record = __atomic_load_n(&record->next, __ATOMIC_ACQUIRE)) {
        if (!__atomic_exchange_n(&record->pending, false, __ATOMIC_RELAXED))
            continue;
        unsigned long long launches = take_launches(record);
        text_printf(&words, "%s  %llu launch%s of %s",
                    words.length ? "" : "kimgshim: requested kernels:\n", launches,
                    launches == 1 ? "" : "es", record->words.bytes);
        report_line_begin(&lines, "kernel");
        json_put_number(&lines, "launches", (long long)launches);
        text_printf(&lines, ",%s", text_string(&record->json_members));
        report_line_end(&lines);
    }
    if (words.length && !(settings()->report_folder && output_report(&lines, &complaint))) {
        text_add(&words, text_string(&complaint));
        output_stderr(&words);
    }
    text_deinit(&words);
    text_deinit(&lines);
    text_deinit(&complaint);
}
