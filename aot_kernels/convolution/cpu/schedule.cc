#include "convolution/cpu/schedule.h"

namespace ms_ops::convolution::MS_OPS_ISA {
namespace {

int64_t extent(const Axis& axis) { return (axis.window - 1) * axis.dilation + 1; }

/// The slots for each remainder in a row of the input, with its padding.
int64_t phase_width(const Axis& axis) {
  return max(axis.output + extent(axis) / axis.stride,
             ceil_div(axis.input + axis.padding, axis.stride));
}

/// Where a ring keeps the elements of the input or of the output.
struct Layout {
  int64_t height, width, rows, margin, phases, phase_slots, ring_rows;

  Layout(const Geometry& geometry, bool is_input, bool is_source, int lanes) {
    const auto [z, y, x] = geometry.axes;
    const auto size = is_input ? &Axis::input : &Axis::output;
    height = y.*size, width = x.*size, rows = z.*size * height;
    margin = is_input ? x.padding : extent(x) / x.stride;
    phases = is_input ? x.stride : 1;
    phase_slots = phase_width(x) + (is_input ? 0 : margin);
    const int64_t in_use = !is_source ? 1 : z.window > 1 ? extent(z) * height : extent(y);
    ring_rows = min(rows, in_use + ceil_div<int64_t>(lanes, width));
  }

  int64_t row_slot(int64_t row) const { return row % ring_rows * phases * phase_slots; }
  /// `column` counts from the start of the margin.
  int64_t column_slot(int64_t column) const {
    return column % phases * phase_slots + column / phases;
  }

  Ring ring() const {
    Ring ring{std::vector<int32_t>(rows * width), ring_rows * phases * phase_slots};
    for (int64_t x = 0; x < width; ++x) ring.slots[x] = column_slot(margin + x);
    for (int64_t row = 1; row < rows; ++row) {
      const int64_t first = row_slot(row);
      for (int64_t x = 0; x < width; ++x) ring.slots[row * width + x] = first + ring.slots[x];
    }
    return ring;
  }
};

/// The coordinate of the source that a tap pairs with the result's, or -1.
int64_t source_of(const Axis& axis, bool is_transposed, int64_t result, int64_t tap) {
  const int64_t shift = tap * axis.dilation - axis.padding;
  if (is_transposed && (result - shift) % axis.stride != 0) return -1;
  const int64_t source =
      is_transposed ? (result - shift) / axis.stride : result * axis.stride + shift;
  return source < (is_transposed ? axis.output : axis.input) ? max<int64_t>(source, -1) : -1;
}

/// A run and its terms, with slots that count from the start of their rows.
struct Strip {
  int64_t slot, count;
  std::vector<Term> terms;
};

std::vector<Strip> strips_of_a_row(const Axis& axis, bool is_transposed, const Layout& input,
                                   const Layout& output) {
  std::vector<Strip> strips(is_transposed ? axis.stride : 1, {output.margin, axis.output, {}});
  for (int64_t phase = 0; is_transposed && phase < axis.stride; ++phase) {
    const int64_t first = ceil_div(axis.padding - phase, axis.stride);
    strips[phase].slot = phase * input.phase_slots + first;
    strips[phase].count = ceil_div(axis.padding + axis.input - phase, axis.stride) - first;
  }
  for (int32_t tap = 0; tap < axis.window; ++tap) {
    const int64_t shift = tap * axis.dilation;
    Strip& strip = strips[is_transposed ? shift % axis.stride : 0];
    const int64_t slot = is_transposed ? output.margin + strip.slot - input.column_slot(shift)
                                       : input.column_slot(shift);
    strip.terms.push_back({tap, static_cast<int32_t>(slot)});
  }
  return strips;
}

}  // namespace

Schedule::Schedule(const Geometry& geometry, bool is_transposed, int lanes) {
  const auto [z, y, x] = geometry.axes;
  const Layout input(geometry, true, !is_transposed, lanes);
  const Layout output(geometry, false, is_transposed, lanes);
  const Layout &from = is_transposed ? output : input, &to = is_transposed ? input : output;
  source = from.ring(), result = to.ring();
  const std::vector<Strip> strips = strips_of_a_row(x, is_transposed, input, output);
  terms.reserve(to.rows * geometry.taps());
  for (int64_t row = 0; row < to.rows; ++row) {
    for (const Strip& strip : strips) {
      Run run{};
      run.slot = to.row_slot(row) + strip.slot;
      run.count = strip.count;
      run.first_term = terms.size();
      for (int64_t tap = 0; tap < z.window * y.window; ++tap) {
        const int64_t slice = source_of(z, is_transposed, row / to.height, tap / y.window);
        const int64_t line = source_of(y, is_transposed, row % to.height, tap % y.window);
        if (slice < 0 || line < 0) continue;
        const int64_t source_row = slice * from.height + line, slot = from.row_slot(source_row);
        run.source_end = max<int64_t>(run.source_end, (source_row + 1) * from.width);
        for (const Term& term : strip.terms) {
          terms.push_back({int32_t(tap * x.window + term.tap), int32_t(slot + term.slot)});
        }
      }
      run.end_term = terms.size();
      run.result_end = (row + (&strip == &strips.back())) * to.width;
      runs.push_back(run);
    }
  }
}

bool Schedule::is_small(const Geometry& geometry) {
  const auto [z, y, x] = geometry.axes;
  const double rows = max<double>(z.input * y.input, z.output * y.output);
  const double width = 2.0 * phase_width(x) * x.stride;
  return width <= 8.0 * x.input + 1024 && rows * width <= 1 << 30 &&
         rows * geometry.taps() <= 1 << 22;
}

}  // namespace ms_ops::convolution::MS_OPS_ISA
