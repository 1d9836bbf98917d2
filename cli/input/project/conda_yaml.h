/*
 * This module reads YAML for the Python files beside it, since micromamba and pixi bring no
 * Python, and so no library for it. saved_text.py turns the nodes into values.
 */
#pragma once

#include <jansson.h>

/*
 * Returns {"nodes": [...]} for the first document, or {"problem": TEXT, "line": N}. The root comes
 * first. Each node is [KIND, VALUE, START, END]. A "scalar" has its text; a "sequence" has the
 * numbers of its items, and a "mapping" those of its keys and values in turn, counted from 1.
 * START and END count characters. Aliases stay references, so no input can make the result large.
 */
json_t *yaml_nodes_of(const char *text, size_t size);
