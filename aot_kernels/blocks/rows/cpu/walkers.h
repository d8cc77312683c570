// The CPU's walkers of blocks/rows/slices.h. Mark a function that uses one MS_OPS_FLATTEN.
#pragma once

#include "blocks/rows/compensated_sum.h"
#include "blocks/rows/cpu/long_sum.h"
#include "blocks/rows/slices.h"
#include "common/core/operand.h"
#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"

/// Inlines all that a function calls, so that the lambdas of its loops leave no calls behind.
#define MS_OPS_FLATTEN __attribute__((flatten))

namespace ms_ops {
inline namespace MS_OPS_ISA {

/// The most elements of a tensor that stay in a core's cache while as many more are prefetched.
template <class T>
inline constexpr int64_t kMostCached = (256 << 10) / sizeof(T);

template <class Count>
struct At {
  int64_t position;
  Count lanes;
};

/// One slice whose elements are neighbours. C is the compute type.
template <class C>
struct Row {
  using V = Vec<C>;
  using Value = C;

  int64_t number, start, length;
  /// Null, or room for the row in whole vectors.
  C* memory = nullptr;

  MS_OPS_INLINE Row part(int64_t first, int64_t count) const {
    return {number, start + first, count};
  }

  template <class Body>
  MS_OPS_INLINE void for_each(Body body) const {
    for_each_vector<C>(0, length,
                       [&](int64_t i, auto lanes) { body(At<decltype(lanes)>{i, lanes}); });
  }

  template <int kCount, class Terms>
  MS_OPS_INLINE Several<C, kCount> sums(Terms terms) const {
    double totals[kCount] = {};
    constexpr int64_t kChunk = kTermsPerAccumulator * kLanes<C>;
    for (int64_t first = 0; first < length; first += kChunk) {
      V partial[kCount] = {};
      for_each_vector<C>(first, min(first + kChunk, length), [&](int64_t i, auto lanes) {
        const auto found = terms(At<decltype(lanes)>{i, lanes});
        MS_OPS_UNROLL
        for (int k = 0; k < kCount; ++k) partial[k] += padded(found.of[k], lanes, 0);
      });
      MS_OPS_UNROLL
      for (int k = 0; k < kCount; ++k) totals[k] += sum_lanes(partial[k]);
    }
    Several<C, kCount> rounded;
    MS_OPS_UNROLL
    for (int k = 0; k < kCount; ++k) rounded.of[k] = static_cast<C>(totals[k]);
    return rounded;
  }

  template <class Term>
  MS_OPS_INLINE C sum(Term term) const {
    return sums<1>([&](auto at) { return several(term(at)); }).of[0];
  }

  /// Passes over NaN.
  template <class Term>
  MS_OPS_INLINE C largest(Term term) const {
    // A comparison takes several cycles, so two chains of them run side by side.
    V one = splat<V>(-INFINITY), other = one;
    for_each([&](auto at) {
      one = max(one, padded(term(at), at.lanes, -INFINITY));
      std::swap(one, other);
    });
    return reduce_lanes(max(one, other), [](auto a, auto b) { return max(a, b); });
  }

  template <class T, class Count>
  MS_OPS_INLINE V read(const T* data, At<Count> at) const {
    return load(data + start + at.position, at.lanes);
  }
  template <class T, class Count>
  MS_OPS_INLINE void write(T* data, At<Count> at, V value) const {
    store(data + start + at.position, value, at.lanes);
  }
  template <class T, class Count>
  MS_OPS_INLINE V read_along(const T* vector, At<Count> at) const {
    return load(vector + at.position, at.lanes);
  }
  template <class Count>
  MS_OPS_INLINE MaskOf<V> positions(At<Count> at) const {
    return lane_numbers<MaskOf<V>>() + static_cast<Lane<MaskOf<V>>>(at.position);
  }

  template <class Count>
  MS_OPS_INLINE V remember(At<Count> at, V value) const {
    if (memory) store(memory + at.position, value);
    return value;
  }
  template <class Count, class Again>
  MS_OPS_INLINE V recall(At<Count> at, Again again) const {
    return memory ? load(memory + at.position) : again(at);
  }

  /// A later pass over a row finds it in the cache, and would leave the memory idle.
  template <class T, class Count>
  MS_OPS_INLINE void prefetch_next(const T* data, At<Count> at) const {
    const int64_t bytes = length * sizeof(T);
    prefetch(data + start + at.position,
             length <= kMostCached<T> ? max(bytes, kPrefetchBytes) : kPrefetchBytes);
  }

  template <class Get>
  MS_OPS_INLINE auto gather(Get get) const {
    return get(number);
  }
  template <class Put>
  MS_OPS_INLINE void scatter(C value, Put put) const {
    put(number, value);
  }

  /// Puts `filler` into the lanes past the row's end.
  static MS_OPS_INLINE V padded(V value, Whole, C) { return value; }
  static MS_OPS_INLINE V padded(V value, int lanes, C filler) {
    return lane_numbers<MaskOf<V>>() < lanes ? value : splat<V>(filler);
  }
};

/// Neighbouring slices whose elements are `stride` apart, one in each lane.
template <class C>
struct Columns {
  using V = Vec<C>;
  using Value = V;

  int64_t number, start, length, stride;
  int lanes;
  /// Null, or room for `length` vectors.
  C* memory = nullptr;
  /// If there is a `copy` of these slices of the tensor `copied`, it is read in their place.
  const void* copied = nullptr;
  const C* copy = nullptr;
  /// `prefetch_next` starts at `next_copied` in `copied` and at `next` in other tensors.
  int64_t next_copied = 0, next = start + 2 * kLanes<C>, next_stride = stride;
  /// From the number of one lane's slice to that of the next.
  int64_t number_step = 1;

  template <class Body>
  MS_OPS_INLINE void for_each(Body body) const {
    for (int64_t i = 0; i < length; ++i) body(i);
  }

  template <int kCount, class Terms>
  MS_OPS_INLINE Several<V, kCount> sums(Terms terms) const {
    CompensatedSum<V> partial[kCount];
    // A few terms cannot drift, and a plain sum has a quarter of the latency.
    constexpr int64_t kFewTerms = 8;
    for (int64_t first = 0; first < length; first += kFewTerms) {
      V few[kCount] = {};
      for (int64_t at = first; at < min(first + kFewTerms, length); ++at) {
        const auto found = terms(at);
        MS_OPS_UNROLL
        for (int k = 0; k < kCount; ++k) few[k] += found.of[k];
      }
      MS_OPS_UNROLL
      for (int k = 0; k < kCount; ++k) {
        if (first == 0) {
          partial[k] = {few[k]};
        } else {
          partial[k].add(few[k]);
        }
      }
    }
    Several<V, kCount> totals;
    MS_OPS_UNROLL
    for (int k = 0; k < kCount; ++k) totals.of[k] = partial[k].total();
    return totals;
  }

  template <class Term>
  MS_OPS_INLINE V sum(Term term) const {
    return sums<1>([&](int64_t at) { return several(term(at)); }).of[0];
  }

  template <class Term>
  MS_OPS_INLINE V largest(Term term) const {
    V top = splat<V>(-INFINITY);
    for_each([&](int64_t at) { top = max(top, term(at)); });
    return top;
  }

  template <class T>
  MS_OPS_INLINE V read(const T* data, int64_t at) const {
    if (data == copied) return load(copy + at * kLanes<C>);
    const T* from = data + start + at * stride;
    return lanes == kLanes<C> ? load(from) : load(from, lanes);
  }
  template <class T>
  MS_OPS_INLINE void write(T* data, int64_t at, V value) const {
    T* to = data + start + at * stride;
    lanes == kLanes<C> ? store(to, value) : store(to, value, lanes);
  }
  MS_OPS_INLINE V read_along(const C* vector, int64_t at) const { return splat<V>(vector[at]); }
  MS_OPS_INLINE MaskOf<V> positions(int64_t at) const { return splat<MaskOf<V>>(at); }

  MS_OPS_INLINE V remember(int64_t at, V value) const {
    if (memory) store(memory + at * kLanes<C>, value);
    return value;
  }
  template <class Again>
  MS_OPS_INLINE V recall(int64_t at, Again again) const {
    return memory ? load(memory + at * kLanes<C>) : again(at);
  }
  template <class T>
  MS_OPS_INLINE void prefetch_next(const T* data, int64_t at) const {
    prefetch_line(data, ((data == copied ? next_copied : next) + at * next_stride) * sizeof(T));
  }

  template <class Get>
  MS_OPS_INLINE auto gather(Get get) const {
    decltype(get(number)) values[kLanes<C>] = {};
    for_each_lane([&](int lane, int64_t slice) { values[lane] = get(slice); });
    return load_raw<VecN<decltype(get(number)), kLanes<C>>>(values);
  }
  template <class Put>
  MS_OPS_INLINE void scatter(V value, Put put) const {
    for_each_lane([&](int lane, int64_t slice) { put(slice, value[lane]); });
  }

 private:
  /// The usual case has a loop of its own, which the compiler can vectorise.
  template <class Body>
  MS_OPS_INLINE void for_each_lane(Body body) const {
    if (lanes == kLanes<C> && number_step == 1) {
      for (int lane = 0; lane < kLanes<C>; ++lane) body(lane, number + lane);
    } else {
      for (int lane = 0; lane < lanes; ++lane) body(lane, number + lane * number_step);
    }
  }
};

/// Calls `body(vmap_item, number)` in parallel for `count` pieces of work in each item. Each has
/// `elements`, and `body` also gets what `make_state` made for its thread.
template <class MakeState, class Body>
void for_each_piece(int64_t vmap_items, int64_t count, int64_t elements, MakeState make_state,
                    Body body) {
  constexpr int64_t kElementsPerTask = 16 << 10, kCostPerElement = 16;
  const int64_t per_task = ceil_div(kElementsPerTask, max<int64_t>(elements, 16));
  const int64_t tasks = ceil_div(count, per_task);
  parallel_for(vmap_items * tasks, vmap_items * count * (elements + 16) * kCostPerElement,
               make_state, [&](int64_t task, auto& state) MS_OPS_FLATTEN {
                 const int64_t vmap_item = task / tasks, first = task % tasks * per_task;
                 for (int64_t i = first; i < min(first + per_task, count); ++i) {
                   body(vmap_item, i, state);
                 }
               });
}

/// Elements, for each thread.
inline constexpr int64_t kMostRemembered = 1 << 18;

/// Calls `body(vmap_item, row)` in parallel, for `rows` rows in each item.
template <class C, class Body>
void for_each_row(int64_t vmap_items, int64_t rows, int64_t length, Body body) {
  const bool remembers = length <= kMostRemembered;
  for_each_piece(
      vmap_items, rows, length,
      [&] { return Buffer<C>(remembers ? round_up(length, kLanes<C>) : 0); },
      [&](int64_t vmap_item, int64_t row, const Buffer<C>& memory) {
        body(vmap_item, Row<C>{row, row * length, length, remembers ? memory.data() : nullptr});
      });
}

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
