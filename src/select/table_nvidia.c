/* NVIDIA. Most rows up to head size 512 were timed on an H200. */
#include "select/table_rows.h"

// clang-format off
static const vka__tuning_row rows[] = {
    {MATRIX, DECODE_16, 64, {1, 1, 1, 32, 0, 1, 2, 0}},
    {MATRIX, DECODE_16, 128, {1, 1, 2, 32, 0, 1, 2, 0}},
    {MATRIX, DECODE_16, 256, {1, 1, 4, 32, 0, 1, 2, 0}},
    {MATRIX, DECODE_16, 512, {1, 1, 4, 16, 0, 1, 2, 0}},
    {MATRIX, DECODE_16, 1024, {1, 1, 8, 16, 0, 2, 1, 0}},
    {MATRIX, DECODE_64, 128, {4, 1, 1, 64, 0, 1, 2, 0}},
    {MATRIX, FORWARD_SMALL, 128, {4, 1, 1, 48, 0, 1, 2, 0}},
    {MATRIX, FORWARD_SMALL, 256, {4, 1, 1, 32, 0, 1, 1, 0}},
    {MATRIX, FORWARD, 32, {4, 2, 1, 96, 0, 1, 1, 0}},
    {MATRIX, FORWARD, 64, {4, 2, 1, 64, 0, 1, 1, 0}},
    {MATRIX, FORWARD, 80, {4, 2, 1, 48, 0, 1, 1, 0}},
    {MATRIX, FORWARD, 96, {4, 2, 1, 32, 0, 1, 1, 0}},
    {MATRIX, FORWARD, 128, {8, 1, 1, 64, 0, 1, 2, 0}},
    {MATRIX, FORWARD, 256, {8, 1, 1, 32, 0, 1, 1, 0}},
    {MATRIX, FORWARD, 384, {4, 1, 2, 16, 0, 1, 2, 0}},
    {MATRIX, FORWARD, 512, {4, 1, 2, 16, 0, 1, 1, 0}},
    {MATRIX, FORWARD, 1024, {2, 1, 4, 16, 0, 2, 1, 0}},
    {MATRIX, BACKWARD_Q, 64, {4, 2, 1, 64, 16, 1, 1, 0}},
    {MATRIX, BACKWARD_Q, 80, {4, 2, 1, 64, 16, 1, 0, 0}},
    {MATRIX, BACKWARD_Q, 128, {8, 1, 1, 64, 32, 1, 1, 0}},
    {MATRIX, BACKWARD_Q, 192, {8, 1, 1, 48, 16, 1, 0, 0}},
    {MATRIX, BACKWARD_Q, 256, {4, 1, 2, 16, 0, 1, 1, 0}},
    {MATRIX, BACKWARD_Q, 384, {4, 1, 2, 16, 0, 1, 0, 0}},
    {MATRIX, BACKWARD_Q, 512, {1, 1, 4, 16, 0, 1, 1, 0}},
    {MATRIX, BACKWARD_Q, 1024, {1, 1, 8, 16, 0, 4, 0, 0}},
    {MATRIX, BACKWARD_KV, 64, {4, 2, 1, 128, 16, 1, 0, 0}},
    {MATRIX, BACKWARD_KV, 80, {8, 1, 1, 128, 32, 1, 0, 0}},
    {MATRIX, BACKWARD_KV, 96, {8, 1, 1, 96, 32, 1, 0, 0}},
    {MATRIX, BACKWARD_KV, 128, {8, 1, 1, 64, 16, 1, 0, 0}},
    {MATRIX, BACKWARD_KV, 192, {8, 1, 1, 48, 16, 1, 0, 1}},
    {MATRIX, BACKWARD_KV, 256, {2, 1, 2, 32, 16, 1, 0, 0}},
    {MATRIX, BACKWARD_KV, 384, {2, 1, 4, 16, 0, 1, 1, 0}},
    {MATRIX, BACKWARD_KV, 512, {1, 1, 4, 16, 0, 1, 0, 0}},

    {PORTABLE, DECODE_4, 128, {4, 1, 16, 32, 0, 1, 1, 0}},
    {PORTABLE, DECODE_4, 1024, {4, 1, 32, 8, 0, 1, 1, 0}},
    {PORTABLE, DECODE_16, 128, {16, 1, 8, 16, 0, 1, 1, 0}},
    {PORTABLE, DECODE_16, 1024, {8, 1, 32, 8, 0, 1, 1, 0}},
    {PORTABLE, FORWARD, 48, {128, 2, 1, 8, 0, 1, 1, 0}},
    {PORTABLE, FORWARD, 64, {64, 2, 2, 8, 0, 1, 1, 0}},
    {PORTABLE, FORWARD, 128, {32, 2, 4, 8, 0, 1, 1, 0}},
    {PORTABLE, FORWARD, 256, {32, 2, 8, 8, 0, 1, 1, 0}},
};
// clang-format on

const vka__table vka__nvidia_table = {rows, VKA_COUNT_OF(rows)};
