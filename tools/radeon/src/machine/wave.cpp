#include "machine/wave.h"

#include "base/fault.h"

#include <pmmintrin.h>

namespace radeon {

void Wave::apply_float_mode() const {
    constexpr u32 roundings[] = {_MM_ROUND_NEAREST, _MM_ROUND_UP, _MM_ROUND_DOWN,
                                 _MM_ROUND_TOWARD_ZERO};
    const bool keeps_denormal_inputs = field(float_mode, 4, 1);
    const bool keeps_denormal_results = field(float_mode, 5, 1);
    const bool keeps_denormal_halves = field(float_mode, 6, 2) == 3;
    if (!keeps_denormal_halves || (field(float_mode, 2, 2) != 0 && !truncates_halves()))
        fault("unknown floating-point mode 0x%02x", float_mode);
    _mm_setcsr(_MM_MASK_MASK | roundings[field(float_mode, 0, 2)] |
               (keeps_denormal_inputs ? 0 : _MM_DENORMALS_ZERO_ON) |
               (keeps_denormal_results ? 0 : _MM_FLUSH_ZERO_ON));
}

} // namespace radeon
