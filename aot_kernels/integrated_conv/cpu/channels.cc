// Both passes of the `channels` path, for images of half a vector at most. A vector holds the whole
// images of neighbouring channels, as they lie in memory, and a tap is a shuffle of its lanes.
//
// A group is the channels of one vector. A task is a block of groups and a range of samples.

#include <algorithm>

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "integrated_conv/cpu/backward.h"
#include "integrated_conv/cpu/forward.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

/// Moves pixels within each image of a vector, and fills up with zeros.
template <class V>
struct Shift {
  MaskOf<V> sources, is_inside;

  /// Pixel (y, x) gets pixel (y + dy, x + dx).
  Shift(const ConvLayout& layout, int64_t dy, int64_t dx) : sources{}, is_inside{} {
    const int64_t lanes = kLanes<Lane<V>> / layout.plane() * layout.plane();
    for (int lane = 0; lane < lanes; ++lane) {
      const int64_t y = lane % layout.plane() / layout.width + dy, x = lane % layout.width + dx;
      if (y < 0 || y >= layout.height || x < 0 || x >= layout.width) continue;
      sources[lane] = lane + dy * layout.width + dx;
      is_inside[lane] = -1;
    }
  }

  MS_OPS_INLINE V operator()(V pixels) const {
    return bit_cast<V>(bit_cast<MaskOf<V>>(__builtin_shuffle(pixels, sources)) & is_inside);
  }
};

template <class T>
class Tasks {
  using C = Compute<T>;
  using V = Vec<T>;

 public:
  struct Weights {
    V add, mul;
  };
  struct Task {
    int64_t vmap_item, first_channel, channels, first_sample, end_sample;
  };

  explicit Tasks(const ConvOperands& problem)
      : taps(static_cast<int>(problem.layout.taps())), group(kLanes<T> / problem.layout.plane()),
        groups(kBlockTaps / taps), blocks(ceil_div(problem.layout.channels, group * groups)),
        ranges(clamp<int64_t>(kTargetTasks / (problem.layout.vmap_items * blocks), 1,
                              ceil_div(problem.layout.batch, kFewestSamples))),
        problem_(problem), layout_(problem.layout), shifts_(2 * taps) {
    for (int tap = 0; tap < taps; ++tap) {
      const int64_t dy = tap / layout_.window_width - layout_.window_height / 2;
      const int64_t dx = tap % layout_.window_width - layout_.window_width / 2;
      shifts_[tap] = Shift<V>(layout_, dy, dx);
      shifts_[taps + tap] = Shift<V>(layout_, -dy, -dx);
    }
  }

  int64_t count() const { return layout_.vmap_items * blocks * ranges; }
  int64_t cost() const {
    return layout_.vmap_items * layout_.batch * ceil_div(layout_.channels, group) * (taps + 8) * 48;
  }
  const Shift<V>* to_outputs() const { return shifts_.data(); }
  const Shift<V>* to_sources() const { return &shifts_[taps]; }

  Task operator[](int64_t number) const {
    const int64_t range = number % ranges, first = number / ranges % blocks * group * groups;
    return {number / ranges / blocks, first, min(layout_.channels - first, group * groups),
            range * layout_.batch / ranges, (range + 1) * layout_.batch / ranges};
  }

  /// Fills in `weights[group * taps + tap]`, with each channel's in the lanes of its pixels.
  void read_weights(const Task& task, Weights* weights) const {
    const C *add = problem_.pos_add.as<C>()[task.vmap_item] + task.first_channel * taps,
            *mul = problem_.pos_mul.as<C>()[task.vmap_item] + task.first_channel * taps;
    std::fill_n(weights, groups * taps, Weights{});
    for (int64_t channel = 0; channel < task.channels; ++channel, add += taps, mul += taps) {
      Weights* own = weights + channel / group * taps;
      const int64_t first = channel % group * layout_.plane(), end = first + layout_.plane();
      for (int tap = 0; tap < taps; ++tap) {
        for (int64_t lane = first; lane < end; ++lane)
          own[tap].add[lane] = add[tap], own[tap].mul[lane] = mul[tap];
      }
    }
  }

  /// Calls `body(offset, lanes, first_tap)` for each group. The offset is from the task's first
  /// channel, and `first_tap` is the group's place among the weights.
  template <class Body>
  MS_OPS_INLINE void for_each_group(const Task& task, Body body) const {
    const int64_t size = task.channels * layout_.plane(), step = group * layout_.plane();
    for (int64_t offset = 0, first_tap = 0; offset < size; offset += step, first_tap += taps) {
      body(offset, static_cast<int>(min(step, size - offset)), first_tap);
    }
  }

  const int taps;
  const int64_t group, groups, blocks, ranges;

 private:
  /// A task should have enough samples to pay for reading its weights.
  static constexpr int64_t kTargetTasks = 32, kFewestSamples = 128;

  const ConvOperands& problem_;
  const ConvLayout& layout_;
  Buffer<Shift<V>> shifts_;
};

