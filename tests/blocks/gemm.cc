// The block product for test_gemm.py.

#include "blocks/gemm/cpu/gemm.h"

#include "common/abi/kernel.h"

using namespace ms_ops;
using namespace gemm::MS_OPS_ISA;

/// out = scale * a b.T + out, for contiguous arrays. With `by_hook`, b reaches the product only
/// through the packing hook.
MS_OPS_EXPORT void accumulate(Method method, int m, int n, int k, const float* a, const float* b,
                              float scale, bool by_hook, float* out) {
  Gemm<float> gemm{m, n, k, {a, k}, {by_hook ? nullptr : b, k}, out, n, {out, n}, scale};
  if (by_hook) {
    gemm.pack_b = [&](const Panels<float>& panels, int64_t first_column) {
      for (int64_t row = 0; row < round_up(panels.rows, kLanes<float>); ++row) {
        for (int64_t column = 0; column < panels.kc; ++column) {
          *panels.at(row, column) = row < n ? b[row * k + first_column + column] : NAN;
        }
      }
    };
  }
  Multiplier<float>(method, m, n, k)(gemm);
}
