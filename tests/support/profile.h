#pragma once

#include "support/session.h"

#include <optional>

namespace vkatest {

// Puts one choice of tiles in force for every kernel of the target's path, while it lives.
class Profile {
public:
    // `tiles` is "warps_m stack warps_d step strip pieces prefetch apart", and any named fields.
    // backward-ds gives `apart` another meaning, so it may have tiles of its own, as may forward.
    Profile(const Session &session, int64_t head_class, const std::string &tiles,
            const std::optional<std::string> &d_s_tiles = {},
            const std::optional<std::string> &forward_tiles = {});
    Profile(const Profile &) = delete;
    Profile &operator=(const Profile &) = delete;
    ~Profile();

private:
    const Session &session_;
};

// Whether a row that the call used ends in apart=2.
bool ran_apart_in_warps(const vka_call_info &info);

} // namespace vkatest
