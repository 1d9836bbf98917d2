/*
 * This folder examines the files in wheels, conda packages, container images and other archives. An
 * archive is read once, member by member, since it may come from a pipe. A member is a file to
 * examine, a package's metadata, another archive, or a part of an image. The parts come in any
 * order, so their entries are recorded, and the manifests decide at the end which files each image
 * has. No file is ever created under a member's name, so hostile paths are harmless.
 */
#pragma once

#include "cli/input/archive/archive_reader.h"
#include "cli/input/input_group.h"
#include "probe/code/image.h"

/* These are the members that have device code or an error, as far as any damage. */
struct archive_contents {
    struct input_file *files;   /* those outside container images */
    struct input_group *images; /* Each has a file, if only the one that stands for the image. */
};

/*
 * Reads the task's archive from `source`, which is NULL for an unpacked layout, and only the head
 * of a stream. If the archive itself is damaged, each image in it gets its error too.
 */
struct archive_contents archive_examine(struct archive_task *task, const struct source *source);

/*
 * Tells by its first members whether an archive holds images, a root file system or an environment.
 * The answer is unknown if those cannot be read.
 */
enum tristate archive_begins_as_image(const struct source *source);

/* Whether a file of this name may well be a saved image. */
bool archive_has_image_name(const char *name);
