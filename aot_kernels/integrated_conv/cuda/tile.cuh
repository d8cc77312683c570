// How the CUDA kernels cut up a problem, and the walk over the window that they share.
//
// A block takes a tile: a rectangle of one channel, in as many of the batch's images as it takes to
// occupy the threads. A thread takes a strip of eight pixels of one row: a quad of four in the
// tile's left half, and the same one in its right half. Neighbouring threads so take neighbouring
// quads, which fills the sectors of global memory and avoids bank conflicts.
//
// The window is walked in tap blocks, and for each of them the tile and its halo are staged in a
// panel of shared memory. A tap block has at most kBlockTaps taps, and fewer rows if the tile is
// wide, so shared memory does not grow with the window.
#pragma once

#include "common/cuda/divisor.cuh"
#include "common/cuda/pack.cuh"
#include "common/cuda/stream.cuh"
#include "integrated_conv/integrated_conv.h"

namespace ms_ops::integrated_conv::cuda {

inline constexpr int kTileThreads = 128, kStrip = 8, kBlockTaps = 128;
/// Two panels of doubles fit kMaxSharedBytes beside the weights and their sums.
inline constexpr int kPanelElements = 2304;

/// Panels are written and read four elements at a time.
inline constexpr int kQuad = 4, kHalves = kStrip / kQuad;
template <class C>
using Quad = Pack<C, kQuad>;

struct ConvTiling {
  explicit ConvTiling(const ConvLayout& problem) : layout(problem) {
    const int64_t all_strips = ceil_div(layout.width, kStrip);
    const int strip_count =
        balanced_step(all_strips, max<int64_t>(8, kTileThreads / layout.height));
    block_width = balanced_step(layout.window_width, kBlockTaps);
    const int quad_count = strip_count * kStrip / kQuad + max(ceil_div(block_width - 1, kQuad), 1);
    const int room = kPanelElements / (quad_count * kQuad);
    block_height = balanced_step(layout.window_height, min(kBlockTaps / block_width, room / 2));
    const int row_count =
        balanced_step(layout.height, min(kTileThreads / strip_count, room - (block_height - 1)));
    const int panel_row_count = row_count + block_height - 1;
    images = balanced_step(layout.batch,
                           min(kTileThreads / (strip_count * row_count), room / panel_row_count));
    const int64_t across = ceil_div(all_strips, strip_count),
                  down = ceil_div(layout.height, row_count);
    tiles = ceil_div(layout.batch, images) * down * across;
    require(tiles <= INT32_MAX / layout.all_channels(), "the input is too large for one launch");

    strips = Divisor<int>(strip_count);
    rows = Divisor<int>(row_count);
    quads = Divisor<int>(quad_count);
    panel_rows = Divisor<int>(panel_row_count);
    tiles_across = Divisor<int>(across);
    tiles_down = Divisor<int>(down);
    channels = Divisor<int>(layout.channels);
  }

  MS_OPS_INLINE int panel_quads() const { return images * panel_rows.value() * quads.value(); }

  template <class C>
  Grid grid(int64_t blocks_per_channel, int panels) const {
    const unsigned threads = round_up(images * rows.value() * strips.value(), kWarpSize);
    return {layout.all_channels() * blocks_per_channel, threads,
            panels * panel_quads() * sizeof(Quad<C>)};
  }

  ConvLayout layout;
  int images, block_height, block_width;
  /// Per channel.
  int64_t tiles;
  Divisor<int> strips, rows, quads, panel_rows, tiles_across, tiles_down, channels;
};

/// A tile, and this thread's strip in it.
class Tile {
 public:
  /// `all_channel` runs over vmap's items too.
  __device__ __forceinline__ Tile(const ConvTiling& tiling, int all_channel, int number) {
    const ConvLayout& layout = tiling.layout;
    const auto owner = tiling.channels.divide(all_channel);
    const auto across = tiling.tiles_across.divide(number);
    const auto down = tiling.tiles_down.divide(across.quotient);
    vmap_item = owner.quotient;
    channel = owner.remainder;
    sample = int64_t{down.quotient} * tiling.images;
    top = int64_t{down.remainder} * tiling.rows.value();
    left = int64_t{across.remainder} * (tiling.strips.value() * kStrip);
    images = static_cast<int>(min<int64_t>(tiling.images, layout.batch - sample));

    const auto column = tiling.strips.divide(threadIdx.x);
    const auto row = tiling.rows.divide(column.quotient);
    const int64_t y = top + row.remainder, x = left + column.remainder * kQuad;
    const bool exists = row.quotient < images && y < layout.height && x < layout.width;
    image_ = exists ? row.quotient : 0;
    pixel_ = exists ? y * layout.width + x : 0;
    pixels_ = exists ? static_cast<int>(min<int64_t>(kPanelElements, layout.width - x)) : 0;
    half_width_ = tiling.strips.value() * kQuad;
    first_quad = (image_ * tiling.panel_rows.value() + row.remainder) * tiling.quads.value() +
                 column.remainder;
  }

