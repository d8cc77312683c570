#include "grid_sample/cpu/plan.h"

#include <algorithm>

#include "grid_sample/cpu/lanes.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {
namespace {

/// Expands per-axis values into per-tap values. For every tap of the stencil, x fastest, it folds
/// `of(axis, index)` over the axes with `combine` and calls `write(tap, result)`.
template <int kTaps, int kAxis, class Value, class Of, class Combine, class Write>
MS_OPS_INLINE void expand(int tap, Value outer, Of of, Combine combine, Write write) {
  const auto step = [&](int index) MS_OPS_LAMBDA {
    const Value value = combine(outer, of(kAxis, index));
    if constexpr (kAxis == 0) {
      write(tap * kTaps + index, value);
    } else {
      expand<kTaps, kAxis - 1>(tap * kTaps + index, value, of, combine, write);
    }
  };
  // Unrolling all 64 taps of a cubic volume would gain little and take long to compile.
  if constexpr (kTaps == kCubic && kAxis > 0) {
    MS_OPS_NO_UNROLL
    for (int index = 0; index < kTaps; ++index) step(index);
  } else {
    MS_OPS_UNROLL
    for (int index = 0; index < kTaps; ++index) step(index);
  }
}

/// The taps on every axis, for one vector of points.
template <class C, int kRank, int kTaps>
struct Stencil {
  using V = Vec<C>;
  using Offsets = typename Plan<C>::Offsets;

  AxisTaps<V, kTaps> axes[kRank];

  MS_OPS_INLINE Stencil(const C* points, const Geometry<C>& geometry) {
    V coordinates[kRank];
    load_components(points, coordinates);
    MS_OPS_UNROLL
    for (int axis = 0; axis < kRank; ++axis) {
      Axis<C> along = geometry.axes[axis];
      if (axis == 0) along.stride = 1;
      axes[axis] = locate<kTaps>(coordinates[axis], along, geometry.padding);
    }
  }

  MS_OPS_INLINE void write_offsets(Offsets* offsets) const {
    struct Partial {
      Offsets offset, outside;
    };
    expand<kTaps, kRank - 1>(
        0, Partial{},
        [&](int axis, int tap)
            MS_OPS_LAMBDA { return Partial{axes[axis].offset[tap], axes[axis].outside[tap]}; },
        [](Partial a, Partial b)
            MS_OPS_LAMBDA { return Partial{a.offset + b.offset, a.outside | b.outside}; },
        [&](int tap, Partial sum) MS_OPS_LAMBDA { offsets[tap] = sum.offset | sum.outside; });
  }

  /// Calls `write(tap, weight)` with `scale` times the tap's weight, differentiated
  /// `order_on(axis)` times along each axis.
  template <class OrderOn, class Write>
  MS_OPS_INLINE void compute_weights(V scale, OrderOn order_on, Write write) const {
    V weights[kRank][kTaps];
    MS_OPS_UNROLL
    for (int axis = 0; axis < kRank; ++axis) tap_weights(axes[axis], order_on(axis), weights[axis]);
    expand<kTaps, kRank - 1>(
        0, scale, [&](int axis, int tap) MS_OPS_LAMBDA { return weights[axis][tap]; },
        [](V a, V b) MS_OPS_LAMBDA { return a * b; }, write);
  }
};

/// The prefetch distance in pixels: one depth slice of a volume if the cache holds a few slices,
/// and otherwise enough whole rows to hide a cache miss.
template <class C>
size_t prefetch_distance_for(int rank, const Geometry<C>& geometry) {
  constexpr uint32_t kMinPixels = 128, kLargestSlice = 1 << 14;
  const bool by_slice = rank == 3 && geometry.axes[2].stride <= kLargestSlice;
  return round_up(kMinPixels, geometry.axes[by_slice ? 2 : rank > 1].stride);
}

}  // namespace

