/* Comparisons that ignore the case of ASCII letters. */
#ifndef VKA_BASE_TEXT_H
#define VKA_BASE_TEXT_H

#include <stdbool.h>

bool vka__contains_any_case(const char *text, const char *part);
bool vka__equals_any_case(const char *a, const char *b);

#endif
