// The two ways to read an image through a plan. Both call `use(channel, set, values)` with the
// weighted sums of one vector of points, for each channel and each of kSets sets of weights.
#pragma once

#include "grid_sample/cpu_lanes.h"
#include "grid_sample/cpu_plan.h"

namespace ms_ops::MS_OPS_ISA {

/// Reads the image as it is, with a load for each lane. Gather instructions are no faster, and
/// these loads fetch two neighbouring taps at once.
template <class T>
struct PlanarReader {
  using C = Compute<T>;
  using V = Vec<T>;
  using Offsets = typename Plan<C>::Offsets;
  static constexpr int kCount = kLanes<T>;

  Planes<const T> planes;
  C fill;

  template <int kSets, class Use>
  MS_OPS_INLINE void read(const Plan<C>& plan, int point, Use use) const {
    const int taps = plan.taps();
    Offsets* offsets = plan.offsets(point);
    const V* weights = plan.weights(point);
    const auto for_each_channel = [&](auto add_taps) MS_OPS_LAMBDA {
      for (int channel = 0; channel < planes.count; ++channel) {
        V sums[kSets] = {};
        add_taps(planes[channel], [&](int tap, V values) MS_OPS_LAMBDA {
          MS_OPS_UNROLL
          for (int set = 0; set < kSets; ++set) {
            sums[set] = mul_add(weights[set * taps + tap], values, sums[set]);
          }
        });
        MS_OPS_UNROLL
        for (int set = 0; set < kSets; ++set) use(channel, set, sums[set]);
      }
    };

    if (are_pairs(offsets, taps)) {
      return for_each_channel([&](const T* plane, auto add) MS_OPS_LAMBDA {
        for (int tap = 0; tap < taps; tap += 2) {
          V left, right;
          load_pairs(plane, lanes_of(offsets[tap]), left, right);
          add(tap, left), add(tap + 1, right);
        }
      });
    }
    MaskOf<V> outside[power(kCubic, kMaxSpatialRank)];
    for (int tap = 0; tap < taps; ++tap) {
      outside[tap] = __builtin_convertvector(offsets[tap] == kOutside, MaskOf<V>);
      offsets[tap] = offsets[tap] == kOutside ? Offsets{} : offsets[tap];
    }
    for_each_channel([&](const T* plane, auto add) MS_OPS_LAMBDA {
      for (int tap = 0; tap < taps; ++tap) {
        const V values = load_singles(plane, lanes_of(offsets[tap]));
        add(tap, outside[tap] < 0 ? splat<V>(fill) : values);
      }
    });
  }

 private:
  static MS_OPS_INLINE const uint32_t* lanes_of(const Offsets& offsets) {
    return reinterpret_cast<const uint32_t*>(&offsets);
  }

  /// Whether every odd tap lies just after the tap before it, and all are inside the image.
  static MS_OPS_INLINE bool are_pairs(const Offsets* offsets, int taps) {
    if (taps == 1) return false;
    Offsets apart{};
    for (int tap = 0; tap < taps; tap += 2) {
      // Unlike a sum, this does not wrap from kOutside to 0.
      apart |= (greater(offsets[tap + 1], offsets[tap]) - offsets[tap]) ^ 1;
    }
    return !any_lane(apart != 0);
  }

  /// Lane i is the Word at `plane[offsets[Source::of(i)]]`.
  template <class Word, class Source, int... kLane>
  static MS_OPS_INLINE auto load_words(const T* plane, const uint32_t* offsets,
                                       std::integer_sequence<int, kLane...>) {
    return VecN<Word, sizeof...(kLane)>{load_raw<Word>(plane + offsets[Source::of(kLane)])...};
  }

  using InOrder = Strided<kCount, 1, 0>;
  using AllLanes = std::make_integer_sequence<int, kCount>;

  static MS_OPS_INLINE V load_singles(const T* plane, const uint32_t* offsets) {
    if constexpr (kIsHalf<T>) {
      return widen_bits<T>(load_words<uint16_t, InOrder>(plane, offsets, AllLanes{}));
    } else {
      return load_words<T, InOrder>(plane, offsets, AllLanes{});
    }
  }

