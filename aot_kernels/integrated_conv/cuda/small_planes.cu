// A 3x3 window on small planes. Neighbouring channels of one sample are contiguous, so a block
// moves several whole planes into shared memory, and its results out, 16 bytes at a time whatever
// their width is. A thread slides down one column, with the window and its weights in registers.

#include <numeric>

#include "common/cuda/divisor.cuh"
#include "common/cuda/pack.cuh"
#include "integrated_conv/cuda/paths.cuh"
#include "integrated_conv/tap.h"

namespace ms_ops::integrated_conv::cuda {
namespace {

constexpr int kSide = 3, kTaps = kSide * kSide, kMostThreads = 256;
/// The most terms of a weight's gradient that a thread adds up in the compute type.
constexpr int kLongestSum = 64;

/// How the planes lie in shared memory, and which column of which plane a thread takes.
///
/// A warp takes `run` neighbouring columns of 32 / run planes. The pitch is an odd multiple of
/// `run`, so its lanes fall in different banks without any padding inside a plane.
struct PlaneTiling {
  int height, width, plane, pitch, run, planes = 0, threads = 0;
  /// The elements that one tensor takes in shared memory.
  int tensor_size = 0;
  size_t shared_bytes = 0;
  Divisor<int> by_plane, by_run, by_planes, groups;

  /// `planes` stays 0 if not even one fits.
  PlaneTiling(const ConvLayout& layout, int element_bytes, int tensors)
      : height(layout.height), width(layout.width), plane(height * width) {
    const int pack = kPackBytes / element_bytes;
    pitch = plane % (2 * pack) == 0 ? plane + pack : plane;
    run = std::gcd(pitch, pack);
    for (int count = kWarpSize / run; count > 0 && planes == 0; count /= 2) {
      threads = round_up(count * round_up(width, run), kWarpSize);
      // Windows read one element past either end of a tensor, and discard it. A spare pack between
      // the tensors keeps those reads from racing with a write. The backward pass ends by putting
      // every thread's sums where the tensors were.
      tensor_size = round_up(count * pitch, pack) + pack;
      shared_bytes =
          max((tensors * tensor_size + pack) * element_bytes,
              tensors == kBackwardTensors ? 2 * kTaps * (threads + 1) * max(element_bytes, 4) : 0);
      if (threads <= kMostThreads && shared_bytes <= kMaxSharedBytes) planes = count;
    }
    by_plane = Divisor<int>(plane);
    by_run = Divisor<int>(run);
    by_planes = Divisor<int>(planes);
    groups = Divisor<int>(planes == 0 ? 1 : ceil_div(layout.channels, planes));
  }

  __device__ __forceinline__ int thread_of(int member, int column) const {
    const auto [runs, in_run] = by_run.divide(column);
    return (runs * planes + member) * run + in_run;
  }
};

/// A block's group of channels, and this thread's column in it.
template <class T>
class Group {
  using C = Compute<T>;
  static constexpr int kPack = kPackSize<T>;

 public:
  /// The pixels around one, by row and column, with zeros outside the plane.
  using Window = C[kSide][kSide];

  __device__ __forceinline__ Group(const PlaneTiling& tiling, int channels, int number)
      : first_channel(number * tiling.planes),
        members(min(tiling.planes, channels - first_channel)), tiling_(tiling) {
    const auto [runs, in_run] = tiling.by_run.divide(threadIdx.x);
    const auto place = tiling.by_planes.divide(runs);
    member = place.remainder;
    column_ = place.quotient * tiling.run + in_run;
    has_column = member < members && column_ < tiling.width;
  }

  /// Tensor number `index` in shared memory.
  __device__ __forceinline__ T* shared(int index) const {
    return dynamic_shared<T>() + kPack + index * tiling_.tensor_size;
  }

  /// Copies the group's planes of each tensor into the first places of shared memory.
  template <int kTensors>
  __device__ __forceinline__ void load(const T* const (&from)[kTensors]) const {
    for_each_pack(from, [&](int in_tensor, int in_shared, auto available) {
      Pack<T> packs[kTensors];
      MS_OPS_UNROLL
      for (int i = 0; i < kTensors; ++i) packs[i] = load_pack(from[i] + in_tensor, available);
      MS_OPS_UNROLL
      for (int i = 0; i < kTensors; ++i) store_aligned_pack(shared(i) + in_shared, packs[i]);
    });
  }

