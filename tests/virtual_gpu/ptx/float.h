// Where a GPU's floating point differs from the host's.
#pragma once

#include <cmath>

#include "common/core/portable.h"

namespace virtual_gpu::ptx {

/// A float32 operation gives one NaN, 0x7fffffff, whatever the bits of its operands.
inline float canonical(float value) {
  return value != value ? ms_ops::bit_cast<float>(0x7fffffff) : value;
}
inline double canonical(double value) { return value; }

/// What `.ftz` and float32 atomics do to their operands and results.
inline float flush_subnormal(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0f, value) : value;
}

}  // namespace virtual_gpu::ptx
