#include "support/profile.h"

#include <gtest/gtest.h>

#include <sstream>

namespace vkatest {

Profile::Profile(const Session &session, int64_t head_class, const std::string &tiles,
                 const std::optional<std::string> &d_s_tiles,
                 const std::optional<std::string> &forward_tiles)
    : session_(session) {
    std::ostringstream text;
    text << "vkattn-profile 2\n" << session.context().profile_identity << '\n';
    const auto add_row = [&](const char *kernel, const std::string &fields) {
        text << vka_path_name(session.target().path) << ' ' << kernel << ' ' << head_class << ' '
             << fields << '\n';
    };
    for (const char *kernel : {"decode-4", "decode-16", "decode-64", "forward-small", "forward"})
        add_row(kernel, forward_tiles.value_or(tiles));
    for (const char *kernel : {"backward-q", "backward-kv", "backward-v"}) add_row(kernel, tiles);
    add_row("backward-ds", d_s_tiles.value_or(tiles));
    text << "end\n";
    require(vka_runtime_set_profile, session.runtime(), text.str().data(), text.str().size());
}

Profile::~Profile() {
    EXPECT_EQ(vka_runtime_set_profile(session_.runtime(), nullptr, 0, nullptr), VKA_OK);
}

bool ran_apart_in_warps(const vka_call_info &info) {
    return std::string(info.tuning).find(" 2\n") != std::string::npos;
}

} // namespace vkatest
