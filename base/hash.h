/* This is uthash for the shim: an add that runs out of memory leaves the item's `hh.tbl` NULL. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
