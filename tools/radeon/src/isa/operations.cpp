#include "isa/operations.h"

namespace radeon {

const Operation *Operations::find(const std::string &name) {
    static const Operations *const table = [] {
        auto *const all = new Operations;
        add_float_operations(*all);
        add_integer_operations(*all);
        add_conversions(*all);
        add_comparisons(*all);
        return all;
    }();
    const auto found = table->entries_.find(name);
    return found == table->entries_.end() ? nullptr : &found->second;
}

} // namespace radeon
