/* RDNA3 and 3.5, chosen from the registers and machine code that `./dev amd` reports.
 *
 * Of a lane's 256 registers, a fragment takes 8, held or summed. Within that budget the rows prefer
 * a stack, which halves the shared loads of a product; then 128 rows, over which the staging is
 * spread; then a prefetch. Teams across each repeat the softmax, so they come last. */
#include "select/tuning/tables/rows.h"

// clang-format off
static const vka__tuning_row rows[] = {
    {MATRIX, DECODE_16, 64, {.teams_across = 2, .step = 32, .prefetch = 2}},
    {MATRIX, DECODE_16, 128, {.teams_across = 4, .step = 32, .prefetch = 2}},
    {MATRIX, DECODE_16, 256, {.teams_across = 4, .step = 16, .prefetch = 2}},
    {MATRIX, DECODE_16, 512, {.teams_across = 8, .step = 16, .pieces = 2, .prefetch = 1}},
    {MATRIX, DECODE_16, 1024, {.teams_across = 8, .step = 16, .pieces = 4, .prefetch = 1}},

    {MATRIX, FORWARD_SMALL, 64, {.teams_down = 4, .step = 64, .prefetch = 1}},
    {MATRIX, FORWARD_SMALL, 128, {.teams_down = 4, .step = 32, .prefetch = 1}},
    {MATRIX, FORWARD, 64, {.teams_down = 4, .stack = 2, .step = 32, .prefetch = 1}},
    {MATRIX, FORWARD, 96, {.teams_down = 8, .step = 64, .prefetch = 1}},
    /* Scaling takes too many registers for two workgroups of 8 teams on a compute unit. */
    {MATRIX, FORWARD, 128, {.teams_down = 12, .step = 48, .prefetch = 1}, .k_types = NOT_F16, .large_file = 1},
    {MATRIX, FORWARD, 128, {.teams_down = 8, .step = 32, .prefetch = 1}},
    {MATRIX, FORWARD, 192, {.teams_down = 8, .step = 16}},
    {MATRIX, FORWARD, 256, {.teams_down = 4, .teams_across = 2, .step = 16, .prefetch = 1}},
    {MATRIX, FORWARD, 512, {.teams_down = 2, .teams_across = 4, .step = 16, .pieces = 2, .prefetch = 1}},
    {MATRIX, FORWARD, 1024, {.teams_across = 8, .step = 16, .pieces = 4, .prefetch = 1}},

    {MATRIX, BACKWARD_KV, 64, {.teams_down = 8, .step = 32, .strip = 16, .prefetch = 1}},
    {MATRIX, BACKWARD_KV, 96, {.teams_down = 8, .step = 32, .strip = 16}},
    {MATRIX, BACKWARD_Q, 64, {.teams_down = 8, .step = 64, .strip = 32, .prefetch = 1}},
    {MATRIX, BACKWARD_Q, 96, {.teams_down = 8, .step = 32, .strip = 16, .prefetch = 1}},
    {MATRIX, BACKWARD_Q, 128, {.teams_down = 8, .step = 32, .strip = 16, .apart = 1}},
    {MATRIX, BACKWARD_Q, 256, {.teams_down = 4, .teams_across = 2, .step = 16, .pieces = 2, .apart = 1}},
    {MATRIX, BACKWARD_Q, 512, {.teams_down = 2, .teams_across = 4, .step = 16, .pieces = 4, .apart = 1}},
    {MATRIX, BACKWARD_Q, 1024, {.teams_across = 8, .step = 16, .pieces = 8, .apart = 1}},
    {MATRIX, BACKWARD_DS, 80, {.teams_down = 8, .step = 32, .prefetch = 1, .apart = 1}},
    {MATRIX, BACKWARD_DS, 128, {.teams_down = 4, .stack = 2, .step = 32, .prefetch = 1}},
    {MATRIX, BACKWARD_DS, 256, {.teams_down = 4, .stack = 2, .teams_across = 2, .step = 32, .prefetch = 1}},
    {MATRIX, BACKWARD_DS, 512, {.teams_down = 2, .stack = 2, .teams_across = 4, .step = 16, .prefetch = 1}},
};
// clang-format on

const vka__table vka__rdna3_table = {rows, VKA_COUNT_OF(rows)};
