// The backward pass of the `patches` path, which takes any shape (see tiling.h). Runs of taps slide
// along the rows of a tile.

#include "common/cpu/parallel.h"
#include "integrated_conv/cpu/backward.h"
#include "integrated_conv/cpu/panels.h"
#include "integrated_conv/cpu/tap_block.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

struct Rectangle {
  int64_t top, bottom, left, right;
};

/// One task's sums for the weights. They are kept lane by lane, but only for kLaneTaps taps at a
/// time, since that takes up to 64 times a weight's size. Then they are folded into a sum for each
/// channel.
template <class C>
class Totals {
 public:
  explicit Totals(const Tiling& tiling)
      : taps_(tiling.layout.taps()), group_size_(tiling.group_size), members_(members_of(tiling)),
        by_lane_(min(taps_, kLaneTaps)) {
    std::fill_n(by_lane_.data(), min(taps_, kLaneTaps), LaneTotals<C>{});
  }

  static int members_of(const Tiling& tiling) {
    return static_cast<int>(min<int64_t>(tiling.group_size, tiling.layout.channels));
  }

  /// `by_member` is indexed by tap and then by member.
  void start(TapSums<double>* by_member) {
    by_member_ = by_member;
    std::fill_n(by_member, taps_ * members_, TapSums<double>{});
  }

  LaneTotals<C>* of_block(int64_t first_tap) const { return &by_lane_[first_tap % kLaneTaps]; }

  /// Call after each tap block of each step.
  void end_block(int64_t first_tap, bool is_last_step) {
    if (taps_ <= kLaneTaps && !is_last_step) return;
    for (int64_t tap = first_tap; tap < min(first_tap + kBlockTaps, taps_); ++tap) {
      const LaneTotals<C> lanes = std::exchange(by_lane_[tap % kLaneTaps], LaneTotals<C>{});
      for (int member = 0; member < members_; ++member) {
        by_member_[tap * members_ + member].dout += lanes.dout.total(member, group_size_);
        by_member_[tap * members_ + member].dmul += lanes.dmul.total(member, group_size_);
      }
    }
  }

 private:
  static constexpr int64_t kLaneTaps = 16 * kBlockTaps;

  const int64_t taps_;
  const int group_size_, members_;
  Buffer<LaneTotals<C>> by_lane_;
  TapSums<double>* by_member_ = nullptr;
};

template <class C>
struct Workspace {
  Workspace(const Tiling& tiling, bool has_mask)
      : panels(tiling, has_mask ? 7 : 5), src(panels[0]), dest(panels[1]), dout(panels[2]),
        dsrc(panels[3]), ddest(panels[4]), mask_src(has_mask ? panels[5] : src),
        mask_dest(has_mask ? panels[6] : dest), totals(tiling) {}

  TileCopies<C> copies() const {
    const auto elements = [](Vec<C>* panel) { return reinterpret_cast<C*>(panel); };
    return {elements(src),       elements(dest), elements(dout), elements(mask_src),
            elements(mask_dest), elements(dsrc), elements(ddest)};
  }

  Panels<C> panels;
  Vec<C>*src, *dest, *dout, *dsrc, *ddest, *mask_src, *mask_dest;
  Totals<C> totals;
  TapBlock<C> tap_block;
  Prefetcher prefetcher;
  MaskOf<Vec<C>> is_duplicate_lane;
};

template <int kTaps, bool kHasMask, class C>
__attribute__((noinline)) void slide_run(Workspace<C>& space, int first, const Rectangle& block,
                                         LaneTotals<C>* totals) {
  const TapBlock<C>& tap_block = space.tap_block;
  SlidingRun<C, kTaps, kHasMask> run{};
  MS_OPS_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) {
    run.add[tap] = tap_block.add[first + tap];
    run.mul[tap] = tap_block.mul[first + tap];
    if (kHasMask) run.mask_add[tap] = tap_block.mask_add[first + tap];
  }
  const TileCopies<C> tile = space.copies();
  const int64_t offset = tap_block.offsets[first] * kLanes<C>, width = block.right - block.left;
  for (int64_t row = block.top; row < block.bottom; ++row) {
    space.prefetcher.advance(kTaps * width);
    run.slide(tile, (row * space.panels.pitch() + block.left) * kLanes<C>, width, offset,
              kLanes<C>);
  }
  const auto without_duplicates = [&](Vec<C> sum) MS_OPS_LAMBDA {
    return space.is_duplicate_lane ? Vec<C>{} : sum;
  };
  MS_OPS_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) {
    totals[first + tap].add(
        {without_duplicates(run.sums[tap].dout), without_duplicates(run.sums[tap].dmul)});
  }
}

