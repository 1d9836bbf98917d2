/*
 * This module reads RPM's database in its SQLite, Berkeley DB and ndb forms. It uses none of their
 * libraries, so that the shim can call it.
 */
#pragma once

#include "probe/package/package_name.h"

/* Finds the owner of the absolute `path` in the system at `root`, which is "" for this system. */
bool rpm_find(const char *root, const char *path, struct package *ret);
