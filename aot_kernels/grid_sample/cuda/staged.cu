// The tuned kernels for many channels. They work on a float32 copy of the image whose cells hold a
// pixel's channels side by side, so a tap of 32 channels is one cache line wherever the point lies.
//
// Each lane finds the corners of its own point. Then a team of eight lanes goes through its eight
// points together, each lane with 16 bytes of every tap. The sampled values, which have their
// points side by side, are transposed in shared memory.

#include "blocks/rows/cuda/reduce.cuh"
#include "common/cuda/pack.cuh"
#include "grid_sample/cuda/linear.cuh"

namespace ms_ops::grid_sample::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kChannels = kTeamSums;

/// This lane's place in its team, which is also the number of the quad of channels that it takes.
__device__ __forceinline__ int member() { return threadIdx.x % kTeam; }

/// The `value` of the team's lane number `turn`.
template <class Value>
__device__ __forceinline__ Value from_member(int turn, Value value) {
  return __shfl_sync(kAllLanes, value, turn, kTeam);
}

/// A warp's 32 channels of 32 points or pixels. It goes to and from planes with a lane for each
/// point, and to and from cells with a team for each point.
class WarpTile {
 public:
  __device__ __forceinline__ WarpTile() {
    // Rows of an odd number of quads, so that neither way has bank conflicts.
    __shared__ Pack<float> quads[kThreads][kTeam + 1];
    own_row_ = quads[threadIdx.x];
  }

  /// `from` is the lane's element of the first channel. Channels past `count` are zero.
  template <class T>
  __device__ __forceinline__ void load_planes(const T* from, int stride, int count) const {
    __syncwarp();
    MS_OPS_UNROLL_BY(4)
    for (int quad = 0; quad < kTeam; ++quad) {
      Pack<float> values;
      MS_OPS_UNROLL
      for (int i = 0; i < kQuad; ++i, from += stride) {
        values.elements[i] = widen(quad * kQuad + i < count ? *from : T{});
      }
      store_aligned_pack(own_row_[quad].elements, values);
    }
    __syncwarp();
  }

  template <class T>
  __device__ __forceinline__ void store_planes(T* to, int stride, int count) const {
    __syncwarp();
    MS_OPS_UNROLL_BY(4)
    for (int quad = 0; quad < kTeam; ++quad) {
      const Pack<float> values = load_aligned_pack(own_row_[quad].elements);
      MS_OPS_UNROLL
      for (int i = 0; i < kQuad; ++i, to += stride) {
        if (quad * kQuad + i < count) *to = narrow<T>(values.elements[i]);
      }
    }
    __syncwarp();
  }

  /// This lane's quad of the point that belongs to the team's lane number `turn`.
  __device__ __forceinline__ float* quad_of(int turn) const {
    return own_row_[(turn - member()) * (kTeam + 1) + member()].elements;
  }

  /// The values of that point for the sums that this lane adds to.
  __device__ __forceinline__ Pack<float> terms_of(int turn) const {
#if MS_OPS_HAS_VECTOR_ATOMICS
    return load_aligned_pack(quad_of(turn));
#else
    Pack<float> values;
    MS_OPS_UNROLL
    for (int i = 0; i < kQuad; ++i) values.set(i, quad_of(turn)[team_sum(i) - member() * kQuad]);
    return values;
#endif
  }

 private:
  Pack<float>* own_row_;
};

/// An array (images, pixels, width) in scratch. Cells are whole sectors wide.
struct Cells {
  float* data = nullptr;
  int width = 0;

  Cells() = default;
  Cells(const Sampling& sampling, Stream& stream) : width(round_up(sampling.channels, 2 * kQuad)) {
    data = stream.scratch<float>(size(sampling));
  }

  int64_t size(const Sampling& sampling) const {
    return sampling.images() * sampling.pixels * width;
  }

  /// This lane's quad of a cell, among the 32 channels from `first_channel` on.
  __device__ __forceinline__ float* quad_of(uint32_t cell, int first_channel) const {
    return data + (uint64_t{cell} * width + (first_channel + member() * kQuad));
  }
  __device__ __forceinline__ bool has_quad(int first_channel) const {
    return first_channel + member() * kQuad < width;
  }
  __device__ __forceinline__ void add(uint32_t cell, int first_channel,
                                      const float (&terms)[kQuad]) const {
    add_as_team(data + (uint64_t{cell} * width + first_channel), terms, width - first_channel);
  }
  /// Zeros for the cell kOutside.
  __device__ __forceinline__ Pack<float> read(uint32_t cell, int first_channel) const {
    if (cell == kOutside || !has_quad(first_channel)) return {};
    return load_aligned_pack<float>(quad_of(cell, first_channel));
  }
};

