// Reads a copy of the image whose cells hold kWidth channels side by side, so that a tap is one
// load from one cache line. The copy is a block of cells for every kWidth channels, and the cell
// after a block's last pixel holds the zeros that taps outside the image read.
#pragma once

#include "grid_sample/cpu/lanes.h"
#include "grid_sample/cpu/plan.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// kWidth is a whole vector, or 16 bytes. It takes kWidth vectors, or rows, to hold the cells of
/// one vector of points: row j has those of points j, j + kWidth, ..., which transpose to planes.
template <class C, int kWidth>
class InterleavedReader {
  using V = Vec<C>;
  using Offsets = typename Plan<C>::Offsets;
  static constexpr int kCount = kLanes<C>;

 public:
  using Cell = VecN<C, kWidth>;

  static int64_t cells_per_block(int64_t pixels) { return round_up(pixels + 1, kCount); }

  InterleavedReader(const Cell* cells, int64_t pixels) : cells_(cells), pixels_(pixels) {}

  /// As PlanarReader's.
  template <class T>
  void sample(const Plan<C>& plan, Planes<T> out) const {
    const int taps = plan.taps(), end = plan.points();
    turn_to_cells(plan);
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

  /// As PlanarReader's. Taking a block at a time keeps few channels in flight.
  template <class T, class Use>
  MS_OPS_INLINE void correlate(const Plan<C>& plan, Planes<const T> dout, Use use) const {
    const int taps = plan.taps(), end = plan.points();
    turn_to_cells(plan);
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
  MS_OPS_INLINE void turn_to_cells(const Plan<C>& plan) const {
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
