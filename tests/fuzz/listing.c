/* A stored `kimg list --json` file, which is then compared with itself as a baseline. */
#include "cli/check/rules/gate/gates.h"
#include "cli/input/summary/stored_listing.h"
#include "tests/fuzz/fuzz.h"

static void compare_with_itself(const struct input_file *old)
{
    struct input_file alone = *old;
    alone.next = NULL;
    struct check check = {0};
    compare_releases(&check, &alone, &alone);
    assert(check.gates.finding_count == 0);
    gates_deinit(&check.gates);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct source file;
    struct text why = {0};
    struct input_file *files = stored_listing_read(as_file(bytes, size, &file), &why);
    assert(!files || !why.length);
    if (files)
        compare_with_itself(files);
    summaries_free(files);
    text_deinit(&why);
    return 0;
}