  /// The points whose pairs the first or second vector holds, in the order that lets the left and
  /// right pixels part without crossing 16 bytes.
  template <int kHalf>
  struct PairOrder {
    static constexpr int of(int pair) { return pair / 2 * 4 + 2 * kHalf + pair % 2; }
  };
  template <int kSide>
  struct SideOfPairs {
    static constexpr int of(int lane) {
      return lane / 2 % 2 * kCount + lane / 4 * 4 + lane % 2 * 2 + kSide;
    }
  };

  static MS_OPS_INLINE void load_pairs(const T* plane, const uint32_t* offsets, V& left, V& right) {
    if constexpr (std::is_same_v<T, float>) {
      constexpr std::make_integer_sequence<int, kCount / 2> kPairs;
      const auto a = bit_cast<V>(load_words<double, PairOrder<0>>(plane, offsets, kPairs));
      const auto b = bit_cast<V>(load_words<double, PairOrder<1>>(plane, offsets, kPairs));
      left = pick_lanes<SideOfPairs<0>>(a, b), right = pick_lanes<SideOfPairs<1>>(a, b);
    } else if constexpr (kIsHalf<T>) {
      const auto pairs = load_words<uint32_t, InOrder>(plane, offsets, AllLanes{});
      if constexpr (std::is_same_v<T, BFloat16>) {
        left = bit_cast<V>(pairs << 16), right = bit_cast<V>(pairs & 0xffff0000u);
      } else {
        struct Halves {
          HalfBits low, high;
        };
        const auto halves = bit_cast<Halves>(pairs);
        const V a = widen_bits<T>(halves.low), b = widen_bits<T>(halves.high);
        left = pick_lanes<Strided<kCount, 2, 0>>(a, b);
        right = pick_lanes<Strided<kCount, 2, 1>>(a, b);
      }
    } else {
      left = load_singles(plane, offsets), right = load_singles(plane + 1, offsets);
    }
  }
};

/// Reads a copy of the image in blocks of one vector of channels, so that a tap is one load from
/// one cache line. The cell after a block's last pixel holds the fill value.
template <class C>
struct InterleavedReader {
  using V = Vec<C>;
  using Offsets = typename Plan<C>::Offsets;
  static constexpr int kCount = kLanes<C>;

  static int64_t cells_per_block(int64_t pixels) { return round_up(pixels + 1, kCount); }

  const V* cells;
  int64_t pixels;
  int channels;

  template <int kSets, class Use>
  MS_OPS_INLINE void read(const Plan<C>& plan, int point, Use use) const {
    const int taps = plan.taps();
    Offsets* offsets = plan.offsets(point);
    for (int tap = 0; tap < taps; ++tap) {
      offsets[tap] = lesser(offsets[tap], splat<Offsets>(pixels));
    }
    const V* block = cells;
    for (int first = 0; first < channels; first += kCount, block += cells_per_block(pixels)) {
      MS_OPS_NO_UNROLL
      for (int set = 0; set < kSets; ++set) {
        const auto* offset = reinterpret_cast<const uint32_t*>(offsets);
        const auto* weight = reinterpret_cast<const C*>(plan.weights(point) + set * taps);
        V sums[kCount] = {};
        for (int tap = 0; tap < taps; ++tap, offset += kCount, weight += kCount) {
          MS_OPS_UNROLL
          for (int lane = 0; lane < kCount; ++lane) {
            sums[lane] = mul_add(splat<V>(weight[lane]), block[offset[lane]], sums[lane]);
          }
        }
        transpose_squares(sums);
        MS_OPS_UNROLL
        for (int lane = 0; lane < kCount; ++lane) {
          if (first + lane < channels) use(first + lane, set, sums[lane]);
        }
      }
    }
  }
};

}  // namespace ms_ops::MS_OPS_ISA
