#pragma once

#include <stdexcept>
#include <string>

namespace radeon {

// Something that the simulated program did wrong, or that the simulator does not know. Each level
// that catches one adds where it happened, and the outermost ends the process.
struct Fault : std::runtime_error {
    using std::runtime_error::runtime_error;
};

[[gnu::format(printf, 1, 2)]] std::string text(const char *format, ...);
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void fault(const char *format, ...);

} // namespace radeon
