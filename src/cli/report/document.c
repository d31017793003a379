#include "cli/report/document.h"

#include <errno.h>
#include <string.h>

#define TITLE "# vkattn report\n"

enum { LARGEST_REPORT = 16 << 20, MOST_REPORTS = 1000 };

typedef enum occupant { NOTHING, REPORT, OTHER } occupant;

static occupant find_occupant(const char *path) {
    size_t size = 0;
    char *bytes = vka__read_file(NULL, path, LARGEST_REPORT, &size);
    if (!bytes) return errno == ENOENT || errno == ENOTDIR ? NOTHING : OTHER;
    const bool is_report = size >= strlen(TITLE) && memcmp(bytes, TITLE, strlen(TITLE)) == 0;
    vka__free(NULL, bytes);
    return is_report || size == 0 ? REPORT : OTHER;
}

vka_status cli_document_open(cli_document *document, const char *path, vka_error *error) {
    memset(document, 0, sizeof *document);
    cli_find_person(&document->person);
    if (path) {
        if ((size_t)snprintf(document->path, VKA__PATH_SIZE, "%s", path) >= VKA__PATH_SIZE) {
            return vka__invalid(error, "report-file", "the path of --output is too long");
        }
        if (find_occupant(path) != OTHER) return VKA_OK;
        return vka__invalid(error, "report-file", "%s exists, and is not an earlier report", path);
    }
    /* An earlier report may be the only record of a hang. */
    snprintf(document->path, VKA__PATH_SIZE, "vkattn-report.md");
    for (int number = 2; number <= MOST_REPORTS; number++) {
        if (find_occupant(document->path) == NOTHING) return VKA_OK;
        snprintf(document->path, VKA__PATH_SIZE, "vkattn-report-%d.md", number);
    }
    return vka__invalid(error, "report-file", "this folder has no room for a report; use --output");
}

void cli_document_close(cli_document *document) {
    cli_text_free(&document->results);
    cli_text_free(&document->speed.rows);
    cli_text_free(&document->details);
}

void cli_document_add_result(cli_document *document, const char *title, const char *result,
                             double seconds) {
    cli_text_add(&document->results, "| %s | ", title);
    cli_add_anonymous_line(&document->results, result, &document->person);
    cli_text_add(&document->results, " | %.0f |\n", seconds);
}

void cli_document_add_details(cli_document *document, const char *title, const char *text) {
    cli_text_add(&document->details, "\n## %s\n\n", title);
    /* Indented, since a fence could be closed by the text itself. */
    for (const char *line = text; *line; line = cli_next_line(line)) {
        if (*line != '\n') cli_text_add(&document->details, "    ");
        cli_add_anonymous_line(&document->details, line, &document->person);
        cli_text_add(&document->details, "\n");
    }
}

vka_status cli_document_save(const cli_document *document, const char *running, vka_error *error) {
    cli_text markdown = {0};
    cli_text_add(&markdown, TITLE "\nvkattn %s\n\n| Part | Result | Seconds |\n|---|---|--:|\n%s",
                 vka_version(), cli_text_string(&document->results));
    if (running) cli_text_add(&markdown, "| %s | **the report ended here** | |\n", running);
    cli_text_add(&markdown, "\n## Speed\n\n");
    cli_speed_write(&document->speed, &markdown);
    cli_text_add(&markdown, "%s", cli_text_string(&document->details));

    vka_status status = VKA_OK;
    if (markdown.incomplete || document->results.incomplete || document->details.incomplete) {
        status = vka__fail(error, VKA_ERROR_OUT_OF_HOST_MEMORY, "report-file",
                           "there is no memory left for the report");
    } else if (!vka__replace_file(document->path, markdown.bytes, markdown.size)) {
        status = vka__invalid(error, "report-file", "cannot write %s: %s; --output names another",
                              document->path, strerror(errno));
    }
    cli_text_free(&markdown);
    return status;
}
