// The backward pass: a run of taps slides along the rows, and each relu is evaluated once for all
// four gradients. The run's sums and a moving window of src's gradient stay in registers.
//
// A tile also collects what its src pixels owe to outputs in neighbouring tiles, so no two tasks
// write the same pixel.

#include "common/cpu/parallel.h"
#include "integrated_conv/panels.h"
#include "integrated_conv/piece.h"
#include "integrated_conv/tap.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

/// Pixels that all of a piece's taps visit while they are in the first-level cache. It is also the
/// longest sum that is taken in the compute type.
constexpr int64_t kBlockPixels = 128;

struct Rectangle {
  int64_t top, bottom, left, right;
};

/// A tap's sums for every lane, over one task.
template <class C>
struct Totals {
  typedef Total<C> Wide
      __attribute__((vector_size(kLanes<C> * sizeof(Total<C>)), aligned(kVectorBytes)));
  Wide dout, dmul;
};

template <class C>
struct Workspace {
  Workspace(const Tiling& tiling, bool has_gate)
      : panels(tiling, has_gate ? 7 : 5), src(panels[0]), dest(panels[1]), dout(panels[2]),
        dsrc(panels[3]), ddest(panels[4]), gate_src(has_gate ? panels[5] : src),
        gate_dest(has_gate ? panels[6] : dest) {}

  Panels<C> panels;
  Vec<C>*src, *dest, *dout, *dsrc, *ddest, *gate_src, *gate_dest;
  Piece<C> piece;
  MaskOf<Vec<C>> is_repeat;
};

template <int kTaps, bool kHasGate, class C>
__attribute__((noinline)) void slide_run(const Workspace<C>& space, int first,
                                         const Rectangle& block, Totals<C>* totals) {
  using V = Vec<C>;
  const Piece<C>& piece = space.piece;
  const V *add = piece.add + first, *mul = piece.mul + first, *gate_add = piece.gate_add + first;
  const int64_t offset = piece.offsets[first], pitch = space.panels.pitch();
  const V *src = space.src + offset, *gate_src = space.gate_src + offset;
  V* dsrc = space.dsrc + offset;
  TapSums<V> sums[kTaps] = {};
  for (int64_t row = block.top; row < block.bottom; ++row) {
    int64_t at = row * pitch + block.left;
    V window[kTaps];
    MS_OPS_UNROLL
    for (int tap = 1; tap < kTaps; ++tap) window[tap] = dsrc[at + tap - 1];
    for (const int64_t end = row * pitch + block.right; at < end; ++at) {
      const V dest = space.dest[at], gate_dest = space.gate_dest[at], dout = space.dout[at];
      V ddest = space.ddest[at];
      MS_OPS_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const V argument = tap_argument(src[at + tap], dest, add[tap]);
        const Gate<V> gate(kHasGate ? tap_argument(gate_src[at + tap], gate_dest, gate_add[tap])
                                    : argument);
        sums[tap].add(gate, argument, dout);
        ddest = gate.add_weighted(dout, mul[tap], ddest);
        window[tap] =
            gate.add_weighted(dout, mul[tap], tap + 1 < kTaps ? window[tap + 1] : dsrc[at + tap]);
      }
      space.ddest[at] = ddest;
      dsrc[at] = window[0];
    }
    MS_OPS_UNROLL
    for (int tap = 1; tap < kTaps; ++tap) dsrc[at + tap - 1] = window[tap];
  }
  using Wide = typename Totals<C>::Wide;
  MS_OPS_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) {
    Totals<C>& total = totals[first + tap];
    total.dout += __builtin_convertvector(space.is_repeat ? V{} : sums[tap].dout, Wide);
    total.dmul += __builtin_convertvector(space.is_repeat ? V{} : sums[tap].dmul, Wide);
  }
}

