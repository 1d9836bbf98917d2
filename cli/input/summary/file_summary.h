/*
 * A file's summary is all that kimg keeps of it: its device code (policy/fit/summary.h), and what
 * it needs of its machine. It is the `result` of an input file, whether that was just read or came
 * from a stored listing, so the check cannot tell the two apart.
 */
#pragma once

#include "cli/input/input_scan.h"
#include "cli/input/summary/host_facts.h"
#include "cli/input/summary/listing.h"
#include "policy/fit/summary.h"

#include <jansson.h>

struct file_summary {
    struct code_summary code;
    struct host_facts facts;
    struct listing listing;     /* empty unless the reader asked for it */
    struct forecast *forecasts; /* those of `kimg check --jit`, one per device; or NULL */
    json_t *stored;             /* the object that it was read from and borrows from, or NULL */
    bool lacks_drivers; /* Its listing had no groups, so these are guessed from the counts. */
    bool is_estimate;   /* Its listing did not say where each group lies. */
};

/* A file has no result, and so an empty summary, unless it has device code or matters to some. */
static inline const struct file_summary *summary_of(const struct input_file *file)
{
    static const struct file_summary empty;
    return file->result ?: &empty;
}

/* What a reader wants of each file. */
struct summary_options {
    struct summary_request code; /* With no `scope`, the code is not summarised. */
    bool with_listing, with_kernels;
};

/* These give summaries that answer for any GPU and driver as the files would, damage included. */
extern const struct summary_options whole_summaries;
/* These also name every kernel, so that two releases can be compared. */
extern const struct summary_options release_summaries;

/* Reads a file, and records any error in it. */
struct file_summary *file_summary_create(struct input_file *file, const struct source *bytes,
                                         const struct summary_options *options);
void file_summary_destroy(struct file_summary *summary);

/* Returns a visitor that sets each file's result to its summary. It borrows `options`. */
struct file_visitor summary_visitor(const struct summary_options *options);

/* Scans the inputs with that visitor, and returns their files. */
struct input_file *summaries_read(struct inputs inputs, const struct summary_options *options,
                                  bool shows_progress);

/* Frees a list of files whose results are summaries. */
void summaries_free(struct input_file *files);
