// The `planar` path reads the image in place, with one scalar load per lane. It is used for one
// channel, and when there are too few points to pay for an interleaved copy. Gather instructions
// are no faster, and a scalar load can fetch two neighbouring taps at once.
#pragma once

#include <algorithm>

#include "grid_sample/cpu/lanes.h"
#include "grid_sample/cpu/plan.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// Reads up to kMaxChannels channels. The variant for one channel keeps everything in registers.
template <class T, int kMaxChannels>
class PlanarReader {
  using C = Compute<T>;
  using V = Vec<T>;
  using Offsets = typename Plan<C>::Offsets;
  static constexpr int kCount = kLanes<T>;

 public:
  explicit PlanarReader(Planes<const T> planes)
      : planes_(planes), last_start_(static_cast<uint32_t>(planes.stride - 2)) {}

  /// Writes the interpolated value of every channel at the plan's points.
  void sample(const Plan<C>& plan, Planes<T> out) const {
    const PlanarReader reader = *this;
    const int taps = plan.taps();
    const Offsets* offsets = plan.offsets(0);
    const V* weights = plan.weights(0);
    if (kMaxChannels == 1) plan.prefetch_if_first(planes_[0]);
    for (int point = 0, end = plan.points(); point < end; point += kCount) {
      V sums[kMaxChannels];
      std::fill_n(sums, reader.channels(), plan.fill_term(point));
      if (taps == 1) {
        reader.read_padded_pair(offsets[0], splat<Offsets>(kOutside),
                                [&](int channel, V left, V)
                                    MS_OPS_LAMBDA { sums[channel] += weights[0] * left; });
      }
      for (int tap = 0; tap + 1 < taps; tap += 2) {
        reader.read_pair(offsets + tap, [&](int channel, V left, V right) MS_OPS_LAMBDA {
          sums[channel] += mul_add(weights[tap + 1], right, weights[tap] * left);
        });
      }
      for (int channel = 0; channel < reader.channels(); ++channel) {
        plan.prefetch_next_row(reader.planes_[channel], point);
        prefetch<1>(out[channel] + point, kChannelPrefetchBytes);
        store_up_to(out[channel] + point, sums[channel], end - point);
      }
      offsets += taps, weights += taps;
    }
  }

  /// Computes the dot products that the grid's gradient needs. Calls `use(point, dots)` for each
  /// vector of points; a reader that takes the channels in blocks calls it once per block.
  /// `dots(add)` then calls `add(tap, dot)`, where `dot` is the sum over channels of dout * (the
  /// tap's pixel - tap 0's pixel).
  template <class Use>
  MS_OPS_INLINE void correlate(const Plan<C>& plan, Planes<const T> dout, Use use) const {
    if (kMaxChannels == 1) plan.prefetch_if_first(planes_[0]);
    for (int point = 0, end = plan.points(); point < end; point += kCount) {
      const Offsets* offsets = plan.offsets(point);
      V gradients[kMaxChannels], references[kMaxChannels];
      for (int channel = 0; channel < channels(); ++channel) {
        plan.prefetch_next_row(planes_[channel], point);
        prefetch<1>(dout[channel] + point, kChannelPrefetchBytes);
        gradients[channel] = load_up_to(dout[channel] + point, end - point);
      }
      use(point, [&](auto add) MS_OPS_LAMBDA {
        for (int tap = 0; tap < plan.taps(); tap += 2) {
          V left_dot{}, right_dot{};
          read_pair(offsets + tap, [&](int channel, V left, V right) MS_OPS_LAMBDA {
            if (tap == 0) references[channel] = left;
            left_dot = mul_add(gradients[channel], left - references[channel], left_dot);
            right_dot = mul_add(gradients[channel], right - references[channel], right_dot);
          });
          add(tap, left_dot), add(tap + 1, right_dot);
        }
      });
    }
  }

 private:
  MS_OPS_INLINE int channels() const { return kMaxChannels == 1 ? 1 : planes_.count; }

  /// Calls `use(channel, left, right)` with the values of two taps that are neighbours along x.
  template <class Use>
  MS_OPS_INLINE void read_pair(const Offsets* taps, Use use) const {
    const Offsets &left = taps[0], &right = taps[1];
    const Offsets start = min(left, splat<Offsets>(last_start_));
    const bool is_inner_pair =
        planes_.stride > 1 && is_zero((left ^ start) | (right ^ (start + 1)));
    if (__builtin_expect(!is_inner_pair, false)) return read_padded_pair(left, right, use);
    // Read the offsets from the plan and not from `start`: loading lanes that were just stored
    // takes twice as long.
    for (int channel = 0; channel < channels(); ++channel) {
      const Pair pair = load_pairs(planes_[channel], lanes_of(left));
      use(channel, pair.left, pair.right);
    }
  }