template <class C>
void add_from_outputs(const Workspace<C>& space, const Rectangle outputs, int64_t offset,
                      Vec<C> mask_add, Vec<C> mul) {
  const TileCopies<C> tile = space.copies();
  const int64_t pitch = space.panels.pitch();
  for (int64_t row = outputs.top; row < outputs.bottom; ++row) {
    for (int64_t at = row * pitch + outputs.left; at < row * pitch + outputs.right; ++at) {
      tile.add_from_halo(at * kLanes<C>, offset * kLanes<C>, mask_add, mul);
    }
  }
}

/// Completes src's gradient with the contributions of the outputs in the tile's halo.
template <class C>
void add_halo_outputs(const Workspace<C>& space, const Tiling& tiling, const Vec<C>* mask_add) {
  const Axis &y = tiling.y, &x = tiling.x;
  const TapBlock<C>& tap_block = space.tap_block;
  for (const TapRun* run = tap_block.runs; run < tap_block.runs + tap_block.run_count; ++run) {
    const int64_t top = std::max(-run->dy, -y.loaded_halo());
    const int64_t bottom = y.tile + std::min(-run->dy, y.loaded_halo());
    const int64_t inner_top = std::max<int64_t>(top, 0), inner_bottom = std::min(bottom, y.tile);
    for (int tap = run->first; tap < run->first + run->count; ++tap) {
      const int64_t dx = run->dx + (tap - run->first);
      const int64_t left = std::max(-dx, -x.loaded_halo()),
                    right = x.tile + std::min(-dx, x.loaded_halo());
      const Rectangle sides[] = {{top, std::min<int64_t>(bottom, 0), left, right},
                                 {std::max(top, y.tile), bottom, left, right},
                                 {inner_top, inner_bottom, left, std::min<int64_t>(right, 0)},
                                 {inner_top, inner_bottom, std::max(left, x.tile), right}};
      for (const Rectangle& side : sides) {
        if (side.left >= side.right) continue;
        add_from_outputs(space, side, tap_block.offsets[tap], mask_add[tap], tap_block.mul[tap]);
      }
    }
  }
}

template <bool kHasMask, class C>
void differentiate_window(const IntegratedConvGrad& problem, const Tiling& tiling, const Step& step,
                          Workspace<C>& space, bool is_last_step) {
  const Axis &y = tiling.y, &x = tiling.x;
  const int64_t width = balanced_step(x.tile, kPixelBlockVectors);
  const int64_t height = balanced_step(y.tile, kPixelBlockVectors / width);
  TapBlock<C>& tap_block = space.tap_block;
  const auto lanes = lane_numbers<MaskOf<Vec<C>>>();
  space.is_duplicate_lane = lanes >= step.place_count * tiling.group_size;
  space.panels.clear(space.dsrc);
  space.panels.clear(space.ddest);
  for (int64_t first = 0; first < problem.layout.taps(); first += kBlockTaps) {
    tap_block.seek(problem, tiling, step, first);
    for (int64_t top = 0; top < y.tile; top += height) {
      for (int64_t left = 0; left < x.tile; left += width) {
        const Rectangle block{top, std::min(top + height, y.tile), left,
                              std::min(left + width, x.tile)};
        for (const TapRun* run = tap_block.runs; run < tap_block.runs + tap_block.run_count;
             ++run) {
          dispatch_count<kMaxRun>(run->count, [&](auto taps) {
            slide_run<decltype(taps)::value, kHasMask>(space, run->first, block,
                                                       space.totals.of_block(first));
          });
        }
      }
    }
    space.totals.end_block(first, is_last_step);
    if (y.tiles * x.tiles > 1) {
      add_halo_outputs(space, tiling, kHasMask ? tap_block.mask_add : tap_block.add);
    }
  }
}

