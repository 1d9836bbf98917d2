#include "cli/check/rules/gate/pairing.h"

#include "base/files.h"
#include "base/string.h"
#include "probe/package/alternatives.h"

#include <sys/param.h>

enum {
    HASH_DIGITS = 8,
    UNTAKEN_SCORE = 1 << 24,
    /* Of many files with like names, only this many on either side in sorted order are tried. */
    NEIGHBOURS = 32,
};

struct bundle {
    struct release_files files;
    char *family; /* its package's name, which the wheels for other platforms share; or "" */
    bool has_successor;
    UT_hash_handle hh;
    char name[]; /* its archive or image, a line break, and its package */
};

static void add_item(struct release_files *list, struct release_file *item)
{
    APPEND_OR_EXIT(list->all, list->count, item);
}

static struct release_file *create_item(struct release_files *list, const struct input_file *file,
                                        const struct bundle *bundle)
{
    struct release_file *item = NEW_OR_EXIT(struct release_file);
    *item = (struct release_file){.file = file, .bundle = bundle};
    add_item(list, item);
    return item;
}

/* Returns the length of a "_sm80" or "_cu12" that starts here, or 0. */
static size_t build_number_at(const char *at)
{
    if (!strchr("_-./!", *at) ||
        !string_matches_any("?sm[0-9]* ?sm_[0-9]* ?cu[0-9]* ?cuda[0-9]* ?cuda_[0-9]*", at))
        return 0;
    return 1 + strspn(at + 1, "smcuda_") + strspn(at + 1 + strspn(at + 1, "smcuda_"), "0123456789");
}

/* Files are paired if these parts of their paths are equal, tried from the surest on. */
enum likeness {
    SAME_PLACE,   /* "k/libk-0a1b2c3d.so.1" of "k-1.0.whl!k/libk-0a1b2c3d.so.1" */
    SAME_NAME,    /* "libk-0a1b2c3d.so.1" */
    SAME_STEM,    /* "libk" */
    SAME_LETTERS, /* "libk", also of "libk2_sm80.so" */
    SAME_BUILDS,  /* the path without build numbers, which only brings alternatives together */
};

static const char *place_of(const struct input_file *file)
{
    const char *mark = file->origin >= INPUT_IN_PACKAGE ? strrchr(file->path, '!') : NULL;
    return mark ? mark + 1 : file->path;
}

static char *key_of(const struct input_file *file, enum likeness level)
{
    bool is_stem = level == SAME_STEM || level == SAME_LETTERS;
    const char *name = is_stem || level == SAME_NAME ? input_file_name(file) : place_of(file);
    char *key = or_exit(strndup(name, strcspn(name, is_stem ? "." : ""))), *to = key;
    for (const char *at = key; *at; at++) {
        size_t digits = is_stem && strchr("-_", *at) ? strspn(at + 1, "0123456789abcdef") : 0;
        size_t build = level >= SAME_LETTERS ? build_number_at(at) : 0;
        if (digits >= HASH_DIGITS || build)
            at += digits >= HASH_DIGITS ? digits : build - 1;
        else if (level != SAME_LETTERS || ascii_is_letter(*at))
            *to++ = *at;
    }
    *to = 0;
    return key;
}

static int by_key(const void *left, const void *right)
{
    const struct release_file *a = *(void *const *)left, *b = *(void *const *)right;
    return strcmp(a->key, b->key) ?: strcmp(a->file->path, b->file->path);
}

static void sort_by(struct release_files list, enum likeness level)
{
    EACH_FILE(item, list) {
        free(item->key);
        item->key = key_of(item->file, level);
    }
    if (list.count)
        qsort((void *)list.all, list.count, sizeof(void *), by_key);
}

static struct release_files slice(struct release_files list, size_t first, size_t end)
{
    return (struct release_files){first < end ? list.all + first : NULL, end - first};
}

static struct release_files neighbours_of(struct release_files list, size_t index)
{
    return slice(list, index - MIN(index, NEIGHBOURS), MIN(index + NEIGHBOURS, list.count));
}

