/* Takes what identifies a person or a machine out of text that others wrote. */
#ifndef VKA_CLI_REPORT_PRIVACY_H
#define VKA_CLI_REPORT_PRIVACY_H

#include "base/system.h"
#include "cli/report/text.h"

/* Either may be empty. */
typedef struct cli_person {
    char home[VKA__PATH_SIZE];
    char name[VKA__PATH_SIZE];
} cli_person;

void cli_find_person(cli_person *person);

/* Adds the first line of `source`, without its end. The home folder becomes ~, the person's name
 * and that of any other home folder <user>, and a UUID <id>. */
void cli_add_anonymous_line(cli_text *text, const char *source, const cli_person *person);

#endif