/// Computes dadd and dmul: sums the totals over tasks, in a fixed order.
template <class C>
void finish_weight_gradients(const IntegratedConvGrad& problem, const Tiling& tiling,
                             const TapSums<double>* totals) {
  const int64_t taps = problem.layout.taps(), members = Totals<C>::members_of(tiling);
  parallel_for(tiling.groups, 64 * tiling.tasks() * taps * members, [&](int64_t group) {
    const Step step(tiling, group * tiling.steps);
    const TapSums<double>* own = totals + group * tiling.tasks_per_group * taps * members;
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int member = 0; member < step.member_count; ++member) {
        TapSums<double> sum{};
        for (int64_t task = 0; task < tiling.tasks_per_group; ++task) {
          sum.dout += own[(task * taps + tap) * members + member].dout;
          sum.dmul += own[(task * taps + tap) * members + member].dmul;
        }
        store_weight_gradients<C>(problem, step.vmap_item,
                                  (step.first_channel + member) * taps + tap, sum);
      }
    }
  });
}

/// Queues prefetches of this step's outputs and of the next step's inputs.
template <class T, class C>
void queue_prefetches(const IntegratedConvGrad& problem, const Tiling& tiling, const Step& step,
                      int64_t number, Workspace<C>& space) {
  const ConvLayout& layout = problem.layout;
  const auto queue_prefetch = [&](const Step& when, const auto& planes, Extent extent) {
    space.panels.queue_prefetch(space.prefetcher, when, planes, extent);
  };
  space.prefetcher.reset();
  queue_prefetch(step, src_planes(layout, problem.dinput.as<T>()), Extent::kTile);
  queue_prefetch(step, dest_planes(layout, problem.dinput.as<T>()), Extent::kTile);
  if (number + 1 < tiling.groups * tiling.steps) {
    const Step next(tiling, number + 1);
    queue_prefetch(next, src_planes(layout, problem.input.as<T>()), Extent::kWithHalo);
    queue_prefetch(next, dest_planes(layout, problem.input.as<T>()), Extent::kWithHalo);
    queue_prefetch(next, out_planes(layout, problem.dout.as<T>()), Extent::kWithHalo);
  }
  space.prefetcher.pace(tiling.y.tile * tiling.x.tile * layout.taps());
}

template <class T, class C>
void run_step(const IntegratedConvGrad& problem, const Tiling& tiling, int64_t number,
              Workspace<C>& space, bool is_last_step) {
  const ConvLayout& layout = problem.layout;
  const Panels<C>& panels = space.panels;
  const Step step(tiling, number);
  const auto load = [&](const Input& input, Vec<C>* src, Vec<C>* dest) {
    panels.load(src, step, src_planes(layout, input.as<T>()), Extent::kWithHalo);
    panels.load(dest, step, dest_planes(layout, input.as<T>()), Extent::kWithHalo);
  };
  load(problem.input, space.src, space.dest);
  panels.load(space.dout, step, out_planes(layout, problem.dout.as<T>()), Extent::kWithHalo);
  if (wants_prefetch(layout)) queue_prefetches<T>(problem, tiling, step, number, space);
  if (problem.has_mask) {
    load(problem.mask_input, space.mask_src, space.mask_dest);
    differentiate_window<true>(problem, tiling, step, space, is_last_step);
  } else {
    differentiate_window<false>(problem, tiling, step, space, is_last_step);
  }
  panels.store(space.dsrc, step, src_planes(layout, problem.dinput.as<T>()));
  panels.store(space.ddest, step, dest_planes(layout, problem.dinput.as<T>()));
}

template <class T>
void backward(const IntegratedConvGrad& problem) {
  using C = Compute<T>;
  const ConvLayout& layout = problem.layout;
  const Tiling tiling(layout, kLanes<T>, Pass::kBackward);
  const int64_t per_task = layout.taps() * Totals<C>::members_of(tiling);
  const Buffer<TapSums<double>> all_totals(tiling.tasks() * per_task);
  parallel_for(
      tiling.tasks(), tiling.cost(), [&] { return Workspace<C>(tiling, problem.has_mask); },
      [&](int64_t task, Workspace<C>& space) {
        space.totals.start(&all_totals[task * per_task]);
        const int64_t end = tiling.first_step(task + 1);
        for (int64_t number = tiling.first_step(task); number < end; ++number) {
          run_step<T>(problem, tiling, number, space, number + 1 == end);
        }
      });
  finish_weight_gradients<C>(problem, tiling, all_totals.data());
}

}  // namespace

void backward_by_patches(const IntegratedConvGrad& problem) {
  dispatch(FloatTypes{}, problem.input.type,
           [&](auto tag) { backward<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
