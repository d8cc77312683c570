// Copies slices that lie in columns into rows, through tiles of shared memory, so that both the
// reads and the writes use whole sectors.

#include "common/cuda/divisor.cuh"
#include "selection/cuda/search.cuh"

namespace ms_ops::selection::cuda {
namespace {

constexpr int kSide = kWarpSize, kThreads = 256, kWarps = kThreads / kWarpSize;

/// A block for each tile of kSide slices and kSide positions.
template <class Bits>
__global__ void __launch_bounds__(kThreads, 2)
    transpose_kernel(Search<Bits> search, Bits* rows, int64_t pitch, Divisor<int> tiles_across) {
  __shared__ KeyOf<Bits> tile[kSide][kSide + 1];
  const Layout& layout = search.layout;
  const auto [down, across] = tiles_across.divide(blockIdx.x);
  const int64_t first_result = int64_t{across} * kSide, first_position = int64_t{down} * kSide;
  const int lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
  // Past the ends, threads read the last element again and write nothing.
  const Bits* slice = search.slice(min(first_result + lane, layout.results.size - 1));
  Bits elements[kSide / kWarps];
  MS_OPS_UNROLL
  for (int i = 0; i < kSide / kWarps; ++i) {
    const int64_t position = min(first_position + i * kWarps + warp, layout.length() - 1);
    elements[i] = slice[layout.positions.offset(position)];
  }
  MS_OPS_UNROLL
  for (int i = 0; i < kSide / kWarps; ++i) tile[i * kWarps + warp][lane] = elements[i];
  __syncthreads();
  MS_OPS_UNROLL
  for (int i = 0; i < kSide / kWarps; ++i) {
    const int64_t result = first_result + i * kWarps + warp, position = first_position + lane;
    if (result >= layout.results.size || position >= layout.length()) continue;
    rows[result * pitch + position] = static_cast<Bits>(tile[lane][i * kWarps + warp]);
  }
}

template <class Bits>
void copy_into_rows(const Search<Bits>& search, Selection& copy, Stream& stream) {
  const int64_t results = search.layout.results.size, length = search.layout.length();
  const int64_t pitch = round_up(length, kSide), across = ceil_div(results, kSide);
  Bits* rows = stream.scratch<Bits>(results * pitch);
  stream.launch(transpose_kernel<Bits>, {across * (pitch / kSide), kThreads}, search, rows, pitch,
                Divisor<int>(across));
  copy.x.data = rows;
  copy.layout.results = copy.layout.positions = AxisRuns(1);
  copy.layout.positions.add_outer_axis(length, 1);
  copy.layout.results.add_outer_axis(results, pitch);
}

}  // namespace

Selection copied_into_rows(const Selection& problem, Stream& stream) {
  Selection copy = problem;
  dispatch_search(problem, [&](const auto& search) { copy_into_rows(search, copy, stream); });
  return copy;
}

}  // namespace ms_ops::selection::cuda