  __device__ __forceinline__ void store(int index, T* to) const {
    const T* const tensors[] = {to};
    for_each_pack(tensors, [&](int in_tensor, int in_shared, auto available) {
      store_pack(to + in_tensor, load_aligned_pack(shared(index) + in_shared), available);
    });
  }

  __device__ __forceinline__ void load_weights(const C* all, int first_window,
                                               C (&weights)[kTaps]) const {
    const C* own = all + int64_t{first_window + member} * kTaps;
    MS_OPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) weights[tap] = own[tap];
  }

  /// Calls `visit(at, windows)` for each pixel of the column, where `at` is its place in a tensor.
  /// The windows are on the first kTensors tensors.
  template <int kTensors, class Visit>
  __device__ __forceinline__ void slide_down(Visit visit) const {
    const int width = tiling_.width;
    const bool has_left = column_ > 0, has_right = column_ + 1 < width;
    Window windows[kTensors] = {};
    const auto move_down = [&](int bottom, bool exists) {
      MS_OPS_UNROLL
      for (int i = 0; i < kTensors; ++i) {
        const T* row = shared(i) + bottom;
        MS_OPS_UNROLL
        for (int x = 0; x < kSide; ++x) {
          // Selecting after the load costs less than a branch around it.
          const C pixel = exists ? widen(row[x - 1]) : 0;
          windows[i][0][x] = windows[i][1][x];
          windows[i][1][x] = windows[i][2][x];
          windows[i][2][x] = (x == 0 ? has_left : x == 1 || has_right) ? pixel : 0;
        }
      }
    };
    int at = member * tiling_.pitch + column_;
    move_down(at, true);
    // Three steps bring the rows back to the registers that they started in.
    MS_OPS_UNROLL_BY(3)
    for (int row = 1; row < tiling_.height; ++row, at += width) {
      move_down(at + width, true);
      visit(at, windows);
    }
    move_down(at, false);
    visit(at, windows);
  }

  const int first_channel, members;
  int member;
  bool has_column;

 private:
  /// Calls `body(index in the tensors, index in shared memory, available)`. Where all packs are
  /// whole and aligned, as usual, the loop has no checks.
  template <int kTensors, class Body>
  __device__ __forceinline__ void for_each_pack(const T* const (&tensors)[kTensors],
                                                Body body) const {
    const int count = members * tiling_.plane, padding = tiling_.pitch - tiling_.plane;
    const auto loop = [&](auto available) {
      MS_OPS_NO_UNROLL
      for (int index = threadIdx.x * kPack; index < count; index += tiling_.threads * kPack) {
        body(index, index + padding * tiling_.by_plane.divide(index).quotient, available(index));
      }
    };
    uintptr_t offsets = count * sizeof(T);
    MS_OPS_UNROLL
    for (int i = 0; i < kTensors; ++i) offsets |= reinterpret_cast<uintptr_t>(tensors[i]);
    if (offsets % kPackBytes == 0) return loop([](int) { return WholePack{}; });
    loop([&](int index) { return count - index; });
  }

  const PlaneTiling& tiling_;
  int column_;
};

/// Samples count through all of vmap's items, and so do the channels of the weights.
template <class T>
struct Operands {
  const T* input;
  const Compute<T>*add, *mul;
  int channels, plane;

  explicit Operands(const ConvOperands& problem)
      : input(problem.input.as<T>().data), add(problem.pos_add.as<Compute<T>>().data),
        mul(problem.pos_mul.as<Compute<T>>().data), channels(problem.layout.channels),
        plane(problem.layout.plane()) {}

