// The forward pass of the `patches` path, which takes any shape (see tiling.h).

#include "common/cpu/parallel.h"
#include "integrated_conv/cpu/forward.h"
#include "integrated_conv/cpu/panels.h"
#include "integrated_conv/cpu/tap_block.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

/// The longest strip, in vectors. With 16 registers it spills, but a 7x7 map gains more from
/// covering each row with one strip than the spills cost.
template <bool kHasMask>
constexpr int kMaxStrip = kHasMask ? 4 : 8;

template <class C>
struct Workspace {
  Workspace(const Tiling& tiling, bool has_mask, bool has_several_blocks)
      : panels(tiling, 2 + has_several_blocks + 2 * has_mask), src(panels[0]), dest(panels[1]),
        out(panels[1 + has_several_blocks]),
        mask_src(has_mask ? panels[2 + has_several_blocks] : src),
        mask_dest(has_mask ? panels[3 + has_several_blocks] : dest) {}

  Panels<C> panels;
  /// If the window is a single tap block, `out` shares its panel with `dest`.
  Vec<C>*src, *dest, *out, *mask_src, *mask_dest;
  TapBlock<C> tap_block;
  Prefetcher prefetcher;
};

/// Adds the current tap block to the kWidth outputs that start at offset `at`.
template <int kWidth, bool kHasMask, class C>
MS_OPS_INLINE void sum_strip(const Workspace<C>& space, int64_t at) {
  using V = Vec<C>;
  const TapBlock<C>& tap_block = space.tap_block;
  V dest[kWidth], mask_dest[kWidth], out[kWidth];
  MS_OPS_UNROLL
  for (int i = 0; i < kWidth; ++i) {
    dest[i] = space.dest[at + i];
    mask_dest[i] = space.mask_dest[at + i];
    out[i] = V{};
  }
  for (int tap = 0; tap < tap_block.taps; ++tap) {
    const V* src = space.src + at + tap_block.offsets[tap];
    const V* mask_src = space.mask_src + at + tap_block.offsets[tap];
    MS_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      out[i] = add_tap<kHasMask>(tap_argument<kSecondAddition>(src[i], dest[i], tap_block.add[tap]),
                                 tap_argument(mask_src[i], mask_dest[i], tap_block.mask_add[tap]),
                                 tap_block.mul[tap], out[i]);
    }
  }
  V* to = space.out + at;
  if (tap_block.first > 0) {
    MS_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i) out[i] += to[i];
  }
  MS_OPS_UNROLL
  for (int i = 0; i < kWidth; ++i) to[i] = out[i];
}

/// Adds the current tap block to columns [left, right) of the tile, in strips of kWidth.
template <int kWidth, bool kHasMask, class C>
__attribute__((noinline)) void sum_columns(Workspace<C>& space, int64_t rows, int64_t left,
                                           int64_t right) {
  const int64_t pitch = space.panels.pitch();
  for (int64_t row = 0; row < rows * pitch; row += pitch) {
    for (int64_t at = row + left; at < row + right; at += kWidth) {
      space.prefetcher.advance(kWidth * space.tap_block.taps);
      sum_strip<kWidth, kHasMask>(space, at);
    }
  }
}

template <bool kHasMask, class C>
void sum_window(const IntegratedConv& problem, const Tiling& tiling, const Step& step,
                Workspace<C>& space) {
  const auto sum = [&](int64_t width, int64_t left, int64_t right) {
    dispatch_count<kMaxStrip<kHasMask>>(width, [&](auto constant) {
      sum_columns<decltype(constant)::value, kHasMask>(space, tiling.y.tile, left, right);
    });
  };
  // Strip widths differ by at most one, so that no strip is too short to hide the latency of its
  // sums.
  const int64_t columns = tiling.x.tile, strips = ceil_div(columns, kMaxStrip<kHasMask>);
  const int64_t narrow = columns / strips, wide_columns = columns % strips * (narrow + 1);
  for (int64_t first = 0; first < problem.layout.taps(); first += kBlockTaps) {
    space.tap_block.seek(problem, tiling, step, first);
    if (wide_columns > 0) sum(narrow + 1, 0, wide_columns);
    sum(narrow, wide_columns, columns);
  }
}

/// Queues prefetches of this step's output and of the next step's inputs.
template <class T, class C>
void queue_prefetches(const IntegratedConv& problem, const Tiling& tiling, const Step& step,
                      int64_t number, Workspace<C>& space) {
  const ConvLayout& layout = problem.layout;
  Prefetcher& prefetcher = space.prefetcher;
  prefetcher.reset();
  space.panels.queue_prefetch(prefetcher, step, out_planes(layout, problem.out.as<T>()),
                              Extent::kTile);
  if (number + 1 < tiling.groups * tiling.steps) {
    const Step next(tiling, number + 1);
    space.panels.queue_prefetch(prefetcher, next, src_planes(layout, problem.input.as<T>()),
                                Extent::kWithHalo);
    space.panels.queue_prefetch(prefetcher, next, dest_planes(layout, problem.input.as<T>()),
                                Extent::kTile);
  }
  prefetcher.pace(tiling.y.tile * tiling.x.tile * layout.taps());
}

template <class T, class C>
void run_step(const IntegratedConv& problem, const Tiling& tiling, int64_t number,
              Workspace<C>& space) {
  const ConvLayout& layout = problem.layout;
  const Panels<C>& panels = space.panels;
  const Step step(tiling, number);
  const auto load = [&](const Input& input, Vec<C>* src, Vec<C>* dest) {
    panels.load(src, step, src_planes(layout, input.as<T>()), Extent::kWithHalo);
    panels.load(dest, step, dest_planes(layout, input.as<T>()), Extent::kTile);
  };
  load(problem.input, space.src, space.dest);
  if (wants_prefetch(layout)) queue_prefetches<T>(problem, tiling, step, number, space);
  if (problem.has_mask) {
    load(problem.mask_input, space.mask_src, space.mask_dest);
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
      [&] { return Space(tiling, problem.has_mask, problem.layout.taps() > kBlockTaps); },
      [&](int64_t task, Space& space) {
        const int64_t end = tiling.first_step(task + 1);
        for (int64_t number = tiling.first_step(task); number < end; ++number) {
          run_step<T>(problem, tiling, number, space);
        }
      });
}

}  // namespace

void forward_by_patches(const IntegratedConv& problem) {
  dispatch(FloatTypes{}, problem.input.type,
           [&](auto tag) { forward<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