static void find_builds(struct release_files list)
{
    sort_by(list, SAME_BUILDS);
    for (size_t i = 0; i < list.count; i++) {
        struct release_file *item = list.all[i];
        if (!alternative_may_exist(item->file->path))
            continue;
        struct release_files near = neighbours_of(list, i);
        EACH_FILE(other, near) {
            if (alternative_closeness(item->file->path, other->file->path))
                add_item(&item->builds, other);
        }
    }
}

/* Counts the bytes in which the folders end alike, and in which the names begin alike. */
static size_t closeness(const struct input_file *a, const struct input_file *b)
{
    const char *a_name = input_file_name(a), *b_name = input_file_name(b);
    size_t before = 0, after = 0;
    while (a_name - before > a->path && b_name - before > b->path &&
           *(a_name - before - 1) == *(b_name - before - 1))
        before++;
    while (a_name[after] && a_name[after] == b_name[after])
        after++;
    return before + after;
}

/*
 * A file may move to another package. But its copy in the wheel for another Python is not it, and
 * nor is a file that the other package had before.
 */
static bool may_become(const struct release_file *old, const struct release_file *new)
{
    if (old->bundle == new->bundle)
        return true;
    return !(new->predecessor &&new->predecessor->bundle == new->bundle) &&
           !(old->bundle && package_name_compare(old->bundle->family, new->bundle->family) == 0);
}

struct candidate_pair {
    struct release_file *old, *new;
    struct release_files candidates;
    size_t score;
};

static void choose(struct candidate_pair *pair)
{
    pair->score = 0;
    pair->new = NULL;
    EACH_FILE(new, pair->candidates) {
        const struct release_file *rival = new->predecessor;
        bool is_open = !rival || rival->bundle != pair->old->bundle;
        size_t score = 1 + closeness(pair->old->file, new->file) + (rival ? 0 : UNTAKEN_SCORE);
        if (is_open && may_become(pair->old, new) && score > pair->score) {
            pair->score = score;
            pair->new = new;
        }
    }
}

static int best_first(const void *left, const void *right)
{
    const struct candidate_pair *a = left, *b = right;
    return a->score == b->score ? by_key(&a->old, &b->old) : a->score > b->score ? -1 : 1;
}

static void join(struct release_file *old, struct release_file *new)
{
    old->successor = new;
    if (new)
        new->predecessor = old;
}

/* Returns the files from `*index` on that have the key, and moves past them. */
static struct release_files next_run(struct release_files list, size_t *index, const char *key)
{
    while (*index < list.count && strcmp(list.all[*index]->key, key) < 0)
        ++*index;
    size_t first = *index;
    while (*index < list.count && strcmp(list.all[*index]->key, key) == 0)
        ++*index;
    return slice(list, first, *index);
}

/* The closest pairs are made first, so that a/k.so, if it is gone, does not take b/k.so. */
static void pair_by_path(struct release_files old, struct release_files new, enum likeness level)
{
    sort_by(old, level);
    sort_by(new, level);
    struct candidate_pair *pairs = NULL;
    size_t count = 0;
    for (size_t i = 0, k = 0; i < old.count;) {
        struct release_files news = next_run(new, &k, old.all[i]->key);
        struct release_files olds = next_run(old, &i, old.all[i]->key);
        for (size_t rank = 0; rank < olds.count; rank++) {
            struct candidate_pair pair = {
                olds.all[rank], .candidates = neighbours_of(news, rank * news.count / olds.count)};
            if (pair.old->successor)
                continue;
            choose(&pair);
            APPEND_OR_EXIT(pairs, count, pair);
        }
    }
    SORT(pairs, count, best_first);
    EACH_ITEM(struct candidate_pair, pair, pairs, count) {
        choose(pair);
        join(pair->old, pair->new);
    }
    free(pairs);
}

struct kernel_owners {
    struct release_files files;
    UT_hash_handle hh;
    char name[];
};

static void destroy_owners(struct kernel_owners *owners)
{
    free((void *)owners->files.all);
    free(owners);
}

#define EACH_KERNEL(name, item)                                                                  \
    for (const struct listed_kernel *(name) = summary_of((item)->file)->listing.kernels; (name); \
         (name) = (name)->hh.next)

