/* The tile choices that lie one move away from another, for `tune` to climb by. */
#ifndef VKA_CLI_TUNE_NEIGHBOURS_H
#define VKA_CLI_TUNE_NEIGHBOURS_H

#include "select/tuning/row.h"

enum { CLI_MAX_NEIGHBOURS = 32 };

/* Returns how many there are. The likeliest to gain come first. */
size_t cli_find_neighbours(const vka__tuning_row *row, vka__tiles found[CLI_MAX_NEIGHBOURS]);

#endif
