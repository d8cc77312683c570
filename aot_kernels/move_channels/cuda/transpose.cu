// A block passes a square through shared memory, so that reads and writes both use whole sectors.

#include "common/cuda/divisor.cuh"
#include "common/cuda/stream.cuh"
#include "move_channels/move_channels.h"

namespace ms_ops::move_channels::cuda {
namespace {

constexpr int kSide = kWarpSize, kWarps = 8;

template <class T>
__global__ void __launch_bounds__(kSide* kWarps)
    transpose_kernel(const T* from, T* to, int64_t rows, int64_t columns, Divisor<int64_t> across,
                     Divisor<int64_t> down) {
  __shared__ Compute<T> square[kSide][kSide + 1];
  const auto in_row = across.divide(blockIdx.x), in_matrix = down.divide(in_row.quotient);
  const int64_t top = in_matrix.remainder * kSide, left = in_row.remainder * kSide;
  const int64_t start = in_matrix.quotient * rows * columns;
  const int lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
  for (int i = warp; i < kSide && top + i < rows && left + lane < columns; i += kWarps) {
    square[i][lane] = widen(from[start + (top + i) * columns + left + lane]);
  }
  __syncthreads();
  for (int i = warp; i < kSide && left + i < columns && top + lane < rows; i += kWarps) {
    to[start + (left + i) * rows + top + lane] = narrow<T>(square[lane][i]);
  }
}

}  // namespace

void run(const MoveChannels& problem, Stream& stream) {
  const int64_t across = ceil_div(problem.columns, kSide), down = ceil_div(problem.rows, kSide);
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    stream.launch(transpose_kernel<T>, {problem.matrices * down * across, kSide * kWarps},
                  problem.x.as<T>().data, problem.out.as<T>().data, problem.rows, problem.columns,
                  Divisor<int64_t>(across), Divisor<int64_t>(down));
  });
}

}  // namespace ms_ops::move_channels::cuda
