/* NVIDIA. Most rows up to head size 512 were timed on an H200. */
#include "select/tuning/tables/rows.h"

// clang-format off
static const vka__tuning_row rows[] = {
    {MATRIX, DECODE_16, 64, {.step = 32, .prefetch = 2}},
    {MATRIX, DECODE_16, 128, {.teams_across = 2, .step = 32, .prefetch = 2}},
    {MATRIX, DECODE_16, 256, {.teams_across = 4, .step = 32, .prefetch = 2}},
    {MATRIX, DECODE_16, 512, {.teams_across = 4, .step = 16, .prefetch = 2}},
    {MATRIX, DECODE_16, 1024, {.teams_across = 8, .step = 16, .pieces = 2, .prefetch = 1}},
    {MATRIX, DECODE_64, 128, {.teams_down = 4, .step = 64, .prefetch = 2}},
    {MATRIX, FORWARD_SMALL, 64, {.teams_down = 4, .step = 48, .prefetch = 1}},
    {MATRIX, FORWARD_SMALL, 128, {.teams_down = 4, .step = 48, .prefetch = 2}},
    {MATRIX, FORWARD_SMALL, 256, {.teams_down = 4, .step = 32, .prefetch = 1}},
    {MATRIX, FORWARD, 32, {.teams_down = 4, .stack = 2, .step = 96, .prefetch = 1}},
    {MATRIX, FORWARD, 64, {.teams_down = 4, .stack = 2, .step = 64, .prefetch = 1}},
    {MATRIX, FORWARD, 80, {.teams_down = 4, .stack = 2, .step = 48, .prefetch = 1}},
    {MATRIX, FORWARD, 96, {.teams_down = 4, .stack = 2, .step = 32, .prefetch = 1}},
    {MATRIX, FORWARD, 128, {.teams_down = 8, .step = 64, .prefetch = 2}},
    {MATRIX, FORWARD, 256, {.teams_down = 8, .step = 32, .prefetch = 1}},
    {MATRIX, FORWARD, 384, {.teams_down = 4, .teams_across = 2, .step = 16, .prefetch = 2}},
    {MATRIX, FORWARD, 512, {.teams_down = 4, .teams_across = 2, .step = 16, .prefetch = 1}},
    {MATRIX, FORWARD, 1024, {.teams_down = 2, .teams_across = 4, .step = 16, .pieces = 2, .prefetch = 1}},
    {MATRIX, BACKWARD_Q, 64, {.teams_down = 4, .stack = 2, .step = 64, .strip = 16, .prefetch = 1}},
    {MATRIX, BACKWARD_Q, 80, {.teams_down = 4, .stack = 2, .step = 64, .strip = 16}},
    {MATRIX, BACKWARD_Q, 128, {.teams_down = 8, .step = 64, .strip = 32, .prefetch = 1}},
    {MATRIX, BACKWARD_Q, 192, {.teams_down = 8, .step = 48, .strip = 16}},
    {MATRIX, BACKWARD_Q, 256, {.teams_down = 4, .teams_across = 2, .step = 16, .prefetch = 1}},
    {MATRIX, BACKWARD_Q, 384, {.teams_down = 4, .teams_across = 2, .step = 16}},
    {MATRIX, BACKWARD_Q, 512, {.teams_across = 4, .step = 16, .prefetch = 1}},
    {MATRIX, BACKWARD_Q, 1024, {.teams_across = 8, .step = 16, .pieces = 4}},
    {MATRIX, BACKWARD_KV, 64, {.teams_down = 4, .stack = 2, .step = 128, .strip = 16}},
    {MATRIX, BACKWARD_KV, 80, {.teams_down = 8, .step = 128, .strip = 32}},
    {MATRIX, BACKWARD_KV, 96, {.teams_down = 8, .step = 96, .strip = 32}},
    {MATRIX, BACKWARD_KV, 128, {.teams_down = 8, .step = 64, .strip = 16}},
    {MATRIX, BACKWARD_KV, 192, {.teams_down = 8, .step = 48, .strip = 16, .apart = 1}},
    {MATRIX, BACKWARD_KV, 256, {.teams_down = 2, .teams_across = 2, .step = 32, .strip = 16}},
    {MATRIX, BACKWARD_KV, 384, {.teams_down = 2, .teams_across = 4, .step = 16, .prefetch = 1}},
    {MATRIX, BACKWARD_KV, 512, {.teams_across = 4, .step = 16}},

    {PORTABLE, DECODE_4, 128, {.teams_down = 4, .teams_across = 16, .step = 32, .prefetch = 1}},
    {PORTABLE, DECODE_4, 1024, {.teams_down = 4, .teams_across = 32, .step = 8, .prefetch = 1}},
    {PORTABLE, DECODE_16, 128, {.teams_down = 16, .teams_across = 8, .step = 16, .prefetch = 1}},
    {PORTABLE, DECODE_16, 1024, {.teams_down = 8, .teams_across = 32, .step = 8, .prefetch = 1}},
    {PORTABLE, FORWARD, 48, {.teams_down = 128, .stack = 2, .step = 8, .prefetch = 1}},
    {PORTABLE, FORWARD, 64, {.teams_down = 64, .stack = 2, .teams_across = 2, .step = 8, .prefetch = 1}},
    {PORTABLE, FORWARD, 128, {.teams_down = 32, .stack = 2, .teams_across = 4, .step = 8, .prefetch = 1}},
    {PORTABLE, FORWARD, 256, {.teams_down = 32, .stack = 2, .teams_across = 8, .step = 8, .prefetch = 1}},
};
// clang-format on

const vka__table vka__nvidia_table = {rows, VKA_COUNT_OF(rows)};
