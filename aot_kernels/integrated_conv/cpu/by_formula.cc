#include "integrated_conv/by_formula.h"

#include "common/cpu/parallel.h"
#include "integrated_conv/cpu/backward.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

template <class T>
void redo(const IntegratedConvGrad& problem) {
  using C = Compute<T>;
  constexpr int64_t kCostPerTap = 200;
  const ConvLayout& layout = problem.layout;
  GradientsByFormula<T> all(problem);
  int64_t spoilt_taps = 0;
  for (int64_t channel = 0; channel < layout.all_channels(); ++channel) {
    all.select(channel);
    for (int64_t tap = 0; tap < layout.taps(); ++tap) spoilt_taps += all.must_redo_tap(tap);
  }
  if (spoilt_taps == 0) return;

  const int64_t cost = spoilt_taps * layout.batch * layout.plane() * kCostPerTap;
  parallel_for(layout.all_channels(), cost, [&](int64_t channel) {
    GradientsByFormula<T> own = all;
    own.select(channel);
    bool has_finite_muls = true;
    for (int64_t tap = 0; tap < layout.taps(); ++tap) {
      if (!own.must_redo_tap(tap)) continue;
      own.weight(own.dmul, tap) = static_cast<C>(own.weight_gradient(true, tap, 0, 1));
      if (own.has_finite_mul(tap)) continue;
      own.weight(own.dadd, tap) = static_cast<C>(own.weight_gradient(false, tap, 0, 1));
      has_finite_muls = false;
    }
    if (!has_finite_muls) own.store_input_gradient(0, 1);
  });
}

}  // namespace

void redo_by_formula(const IntegratedConvGrad& problem) {
  dispatch(FloatTypes{}, problem.input.type,
           [&](auto tag) { redo<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