/// Adds to src's gradient what one tap owes to `outputs`.
template <class C>
void add_from_outputs(const Workspace<C>& space, const Rectangle& outputs, int64_t offset,
                      Vec<C> gate_add, Vec<C> mul) {
  const int64_t pitch = space.panels.pitch();
  for (int64_t row = outputs.top; row < outputs.bottom; ++row) {
    const int64_t end = row * pitch + outputs.right;
    for (int64_t at = row * pitch + outputs.left; at < end; ++at) {
      const Gate gate(tap_argument(space.gate_src[at + offset], space.gate_dest[at], gate_add));
      space.dsrc[at + offset] = gate.add_weighted(space.dout[at], mul, space.dsrc[at + offset]);
    }
  }
}

/// Completes src's gradient with the outputs in the halo.
template <class C>
void add_from_neighbours(const Workspace<C>& space, const Tiling& tiling, const Vec<C>* gate_add) {
  const Axis &y = tiling.y, &x = tiling.x;
  const Piece<C>& piece = space.piece;
  for (const TapRun* run = piece.runs; run < piece.runs + piece.run_count; ++run) {
    const int64_t top = std::max(-run->dy, -y.reach());
    const int64_t bottom = y.tile + std::min(-run->dy, y.reach());
    const int64_t inner_top = std::max<int64_t>(top, 0), inner_bottom = std::min(bottom, y.tile);
    for (int tap = run->first; tap < run->first + run->count; ++tap) {
      const int64_t dx = run->dx + (tap - run->first);
      const int64_t left = std::max(-dx, -x.reach()), right = x.tile + std::min(-dx, x.reach());
      const Rectangle sides[] = {{top, std::min<int64_t>(bottom, 0), left, right},
                                 {std::max(top, y.tile), bottom, left, right},
                                 {inner_top, inner_bottom, left, std::min<int64_t>(right, 0)},
                                 {inner_top, inner_bottom, std::max(left, x.tile), right}};
      for (const Rectangle& side : sides) {
        if (side.left >= side.right) continue;
        add_from_outputs(space, side, piece.offsets[tap], gate_add[tap], piece.mul[tap]);
      }
    }
  }
}

template <bool kHasGate, class C>
void differentiate_window(const IntegratedConvGrad& problem, const Tiling& tiling, const Step& step,
                          Workspace<C>& space, Totals<C>* totals) {
  const Axis &y = tiling.y, &x = tiling.x;
  const int64_t width = ceil_div(x.tile, ceil_div(x.tile, kBlockPixels));
  const int64_t height = ceil_div(y.tile, ceil_div(y.tile, kBlockPixels / width));
  Piece<C>& piece = space.piece;
  for (int lane = 0; lane < kLanes<C>; ++lane)
    space.is_repeat[lane] = -step.patches[lane].is_repeat;
  space.panels.clear(space.dsrc);
  space.panels.clear(space.ddest);
  for (int64_t first = 0; first < problem.layout.taps(); first += kPieceTaps) {
    piece.seek(problem, tiling, step, first);
    for (int64_t top = 0; top < y.tile; top += height) {
      for (int64_t left = 0; left < x.tile; left += width) {
        const Rectangle block{top, std::min(top + height, y.tile), left,
                              std::min(left + width, x.tile)};
        for (const TapRun* run = piece.runs; run < piece.runs + piece.run_count; ++run) {
          dispatch_count<kMaxRun>(run->count, [&](auto taps) {
            slide_run<decltype(taps)::value, kHasGate>(space, run->first, block, totals + first);
          });
        }
      }
    }
    if (y.tiles * x.tiles > 1) {
      add_from_neighbours(space, tiling, kHasGate ? piece.gate_add : piece.add);
    }
  }
}

