// The `interleaved` path reads a channels-last copy of the image. A cell of the copy holds kWidth
// channels of one pixel, so a tap is one load from one cache line. The copy has one block of cells
// for every kWidth channels. A zero cell follows each block's last pixel, for the taps outside the
// image.
#pragma once

#include "grid_sample/cpu/lanes.h"
#include "grid_sample/cpu/plan.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// A cell is a whole vector or 16 bytes. The cells of one vector of points fill kWidth vectors,
/// called rows: row j holds the cells of points j, j + kWidth, ... Transposing the rows gives one
/// vector of points per channel.
template <class C, int kWidth>
class InterleavedReader {
  using V = Vec<C>;
  using Offsets = typename Plan<C>::Offsets;
  static constexpr int kCount = kLanes<C>;

 public:
  using Cell = VecN<C, kWidth>;

  static int64_t cells_per_block(int64_t pixels) { return round_up(pixels + 1, kCount); }

  InterleavedReader(const Cell* cells, int64_t pixels) : cells_(cells), pixels_(pixels) {}

  /// See PlanarReader::sample.
  template <class T>
  void sample(const Plan<C>& plan, Planes<T> out) const {
    const int taps = plan.taps(), end = plan.points();
    offsets_to_cell_steps(plan);
    const Cell* block = cells_;
    for (int first = 0; first < out.count; first += kWidth, block += cells_per_block(pixels_)) {
      for (int point = 0; point < end; point += kCount) {
        const Offsets* offsets = plan.offsets(point);
        const V* weights = plan.weights(point);
        plan.prefetch_next_row(block, point);
        V rows[kWidth] = {};
        for (int tap = 0; tap < taps; ++tap) {
          for_each_row([&](auto row) MS_OPS_LAMBDA {
            rows[row] = mul_add(weights_of_row<row>(weights[tap]),
                                load_row(block, offsets[tap], row), rows[row]);
          });
        }
        transpose_squares(rows);
        if (plan.has_fill()) {
          const V fill_term = plan.fill_term(point);
          for_each_row([&](auto row) MS_OPS_LAMBDA { rows[row] += fill_term; });
        }
        store_rows(rows, out.from(first, point), end - point);
      }
    }
  }

  /// See PlanarReader::correlate. It takes one block at a time, so that few channels of dout are
  /// streamed at once.
  template <class T, class Use>
  MS_OPS_INLINE void correlate(const Plan<C>& plan, Planes<const T> dout, Use use) const {
    const int taps = plan.taps(), end = plan.points();
    offsets_to_cell_steps(plan);
    const Cell* block = cells_;
    for (int first = 0; first < dout.count; first += kWidth, block += cells_per_block(pixels_)) {
      for (int point = 0; point < end; point += kCount) {
        const Offsets* offsets = plan.offsets(point);
        plan.prefetch_next_row(block, point);
        V gradients[kWidth], references[kWidth];
        load_rows(dout.from(first, point), end - point, gradients);
        transpose_squares(gradients);
        for_each_row([&](auto row)
                         MS_OPS_LAMBDA { references[row] = load_row(block, offsets[0], row); });
        use(point, [&](auto add) MS_OPS_LAMBDA {
          for (int tap = 1; tap < taps; ++tap) {
            V rows[kWidth];
            for_each_row([&](auto row) MS_OPS_LAMBDA {
              rows[row] = (load_row(block, offsets[tap], row) - references[row]) * gradients[row];
            });
            add(tap, sum_transposed(rows));
          }
        });
      }
    }
  }

 private:
  /// Converts the plan's pixel offsets, in place, to the steps that cell_at takes. Taps outside the
  /// image get the zero cell.
  MS_OPS_INLINE void offsets_to_cell_steps(const Plan<C>& plan) const {
    const auto outside = splat<Offsets>(pixels_);
    Offsets* const end = plan.offsets(plan.points() + kCount - 1);
    for (Offsets* offsets = plan.offsets(0); offsets < end; ++offsets)
      *offsets = min(*offsets, outside) * kStepsPerCell<Cell>;
  }

  template <class Body, int... kRow>
  static MS_OPS_INLINE void for_each_row(Body body, std::integer_sequence<int, kRow...>) {
    (body(Constant<kRow>{}), ...);
  }

  template <class Body>
  static MS_OPS_INLINE void for_each_row(Body body) {
    for_each_row(body, std::make_integer_sequence<int, kWidth>{});
  }

  static MS_OPS_INLINE V load_row(const Cell* block, const Offsets& offsets, int row) {
    const auto cell = [&](int segment) MS_OPS_LAMBDA {
      return cell_at(block, lanes_of(offsets)[segment * kWidth + row]);
    };
    if constexpr (kWidth == kCount) {
      return cell(0);
    } else {
      return join_segments(cell);
    }
  }

  template <int kRow>
  struct PointsOfRow {
    static constexpr int of(int lane) { return lane / kWidth * kWidth + kRow; }
  };

  template <int kRow>
  static MS_OPS_INLINE V weights_of_row(const V& weights) {
    if constexpr (kWidth == kCount) return splat<V>(reinterpret_cast<const C*>(&weights)[kRow]);
    return pick_lanes<PointsOfRow<kRow>>(weights, weights);
  }

  const Cell* cells_;
  int64_t pixels_;
};

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