  /// The strip's pixels, with zeros beyond the image.
  template <class T>
  __device__ __forceinline__ void load(const Planes<const T>& planes,
                                       Compute<T> (&to)[kStrip]) const {
    const T* from = planes.at(vmap_item, sample + image_, channel) + pixel_;
    Pack<T, kQuad> quads[kHalves];
    MS_OPS_UNROLL
    for (int half = 0; half < kHalves; ++half) {
      quads[half] = load_pack<kQuad>(from + half * half_width_, pixels_ - half * half_width_);
    }
    MS_OPS_UNROLL
    for (int i = 0; i < kStrip; ++i) to[i] = quads[i / kQuad].get(i % kQuad);
  }

  template <class T>
  __device__ __forceinline__ void store(const Planes<T>& planes,
                                        const Compute<T> (&from)[kStrip]) const {
    T* to = planes.at(vmap_item, sample + image_, channel) + pixel_;
    MS_OPS_UNROLL
    for (int half = 0; half < kHalves; ++half) {
      Pack<T, kQuad> quad;
      MS_OPS_UNROLL
      for (int i = 0; i < kQuad; ++i) quad.set(i, from[half * kQuad + i]);
      store_pack(to + half * half_width_, quad, pixels_ - half * half_width_);
    }
  }

  int vmap_item, channel, images;
  int64_t sample, top, left;
  /// Where the strip starts in a panel.
  int first_quad;

 private:
  int image_, half_width_;
  /// From the strip's first pixel to the end of the row, or 0 for a thread without a strip.
  int pixels_;
  int64_t pixel_;
};

/// Copies into `panel` the pixels from (top, left) on, with zeros outside the image.
template <class T>
__device__ __forceinline__ void stage(const ConvTiling& tiling, const Tile& tile,
                                      const Planes<const T>& planes, int64_t top, int64_t left,
                                      Quad<Compute<T>>* panel) {
  // Positions in the panel at which the image begins and ends, so that the loop compares 32 bits.
  const auto within = [](int64_t position) {
    return static_cast<int>(clamp<int64_t>(position, 0, kPanelElements));
  };
  const int64_t width = tiling.layout.width, corner = top * width + left;
  const int first_row = within(-top), end_row = within(tiling.layout.height - top);
  const int first_column = within(-left), end_column = within(width - left);
  const T* first_image = planes.at(tile.vmap_item, tile.sample, tile.channel);
  const auto read = [&](int index, T(&pixels)[kQuad]) {
    const auto across = tiling.quads.divide(index);
    const auto down = tiling.panel_rows.divide(across.quotient);
    const int image = down.quotient, row = down.remainder, column = across.remainder * kQuad;
    const int end = image < tile.images && first_row <= row && row < end_row ? end_column : 0;
    const int64_t offset = corner + image * planes.sample_size + row * width + column;
    MS_OPS_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      pixels[i] = first_column <= column + i && column + i < end ? first_image[offset + i] : T{};
    }
  };
  // All of a round's loads are in flight before the first is needed. Most tiles take one round.
  constexpr int kRound = 3;
  const int quads = tiling.panel_quads(), threads = blockDim.x;
  MS_OPS_NO_UNROLL
  for (int first = threadIdx.x; first < quads; first += kRound * threads) {
    T pixels[kRound][kQuad];
    MS_OPS_UNROLL
    for (int turn = 0; turn < kRound; ++turn) read(first + turn * threads, pixels[turn]);
    MS_OPS_UNROLL
    for (int turn = 0; turn < kRound; ++turn) {
      Quad<Compute<T>> quad;
      MS_OPS_UNROLL
      for (int i = 0; i < kQuad; ++i) quad.elements[i] = widen(pixels[turn][i]);
      if (first + turn * threads < quads) panel[first + turn * threads] = quad;
    }
  }
}

template <class C>
struct alignas(2 * sizeof(C)) TapWeights {
  C add, mul;
};

template <class C>
struct BlockWeights {
  TapWeights<C> taps[kBlockTaps];
  C mask_add[kBlockTaps];
};

template <class C>
struct Weights {
  explicit Weights(const ConvOperands& problem)
      : add(problem.pos_add.as<C>()), mul(problem.pos_mul.as<C>()),
        mask_add(problem.mask_add.as<C>()), has_mask(problem.has_mask) {}

