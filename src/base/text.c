#include "base/text.h"

#include <string.h>

/* tolower would follow the application's locale. */
static int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool vka__contains_any_case(const char *text, const char *part) {
    for (; *text; text++) {
        size_t n = 0;
        while (part[n] && lower(text[n]) == lower(part[n])) n++;
        if (!part[n]) return true;
    }
    return false;
}

bool vka__equals_any_case(const char *a, const char *b) {
    return strlen(a) == strlen(b) && vka__contains_any_case(a, b);
}