/// Copies planes to cells if T is const, and otherwise back. A thread for each pixel and 32
/// channels.
template <class T>
__global__ void __launch_bounds__(kThreads)
    transpose_kernel(T* planes, Cells cells, int channels, Divisor<int> pixels, int all_pixels,
                     Divisor<int> groups) {
  const auto [block, group] = groups.divide(blockIdx.x);
  const int own_cell = block * kThreads + threadIdx.x, first = group * kChannels;
  const auto [image, pixel] = pixels.divide(own_cell);
  T* own = planes + ((int64_t{image} * channels + first) * pixels.value() + pixel);
  const int count = own_cell < all_pixels ? channels - first : 0;
  const WarpTile tile;
  if constexpr (std::is_const_v<T>) tile.load_planes(own, pixels.value(), count);
  MS_OPS_UNROLL
  for (int turn = 0; turn < kTeam; ++turn) {
    const int cell = own_cell - member() + turn;
    if (cell >= all_pixels || !cells.has_quad(first)) continue;
    float *in_cell = cells.quad_of(cell, first), *in_tile = tile.quad_of(turn);
    if constexpr (std::is_const_v<T>) {
      store_pack(in_cell, load_aligned_pack(in_tile), WholePack{});
    } else {
      store_aligned_pack(in_tile, load_aligned_pack(in_cell));
    }
  }
  if constexpr (!std::is_const_v<T>) tile.store_planes(own, pixels.value(), count);
}

template <class T>
void transpose(T* planes, const Cells& cells, const Sampling& sampling, Stream& stream) {
  const int64_t all_pixels = sampling.images() * sampling.pixels;
  const int64_t groups = ceil_div(sampling.channels, kChannels);
  stream.launch(transpose_kernel<T>, {ceil_div(all_pixels, kThreads) * groups, kThreads}, planes,
                cells, sampling.channels, Divisor<int>(sampling.pixels), all_pixels,
                Divisor<int>(groups));
}

/// A point's corners as cells, with their weights.
template <int kRank>
struct Taps {
  uint32_t cells[1 << kRank];
  float weights[1 << kRank];

  __device__ __forceinline__ Taps(const LinearSampling& sampling, const Point& at,
                                  const Corners<kRank>& corners) {
    const uint32_t first_cell = at.sample * sampling.images_per_sample * sampling.pixels;
    MS_OPS_UNROLL
    for (int corner = 0; corner < corners.kCount; ++corner) {
      const uint32_t offset = corners.offsets[corner];
      cells[corner] = offset == kOutside ? kOutside : first_cell + offset;
      weights[corner] = corners.weight(corner);
    }
  }
};

template <class T, int kRank>
__global__ void __launch_bounds__(kThreads, 4)
    staged_sample_kernel(LinearSampling sampling, Cells image, T* out) {
  constexpr int kCorners = Corners<kRank>::kCount;
  const Point at = sampling.own_point<kThreads>();
  const Taps<kRank> taps(sampling, at, Corners<kRank>(sampling, at));
  const WarpTile tile;
  const int points = sampling.points.value();
  MS_OPS_NO_UNROLL
  for (int done = 0; done < at.channels; done += kChannels) {
    MS_OPS_NO_UNROLL
    for (int turn = 0; turn < kTeam; ++turn) {
      Pack<float> pixels[kCorners], sums{};
      MS_OPS_UNROLL
      for (int corner = 0; corner < kCorners; ++corner) {
        pixels[corner] = image.read(from_member(turn, taps.cells[corner]), at.first_channel + done);
      }
      MS_OPS_UNROLL
      for (int corner = 0; corner < kCorners; ++corner) {
        const float weight = from_member(turn, taps.weights[corner]);
        MS_OPS_UNROLL
        for (int i = 0; i < kQuad; ++i)
          sums.set(i, mul_add(weight, pixels[corner].get(i), sums.get(i)));
      }
      store_aligned_pack(tile.quad_of(turn), sums);
    }
    tile.store_planes(out + sampling.value_offset(at) + done * points, points,
                      at.exists ? at.channels - done : 0);
  }
}

