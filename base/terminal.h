/* These functions tell what the terminal behind a descriptor can show. */
#pragma once

#include <stdbool.h>

/* Returns true if `fd` is a terminal and TERM says that it understands escape sequences. */
bool terminal_is_capable(int fd);

/* Returns true if the terminal is capable and NO_COLOR is unset or empty. */
bool terminal_wants_colour(int fd);
