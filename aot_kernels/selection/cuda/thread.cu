// Short slices: a thread sorts each one in its registers. Every element is read once.

#include "blocks/sorting/network.h"
#include "selection/cuda/search.cuh"

namespace ms_ops::selection::cuda {
namespace {

constexpr int kThreads = 128;

/// Where each position lies in a slice, worked out by the host.
struct Offsets {
  int64_t of[kMaxThreadLength];
};

/// The position that a stable sort puts at `rank`.
template <class Key, int kSize>
__device__ __forceinline__ int position_of_rank(const Key (&keys)[kSize],
                                                const Key (&sorted)[kSize], int rank) {
  Key key = sorted[0];
  MS_OPS_UNROLL
  for (int i = 1; i < kSize; ++i) key = i <= rank ? sorted[i] : key;
  int seen = 0, position = 0;
  MS_OPS_UNROLL
  for (int i = 0; i < kSize; ++i) seen += keys[i] < key;
  MS_OPS_UNROLL
  for (int i = 0; i < kSize - 1; ++i) {
    seen += keys[i] == key;
    position += seen <= rank;
  }
  return position;
}

/// Rows that follow one another pass through shared memory, so that their loads coalesce. There
/// they are `pitch` apart, an odd number, which keeps the threads in different banks.
template <class Bits, int kSize>
__global__ void __launch_bounds__(kThreads, 2)
    thread_kernel(Search<Bits> search, Offsets offsets, int pitch) {
  using Key = KeyOf<Bits>;
  const auto length = static_cast<int>(search.layout.length());
  const int64_t first = int64_t{blockIdx.x} * kThreads, result = first + threadIdx.x;
  const bool is_active = result < search.layout.results.size;
  const Bits* slice = search.slice(is_active ? result : first);
  if (pitch > 0) {
    Bits* rows = dynamic_shared<Bits>();
    const Bits* from = search.slice(first);
    const int count = length * min<int64_t>(kThreads, search.layout.results.size - first);
    // Exact for every index below kThreads * kMaxThreadLength.
    const int reciprocal = ceil_div(1 << 18, length);
    MS_OPS_UNROLL
    for (int step = 0; step < kSize; ++step) {
      const int index = step * kThreads + threadIdx.x;
      if (index < count) rows[index + (index * reciprocal >> 18) * (pitch - length)] = from[index];
    }
    __syncthreads();
    slice = rows + threadIdx.x * pitch;
  }
  if (!is_active) return;

  const auto top = static_cast<Key>(search.format.top);
  Key keys[kSize], sorted[kSize];
  // Every load starts before the first is waited for. Those past the length repeat position 0.
  MS_OPS_UNROLL
  for (int i = 0; i < kSize; ++i) keys[i] = slice[offsets.of[i]];
  int below_top = 0;
  MS_OPS_UNROLL
  for (int i = 0; i < kSize; ++i) {
    const Key key = search.format.key(keys[i]);
    sorted[i] = keys[i] = i < length ? key : top;
    below_top += keys[i] < top;
  }
  sort_by_network(sorted);
  const int non_nan = search.format.has_nan() ? below_top : length;
  search.write_each(result, non_nan, true,
                    [&](int rank) { return position_of_rank(keys, sorted, rank); });
}

template <class Bits>
void launch_threads(const Search<Bits>& search, Stream& stream) {
  const Layout& layout = search.layout;
  const auto length = static_cast<int>(layout.length());
  Offsets offsets{};
  for (int i = 0; i < length; ++i) offsets.of[i] = layout.positions.offset(i);
  const bool rows_follow =
      layout.in_rows() && layout.positions.count == 1 && layout.stored == layout.elements();
  const int pitch = rows_follow ? length | 1 : 0;
  const auto kernel = length <= 5    ? thread_kernel<Bits, 5>
                      : length <= 9  ? thread_kernel<Bits, 9>
                      : length <= 16 ? thread_kernel<Bits, 16>
                                     : thread_kernel<Bits, kMaxThreadLength>;
  stream.launch(
      kernel, {ceil_div(layout.results.size, kThreads), kThreads, kThreads * pitch * sizeof(Bits)},
      search, offsets, pitch);
}

}  // namespace

void search_by_thread(const Selection& problem, Stream& stream) {
  dispatch_search(problem, [&](const auto& search) { launch_threads(search, stream); });
}

}  // namespace ms_ops::selection::cuda
