/*
 * A stored listing is the output of `kimg list --json`: the summary of each file, with its package.
 * Those of every earlier release can be read too, and give summaries that are estimates.
 */
#pragma once

#include "base/text.h"
#include "cli/input/summary/file_summary.h"

/* This rises when a summary gains a fact, so that a cache can drop those that lack it. */
#define SUMMARY_FORMAT 3

/* The results of `files` must be summaries. */
void stored_listing_write(struct text *out, const struct input_file *files);

/* Whether the path is a file that starts as JSON does, or a pipe, which cannot be tried twice. */
bool stored_listing_is_at(const char *path);

/*
 * Reads the listing at `path`, or standard input for "-", and returns its files for summaries_free.
 * If it is no listing, this returns NULL and adds the reason to `why`, which must be empty.
 */
struct input_file *stored_listing_read(const char *path, struct text *why);

/* Guesses the groups from a listing's counts by target, as for one that was stored without any. */
void code_summary_guess(const struct listing *listing, struct code_summary *ret);