template <class C>
Plan<C>::Plan(const Sampling& sampling, bool by_coordinate)
    : sampling_(sampling), geometry_(sampling.geometry<C>()), by_coordinate_(by_coordinate),
      taps_(sampling.stencil_size()), sets_(by_coordinate ? sampling.rank : 1),
      chunk_(chunk_size(sampling)), pixels_ahead_(prefetch_distance_for(sampling.rank, geometry_)),
      offsets_(chunk_ / kLanes<C> * taps_), weights_(chunk_ / kLanes<C> * sets_ * taps_),
      fill_weights_(chunk_ / kLanes<C> * sets_),
      staged_((1 + sampling.direction_count) * chunk_ * sampling.rank) {
  dispatch_stencil<kNearest, kLinear, kCubic>(sampling, [&](auto rank, auto taps) {
    constexpr int kRank = rank, kTaps = taps;
    maker_ = &Plan::make_taps<kRank, kTaps, false>;
    if (by_coordinate) maker_ = &Plan::make_taps<kRank, kTaps, kTaps != kNearest>;
    if (sampling.direction_count > 0) maker_ = &Plan::make_derivative_taps<kRank, kTaps>;
    fill_maker_ = &Plan::make_fill_weights<kRank, kTaps>;
  });
}

template <class C>
void Plan<C>::make(int64_t sample, int64_t first, int64_t end) {
  points_ = static_cast<int>(min<int64_t>(end - first, chunk_));
  make_from(sample, first);
}

template <class C>
void Plan<C>::make_listed(int64_t sample, const int64_t* list, int count) {
  points_ = count;
  make_from(sample, list);
}

/// `points` is the first of consecutive points, or a list.
template <class C>
template <class Points>
void Plan<C>::make_from(int64_t sample, Points points) {
  const C* coordinates = read(sampling_.grid, 0, sample, points);
  for (int index = 0; index < sampling_.direction_count; ++index) {
    directions_[index] = read(sampling_.directions[index], 1 + index, sample, points);
  }
  (this->*maker_)(coordinates);
  if (has_fill()) {
    fill_ = static_cast<C>(*sampling_.fill.as<double>()[sample / sampling_.batch]);
    (this->*fill_maker_)(coordinates);
  }
  // Guess whether consecutive points move along an image row, from two pairs of them. The guess
  // only controls prefetching, so one close pair is enough.
  const uint32_t* lanes = lanes_of(*offsets(points_ / 2));
  const auto is_near_next = [&](int lane) { return lanes[lane + 1] - lanes[lane] <= 2; };
  follows_rows_ = is_near_next(0) || is_near_next(kLanes<C> - 2);
}

template <class C>
void Plan<C>::find_footprints(int64_t sample, int64_t first, Offsets* begins, Offsets* ends) {
  points_ = static_cast<int>(min<int64_t>(sampling_.points - first, chunk_));
  const C* coordinates = read(sampling_.grid, 0, sample, first);
  dispatch_value<1, 2, 3>(sampling_.rank, [&](auto rank) {
    footprints_of<decltype(rank)::value>(coordinates, begins, ends);
  });
}

/// Returns a chunk of the grid or of a direction, in the compute type and padded to whole vectors
/// of points. It is copied to `staged_` if it cannot be read in place.
template <class C>
template <class Points>
const C* Plan<C>::read(const Input& source, int slot, int64_t sample, Points points) {
  const int rank = sampling_.rank, count = points_ * rank;
  const C* result = nullptr;
  dispatch_stored<C>(source.type, [&](auto tag) {
    using G = TypeOf<decltype(tag)>;
    const G* from = sample_data<G>(source, sampling_, sample, sampling_.points * rank);
    C* to = &staged_[slot * chunk_ * rank];
    if constexpr (std::is_pointer_v<Points>) {
      for (int axis = 0; axis < rank; ++axis) {
        for (int i = 0; i < points_; ++i)
          to[i * rank + axis] = widen(from[points[i] * rank + axis]);
      }
    } else {
      from += points * rank;
      if constexpr (std::is_same_v<G, C>) result = from;
      if (result && points_ % kLanes<C> == 0) return;
      for_each_vector<C>(0, count, [&](int64_t i, auto lanes) {
        prefetch<1>(from + i);
        store(to + i, load(from + i, lanes));
      });
    }
    // Pad with copies of the last point, so that the unused lanes touch no other pixels.
    for (int i = count; i < round_up(points_, kLanes<C>) * rank; ++i) to[i] = to[i - rank];
    result = to;
  });
  return result;
}

