// What the CPU's two forward passes share. Both keep a strip of output vectors in registers while
// the taps go by, at one load and four vector operations a tap.
#pragma once

#include "integrated_conv/cpu.h"
#include "integrated_conv/tap.h"

namespace ms_ops::MS_OPS_ISA {

inline constexpr int kStripVectors = kVectorRegisters == 32 ? 8 : 5;

/// Zen 3 and Zen 5 run max on the adder's pipes, which would otherwise have three of the four
/// operations. The first addition would need a copy of `dest` there.
inline constexpr Pipes kSecondAddition = kVectorBytes >= 32 ? Pipes::kMultiplier : Pipes::kAdder;

/// Longer rows are cut into bands side by side.
inline constexpr int64_t kWidestBand = 2048;

void forward_by_patches(const IntegratedConv& problem);
void forward_by_rows(const IntegratedConv& problem);

}  // namespace ms_ops::MS_OPS_ISA
