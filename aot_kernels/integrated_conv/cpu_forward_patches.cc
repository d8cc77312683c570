// The forward pass for any shape, with a patch in each lane.

#include "common/cpu/parallel.h"
#include "integrated_conv/forward.h"
#include "integrated_conv/panels.h"
#include "integrated_conv/piece.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

/// With 16 registers the longest strips spill, but a 7x7 map gains more from one strip a row.
template <bool kHasGate>
constexpr int kMaxStrip = kHasGate ? 4 : 8;

template <class C>
struct Workspace {
  Workspace(const Tiling& tiling, bool has_gate, bool has_pieces)
      : panels(tiling, 2 + has_pieces + 2 * has_gate), src(panels[0]), dest(panels[1]),
        out(panels[1 + has_pieces]), gate_src(has_gate ? panels[2 + has_pieces] : src),
        gate_dest(has_gate ? panels[3 + has_pieces] : dest) {}

  Panels<C> panels;
  /// With a window of one piece, the output overwrites dest.
  Vec<C>*src, *dest, *out, *gate_src, *gate_dest;
  Piece<C> piece;
  Lookahead lookahead;
};

/// Adds the piece's taps to the kWidth outputs from offset `at` on.
template <int kWidth, bool kHasGate, class C>
MS_OPS_INLINE void sum_strip(const Workspace<C>& space, int64_t at) {
  using V = Vec<C>;
  const Piece<C>& piece = space.piece;
  V dest[kWidth], gate_dest[kWidth], out[kWidth];
  MS_OPS_UNROLL
  for (int i = 0; i < kWidth; ++i) {
    dest[i] = space.dest[at + i];
    gate_dest[i] = space.gate_dest[at + i];
    out[i] = V{};
  }
  for (int tap = 0; tap < piece.taps; ++tap) {
    const V* src = space.src + at + piece.offsets[tap];
    const V* gate_src = space.gate_src + at + piece.offsets[tap];
    MS_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      out[i] = add_tap<kHasGate>(tap_argument<kSecondAddition>(src[i], dest[i], piece.add[tap]),
                                 tap_argument(gate_src[i], gate_dest[i], piece.gate_add[tap]),
                                 piece.mul[tap], out[i]);
    }
  }
  V* to = space.out + at;
  if (piece.first > 0) {
    MS_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i) out[i] += to[i];
  }
  MS_OPS_UNROLL
  for (int i = 0; i < kWidth; ++i) to[i] = out[i];
}

/// Sums columns [left, right) of the tile, in strips of kWidth.
template <int kWidth, bool kHasGate, class C>
__attribute__((noinline)) void sum_columns(Workspace<C>& space, int64_t rows, int64_t left,
                                           int64_t right) {
  const int64_t pitch = space.panels.pitch();
  for (int64_t row = 0; row < rows * pitch; row += pitch) {
    for (int64_t at = row + left; at < row + right; at += kWidth) {
      space.lookahead.advance(kWidth * space.piece.taps);
      sum_strip<kWidth, kHasGate>(space, at);
    }
  }
}

template <bool kHasGate, class C>
void sum_window(const IntegratedConv& problem, const Tiling& tiling, const Step& step,
                Workspace<C>& space) {
  const auto sum = [&](int64_t width, int64_t left, int64_t right) {
    dispatch_count<kMaxStrip<kHasGate>>(width, [&](auto constant) {
      sum_columns<decltype(constant)::value, kHasGate>(space, tiling.y.tile, left, right);
    });
  };
  // Strips of two neighbouring widths, so that none is too short to hide the sums' latency.
  const int64_t columns = tiling.x.tile, strips = ceil_div(columns, kMaxStrip<kHasGate>);
  const int64_t narrow = columns / strips, wide_columns = columns % strips * (narrow + 1);
  for (int64_t first = 0; first < problem.layout.taps(); first += kPieceTaps) {
    space.piece.seek(problem, tiling, step, first);
    if (wide_columns > 0) sum(narrow + 1, 0, wide_columns);
    sum(narrow, wide_columns, columns);
  }
}

/// The next step's inputs, and this one's output.
template <class T, class C>
void look_ahead(const IntegratedConv& problem, const Tiling& tiling, const Step& step,
                int64_t number, Workspace<C>& space) {
  const ConvLayout& layout = problem.layout;
  Lookahead& lookahead = space.lookahead;
  lookahead.reset();
  space.panels.announce(lookahead, step, out_planes(layout, problem.out.as<T>()), Extent::kTile);
  if (number + 1 < tiling.groups * tiling.steps) {
    const Step next(tiling, number + 1);
    space.panels.announce(lookahead, next, src_planes(layout, problem.input.as<T>()),
                          Extent::kWithHalo);
    space.panels.announce(lookahead, next, dest_planes(layout, problem.input.as<T>()),
                          Extent::kTile);
  }
  lookahead.pace(tiling.y.tile * tiling.x.tile * layout.taps());
}

template <class T, class C>
void take_step(const IntegratedConv& problem, const Tiling& tiling, int64_t number,
               Workspace<C>& space) {
  const ConvLayout& layout = problem.layout;
  const Panels<C>& panels = space.panels;
  const Step step(tiling, number);
  const auto load = [&](const Input& input, Vec<C>* src, Vec<C>* dest) {
    panels.load(src, step, src_planes(layout, input.as<T>()), Extent::kWithHalo);
    panels.load(dest, step, dest_planes(layout, input.as<T>()), Extent::kTile);
  };
  load(problem.input, space.src, space.dest);
  if (wants_lookahead(layout)) look_ahead<T>(problem, tiling, step, number, space);
  if (problem.has_gate) {
    load(problem.gate_input, space.gate_src, space.gate_dest);
    sum_window<true>(problem, tiling, step, space);
  } else {
    sum_window<false>(problem, tiling, step, space);
  }
  panels.store(space.out, step, out_planes(layout, problem.out.as<T>()));
}

template <class T>
void forward(const IntegratedConv& problem) {
  using Space = Workspace<Compute<T>>;
  const Tiling tiling(problem.layout, kLanes<T>, Pass::kForward);
  parallel_for(
      tiling.tasks(), tiling.cost(),
      [&] { return Space(tiling, problem.has_gate, problem.layout.taps() > kPieceTaps); },
      [&](int64_t task, Space& space) {
        const int64_t end = tiling.first_step(task + 1);
        for (int64_t number = tiling.first_step(task); number < end; ++number) {
          take_step<T>(problem, tiling, number, space);
        }
      });
}

}  // namespace

void forward_by_patches(const IntegratedConv& problem) {
  dispatch(FloatTypes{}, problem.input.type,
           [&](auto tag) { forward<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::MS_OPS_ISA