template <class C>
template <int kRank, int kTaps, bool kByCoordinate>
void Plan<C>::make_taps(const C* coordinates) {
  constexpr int kSize = power(kTaps, kRank);
  const Geometry<C> geometry = geometry_;
  Offsets* offsets = offsets_.data();
  Vec<C>* weights = weights_.data();
  for (int point = 0, end = points_; point < end; point += kLanes<C>, offsets += kSize) {
    const Stencil<C, kRank, kTaps> stencil(coordinates + point * kRank, geometry);
    prefetch<kRank>(coordinates + point * kRank);
    stencil.write_offsets(offsets);
    MS_OPS_UNROLL
    for (int set = 0; set < (kByCoordinate ? kRank : 1); ++set, weights += kSize) {
      stencil.compute_weights(
          splat<Vec<C>>(1), [&](int axis) MS_OPS_LAMBDA { return kByCoordinate && axis == set; },
          [&](int tap, Vec<C> weight) MS_OPS_LAMBDA { weights[tap] = weight; });
    }
  }
}

template <class C>
template <int kRank, int kTaps>
void Plan<C>::make_derivative_taps(const C* coordinates) {
  constexpr int kSize = power(kTaps, kRank);
  const int terms = sampling_.terms();
  for (int point = 0; point < points_; point += kLanes<C>) {
    const Stencil<C, kRank, kTaps> stencil(coordinates + point * kRank, geometry_);
    stencil.write_offsets(offsets(point));
    for (int number = 0; number < terms; ++number) {
      const auto term = derivative_term<kRank>(number, point);
      for (int set = 0; set < sets_; ++set) {
        Vec<C>* sums = weights(point) + set * kSize;
        stencil.compute_weights(
            term.scale,
            [&](int axis)
                MS_OPS_LAMBDA { return term.orders[axis] + (by_coordinate_ && axis == set); },
            [&](int tap, Vec<C> weight)
                MS_OPS_LAMBDA { sums[tap] = number == 0 ? weight : sums[tap] + weight; });
      }
    }
  }
}

template <class C>
template <int kRank, int kTaps>
void Plan<C>::make_fill_weights(const C* coordinates) {
  const int terms = sampling_.terms();
  for (int point = 0; point < points_; point += kLanes<C>) {
    Vec<C>* sums = fill_weights(point);
    std::fill_n(sums, sets_, Vec<C>{});
    // Most vectors of points lie well inside the image.
    Offsets highest{};
    for (int tap = 0; tap < taps_; ++tap) highest = max(highest, offsets(point)[tap]);
    if (!any_lane(highest == kOutside)) continue;
    const Stencil<C, kRank, kTaps> stencil(coordinates + point * kRank, geometry_);
    for (int number = 0; number < terms; ++number) {
      const auto term = derivative_term<kRank>(number, point);
      for (int set = 0; set < sets_; ++set) {
        sums[set] += term.scale * fill_weight(stencil.axes, [&](int axis) MS_OPS_LAMBDA {
                       return term.orders[axis] + (by_coordinate_ && axis == set);
                     });
      }
    }
  }
}

template <class C>
template <int kRank>
DerivativeTerm<Vec<C>, kRank> Plan<C>::derivative_term(int number, int point) const {
  return {number, sampling_.direction_count, [&](int direction, int axis) {
            Vec<C> components[kRank];
            load_components(directions_[direction] + point * kRank, components);
            return components[axis];
          }};
}

/// Locates the points on the outermost axis only, so the range is whole rows or depth slices.
template <class C>
template <int kRank>
void Plan<C>::footprints_of(const C* coordinates, Offsets* begins, Offsets* ends) const {
  const Axis<C> axis = geometry_.axes[kRank - 1];
  const Padding padding = geometry_.padding;
  const auto scan = [&](auto taps) {
    constexpr int kTaps = taps;
    for (int point = 0, count = points_; point < count; point += kLanes<C>) {
      prefetch<kRank>(coordinates + point * kRank);
      const auto found = locate<kTaps>(
          load_component<kRank, kRank - 1>(coordinates + point * kRank), axis, padding);
      Offsets begin = splat<Offsets>(kOutside), end{};
      MS_OPS_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        begin = min(begin, found.offset[tap] | found.outside[tap]);
        end = max(end, (found.offset[tap] + axis.stride) & ~found.outside[tap]);
      }
      *begins++ = begin, *ends++ = end;
    }
  };
  // The linear taps include the nearest pixel, so they cover nearest mode too.
  sampling_.taps == kCubic ? scan(Constant<kCubic>{}) : scan(Constant<kLinear>{});
}

template class Plan<float>;
template class Plan<double>;

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
