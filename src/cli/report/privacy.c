#include "cli/report/privacy.h"

#include "base/arithmetic.h"

#include <ctype.h>
#include <string.h>

enum { UUID_DIGITS = 32 };

static void read_first_set(const char *const names[2], char value[VKA__PATH_SIZE]) {
    for (int i = 0; i < 2; i++) {
        if (vka__read_variable(names[i], value, VKA__PATH_SIZE) && value[0]) return;
    }
}

static bool is_slash(char byte) {
    return byte == '/' || byte == '\\';
}

void cli_find_person(cli_person *person) {
    read_first_set((const char *const[]){"USERPROFILE", "HOME"}, person->home);
    read_first_set((const char *const[]){"USERNAME", "USER"}, person->name);
    size_t length = strlen(person->home);
    while (length > 0 && is_slash(person->home[length - 1])) person->home[--length] = 0;
}

/* Bytes above 127 are parts of letters. */
static bool is_in_word(char byte) {
    return isalnum((unsigned char)byte) || (unsigned char)byte > 127;
}

/* How many bytes at `at` spell `path`, or 0. Programs differ in case, in the kind of slash, and in
 * whether they double it. */
static size_t match_path(const char *at, const char *path) {
    const char *start = at;
    for (; *path; path++) {
        if (is_slash(*path) && is_slash(*at)) {
            at += strspn(at, "/\\");
            path += strspn(path, "/\\") - 1;
        } else if (tolower((unsigned char)*path) == tolower((unsigned char)*at)) {
            at++;
        } else {
            return 0;
        }
    }
    return (size_t)(at - start);
}

static size_t match_home(const char *at, const cli_person *person) {
    const size_t length = match_path(at, person->home);
    return length > 0 && strchr("/\\\"':;,)\n", at[length]) ? length : 0;
}

/* In another case it counts only within a path, or a user called amd would hide every AMD. */
static size_t match_name(const char *at, char before, const cli_person *person) {
    const size_t length = match_path(at, person->name);
    if (length == 0 || is_in_word(before) || is_in_word(at[length])) return 0;
    return is_slash(before) || strncmp(at, person->name, length) == 0 ? length : 0;
}

/* The folder that holds homes. What follows it may be a short name or in another encoding, which
 * no comparison with the user's name would find. */
static size_t match_homes(const char *at) {
    static const char *const folders[] = {"/home/", "/Users/"};
    for (size_t i = 0; i < VKA_COUNT_OF(folders); i++) {
        const size_t length = match_path(at, folders[i]);
        if (length > 0) return length;
    }
    return 0;
}

static size_t match_uuid(const char *at) {
    size_t length = 0, digits = 0;
    while (isxdigit((unsigned char)at[length]) || (digits > 0 && at[length] == '-')) {
        digits += at[length++] != '-';
    }
    return digits >= UUID_DIGITS ? length : 0;
}

/* Adds what stands for the text at `at`, and returns how many bytes that covers. */
static size_t add_next(cli_text *text, const char *at, char before, const cli_person *person) {
    const size_t home = match_home(at, person), homes = match_homes(at);
    const size_t name = match_name(at, before, person), uuid = match_uuid(at);
    if (home > 0) {
        cli_text_add(text, "~");
        return home;
    }
    if (homes > 0) {
        cli_text_add(text, "%.*s<user>", (int)homes, at);
        return homes + strcspn(at + homes, "/\\\":\n");
    }
    if (name > 0 || uuid > 0) {
        cli_text_add(text, "%s", uuid > 0 ? "<id>" : "<user>");
        return uuid > 0 ? uuid : name;
    }
    cli_text_add(text, "%c", *at);
    return 1;
}

void cli_add_anonymous_line(cli_text *text, const char *source, const cli_person *person) {
    for (const char *at = source; *at && *at != '\n';) {
        at += add_next(text, at, *(at == source ? " " : at - 1), person);
    }
}
