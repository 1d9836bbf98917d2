/* Writes the shim's messages to stderr, without stdio and without raising a signal. */
#pragma once

#include "base/text.h"

/* Prints the text in one write, so that the messages of several ranks do not mix, and frees it. */
void stderr_print(struct text *text);
