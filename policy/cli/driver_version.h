/* Driver versions as people write them. */
#pragma once

/*
 * Returns the newest CUDA that a driver supports, given that version ("12.2", "cuda 12020") or the
 * driver's own ("535.104.05", "r535"). Returns 0 if the text is neither.
 */
unsigned driver_version_parse(const char *text);
