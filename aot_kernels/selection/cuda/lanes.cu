// Slices of up to 128 elements: four or eight lanes of a warp sort each one in their registers.
// Every element is read once.

#include "blocks/rows/cuda/reduce.cuh"
#include "blocks/sorting/network.h"
#include "selection/cuda/search.cuh"

namespace ms_ops::selection::cuda {
namespace {

constexpr int kThreads = 128, kPerLane = 16;

/// A step of a bitonic merge between each lane and the lane `partner_bits` away. The lane that has
/// `upper_bit` keeps the larger keys. With kMirrored, its first key meets the partner's last.
template <bool kMirrored, class Key>
__device__ __forceinline__ void exchange(Key (&keys)[kPerLane], int partner_bits, int upper_bit) {
  const bool is_upper = threadIdx.x & upper_bit;
  Key partners[kPerLane];
  MS_OPS_UNROLL
  for (int i = 0; i < kPerLane; ++i) {
    partners[i] = __shfl_xor_sync(kAllLanes, keys[kMirrored ? kPerLane - 1 - i : i], partner_bits);
  }
  MS_OPS_UNROLL
  for (int i = 0; i < kPerLane; ++i) {
    keys[i] = is_upper ? max(keys[i], partners[i]) : min(keys[i], partners[i]);
  }
}

/// Afterwards lane i of each kLanes holds the ranks from i * kPerLane on, in order.
template <int kLanes, class Key>
__device__ __forceinline__ void sort_across_lanes(Key (&keys)[kPerLane]) {
  sort_by_network(keys);
  MS_OPS_UNROLL
  for (int merged = 2; merged <= kLanes; merged *= 2) {
    exchange<true>(keys, merged - 1, merged / 2);
    MS_OPS_UNROLL
    for (int lanes = merged / 4; lanes > 0; lanes /= 2) exchange<false>(keys, lanes, lanes);
    MS_OPS_UNROLL
    for (int gap = kPerLane / 2; gap > 0; gap /= 2) {
      MS_OPS_UNROLL
      for (int i = 0; i < kPerLane; ++i) {
        if (i & gap) continue;
        const Key low = keys[i], high = keys[i | gap];
        keys[i] = min(low, high);
        keys[i | gap] = max(low, high);
      }
    }
  }
}

/// The position that a stable sort puts at `rank`. `keys[i]` is from position i * kLanes + lane.
template <int kLanes, class Key>
__device__ __forceinline__ int position_of_rank(const Key (&keys)[kPerLane],
                                                const Key (&sorted)[kPerLane], int rank) {
  Key key = sorted[0];
  MS_OPS_UNROLL
  for (int i = 1; i < kPerLane; ++i) key = i <= rank % kPerLane ? sorted[i] : key;
  key = __shfl_sync(kAllLanes, key, rank / kPerLane, kLanes);
  int below = 0;
  unsigned equal = 0;
  MS_OPS_UNROLL
  for (int i = 0; i < kPerLane; ++i) {
    below += keys[i] < key;
    equal |= keys[i] == key ? 1u << i : 0;
  }
  // A bisection for the last position that has no more than `ties` equal keys before it.
  const int ties = rank - warp_sum<kLanes>(below), lane = threadIdx.x % kLanes;
  int position = 0;
  MS_OPS_UNROLL
  for (int step = kLanes * kPerLane / 2; step > 0; step /= 2) {
    const unsigned own_before = (position + step - lane + kLanes - 1) / unsigned{kLanes};
    if (warp_sum<kLanes>(__popc(equal & ((1u << own_before) - 1))) <= ties) position += step;
  }
  return position;
}

template <class Bits, int kLanes>
__global__ void __launch_bounds__(kThreads, 2) lanes_kernel(Search<Bits> search) {
  using Key = KeyOf<Bits>;
  const Layout& layout = search.layout;
  const int length = static_cast<int>(layout.length()), lane = threadIdx.x % kLanes;
  // Spare lanes must still take part in the shuffles, so they repeat the last slice.
  const int64_t wanted = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / kLanes;
  const int64_t result = min(wanted, layout.results.size - 1);
  const int64_t stride = layout.positions.innermost().stride;
  const Bits* from = search.slice(result) + lane * stride;

  const auto top = static_cast<Key>(search.format.top);
  Key keys[kPerLane], sorted[kPerLane];
  // Every load starts before the first is waited for.
  MS_OPS_UNROLL
  for (int i = 0; i < kPerLane; ++i)
    keys[i] = i * kLanes + lane < length ? from[i * kLanes * stride] : 0;
  int below_top = 0;
  MS_OPS_UNROLL
  for (int i = 0; i < kPerLane; ++i) {
    const Key key = search.format.key(keys[i]);
    sorted[i] = keys[i] = i * kLanes + lane < length ? key : top;
    below_top += keys[i] < top;
  }
  sort_across_lanes<kLanes>(sorted);
  below_top = warp_sum<kLanes>(below_top);
  const int non_nan = search.format.has_nan() ? below_top : length;
  search.write_each(result, non_nan, lane == 0 && wanted == result,
                    [&](int rank) { return position_of_rank<kLanes>(keys, sorted, rank); });
}

template <class Bits>
void launch_lanes(const Search<Bits>& search, Stream& stream) {
  static_assert(8 * kPerLane == kMaxLanesLength);
  const int lanes = search.layout.length() <= 4 * kPerLane ? 4 : 8;
  stream.launch(lanes == 4 ? lanes_kernel<Bits, 4> : lanes_kernel<Bits, 8>,
                {ceil_div(search.layout.results.size * lanes, kThreads), kThreads}, search);
}

}  // namespace

void search_by_lanes(const Selection& problem, Stream& stream) {
  dispatch_search(problem, [&](const auto& search) { launch_lanes(search, stream); });
}

}  // namespace ms_ops::selection::cuda
