#include "grid_sample/cpu/across_samples.h"

#include <algorithm>

#include "common/cpu/parallel.h"
#include "grid_sample/cpu/plan.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {
namespace {

/// One point of a plan.
template <class C>
struct Point {
  const Plan<C>& plan;
  int index;
  int64_t vmap_item, sample, in_sample;

  MS_OPS_INLINE int lane() const { return static_cast<unsigned>(index) % kLanes<C>; }
  MS_OPS_INLINE uint32_t offset(int tap) const {
    return lanes_of(plan.offsets(index)[tap])[lane()];
  }
  MS_OPS_INLINE C weight(int tap, int set = 0) const {
    return reinterpret_cast<const C*>(plan.weights(index) + set * plan.taps() + tap)[lane()];
  }
  template <class T>
  MS_OPS_INLINE C read(const T* plane, int tap) const {
    return offset(tap) == kOutside ? 0 : widen(plane[offset(tap)]);
  }
  /// What the fill value adds, times `factor`.
  MS_OPS_INLINE C fill_term(int set, C factor) const {
    if (!plan.has_fill()) return -0.0;
    return weighted_fill<C>(plan.fill_weights(index)[set][lane()], factor * plan.fill()[0]);
  }

  /// Where its sample starts in a vmap item of a tensor with `size` elements in each channel.
  MS_OPS_INLINE int64_t start(const Sampling& sampling, int64_t size) const {
    return sample * sampling.channels * size;
  }
};

/// Calls `body(point)` for all points in order. A sample's points stay on one thread.
template <class C, class Body>
void for_each_point(const Sampling& sampling, bool by_coordinate, int64_t extra_cost, Body body) {
  constexpr int64_t kMostSamplesPerTask = 256, kTapsPerTask = 1 << 14, kCostPerTap = 64;
  Sampling joined = sampling;
  joined.points *= std::exchange(joined.batch, 1);
  const int64_t taps = sampling.points * sampling.stencil_size() * (sampling.channels + 1);
  const int64_t per_task = min(ceil_div(kTapsPerTask, taps), kMostSamplesPerTask);
  const int64_t tasks = ceil_div(sampling.batch, per_task);
  parallel_for(
      sampling.vmap_items * tasks, sampling.samples() * taps * kCostPerTap + extra_cost,
      [&] { return Plan<C>(joined, by_coordinate); },
      [&](int64_t task, Plan<C>& plan) {
        Point<C> point{plan, 0, task / tasks, task % tasks * per_task, 0};
        const int64_t end = min(point.sample + per_task, sampling.batch) * sampling.points;
        for (int64_t first = point.sample * sampling.points; first < end; first += plan.points()) {
          plan.make(point.vmap_item, first, end);
          for (point.index = 0; point.index < plan.points(); ++point.index) {
            body(std::as_const(point));
            if (++point.in_sample == sampling.points) point.in_sample = 0, ++point.sample;
          }
        }
      });
}

}  // namespace

bool choose_across_samples(const Sampling& sampling, bool can_store) {
  // Beyond kMostPoints, a pixel's gradient might have enough terms to drift.
  constexpr int64_t kMostPoints = 16, kManySamples = 8;
  const bool can_run = can_store && !sampling.shares_image && sampling.points <= kMostPoints;
  const bool is_faster = sampling.points <= (sampling.channels <= 4 ? 4 : 2);
  return choose_path(can_run && is_faster && sampling.batch >= kManySamples,
                     {{"by_sample"}, {"across_samples", can_run}});
}

void across_samples(const GridSample& problem) {
  const Sampling& sampling = problem.sampling;
  dispatch(FloatTypes{}, problem.out.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using C = Compute<T>;
    for_each_point<C>(sampling, false, 0, [&](const Point<C>& point) MS_OPS_LAMBDA {
      const T* plane =
          sampling.image.as<T>()[point.vmap_item] + point.start(sampling, sampling.pixels);
      T* out = problem.out.as<T>()[point.vmap_item] + point.start(sampling, sampling.points) +
               point.in_sample;
      for (int64_t channel = 0; channel < sampling.channels; ++channel, plane += sampling.pixels) {
        C sum = point.fill_term(0, 1);
        for (int tap = 0; tap < point.plan.taps(); ++tap)
          sum = mul_add(point.weight(tap), point.read(plane, tap), sum);
        out[channel * sampling.points] = narrow<T>(sum);
      }
    });
  });
}

/// As in grid_grad.cc, each tap counts by how much it differs from the first.
void across_samples(const GridSampleGridGrad& problem) {
  const Sampling& sampling = problem.sampling;
  dispatch(FloatTypes{}, problem.dout.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using C = Compute<T>;
    const bool has_half_grid = is_half(problem.dgrid.type);
    for_each_point<C>(sampling, true, 0, [&](const Point<C>& point) MS_OPS_LAMBDA {
      const T* plane =
          sampling.image.as<T>()[point.vmap_item] + point.start(sampling, sampling.pixels);
      const T* dout = problem.dout.as<T>()[point.vmap_item] +
                      point.start(sampling, sampling.points) + point.in_sample;
      double sums[kMaxSpatialRank] = {}, total = 0;
      for (int64_t channel = 0; channel < sampling.channels; ++channel, plane += sampling.pixels) {
        const C gradient = widen(dout[channel * sampling.points]), reference = point.read(plane, 0);
        total += gradient;
        for (int axis = 0; axis < sampling.rank; ++axis) {
          C slope = 0;
          for (int tap = 1; tap < point.plan.taps(); ++tap) {
            slope = mul_add(point.weight(tap, axis), point.read(plane, tap) - reference, slope);
          }
          sums[axis] += gradient * slope;
        }
      }
      const int64_t first = (point.sample * sampling.points + point.in_sample) * sampling.rank;
      const auto write = [&](auto stored) MS_OPS_LAMBDA {
        using G = TypeOf<decltype(stored)>;
        for (int axis = 0; axis < sampling.rank; ++axis) {
          const auto sum =
              static_cast<C>(sums[axis]) + point.fill_term(axis, static_cast<C>(total));
          problem.dgrid.as<G>()[point.vmap_item][first + axis] = narrow<G>(sum);
        }
      };
      has_half_grid ? dispatch_stored<C>(problem.dgrid.type, write) : write(Tag<C>{});
    });
  });
}

void across_samples(const GridSampleInputGrad& problem) {
  const Sampling& sampling = problem.sampling;
  dispatch(ComputeTypes{}, problem.dout.type, [&](auto tag) {
    using C = TypeOf<decltype(tag)>;
    const int64_t zeroed_bytes = sampling.vmap_items * problem.dimage.item_size * sizeof(C);
    for_each_point<C>(sampling, false, zeroed_bytes, [&](const Point<C>& point) MS_OPS_LAMBDA {
      C* plane = problem.dimage.as<C>()[point.vmap_item] + point.start(sampling, sampling.pixels);
      const C* dout = problem.dout.as<C>()[point.vmap_item] +
                      point.start(sampling, sampling.points) + point.in_sample;
      if (point.in_sample == 0) std::fill_n(plane, sampling.channels * sampling.pixels, C{});
      for (int tap = 0; tap < point.plan.taps(); ++tap) {
        if (point.offset(tap) == kOutside) continue;
        C* pixel = plane + point.offset(tap);
        const C weight = point.weight(tap);
        for (int64_t channel = 0; channel < sampling.channels; ++channel) {
          pixel[channel * sampling.pixels] += weight * dout[channel * sampling.points];
        }
      }
    });
  });
}

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