  /// The general case of read_pair, where a tap may be outside the image or moved by the padding.
  template <class Use>
  MS_OPS_INLINE void read_padded_pair(Offsets left, Offsets right, Use use) const {
    const auto left_outside = left == kOutside, right_outside = right == kOutside;
    // One load fetches both taps, unless the padding separates them or the load would run outside
    // the channel.
    const Offsets start = min(min(left, right - 1), splat<Offsets>(last_start_));
    const Offsets mismatch =
        ((left_outside ? start : left) ^ start) | ((right_outside ? start : right - 1) ^ start);
    const bool one_load_suffices = planes_.stride > 1 && is_zero(mismatch);

    uint32_t starts[kCount];
    store_raw(starts, start);
    const auto zero_left = __builtin_convertvector(left_outside, MaskOf<V>);
    const auto zero_right = __builtin_convertvector(right_outside, MaskOf<V>);
    for (int channel = 0; channel < channels(); ++channel) {
      // Keeps `starts` in memory. The compiler would otherwise extract the lanes from a register,
      // which costs more than loading them.
      asm("" : "+m"(starts));
      Pair pair;
      if (__builtin_expect(one_load_suffices, true)) {
        pair = load_pairs(planes_[channel], starts);
      } else {
        pair = {load_singles(planes_[channel], left), load_singles(planes_[channel], right)};
      }
      use(channel, zero_left < 0 ? V{} : pair.left, zero_right < 0 ? V{} : pair.right);
    }
  }

  struct Pair {
    V left, right;
  };
  using InOrder = Strided<kCount, 1, 0>;
  using AllLanes = std::make_integer_sequence<int, kCount>;

  /// Lane i is the Word at `plane[offsets[Source::of(i)]]`.
  template <class Word, class Source, int... kLane>
  static MS_OPS_INLINE auto load_words(const T* plane, const uint32_t* offsets,
                                       std::integer_sequence<int, kLane...>) {
    // Unlike memcpy, this loads straight into a vector register.
    typedef Word Unaligned __attribute__((aligned(1), may_alias));
    return VecN<Word, sizeof...(kLane)>{
        *reinterpret_cast<const Unaligned*>(plane + offsets[Source::of(kLane)])...};
  }

  static __attribute__((noinline)) V load_singles(const T* plane, Offsets offsets) {
    uint32_t inside[kCount];
    store_raw(inside, offsets == kOutside ? Offsets{} : offsets);
    if constexpr (kIsHalf<T>) {
      return widen_bits<T>(load_words<uint16_t, InOrder>(plane, inside, AllLanes{}));
    } else {
      return load_words<T, InOrder>(plane, inside, AllLanes{});
    }
  }

  /// The order in which points' pixel pairs are loaded into the first (kHalf = 0) and second
  /// vector. It lets SideOfPairs separate left from right pixels without crossing 16-byte segments.
  template <int kHalf>
  struct PairOrder {
    static constexpr int of(int pair) { return pair / 2 * 4 + 2 * kHalf + pair % 2; }
  };

  static MS_OPS_INLINE Pair load_pairs(const T* plane, const uint32_t* offsets) {
    if constexpr (std::is_same_v<T, float>) {
      constexpr std::make_integer_sequence<int, kCount / 2> kPairs;
      const auto a = bit_cast<V>(load_words<double, PairOrder<0>>(plane, offsets, kPairs));
      const auto b = bit_cast<V>(load_words<double, PairOrder<1>>(plane, offsets, kPairs));
      return {pick_lanes<SideOfPairs<kCount, 0>>(a, b), pick_lanes<SideOfPairs<kCount, 1>>(a, b)};
    } else if constexpr (std::is_same_v<T, double>) {
      return {load_words<T, InOrder>(plane, offsets, AllLanes{}),
              load_words<T, InOrder>(plane + 1, offsets, AllLanes{})};
    } else {
      const auto pairs = load_words<uint32_t, InOrder>(plane, offsets, AllLanes{});
      if constexpr (std::is_same_v<T, BFloat16>) {
        return {bit_cast<V>(pairs << 16), bit_cast<V>(pairs & 0xffff0000u)};
      }
      struct Halves {
        HalfBits low, high;
      };
      const auto halves = bit_cast<Halves>(pairs);
      const V a = widen_bits<T>(halves.low), b = widen_bits<T>(halves.high);
      return {pick_lanes<Strided<kCount, 2, 0>>(a, b), pick_lanes<Strided<kCount, 2, 1>>(a, b)};
    }
  }

  Planes<const T> planes_;
  uint32_t last_start_;
};

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
