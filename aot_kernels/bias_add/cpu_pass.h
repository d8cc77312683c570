// What the two CPU traversals, by planes and by rows, are given to run.
#pragma once

#include "bias_add/bias_add.h"
#include "common/cpu/streaming.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

/// One pass over the data, in the compute type C.
///
/// With it comes `bind(item, bypass_cache)`, which returns `step(index, bias, lanes, ahead)`. That
/// handles the vector at `index` of the item, asks for the memory `ahead` bytes on, and returns the
/// values to be summed by channel.
template <class C>
struct Pass {
  BiasLayout layout;
  /// Without data where the pass has no bias, or no sums.
  Items<const C> bias;
  Items<C> sums;
  /// What the pass reads and writes, and its time in the unit of `workers_for`.
  int64_t bytes, cost;

  C bias_of(int64_t item, int64_t channel) const { return bias.data ? bias[item][channel] : C{}; }
};

/// The elements of a task, at least. Whole vectors and whole cache lines in every type.
constexpr int64_t kTaskSize = 16384;

}  // namespace
}  // namespace ms_ops::MS_OPS_ISA
