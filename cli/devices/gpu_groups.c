#include "cli/devices/gpu_groups.h"

#include "base/string.h"
#include "probe/machine/gpu_names.h"

struct gpu_group gpu_group_of_name(const char *name)
{
    const struct {
        const char *patterns;
        unsigned first, last;
        bool jetson;
    } groups[] = {
        {"all", ALL_GPUS.first, ALL_GPUS.last, false},
        {"jetson tegra", ALL_GPUS.first, ALL_GPUS.last, true},
        {"kepler", 30, 39, false},
        {"maxwell", 50, 59, false},
        {"pascal", 60, 69, false},
        {"volta", 70, 74, false},
        {"turing", 75, 79, false},
        {"ampere", 80, 88, false},
        {"ada lovelace ada?lovelace", 89, 89, false},
        {"hopper", 90, 99, false},
        {"blackwell", 100, 129, false},
    };
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        if (string_matches_any(groups[i].patterns, name))
            return (struct gpu_group){groups[i].first, groups[i].last, .jetson = groups[i].jetson};
    }
    return (struct gpu_group){0};
}

bool gpu_group_holds(struct gpu_group group, unsigned arch)
{
    bool known = false, jetson = false;
    for (size_t i = 0; i < gpu_table_count; i++) {
        known |= gpu_table[i].arch == arch;
        jetson |= gpu_table[i].arch == arch && strcmp(gpu_table[i].brand, "Jetson") == 0;
    }
    return known && jetson == group.jetson && arch >= group.first && arch <= group.last;
}