/* Unrelated libraries share a few kernels, such as CUB's, so a successor must have most. */
static struct release_file *owner_of_kernels(const struct release_file *old,
                                             struct kernel_owners *index)
{
    struct release_files met = {0};
    EACH_KERNEL(kernel, old) {
        struct kernel_owners *owners = NULL;
        HASH_FIND_STR(index, kernel->name, owners);
        for (size_t i = 0; owners && i < owners->files.count; i++) {
            if (!owners->files.all[i]->shared_kernels++)
                add_item(&met, owners->files.all[i]);
        }
    }
    struct release_file *best = NULL;
    size_t most = HASH_COUNT(summary_of(old->file)->listing.kernels) / 2;
    EACH_FILE(new, met) {
        if (new->shared_kernels > most && may_become(old, new)) {
            most = new->shared_kernels;
            best = new;
        }
        new->shared_kernels = 0;
    }
    free((void *)met.all);
    return best;
}

static void pair_by_kernels(struct release_files old, struct release_files new)
{
    struct kernel_owners *index = NULL;
    EACH_FILE(item, new) {
        EACH_KERNEL(kernel, item) {
            struct kernel_owners *owners =
                HASH_FIND_OR_ADD(index, kernel->name, strlen(kernel->name));
            if (owners->files.count < NEIGHBOURS)
                add_item(&owners->files, item);
        }
    }
    EACH_FILE(item, old) {
        if (!item->successor)
            join(item, owner_of_kernels(item, index));
    }
    HASH_DESTROY(index, destroy_owners);
}

/* Returns the only file that is not paired, or NULL, since with more a pair would be a guess. */
static struct release_file *only_one_left(struct release_files list)
{
    struct release_file *left = NULL;
    size_t count = 0;
    EACH_FILE(item, list) {
        if (!item->successor && !item->predecessor && ++count)
            left = item;
    }
    return count == 1 ? left : NULL;
}

static void pair_files(struct release_files old, struct release_files new)
{
    for (enum likeness level = SAME_PLACE; level <= SAME_LETTERS; level++)
        pair_by_path(old, new, level);
    /* A build that is gone is succeeded by whatever its alternatives became. */
    bool is_complete = true;
    EACH_FILE(item, old) {
        for (size_t i = 0; i < item->builds.count && !item->successor; i++)
            item->successor = item->builds.all[i]->successor;
        is_complete &= item->successor != NULL;
    }
    if (!is_complete)
        pair_by_kernels(old, new);
}

static void pair_last(struct release_files old, struct release_files new)
{
    struct release_file *gone = only_one_left(old), *come = only_one_left(new);
    if (gone && come && may_become(gone, come))
        join(gone, come);
}

static struct bundle *bundle_for(struct bundle **bundles, const struct input_file *file)
{
    bool in_image = file->origin == INPUT_IN_CONTAINER;
    const char *archive = in_image ? file->input_name : file->path;
    size_t length = in_image ? strlen(archive) : (size_t)(place_of(file) - file->path);
    AUTO_FREE char *name = or_exit(
        string_printf("%.*s\n%s", (int)length, archive, file->package ? file->package->name : ""));
    struct bundle *bundle = HASH_FIND_OR_ADD(*bundles, name, strlen(name));
    /* An archive that is no package goes by its name up to its version. */
    const char *family = file->package ? file->package->name : in_image ? "" : path_name(name);
    if (!bundle->family)
        bundle->family =
            or_exit(strndup(family, strcspn(family, file->package ? "" : "0123456789\n")));
    return bundle;
}

static void gather(const struct input_file *files, struct bundle **bundles)
{
    for (const struct input_file *file = files; file; file = file->next) {
        if (file->error || !summary_of(file)->code.group_count)
            continue;
        struct bundle *bundle = bundle_for(bundles, file);
        create_item(&bundle->files, file, bundle);
    }
}

bool packages_share_platform(const char *a, const char *b)
{
    static const char *const traits[] = {"*-win32* *-win_*", "*-macosx_*", "*aarch64*", "*ppc64*",
                                         "*+cpu* *-cpu_*"};
    for (size_t i = 0; i < sizeof traits / sizeof *traits; i++) {
        if (string_matches_any(traits[i], path_name(a)) !=
            string_matches_any(traits[i], path_name(b)))
            return false;
    }
    return true;
}

