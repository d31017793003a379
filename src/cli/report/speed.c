#include "cli/report/speed.h"

#include "cli/shapes.h"

#include <stdlib.h>
#include <string.h>

const char *const cli_ceiling_names[CLI_CEILING_COUNT] = {"matrix_flops", "vector_flops",
                                                          "memory_bytes"};
static const struct {
    const char *name, *unit;
    double scale;
} ceilings[CLI_CEILING_COUNT] = {
    {"matrix", "TFLOP/s", 1e12}, {"vector", "TFLOP/s", 1e12}, {"memory", "GB/s", 1e9}};

void cli_speed_read_ceilings(cli_speed *speed, const char *output) {
    for (int i = 0; i < CLI_CEILING_COUNT; i++) {
        const char *row = strstr(output, cli_ceiling_names[i]);
        const char *comma = row ? strchr(row, ',') : NULL;
        if (comma) speed->ceilings[i] = strtod(comma + 1, NULL);
    }
}

/* The columns of `vkattn bench`. The verdict is there only in a wrong row. */
enum { SHAPE, TYPE, PASS, PATH, MICROSECONDS, TFLOPS, GBS, DISTANCE, VERDICT, COLUMNS };
enum { CELL_SIZE = 80 };

static int split_cells(const char *line, char cells[COLUMNS][CELL_SIZE]) {
    int count = 0;
    for (; count < COLUMNS && *line && *line != '\n'; count++) {
        const size_t length = strcspn(line, " \n");
        snprintf(cells[count], CELL_SIZE, "%.*s", (int)length, line);
        line += length + strspn(line + length, " ");
    }
    return count;
}

static void read_row(cli_speed *speed, const char *line) {
    char cells[COLUMNS][CELL_SIZE] = {{0}};
    if (split_cells(line, cells) < VERDICT) return;
    if (strcmp(cells[PASS], "forward") != 0 && strcmp(cells[PASS], "backward") != 0) return;

    cli_shape shape;
    const bool decodes = cli_parse_shape(cells[SHAPE], &shape, NULL) == VKA_OK && shape.decode;
    const cli_ceiling units = strcmp(cells[PATH], "portable") == 0 ? CLI_VECTOR : CLI_MATRIX;
    const cli_ceiling limit = decodes ? CLI_MEMORY : units;
    const double rate = strtod(cells[decodes ? GBS : TFLOPS], NULL) * ceilings[limit].scale;

    for (int i = SHAPE; i <= GBS; i++) cli_text_add(&speed->rows, "| %s ", cells[i]);
    if (speed->ceilings[limit] > 0) {
        cli_text_add(&speed->rows, "| %.0f%% of %s ", 100 * rate / speed->ceilings[limit],
                     ceilings[limit].name);
    } else {
        cli_text_add(&speed->rows, "| ");
    }
    cli_text_add(&speed->rows, "| %s%s |\n", cells[DISTANCE], *cells[VERDICT] ? " **WRONG**" : "");
}

void cli_speed_read_bench(cli_speed *speed, const char *output) {
    for (const char *line = output; *line; line = cli_next_line(line)) read_row(speed, line);
}

void cli_speed_write(const cli_speed *speed, cli_text *markdown) {
    cli_text_add(markdown, "| Ceiling | Measured |\n|---|--:|\n");
    for (int i = 0; i < CLI_CEILING_COUNT; i++) {
        if (speed->ceilings[i] > 0) {
            cli_text_add(markdown, "| %s | %.4g %s |\n", ceilings[i].name,
                         speed->ceilings[i] / ceilings[i].scale, ceilings[i].unit);
        } else {
            cli_text_add(markdown, "| %s | not measured |\n", ceilings[i].name);
        }
    }
    cli_text_add(markdown,
                 "\n| Shape | Type | Pass | Path | Microseconds | TFLOP/s | GB/s | Of its ceiling "
                 "| Error |\n|---|---|---|---|--:|--:|--:|--:|--:|\n%s",
                 cli_text_string(&speed->rows));
    markdown->incomplete |= speed->rows.incomplete;
}