  /// Where a plane starts in a tensor shaped like the output, and in one shaped like the input.
  __device__ __forceinline__ int64_t out_offset(int sample, int channel) const {
    return int64_t{sample * channels + channel} * plane;
  }
  __device__ __forceinline__ int64_t src_offset(int sample, int channel) const {
    return out_offset(2 * sample, channel);
  }
  __device__ __forceinline__ int64_t dest_offset(int sample, int channel) const {
    return out_offset(2 * sample + 1, channel);
  }
};

enum Tensor { kSrc, kDest, kDout, kDsrc, kDdest };

/// A block for each group of each sample. The output takes dest's place in shared memory.
template <class T>
__global__ void __launch_bounds__(kMostThreads, 2)
    small_forward_kernel(PlaneTiling tiling, Divisor<int> batch, Operands<T> in, T* out) {
  using C = Compute<T>;
  const auto block = tiling.groups.divide(blockIdx.x);
  const Group<T> group(tiling, in.channels, block.remainder);
  const int sample = block.quotient, channel = group.first_channel;
  const T* const inputs[] = {in.input + in.src_offset(sample, channel),
                             in.input + in.dest_offset(sample, channel)};
  group.load(inputs);
  __syncthreads();
  if (group.has_column) {
    C add[kTaps], mul[kTaps];
    const int first_window = batch.divide(sample).quotient * in.channels + channel;
    group.load_weights(in.add, first_window, add);
    group.load_weights(in.mul, first_window, mul);
    T* const dests = group.shared(kDest);
    group.template slide_down<1>([&](int at, const auto& windows) {
      const C dest = widen(dests[at]);
      C sum = 0;
      MS_OPS_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const C argument = tap_argument(windows[kSrc][tap / kSide][tap % kSide], dest, add[tap]);
        sum = add_tap<false>(argument, argument, mul[tap], sum);
      }
      dests[at] = narrow<T>(sum);
    });
  }
  __syncthreads();
  group.store(kDest, out + in.out_offset(sample, channel));
}

template <class T>
struct Gradients {
  const T* dout;
  T* dinput;
  WeightSums sums;
};

/// Adds up the columns of each channel, and writes the block's row of the weights' sums for it.
template <class T, class C>
__device__ __forceinline__ void write_weight_sums(const PlaneTiling& tiling, const Group<T>& group,
                                                  const TapSums<C> (&sums)[kTaps], const C* mul,
                                                  double* first_row, int64_t splits) {
  C* const by_thread = dynamic_shared<C>();
  const int pitch = tiling.threads + 1;
  __syncthreads();
  MS_OPS_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) {
    by_thread[tap * pitch + threadIdx.x] = sums[tap].dout;
    by_thread[(kTaps + tap) * pitch + threadIdx.x] = sums[tap].dmul;
  }
  __syncthreads();
  for (int index = threadIdx.x; index < group.members * 2 * kTaps; index += tiling.threads) {
    const int member = index / (2 * kTaps), entry = index % (2 * kTaps);
    double total = 0;
    for (int column = 0; column < tiling.width; ++column) {
      total += by_thread[entry * pitch + tiling.thread_of(member, column)];
    }
    if (entry < kTaps) total *= mul[member * kTaps + entry];
    first_row[member * splits * 2 * kTaps + entry] = total;
  }
}