template <class T>
void forward(const IntegratedConv& problem) {
  using V = Vec<T>;
  const ConvLayout& layout = problem.layout;
  const Tasks<T> tasks(problem);
  parallel_for(tasks.count(), tasks.cost(), [&](int64_t number) {
    const auto task = tasks[number];
    typename Tasks<T>::Weights weights[kBlockTaps];
    tasks.read_weights(task, weights);
    const int taps = tasks.taps;
    const Shift<V>* shifts = tasks.to_outputs();
    for (int64_t sample = task.first_sample; sample < task.end_sample; ++sample) {
      const auto start = [&](const auto& planes) {
        return planes.at(task.vmap_item, sample, task.first_channel);
      };
      const T *src = start(src_planes(layout, problem.input.as<T>())),
              *dest = start(dest_planes(layout, problem.input.as<T>()));
      T* out = start(out_planes(layout, problem.out.as<T>()));
      tasks.for_each_group(task, [&](int64_t at, int lanes, int64_t first_tap) MS_OPS_LAMBDA {
        const V sources = load(src + at, lanes), dests = load(dest + at, lanes);
        V sum{};
        for (int tap = 0; tap < taps; ++tap) {
          const auto& own = weights[first_tap + tap];
          const V argument = tap_argument(shifts[tap](sources), dests, own.add);
          sum = add_tap<false>(argument, argument, own.mul, sum);
        }
        store(out + at, sum, lanes);
      });
    }
  });
}

template <class T>
void differentiate(const IntegratedConvGrad& problem, const Tasks<T>& tasks, int64_t number,
                   LaneTotals<Compute<T>>* totals) {
  using V = Vec<T>;
  const ConvLayout& layout = problem.layout;
  const auto task = tasks[number];
  typename Tasks<T>::Weights weights[kBlockTaps];
  tasks.read_weights(task, weights);
  const int taps = tasks.taps;
  const Shift<V>*to_outputs = tasks.to_outputs(), *to_sources = tasks.to_sources();
  TapSums<V> sums[kBlockTaps] = {};
  std::fill_n(totals, kBlockTaps, LaneTotals<Compute<T>>{});
  for (int64_t sample = task.first_sample; sample < task.end_sample; ++sample) {
    const auto start = [&](const auto& planes) {
      return planes.at(task.vmap_item, sample, task.first_channel);
    };
    const T *src = start(src_planes(layout, problem.input.as<T>())),
            *dest = start(dest_planes(layout, problem.input.as<T>())),
            *dout = start(out_planes(layout, problem.dout.as<T>()));
    T *dsrc = start(src_planes(layout, problem.dinput.as<T>())),
      *ddest = start(dest_planes(layout, problem.dinput.as<T>()));
    tasks.for_each_group(task, [&](int64_t at, int lanes, int64_t first_tap) MS_OPS_LAMBDA {
      const V sources = load(src + at, lanes), dests = load(dest + at, lanes),
              gradients = load(dout + at, lanes);
      V by_src{}, by_dest{};
      for (int tap = 0; tap < taps; ++tap) {
        const auto& own = weights[first_tap + tap];
        const V argument = tap_argument(to_outputs[tap](sources), dests, own.add);
        const ReluMask relu_mask(argument);
        sums[first_tap + tap].add(relu_mask, argument, gradients);
        const V term = relu_mask.add_weighted(gradients, own.mul, V{});
        by_dest += term;
        by_src += to_sources[tap](term);
      }
      store(dsrc + at, by_src, lanes);
      store(ddest + at, by_dest, lanes);
    });
    if ((sample + 1) % kPixelBlockVectors != 0 && sample + 1 < task.end_sample) continue;
    for (int i = 0; i < kBlockTaps; ++i) totals[i].add(std::exchange(sums[i], TapSums<V>{}));
  }
}

template <class T>
void backward(const IntegratedConvGrad& problem) {
  using C = Compute<T>;
  const ConvLayout& layout = problem.layout;
  const Tasks<T> tasks(problem);
  const Buffer<LaneTotals<C>> totals(tasks.count() * kBlockTaps);
  parallel_for(tasks.count(), 2 * tasks.cost(), [&](int64_t number) {
    differentiate(problem, tasks, number, &totals[number * kBlockTaps]);
  });
  parallel_for(tasks.count() / tasks.ranges, layout.all_channels() * layout.taps() * 256,
               [&](int64_t block) {
                 const auto task = tasks[block * tasks.ranges];
                 LaneTotals<C>* own = &totals[block * tasks.ranges * kBlockTaps];
                 for (int64_t i = kBlockTaps; i < tasks.ranges * kBlockTaps; ++i)
                   own[i % kBlockTaps] += own[i];
                 for (int64_t channel = 0; channel < task.channels; ++channel) {
                   const auto first = static_cast<int>(channel % tasks.group * layout.plane());
                   const auto end = static_cast<int>(first + layout.plane());
                   for (int tap = 0; tap < tasks.taps; ++tap) {
                     const LaneTotals<C>& sum = own[channel / tasks.group * tasks.taps + tap];
                     store_weight_gradients<C>(
                         problem, task.vmap_item, (task.first_channel + channel) * tasks.taps + tap,
                         {sum.dout.total(first, 1, end), sum.dmul.total(first, 1, end)});
                   }
                 }
               });
}

}  // namespace

void forward_by_channels(const IntegratedConv& problem) {
  dispatch(FloatTypes{}, problem.input.type,
           [&](auto tag) { forward<TypeOf<decltype(tag)>>(problem); });
}

void backward_by_channels(const IntegratedConvGrad& problem) {
  dispatch(FloatTypes{}, problem.input.type,
           [&](auto tag) { backward<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