  Items<const C> add, mul, mask_add;
  bool has_mask;
};

/// A rectangle of the window.
struct TapBlock {
  int64_t top, left;
  int height, width;

  __device__ __forceinline__ int taps() const { return height * width; }
  __device__ __forceinline__ int64_t tap_in_window(const ConvLayout& layout, int tap) const {
    const int row = tap / width;
    return (top + row) * layout.window_width + left + (tap - row * width);
  }
};

/// What one tap sees from a strip: `window(panel, pixel)`.
template <class C, int kPanels>
struct TapWindow {
  /// For each half of the strip, its own quad and the next.
  const Quad<C> (&quads)[kPanels][kHalves][2];
  int shift;

  __device__ __forceinline__ C operator()(int panel, int pixel) const {
    const int column = shift + pixel % kQuad;
    return quads[panel][pixel / kQuad][column / kQuad].elements[column % kQuad];
  }
};

/// Calls `visit(tap, window)` for each tap of a tap block. Four taps share one load from
/// each half of each panel.
template <int kPanels, class C, class Visit>
__device__ __forceinline__ void walk_taps(const ConvTiling& tiling, const Tile& tile,
                                          const TapBlock& tap_block, const Quad<C>* panels,
                                          Visit visit) {
  Quad<C> quads[kPanels][kHalves][2] = {};
  const auto move_right = [&](const Quad<C>* next) {
    MS_OPS_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) {
      MS_OPS_UNROLL
      for (int half = 0; half < kHalves; ++half) {
        Quad<C>(&pair)[2] = quads[panel][half];
        pair[0] = pair[1];
        pair[1] = next[panel * tiling.panel_quads() + half * tiling.strips.value()];
      }
    }
  };
  for (int row = 0; row < tap_block.height; ++row) {
    const Quad<C>* from = panels + tile.first_quad + row * tiling.quads.value();
    move_right(from);
    for (int column = 0;; column += kQuad) {
      move_right(++from);
      // The registers reach for a fifth tap, which ends a row of 5, 9, 13, ... without a load.
      const int remaining = tap_block.width - column;
      const int count = remaining <= kQuad + 1 ? remaining : kQuad;
      MS_OPS_UNROLL
      for (int shift = 0; shift <= kQuad; ++shift) {
        if (shift > 0 && shift == count) break;
        visit(row * tap_block.width + column + shift, TapWindow<C, kPanels>{quads, shift});
      }
      if (count == remaining) break;
    }
  }
}

/// Outputs look at their sources through the window, and sources at their outputs through its
/// mirror image.
enum class View { kFromOutputs, kFromSources };

/// Stages each tap block's weights in `staged` and its view of `planes` in dynamic shared memory,
/// then calls `body(tap_block, panels)`. The whole block calls this.
template <View kView, class T, int kPanels, class Body>
__device__ __forceinline__ void for_each_tap_block(const ConvTiling& tiling, const Tile& tile,
                                                   const Planes<const T> (&planes)[kPanels],
                                                   const Weights<Compute<T>>& weights,
                                                   BlockWeights<Compute<T>>& staged, Body body) {
  const ConvLayout& layout = tiling.layout;
  auto* panels = dynamic_shared<Quad<Compute<T>>>();
  for (int64_t top = 0; top < layout.window_height; top += tiling.block_height) {
    for (int64_t left = 0; left < layout.window_width; left += tiling.block_width) {
      const TapBlock tap_block{
          top, left,
          static_cast<int>(min<int64_t>(tiling.block_height, layout.window_height - top)),
          static_cast<int>(min<int64_t>(tiling.block_width, layout.window_width - left))};
      __syncthreads();  // the last tap block may still be in use
      for (int tap = threadIdx.x; tap < tap_block.taps(); tap += blockDim.x) {
        const int64_t position = tap_block.tap_in_window(layout, tap);
        const int64_t at = tile.channel * layout.taps() +
                           (kView == View::kFromOutputs ? position : layout.taps() - 1 - position);
        staged.taps[tap] = {weights.add[tile.vmap_item][at], weights.mul[tile.vmap_item][at]};
        if (weights.has_mask) staged.mask_add[tap] = weights.mask_add[tile.vmap_item][at];
      }
      MS_OPS_UNROLL
      for (int panel = 0; panel < kPanels; ++panel) {
        stage(tiling, tile, planes[panel], tile.top + top - layout.window_height / 2,
              tile.left + left - layout.window_width / 2, panels + panel * tiling.panel_quads());
      }
      __syncthreads();
      body(tap_block, panels);
    }
  }
}

}  // namespace ms_ops::integrated_conv::cuda
