// The gradient of `value`, for the rows of one head that a task owns.
#pragma once

#include "blocks/rows/compensated_sum.h"
#include "common/math/simd_lanes.h"
#include "deformable_attention/cpu/chunk.h"

namespace ms_ops::deformable_attention::MS_OPS_ISA {

/// The rows whose number ends in the `bits` binary digits of `number`. Every level has about as
/// many taps, whatever its size, so consecutive rows would not share the work evenly.
struct Share {
  int bits;
  uint32_t number;

  int64_t count() const { return int64_t{1} << bits; }
};

/// The corners of a chunk's samples that lie in one share of the rows.
template <class T>
class Taps {
  using Integers = MaskOf<Vec<T>>;
  using Integer = Lane<Integers>;

 public:
  MS_OPS_INLINE Taps(const Chunk<T>& chunk, Share share) {
    Vec<T> factors[kCorners];
    chunk.find_factors(factors);
    const Integers one = splat<Integers>(1);
    // Corner by corner, since the corners of one sample are often those of the next.
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner) {
      const auto rows = chunk.sample.rows[corner];
      const auto other_share = (rows & static_cast<uint32_t>(share.count() - 1)) ^ share.number;
      const auto left_out = __builtin_convertvector(
          rows == kOutside ? splat<decltype(other_share)>(1) : other_share, Integers);
      append_where_less(bit_cast<Integers>(factors[corner]), left_out, one, factors_ + count);
      const auto in_share = __builtin_convertvector(rows >> share.bits, Integers);
      count = append_where_less(in_share, left_out, one, rows_ + count) - rows_;
    }
  }

  /// Numbered within the share.
  MS_OPS_INLINE int64_t row(int64_t tap) const { return static_cast<uint32_t>(rows_[tap]); }
  MS_OPS_INLINE Compute<T> factor(int64_t tap) const { return bit_cast<Compute<T>>(factors_[tap]); }

  int64_t count = 0;

 private:
  Integer rows_[kCorners * kLanes<T>], factors_[kCorners * kLanes<T>];
};

/// The sums of one task's rows, side by side. A row that has taken many terms moves its sum into a
/// second one, and keeps only what that addition rounded away, so no sum drifts.
template <class T>
class RowSums {
  using C = Compute<T>;
  using V = Vec<T>;

 public:
  RowSums(int64_t rows, int64_t channels)
      : channels_(channels), pitch_(round_up(channels, kNarrowest)), recent_(rows * pitch_),
        settled_(rows * channels), terms_(rows) {
    std::fill_n(recent_.data(), rows * pitch_, C{});
    std::fill_n(terms_.data(), rows, 0);
  }

  /// Adds `dout` times its factor to the row of each tap.
  MS_OPS_INLINE void add(const Taps<T>& taps, const T* dout) {
    for_each_unrolled<T, 2>(0, channels_,
                            [&](int64_t channel, auto vectors, auto lanes) MS_OPS_LAMBDA {
                              constexpr int kVectors = decltype(vectors)::value;
                              V gradients[kVectors];
                              MS_OPS_UNROLL
                              for (int v = 0; v < kVectors; ++v)
                                gradients[v] = load(dout + channel + v * kLanes<T>, lanes);
                              if constexpr (std::is_same_v<decltype(lanes), Whole>) {
                                add_vectors(taps, channel, gradients);
                              } else {
                                add_rest(taps, channel, gradients[0]);
                              }
                            });
    uint8_t* const terms = terms_.data();
    for (int64_t i = 0, count = taps.count; i < count; ++i) {
      if (__builtin_expect(++terms[taps.row(i)] % kTermsBeforeSettling == 0, false))
        settle(taps.row(i));
    }
  }

  /// Leaves the row at zero for the next task.
  MS_OPS_INLINE void move_out(int64_t row, T* to) {
    const C* settled = &settled_[row * channels_];
    const int terms = std::exchange(terms_[row], 0);
    for_each_vector<T>(0, channels_, [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
      if (terms == 0) return store(to + i, V{}, lanes);
      const V sum = load(recent(row) + i, lanes);
      store(to + i, terms >= kTermsBeforeSettling ? sum + load(settled + i, lanes) : sum, lanes);
      store(recent(row) + i, V{}, lanes);
    });
  }

 private:
  static constexpr uint8_t kTermsBeforeSettling = kLongestNarrowSum / 2;
  /// Rows are padded to whole vectors of this many lanes.
  static constexpr int kNarrowest = 16 / sizeof(C);

  MS_OPS_INLINE C* recent(int64_t row) const { return &recent_[row * pitch_]; }

  template <class Vector, int kVectors>
  MS_OPS_INLINE void add_vectors(const Taps<T>& taps, int64_t channel,
                                 const Vector (&gradients)[kVectors]) const {
    C* const first_row = recent(0) + channel;
    const int64_t pitch = pitch_;
    for (int64_t i = 0, count = taps.count; i < count; ++i) {
      C* to = first_row + taps.row(i) * pitch;
      const Vector factor = splat<Vector>(taps.factor(i));
      MS_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v, to += sizeof(Vector) / sizeof(C))
        store_raw(to, mul_add(factor, gradients[v], load_raw<Vector>(to)));
    }
  }

  /// The end of a row, in ever narrower vectors. After a masked store, the next tap on that row or
  /// its neighbours would stall on store forwarding.
  template <class Vector>
  MS_OPS_INLINE void add_rest(const Taps<T>& taps, int64_t channel, Vector gradient) const {
    constexpr int kCount = sizeof(Vector) / sizeof(C);
    if (pitch_ - channel >= kCount) return add_vectors<Vector, 1>(taps, channel, {gradient});
    if constexpr (kCount > kNarrowest) {
      const auto halves = bit_cast<VectorHalves<Vector>>(gradient);
      add_rest(taps, channel, halves.low);
      if (pitch_ - channel > kCount / 2) add_rest(taps, channel + kCount / 2, halves.high);
    }
  }

  __attribute__((noinline)) void settle(int64_t row) {
    C* settled = &settled_[row * channels_];
    const bool has_settled = terms_[row] > kTermsBeforeSettling;
    terms_[row] = kTermsBeforeSettling;
    for_each_vector<T>(0, channels_, [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
      CompensatedSum<V> sum{has_settled ? load(settled + i, lanes) : V{}};
      sum.add(load(recent(row) + i, lanes));
      store(settled + i, sum.rounded, lanes);
      store(recent(row) + i, sum.lost, lanes);
    });
  }

  int64_t channels_, pitch_;
  Buffer<C> recent_, settled_;
  /// Below kTermsBeforeSettling, the row has never settled.
  Buffer<uint8_t> terms_;
};

}  // namespace ms_ops::deformable_attention::MS_OPS_ISA
