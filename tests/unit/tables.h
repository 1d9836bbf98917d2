/* Helpers for table-driven tests. Each row has a `name`, which a failure shows. */
#pragma once

#include "base/text.h"
#include "policy/rescue/plan.h"
#include "tests/unit/suite.h"

#define ROW_COUNT(table) (sizeof(table) / sizeof *(table))

/* Runs `test` once for each row, with the row's index in `_i`. */
#define ADD_TABLE(tcase, test, table) tcase_add_loop_test(tcase, test, 0, ROW_COUNT(table))

#define ASSERT_ROW(row, condition) ck_assert_msg(condition, "%s: not %s", (row)->name, #condition)

/* Compares a struct text with a string, and frees the text. */
#define ASSERT_ROW_TEXT(row, text, expected)                                                  \
    do {                                                                                      \
        ck_assert_msg(strcmp(text_string(text), expected) == 0, "%s: got \"%s\", not \"%s\"", \
                      (row)->name, text_string(text), expected);                              \
        text_deinit(text);                                                                    \
    } while (0)

/* Adds `separator` unless the text is still empty. */
void add_separator(struct text *text, const char *separator);

/* Sorts the words in place and adds them with spaces between. */
void add_sorted_words(struct text *text, const char **words, size_t count);

/* Adds a target such as "sm_80", or a target and an ISA such as "compute_90a 8.8" for PTX. */
void add_image_name(struct text *text, const struct image *image, unsigned isa);

/* Adds the plan's method, or a name for its refusal such as "refused no-ptx". */
void add_plan_outcome(struct text *text, const struct rescue_plan *plan);

/*
 * A recipe describes one fat binary by the names of fixtures, without their ".fatbin". Names that
 * are joined by "+" pool their images. A prefix changes each image of one fixture:
 *
 *     broken:sm_80    Its payload starts with zeros, which shows only on inspection.
 *     torn:sm_80      Its entry's header is damaged, and with it the whole unit.
 *     unknown:sm_80   It is of a kind that no rule covers.
 *     opaque:sm_80    It is packed in a way that cannot be read.
 *
 * This function appends the fat binary to `bytes`.
 */
void recipe_add_bytes(struct text *bytes, const char *recipe);

/* The unit owns its bytes, and none of its images has been inspected. */
struct unit recipe_unit(const char *recipe);
