/* Standard-normal data without end, in little memory: a prime number of values, repeated. Quantised
 * data has about the same size, and random codes. */
#ifndef VKA_CLI_MEASURE_NOISE_H
#define VKA_CLI_MEASURE_NOISE_H

#include <vkattn/attention.h>

enum { CLI_NOISE_PERIOD = 524287, CLI_NOISE_STREAMS = 2 };

typedef struct cli_noise {
    /* Both hold the same values. The first goes on past the period for the length of one row. */
    float values[CLI_NOISE_PERIOD + VKA_MAX_HEAD_SIZE];
    uint16_t narrow[CLI_NOISE_PERIOD]; /* Or blocks. Unused for fp32. */
    const void *typed;                 /* One of the two. */
    int64_t period; /* In elements. For a quantised type, a prime number of blocks. */
} cli_noise;

/* Always the same values for a type and a stream. Not for several threads. */
const cli_noise *cli_get_noise(uint32_t type, int stream);

/* The next number of a seeded sequence (SplitMix64). */
uint64_t cli_random(uint64_t *state);

#endif