/// `dimage` starts as zeros.
template <class T, int kRank, Wanted kWanted>
__global__ void __launch_bounds__(kThreads, 4)
    staged_gradient_kernel(LinearSampling sampling, Cells image, const T* dout, Cells dimage,
                           GridGradientTarget dgrid) {
  constexpr int kCorners = Corners<kRank>::kCount;
  const Point at = sampling.own_point<kThreads>();
  const Corners<kRank> corners(sampling, at);
  const Taps<kRank> taps(sampling, at, corners);
  const WarpTile tile;
  const int points = sampling.points.value();
  [[maybe_unused]] float dots[kCorners] = {};
  MS_OPS_NO_UNROLL
  for (int done = 0; done < at.channels; done += kChannels) {
    const int first = at.first_channel + done;
    tile.load_planes(dout + sampling.value_offset(at) + done * points, points, at.channels - done);
    MS_OPS_NO_UNROLL
    for (int turn = 0; turn < kTeam; ++turn) {
      uint32_t cells[kCorners];
      [[maybe_unused]] Pack<float> pixels[kCorners];
      MS_OPS_UNROLL
      for (int corner = 0; corner < kCorners; ++corner) {
        cells[corner] = from_member(turn, taps.cells[corner]);
        if constexpr ((kWanted & kGrid) != 0) pixels[corner] = image.read(cells[corner], first);
      }
      if constexpr ((kWanted & kImage) != 0) {
        const Pack<float> gradients = tile.terms_of(turn);
        MS_OPS_UNROLL
        for (int corner = 0; corner < kCorners; ++corner) {
          const float weight = from_member(turn, taps.weights[corner]);
          if (cells[corner] == kOutside) continue;
          float terms[kQuad];
          MS_OPS_UNROLL
          for (int i = 0; i < kQuad; ++i) terms[i] = weight * gradients.get(i);
          dimage.add(cells[corner], first, terms);
        }
      }
      if constexpr ((kWanted & kGrid) != 0) {
        const Pack<float> gradients = load_aligned_pack(tile.quad_of(turn));
        MS_OPS_UNROLL
        for (int corner = 1; corner < kCorners; ++corner) {
          float dot = 0;
          MS_OPS_UNROLL
          for (int i = 0; i < kQuad; ++i) {
            dot = mul_add(gradients.get(i), pixels[corner].get(i) - pixels[0].get(i), dot);
          }
          dot = warp_sum<kTeam>(dot);
          if (member() == turn) dots[corner] += dot;
        }
      }
    }
  }
  if constexpr ((kWanted & kGrid) != 0) dgrid.write(at, corners, dots);
}

template <class T>
Cells stage_image(const Sampling& sampling, Stream& stream) {
  const Cells cells(sampling, stream);
  transpose(sampling.image.as<T>().data, cells, sampling, stream);
  return cells;
}

}  // namespace

void sample_staged(const GridSample& problem, Stream& stream) {
  const LinearSampling sampling(problem.sampling, kChannels);
  dispatch_linear(problem.sampling, [&](auto tag, auto rank) {
    using T = TypeOf<decltype(tag)>;
    const Cells image = stage_image<T>(problem.sampling, stream);
    stream.launch(staged_sample_kernel<T, decltype(rank)::value>, sampling.point_by_point(kThreads),
                  sampling, image, problem.out.as<T>().data);
  });
}

void differentiate_staged(const Backward& problem, Stream& stream) {
  const Sampling& call = problem.sampling;
  const LinearSampling sampling(call, kChannels);
  const GridGradientTarget dgrid(problem, sampling, stream);
  const Cells dimage = problem.dimage ? Cells(call, stream) : Cells();
  stream.zero(dimage.data, dimage.size(call));
  dispatch_linear(call, [&](auto tag, auto rank) {
    using T = TypeOf<decltype(tag)>;
    const Cells image = problem.dgrid ? stage_image<T>(call, stream) : Cells();
    dispatch_value<kImage, kGrid, kBoth>(wanted_of(problem), [&](auto wanted) {
      stream.launch(staged_gradient_kernel<T, decltype(rank)::value, decltype(wanted)::value>,
                    sampling.point_by_point(kThreads), sampling, image, problem.dout.as<T>().data,
                    dimage, dgrid);
    });
    if (problem.dimage) transpose(problem.dimage->as<T>().data, dimage, call, stream);
  });
  dgrid.finish(problem, stream);
}

}  // namespace ms_ops::grid_sample::cuda
