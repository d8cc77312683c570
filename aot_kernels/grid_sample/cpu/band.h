// One task's sums of the input's gradient. A cell holds one pixel of a block of channels, so a tap
// is one vector addition. Terms are added point by point, however the points come in chunks.
#pragma once

#include <vector>

#include "grid_sample/cpu/crowding.h"
#include "grid_sample/cpu/lanes.h"
#include "grid_sample/cpu/plan.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// Points are processed 64 at a time, with a bit mask of those that touch the band.
inline constexpr int kMaskBits = 64;

/// A thread's accumulators for one band, in cells of kWidth channels, and its scratch to fill them.
template <class C, int kWidth>
class Band {
  using Cell = std::conditional_t<kWidth == 1, C, VecN<C, kWidth>>;
  using Offsets = typename Plan<C>::Offsets;
  static constexpr int kCount = kLanes<C>;

 public:
  Band(const Sampling& sampling, int64_t max_pixels, int max_channels)
      : plan_(sampling, false), cells_(max_channels / kWidth * (max_pixels + kCount)),
        gradients_(kMaskBits), crowding_(sampling, max_pixels + kCount) {}

  void start(PixelRange range, int channels, bool in_float64, bool counts_points) {
    range_ = range;
    const int64_t cells = ceil_div(channels, kWidth) * cells_per_block();
    memset(cells_.data(), 0, cells * sizeof(Cell));
    float64_cells_.assign(in_float64 ? cells * kWidth : 0, 0);
    crowding_.start(cells_per_block(), counts_points);
  }

  /// Whether the points that were counted since `start` need float64 cells.
  bool is_crowded() const { return crowding_.is_crowded(); }

  /// Adds the chunk of points that starts at point `first` of `sample`.
  template <class T>
  void add(int64_t sample, int64_t first, Planes<const T> dout) {
    plan_.make(sample, first, dout.stride);
    add_planned(dout.count, [&](int channel, int point, int count, C* gradients) {
      interleave<kWidth>(dout.from(channel, first + point), count, gradients);
    });
  }

  /// Adds the `size` points of `sample` that `list` names.
  template <class T>
  void add_listed(int64_t sample, const int64_t* list, int size, Planes<const T> dout) {
    plan_.make_listed(sample, list, size);
    add_planned(dout.count, [&](int channel, int point, int count, C* gradients) {
      for (int lane = 0; lane < kWidth; ++lane) {
        // Lanes past the last channel repeat it, and are never written out.
        const T* plane = dout[min(channel + lane, dout.count - 1)];
        for (int i = 0; i < count; ++i)
          gradients[i * kWidth + lane] = widen(plane[list[point + i]]);
      }
    });
  }

  template <class T>
  void finish(Planes<T> dimage, bool bypass_cache) const {
    std::copy(float64_cells_.begin(), float64_cells_.end(), reinterpret_cast<C*>(cells_.data()));
    const Cell* block = cells_.data();
    if constexpr (kWidth == 1) {
      const Writer<T> out(dimage[0] + range_.begin, bypass_cache);
      return for_each_vector<T>(0, range_.end - range_.begin,
                                [&](int64_t i, auto lanes)
                                    MS_OPS_LAMBDA { out.put(i, load(block + i), lanes); });
    }
    for (int channel = 0; channel < dimage.count; channel += kWidth, block += cells_per_block()) {
      deinterleave<kWidth>(reinterpret_cast<const C*>(block), range_.end - range_.begin,
                           dimage.from(channel, range_.begin));
    }
  }

 private:
  int64_t cells_per_block() const { return range_.end - range_.begin + kCount; }

  /// `read(channel, point, count, gradients)` gives a block of channels of dout, as cells.
  template <class Read>
  MS_OPS_INLINE void add_planned(int channels, Read read) {
    for (int point = 0; point < plan_.points(); point += kMaskBits) {
      const int count = min(plan_.points() - point, kMaskBits);
      const uint64_t selected = select_points(point, count);
      if (selected == 0) continue;
      Cell* block = cells_.data();
      for (int channel = 0; channel < channels; channel += kWidth, block += cells_per_block()) {
        read(channel, point, count, reinterpret_cast<C*>(gradients_.data()));
        add_block(point, selected, block);
      }
    }
  }

