// The forward pass: a strip of outputs stays in registers while the taps go by. Each tap costs one
// aligned load and four vector operations.

#include "common/cpu/parallel.h"
#include "integrated_conv/panels.h"
#include "integrated_conv/piece.h"
#include "integrated_conv/tap.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

template <bool kHasGate>
constexpr int kMaxStrip = kHasGate ? 4 : (kVectorRegisters == 32 ? 8 : 6);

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
};

/// Adds the piece's taps to kWidth columns of the tile.
template <int kWidth, bool kHasGate, class C>
__attribute__((noinline)) void sum_columns(Workspace<C>& space, int64_t left, int64_t rows) {
  using V = Vec<C>;
  const Piece<C>& piece = space.piece;
  const int64_t pitch = space.panels.pitch();
  for (int64_t at = left; at < rows * pitch; at += pitch) {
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
        out[i] = add_tap<kHasGate>(tap_argument(src[i], dest[i], piece.add[tap]),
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
}

template <bool kHasGate, class C>
void sum_window(const IntegratedConv& problem, const Tiling& tiling, const Step& step,
                Workspace<C>& space) {
  const int64_t strips = ceil_div(tiling.x.tile, kMaxStrip<kHasGate>);
  const int64_t narrow = tiling.x.tile / strips, wider_strips = tiling.x.tile % strips;
  for (int64_t first = 0; first < problem.layout.taps(); first += kPieceTaps) {
    space.piece.seek(problem, tiling, step, first);
    for (int64_t strip = 0, left = 0; strip < strips; ++strip) {
      const int64_t width = narrow + (strip < wider_strips);
      dispatch_count<kMaxStrip<kHasGate>>(width, [&](auto constant) {
        sum_columns<decltype(constant)::value, kHasGate>(space, left, tiling.y.tile);
      });
      left += width;
    }
  }
}

template <class T>
void forward(const IntegratedConv& problem) {
  using C = Compute<T>;
  const ConvLayout& layout = problem.layout;
  const Tiling tiling(layout, kLanes<T>, 0);
  const auto input = problem.input.as<T>(), gate = problem.gate_input.as<T>();
  parallel_for(
      tiling.tasks(), tiling.cost(),
      [&] { return Workspace<C>(tiling, problem.has_gate, layout.taps() > kPieceTaps); },
      [&](int64_t task, Workspace<C>& space) {
        const Panels<C>& panels = space.panels;
        const int64_t end = tiling.first_step(task + 1);
        for (int64_t number = tiling.first_step(task); number < end; ++number) {
          const Step step(tiling, number);
          panels.load(space.src, step, src_planes(layout, input), Extent::kWithHalo);
          panels.load(space.dest, step, dest_planes(layout, input), Extent::kTile);
          if (problem.has_gate) {
            panels.load(space.gate_src, step, src_planes(layout, gate), Extent::kWithHalo);
            panels.load(space.gate_dest, step, dest_planes(layout, gate), Extent::kTile);
            sum_window<true>(problem, tiling, step, space);
          } else {
            sum_window<false>(problem, tiling, step, space);
          }
          panels.store(space.out, step, out_planes(layout, problem.out.as<T>()));
        }
      });
}

}  // namespace

void run(const IntegratedConv& problem) {
  if (problem.layout.is_empty()) return;
  dispatch(FloatTypes{}, problem.input.type,
           [&](auto tag) { forward<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::MS_OPS_ISA
