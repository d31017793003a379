#include "support/suite.h"

int main(int argc, char **argv) {
    std::vector<vkatest::Target> targets = vkatest::native_targets();
    targets.push_back({"pairs", VKA_PATH_PORTABLE});
    return vkatest::run_suite(argc, argv, targets, vkatest::Tier::core);
}