  __attribute__((noinline)) void add_block(int first, uint64_t selected, Cell* block) {
    if (!float64_cells_.empty()) {
      return accumulate_float64(first, selected, &float64_cells_[(block - cells_.data()) * kWidth]);
    }
    if (plan_.taps() == 1) accumulate<1>(first, selected, block, 1);
    if (plan_.taps() == 2) accumulate<2>(first, selected, block, 2);
    if (plan_.taps() == 4) accumulate<4>(first, selected, block, 4);
    if (plan_.taps() >= 8) accumulate<8>(first, selected, block, plan_.taps());
  }

  /// Converts the offsets of `count` points into cell positions, and returns the mask of the points
  /// that touch the band. Taps outside the band go to dummy cells. Each lane has its own, since
  /// additions to a single cell would form a dependency chain.
  uint64_t select_points(int first, int count) {
    const auto begin = static_cast<uint32_t>(range_.begin);
    const auto size = static_cast<uint32_t>(range_.end - range_.begin);
    const Offsets dummy_cells = lane_numbers<Offsets>() + size;
    const int taps = plan_.taps();
    uint64_t selected = 0;
    uint32_t first_cells[kMaskBits];
    for (int point = 0; point < count; point += kCount) {
      Offsets* offsets = plan_.offsets(first + point);
      Offsets lowest = dummy_cells, first_pixel = offsets[0];
      for (int tap = 0; tap < taps; ++tap) {
        first_pixel = min(first_pixel, offsets[tap]);
        const Offsets cells = min(offsets[tap] - begin, dummy_cells);
        lowest = min(lowest, cells);
        offsets[tap] = cells * kStepsPerCell<Cell>;
      }
      plan_.prefetch_next_row(cells_.data(), first + point);
      selected |= mask_bits(lowest < size) << point;
      store_raw(first_cells + point, min(first_pixel - begin, dummy_cells));
    }
    if (selected != 0) crowding_.count(first_cells, count, size);
    return selected & ~uint64_t{0} >> (kMaskBits - count);
  }

  /// Adds the selected points to the cells, kTaps taps at a time.
  template <int kTaps>
  MS_OPS_INLINE void accumulate(int first, uint64_t selected, Cell* cells, size_t taps) {
    const Cell* const gradients = gradients_.data();
    const uint32_t* offsets = lanes_of(*plan_.offsets(first));
    const auto* weights = reinterpret_cast<const C*>(plan_.weights(first));
    const auto add_point = [&](size_t vector, size_t lane) MS_OPS_LAMBDA {
      const Cell gradient = gradients[vector + lane];
      for (size_t done = 0; done < taps; done += kTaps) {
        MS_OPS_UNROLL
        for (int tap = 0; tap < kTaps; ++tap) {
          const size_t at = vector * taps + (done + tap) * kCount + lane;
          Cell& cell = cell_at(cells, offsets[at]);
          cell = mul_add(splat<Cell>(weights[at]), gradient, cell);
        }
      }
    };
    if (kTaps <= 4 && selected == ~uint64_t{0}) {
      for (size_t vector = 0; vector < kMaskBits; vector += kCount) {
        MS_OPS_UNROLL
        for (size_t lane = 0; lane < kCount; ++lane) add_point(vector, lane);
      }
      return;
    }
    for (; selected; selected &= selected - 1) {
      const size_t point = __builtin_ctzll(selected);
      add_point(point - point % kCount, point % kCount);
    }
  }

  /// As `accumulate`, but into float64 sums that are laid out like the cells.
  void accumulate_float64(int first, uint64_t selected, double* sums) {
    using WideCell = VecN<double, kWidth>;
    for (; selected; selected &= selected - 1) {
      const int index = __builtin_ctzll(selected), point = first + index, lane = point % kCount;
      const auto gradient =
          __builtin_convertvector(bit_cast<VecN<C, kWidth>>(gradients_[index]), WideCell);
      for (int tap = 0; tap < plan_.taps(); ++tap) {
        double* cell =
            sums + plan_.offsets(point)[tap][lane] / kStepsPerCell<Cell> * size_t{kWidth};
        const double weight = plan_.weights(point)[tap][lane];
        store_raw(cell, load_raw<WideCell>(cell) + weight * gradient);
      }
    }
  }

  Plan<C> plan_;
  Buffer<Cell> cells_, gradients_;
  Crowding crowding_;
  /// Replaces `cells_` while a crowded slice is added, and is empty otherwise.
  std::vector<double> float64_cells_;
  PixelRange range_{};
  WriterFence fence_;
};

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
