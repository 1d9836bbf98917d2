#include "policy/fit/main_code.h"

#include "base/array.h"
#include "policy/fit/fit.h"

static struct coverage coverage_of(const struct unit *unit)
{
    struct coverage coverage = {0};
    EACH_ITEM(const struct image, image, unit->images, unit->image_count) {
        if (image->kind == IMAGE_CUBIN)
            coverage.generations |= 1ULL << (image->arch.number / 10 % 64);
        *(image->arch.suffix ? &coverage.suffixed : &coverage.plain) = true;
    }
    return coverage;
}

static bool same_coverage(struct coverage a, struct coverage b)
{
    return a.generations == b.generations && a.plain == b.plain && a.suffixed == b.suffixed;
}

static unsigned span_of(struct coverage coverage)
{
    return (unsigned)__builtin_popcountll(coverage.generations);
}

/* Returns how many of the group's units help to choose the main code. */
static size_t votes_of(const struct main_code *main, const struct unit_group *group)
{
    bool is_lto = unit_count_images(&group->unit, IMAGE_LTO) == group->unit.image_count;
    return group_has_say(main, group) && group->place != PLACE_ELSEWHERE && !is_lto ? group->units
                                                                                    : 0;
}

/*
 * Counts the general-purpose units that span at least `main->span` generations. A unit with a
 * suffix uses special instructions, so if it spans less than the widest, that is on purpose.
 */
static size_t count_general(const struct code_summary *summary, const struct main_code *main,
                            unsigned widest)
{
    size_t units = 0;
    EACH_ITEM(const struct unit_group, group, summary->groups, summary->group_count) {
        struct coverage coverage = coverage_of(&group->unit);
        unsigned span = span_of(coverage);
        bool general = span == widest || (!coverage.suffixed && 2 * span > widest);
        units += general && span >= main->span ? votes_of(main, group) : 0;
    }
    return units;
}

/* Returns the coverage of three quarters of the units, by Boyer and Moore's majority vote. */
static struct coverage usual_coverage(const struct code_summary *summary,
                                      const struct main_code *main)
{
    struct coverage usual = {0};
    size_t lead = 0, all = 0, own = 0;
    EACH_ITEM(const struct unit_group, group, summary->groups, summary->group_count) {
        struct coverage coverage = coverage_of(&group->unit);
        size_t votes = votes_of(main, group);
        all += votes;
        if (same_coverage(coverage, usual)) {
            lead += votes;
        } else if (votes > lead) {
            usual = coverage;
            lead = votes - lead;
        } else {
            lead -= votes;
        }
    }
    EACH_ITEM(const struct unit_group, group, summary->groups, summary->group_count)
        own += same_coverage(coverage_of(&group->unit), usual) ? votes_of(main, group) : 0;
    return 4 * own >= 3 * all ? usual : (struct coverage){0};
}

struct main_code main_code_of(const struct code_summary *summary)
{
    struct main_code main = {.keeps_empty = true};
    EACH_ITEM(const struct unit_group, group, summary->groups, summary->group_count)
        main.keeps_empty &= !group->has_kernels || group->already_linked;
    unsigned widest = 0;
    EACH_ITEM(const struct unit_group, group, summary->groups, summary->group_count) {
        unsigned span = span_of(coverage_of(&group->unit));
        widest = votes_of(&main, group) && span > widest ? span : widest;
    }
    size_t general = count_general(summary, &main, widest);
    main.span = widest;
    while (2 * count_general(summary, &main, widest) < general)
        main.span--;
    /* A build for one GPU looks specialised beside a bundled library, but for its numbers. */
    main.usual = usual_coverage(summary, &main);
    return main;
}

bool main_code_holds(const struct main_code *main, const struct unit *unit)
{
    struct coverage coverage = coverage_of(unit);
    return span_of(coverage) >= main->span ||
           (main->usual.plain && same_coverage(coverage, main->usual));
}
