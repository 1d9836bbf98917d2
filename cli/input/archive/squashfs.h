/*
 * This module reads a squashfs file system, alone or inside Apptainer's SIF, by running unsquashfs.
 * That lists the files and then writes their contents to a pipe, so nothing is unpacked to disk.
 */
#pragma once

#include "cli/input/archive/archive_reader.h"

struct squashfs;

/*
 * Reads "-rw-r--r-- 0/0  1234 2026-01-31 12:00 squashfs-root/NAME", and overwrites parts of it.
 * Returns false for any other line. The caller frees the name, which starts with a slash. The size
 * is 0 unless the contents are worth reading.
 */
bool squashfs_read_listed(char *line, struct archive_member *ret);

/* Takes a whole open file. Never returns NULL: all calls give their errors to `archive`. */
struct squashfs *squashfs_create(const struct source *file, struct input_file *archive);
void squashfs_destroy(struct squashfs *fs);

/* Moves to the next member. Returns false at the end, or after any error. */
bool squashfs_next(struct squashfs *fs, struct archive_member *ret);

/* Reads on in the current member. One that is text by its name appears to be empty. */
size_t squashfs_read(struct squashfs *fs, void *buffer, size_t size);

/* Adds the variables that a script or /etc/environment sets whatever the host is like. */
void squashfs_read_variables(const char *script, struct words *variables);
