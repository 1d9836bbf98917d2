/* KIMG_RECORD: which kernels were requested, from which files, and how often they were launched. */
#pragma once

#include "shim/api/entries.h"

/* After a kernel's first request this takes no lock. */
void record_request(const struct call *call, const void *kernel, unsigned launches);

/* Writes what has not been written yet, to the report or else to stderr. */
void record_write(void);