/* Of two bundles' names, the platform counts most, then tags such as "cu121", and then Python's. */
static unsigned kinship(const char *old, const char *new)
{
    unsigned score = packages_share_platform(old, new) ? 1000 : 1;
    for (const char *at = path_name(new); *at; at += !!*at) {
        size_t length = strcspn(at, "-+._:!\n");
        AUTO_FREE char *pattern =
            or_exit(string_printf("*[-+._:]%.*s[-+._:!\n]*", (int)length, at));
        if (ascii_is_letter(*at) && string_matches_any(pattern, path_name(old)))
            score += string_matches_any("cp[0-9]* py[0-9]* abi[0-9]* manylinux*", at) ? 1 : 8;
        at += length;
    }
    return score;
}

static bool is_one_family(const struct bundle *bundles)
{
    for (const struct bundle *bundle = bundles; bundle; bundle = bundle->hh.next) {
        if (package_name_compare(bundle->family, bundles->family) != 0)
            return false;
    }
    return true;
}

/* A release of a single package may have been renamed, or be compared with a folder. */
static struct bundle *predecessor_of(const struct bundle *new, struct bundle *old, bool is_single)
{
    struct bundle *best = NULL;
    unsigned best_score = 1;
    for (; old; old = old->hh.next) {
        if (!is_single && package_name_compare(old->family, new->family) != 0)
            continue;
        /* The wheel for a Python that was dropped is not missed. */
        old->has_successor = true;
        unsigned score = kinship(old->name, new->name);
        if (score >= best_score) {
            best_score = score;
            best = old;
        }
    }
    return best;
}

/* Returns the old bundle's files, as items that are looked for in `new`. The caller frees it. */
static struct release_files expect_files(const struct bundle *old, const struct bundle *new,
                                         struct pairing *pairing)
{
    struct release_files expected = {0};
    for (size_t i = 0; old && i < old->files.count; i++)
        add_item(&expected, create_item(&pairing->old, old->files.all[i]->file, new));
    EACH_FILE(item, expected)
        item->input_name = new ? new->files.all[0]->file->input_name : NULL;
    find_builds(expected);
    return expected;
}

static struct release_files copy_of(struct release_files list)
{
    struct release_files copy = {0};
    EACH_FILE(item, list)
        add_item(&copy, item);
    return copy;
}

void pairing_init(const struct input_file *old, const struct input_file *new, struct pairing *ret)
{
    *ret = (struct pairing){0};
    gather(old, &ret->old_bundles);
    gather(new, &ret->new_bundles);
    bool is_single = is_one_family(ret->old_bundles) && is_one_family(ret->new_bundles);
    for (const struct bundle *bundle = ret->new_bundles; bundle; bundle = bundle->hh.next) {
        EACH_FILE(item, bundle->files)
            add_item(&ret->new, item);
        find_builds(bundle->files);
        struct release_files expected =
            expect_files(predecessor_of(bundle, ret->old_bundles, is_single), bundle, ret);
        pair_files(expected, bundle->files);
        if (is_single)
            pair_last(expected, bundle->files);
        free((void *)expected.all);
    }
    for (const struct bundle *bundle = ret->old_bundles; bundle; bundle = bundle->hh.next) {
        if (!bundle->has_successor)
            free((void *)expect_files(bundle, NULL, ret).all);
    }
    /* What is left may have moved to another package. Copies are sorted, to keep the order. */
    struct release_files olds = copy_of(ret->old), news = copy_of(ret->new);
    pair_files(olds, news);
    pair_last(olds, news);
    free((void *)olds.all);
    free((void *)news.all);
}

static void destroy_items(struct release_files list)
{
    EACH_FILE(item, list) {
        free((void *)item->builds.all);
        free(item->key);
        free(item);
    }
    free((void *)list.all);
}

static void destroy_bundle(struct bundle *bundle)
{
    destroy_items(bundle->files);
    free(bundle->family);
    free(bundle);
}

void pairing_deinit(struct pairing *pairing)
{
    destroy_items(pairing->old);
    free((void *)pairing->new.all);
    HASH_DESTROY(pairing->old_bundles, destroy_bundle);
    HASH_DESTROY(pairing->new_bundles, destroy_bundle);
}
