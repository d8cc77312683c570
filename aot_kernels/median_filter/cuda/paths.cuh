// The algorithms that run.cu chooses among. Kernels are instantiated by element size alone: the
// type is a KeyFormat among their arguments.
#pragma once

#include "common/cuda/stream.cuh"
#include "median_filter/median_filter.h"

namespace ms_ops::median_filter::cuda {

/// The key of what a tap reads.
template <class Bits>
__device__ __forceinline__ KeyOf<Bits> key_at(const KeyFormat& format, const Bits* plane,
                                              int64_t source) {
  return format.key(KeyOf<Bits>{source == kNoSource ? Bits{} : plane[source]});
}

/// Whether a network is compiled for the problem's window and type.
bool is_fixed_window(const Problem& problem);
void filter_fixed_window(const Problem& problem, Stream& stream);
void find_sources_in_fixed_window(const Problem& problem, Stream& stream);

/// Writes the medians, or if `wants_sources` where they came from.
void filter_by_sliding(const Problem& problem, bool wants_sources, Stream& stream);

}  // namespace ms_ops::median_filter::cuda