/// Sums the tasks' totals, and the lanes of each channel, in a fixed order.
template <class C>
void finish_weight_gradients(const IntegratedConvGrad& problem, const Tiling& tiling,
                             const Totals<C>* totals) {
  const ConvLayout& layout = problem.layout;
  const int64_t taps = layout.taps();
  C *dadd = problem.dadd.as<C>().data, *dmul = problem.dmul.as<C>().data;
  parallel_for(tiling.groups, 4 * tiling.tasks() * taps * sizeof(Totals<C>), [&](int64_t group) {
    const int64_t first = group * tiling.group_size;
    const int64_t members = std::min<int64_t>(tiling.group_size, layout.all_channels() - first);
    const C* mul[kLanes<C>];
    for (int64_t member = 0; member < members; ++member) {
      const int64_t channel = first + member;
      mul[member] =
          problem.pos_mul.as<C>()[channel / layout.channels] + channel % layout.channels * taps;
    }
    for (int64_t tap = 0; tap < taps; ++tap) {
      Totals<C> sum{};
      for (int64_t task = group * tiling.splits; task < (group + 1) * tiling.splits; ++task) {
        sum.dout += totals[task * taps + tap].dout;
        sum.dmul += totals[task * taps + tap].dmul;
      }
      for (int lane = kLanes<C> - 1; lane >= tiling.group_size; --lane) {
        sum.dout[lane - tiling.group_size] += sum.dout[lane];
        sum.dmul[lane - tiling.group_size] += sum.dmul[lane];
      }
      for (int64_t member = 0; member < members; ++member) {
        dadd[(first + member) * taps + tap] = static_cast<C>(sum.dout[member] * mul[member][tap]);
        dmul[(first + member) * taps + tap] = static_cast<C>(sum.dmul[member]);
      }
    }
  });
}

template <class T>
void backward(const IntegratedConvGrad& problem) {
  using C = Compute<T>;
  const ConvLayout& layout = problem.layout;
  if (layout.is_empty()) {
    std::fill_n(problem.dadd.as<C>().data, layout.all_channels() * layout.taps(), 0);
    std::fill_n(problem.dmul.as<C>().data, layout.all_channels() * layout.taps(), 0);
    return;
  }
  const Tiling tiling(layout, kLanes<T>, layout.taps() * sizeof(Totals<C>));
  const Buffer<Totals<C>> all_totals(tiling.tasks() * layout.taps());
  const auto input = problem.input.as<T>(), gate = problem.gate_input.as<T>();
  const auto dinput = problem.dinput.as<T>();
  parallel_for(
      tiling.tasks(), 2 * tiling.cost(), [&] { return Workspace<C>(tiling, problem.has_gate); },
      [&](int64_t task, Workspace<C>& space) {
        const Panels<C>& panels = space.panels;
        Totals<C>* totals = &all_totals[task * layout.taps()];
        std::fill_n(totals, layout.taps(), Totals<C>{});
        const int64_t end = tiling.first_step(task + 1);
        for (int64_t number = tiling.first_step(task); number < end; ++number) {
          const Step step(tiling, number);
          panels.load(space.src, step, src_planes(layout, input), Extent::kWithHalo);
          panels.load(space.dest, step, dest_planes(layout, input), Extent::kWithHalo);
          panels.load(space.dout, step, out_planes(layout, problem.dout.as<T>()),
                      Extent::kWithHalo);
          if (problem.has_gate) {
            panels.load(space.gate_src, step, src_planes(layout, gate), Extent::kWithHalo);
            panels.load(space.gate_dest, step, dest_planes(layout, gate), Extent::kWithHalo);
            differentiate_window<true>(problem, tiling, step, space, totals);
          } else {
            differentiate_window<false>(problem, tiling, step, space, totals);
          }
          panels.store(space.dsrc, step, src_planes(layout, dinput));
          panels.store(space.ddest, step, dest_planes(layout, dinput));
        }
      });
  finish_weight_gradients<C>(problem, tiling, all_totals.data());
}

}  // namespace

void run(const IntegratedConvGrad& problem) {
  dispatch(FloatTypes{}, problem.input.type,
           [&](auto tag) { backward<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::MS_OPS_ISA
