#include "base/fault.h"

#include <cstdarg>
#include <cstdio>

namespace radeon {
namespace {

std::string format_list(const char *format, va_list arguments) {
    char buffer[1024];
    (void)std::vsnprintf(buffer, sizeof buffer, format, arguments);
    return buffer;
}

} // namespace

std::string text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    std::string result = format_list(format, arguments);
    va_end(arguments);
    return result;
}

void fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const std::string message = format_list(format, arguments);
    va_end(arguments);
    throw Fault(message);
}

} // namespace radeon