/// A block for each group, and each share of the batch. A pixel is visited as an output, for the
/// gradients of dest and of the weights, and as a source, which gathers through the mirrored
/// window.
template <class T>
__global__ void __launch_bounds__(kMostThreads, 1)
    small_backward_kernel(PlaneTiling tiling, Divisor<int> splits, int batch, Operands<T> in,
                          Gradients<T> gradients) {
  using C = Compute<T>;
  const auto block = tiling.groups.divide(blockIdx.x);
  const auto share = splits.divide(block.quotient);
  const int vmap_item = share.quotient;
  const Group<T> group(tiling, in.channels, block.remainder);
  const int channel = group.first_channel, first_window = vmap_item * in.channels + channel;
  C add[kTaps] = {}, mul[kTaps] = {};
  if (group.has_column) {
    group.load_weights(in.add, first_window, add);
    group.load_weights(in.mul, first_window, mul);
  }
  TapSums<C> sums[kTaps] = {};
  const auto differentiate = [&](int at, const auto& windows) {
    const C src = windows[kSrc][1][1], dest = windows[kDest][1][1], dout = windows[kDout][1][1];
    C dsrc = 0, ddest = 0;
    MS_OPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      const int y = tap / kSide, x = tap % kSide;
      const C argument = tap_argument(windows[kSrc][y][x], dest, add[tap]);
      const ReluMask<C> as_output(argument);
      sums[tap].add(as_output, argument, dout);
      ddest = as_output.add_weighted(dout, mul[tap], ddest);
      const ReluMask<C> as_source(src + windows[kDest][2 - y][2 - x], add[tap]);
      dsrc = as_source.add_weighted(windows[kDout][2 - y][2 - x], mul[tap], dsrc);
    }
    group.shared(kDsrc)[at] = narrow<T>(dsrc);
    group.shared(kDdest)[at] = narrow<T>(ddest);
  };
  MS_OPS_NO_UNROLL
  for (int in_batch = share.remainder; in_batch < batch; in_batch += splits.value()) {
    const int sample = vmap_item * batch + in_batch;
    const int64_t src = in.src_offset(sample, channel), dest = in.dest_offset(sample, channel);
    const T* const inputs[] = {in.input + src, in.input + dest,
                               gradients.dout + in.out_offset(sample, channel)};
    group.load(inputs);
    __syncthreads();
    if (group.has_column) group.template slide_down<3>(differentiate);
    __syncthreads();
    group.store(kDsrc, gradients.dinput + src);
    group.store(kDdest, gradients.dinput + dest);
  }
  const int64_t row = int64_t{first_window} * splits.value() + share.remainder;
  write_weight_sums(tiling, group, sums, in.mul + int64_t{first_window} * kTaps,
                    gradients.sums.rows + row * 2 * kTaps, splits.value());
}

}  // namespace

int small_planes_per_block(const ConvOperands& problem, int tensors) {
  const ConvLayout& layout = problem.layout;
  const bool shares_an_operand =
      !problem.input.map.identity || !problem.pos_add.map.identity || !problem.pos_mul.map.identity;
  if (problem.has_mask || shares_an_operand || layout.window_height != kSide ||
      layout.window_width != kSide || layout.height > kLongestSum || layout.width > kMostThreads ||
      layout.batch * layout.all_channels() > INT32_MAX / 4) {
    return 0;
  }
  return PlaneTiling(layout, element_bytes(problem.input.type), tensors).planes;
}

void forward_by_small_planes(const IntegratedConv& problem, Stream& stream) {
  const ConvLayout& layout = problem.layout;
  dispatch(FloatTypes{}, problem.input.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const PlaneTiling tiling(layout, sizeof(T), kForwardTensors);
    const int64_t blocks = layout.vmap_items * layout.batch * tiling.groups.value();
    stream.launch(small_forward_kernel<T>, {blocks, dim3(tiling.threads), tiling.shared_bytes},
                  tiling, Divisor<int>(layout.batch), Operands<T>(problem),
                  problem.out.as<T>().data);
  });
}

WeightSums backward_by_small_planes(const IntegratedConvGrad& problem, Stream& stream) {
  const ConvLayout& layout = problem.layout;
  const PlaneTiling tiling(layout, element_bytes(problem.input.type), kBackwardTensors);
  // A block takes several samples, since adding up its sums costs about as much as a small one.
  const int64_t groups = layout.vmap_items * tiling.groups.value();
  const int64_t samples = clamp<int64_t>(groups * layout.batch / (4 * kMultiprocessors), 1,
                                         kLongestSum / layout.height);
  const WeightSums sums(layout, ceil_div(layout.batch, samples), stream);
  dispatch(FloatTypes{}, problem.input.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const Gradients<T> gradients{problem.dout.as<T>().data, problem.dinput.as<T>().data, sums};
    stream.launch(small_backward_kernel<T>,
                  {groups * sums.splits, dim3(tiling.threads), tiling.shared_bytes}, tiling,
                  Divisor<int>(sums.splits), layout.batch, Operands<T>(problem), gradients);
  });
  return sums;
}

}  // namespace ms_ops::integrated_conv::cuda
