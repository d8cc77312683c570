// The steps of radix selection, for a team of threads that is a warp or a whole block: count the
// next digit of the keys that still match, and pick the digit that holds the rank.
#pragma once

#include "selection/cuda/search.cuh"

namespace ms_ops::selection::cuda {

/// A key moved into the unsigned range, so that its digits sort as it does.
template <class Bits>
using Code = std::make_unsigned_t<Bits>;

template <class Bits>
__device__ __forceinline__ Code<Bits> code_at(const Search<Bits>& search, const Bits* slice,
                                              int64_t position) {
  return search.key(slice[search.layout.positions.offset(position)]) ^ kLowest<Bits>;
}

/// The codes of `available` positions at most, from a multiple of the pack's size on.
template <class Bits>
__device__ __forceinline__ Pack<Code<Bits>> load_codes(const Search<Bits>& search,
                                                       const Bits* slice, int64_t position,
                                                       int available) {
  constexpr int kSize = kPackSize<Bits>;
  const AxisRuns& axes = search.layout.positions;
  const Bits* from = slice + axes.offset(position);
  const auto [run, stride] = axes.innermost();
  Pack<Bits> bits{};
  if (axes.count > 1 && position % run + kSize > run) {
    for (int at = 0; at < min(available, kSize); ++at) {
      const Bits element = slice[axes.offset(position + at)];
      MS_OPS_UNROLL
      for (int i = 0; i < kSize; ++i) bits.elements[i] = i == at ? element : bits.elements[i];
    }
  } else if (stride == 1) {
    bits = load_pack(from, available);
  } else {
    MS_OPS_UNROLL
    for (int i = 0; i < kSize; ++i) bits.elements[i] = i < available ? from[i * stride] : 0;
  }
  Pack<Code<Bits>> codes;
  MS_OPS_UNROLL
  for (int i = 0; i < kSize; ++i) codes.elements[i] = search.key(bits.elements[i]) ^ kLowest<Bits>;
  return codes;
}

/// The digits found so far, and the wanted rank among the keys that have them.
template <class Bits, class Count>
struct Prefix {
  Code<Bits> digits, mask;
  Count rank, non_nan;

  __device__ __forceinline__ bool matches(Code<Bits> code) const { return (code & mask) == digits; }
};

/// One statistic of one slice.
struct Target {
  int64_t result, number;
};

/// An element, ordered as a stable sort orders them.
template <class Bits, class Position>
struct Element {
  /// Wide enough for a shuffle.
  std::make_unsigned_t<KeyOf<Bits>> code;
  Position position;

  /// Comes after every real element.
  static __device__ __forceinline__ Element none() {
    return {kHighest<Code<Bits>>, kHighest<Position>};
  }
  __device__ __forceinline__ bool operator<(const Element& other) const {
    return code < other.code || (code == other.code && position < other.position);
  }
};

/// Whether the statistic also reads the element that follows the one at its lower rank.
template <class Bits>
__device__ __forceinline__ bool reads_successor(const Search<Bits>& search, const Target& target,
                                                int64_t non_nan) {
  if (search.statistics.interpolation_points() == 1) return false;
  const Statistic wanted = search.statistic(target.result, target.number);
  const int64_t length = search.layout.length();
  return wanted.rank(1, non_nan, length) != wanted.rank(0, non_nan, length);
}

/// Of some weighted entries laid end to end, the one that covers a rank, and the rank within it.
template <class Count>
struct Pick {
  int entry;
  Count rank, weight;
};

template <int kThreads>
struct Threads {
  static constexpr int kPerBlock = kBlockThreads / kThreads;
  /// Eight bins for each thread. One more counts the NaNs.
  static constexpr int kDigitBits = kThreads == kWarpSize ? 8 : 11, kBins = 1 << kDigitBits;
  template <class Bits>
  static constexpr int kPasses = ceil_div(8 * int{sizeof(Bits)}, kDigitBits);

  static __device__ __forceinline__ int number() { return threadIdx.x / kThreads; }
  static __device__ __forceinline__ int member() { return threadIdx.x % kThreads; }
  static __device__ __forceinline__ void synchronise() {
    if constexpr (kThreads == kWarpSize) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  /// The last digit may overlap the one before.
  template <class Bits>
  static __device__ __forceinline__ int shift(int pass) {
    return max(8 * int{sizeof(Bits)} - (pass + 1) * kDigitBits, 0);
  }

  /// Fills `bins` from the `size` codes that `load(position, available)` gives in packs.
  template <class Bits, class Count, class Load>
  static __device__ __forceinline__ void count_digits(const Prefix<Bits, Count>& prefix, int pass,
                                                      bool has_nan, int size, unsigned* bins,
                                                      Load load) {
    constexpr int kSize = kPackSize<Bits>;
    for (int bin = member(); bin <= kBins; bin += kThreads) bins[bin] = 0;
    synchronise();
    unsigned tops = 0;
    for (int position = member() * kSize; position < size; position += kThreads * kSize) {
      const Pack<Code<Bits>> codes = load(position, size - position);
      MS_OPS_UNROLL
      for (int i = 0; i < kSize; ++i) {
        const Code<Bits> code = codes.elements[i];
        if (position + i >= size || !prefix.matches(code)) continue;
        atomicAdd(&bins[(code >> shift<Bits>(pass)) % kBins], 1u);
        tops += code == kHighest<Code<Bits>>;
      }
    }
    if (has_nan && tops > 0) atomicAdd(&bins[kBins], tops);
    synchronise();
  }

  /// Extends `prefix` by the digit that `bins` put its rank in. The first pass also sets the rank.
  template <class Bits, class Count>
  static __device__ __forceinline__ Pick<Count> take_digit(const Search<Bits>& search,
                                                           const Target& target, int pass,
                                                           const Count* bins,
                                                           Prefix<Bits, Count>& prefix) {
    if (pass == 0) {
      const auto length = static_cast<Count>(search.layout.length());
      prefix.non_nan = length - bins[kBins];
      prefix.rank = search.statistic(target.result, target.number).rank(0, prefix.non_nan, length);
    }
    const Pick<Count> digit = pick(kBins, prefix.rank, [&](int bin) { return bins[bin]; });
    prefix.digits |= static_cast<Code<Bits>>(digit.entry) << shift<Bits>(pass);
    prefix.mask |= static_cast<Code<Bits>>(kBins - 1) << shift<Bits>(pass);
    prefix.rank = digit.rank;
    return digit;
  }

  /// Every thread adds up a slice of the entries, of odd length so that the slices start in
  /// different banks. The one whose slice covers `rank` then walks it.
  template <class Count, class Weight>
  static __device__ __forceinline__ Pick<Count> pick(int entries, Count rank, Weight weight) {
    __shared__ Pick<Count> picked[kPerBlock];
    const int slice = ceil_div(entries, kThreads) | 1;
    int entry = member() * slice;
    Count own = 0;
    for (int i = entry; i < min(entry + slice, entries); ++i) own += weight(i);
    const Count before = sum_before(own);
    if (before <= rank && rank - before < own) {
      for (rank -= before; rank >= weight(entry); ++entry) rank -= weight(entry);
      picked[number()] = {entry, rank, weight(entry)};
    }
    synchronise();
    const Pick<Count> result = picked[number()];
    synchronise();
    return result;
  }

  /// The first of the team's elements, for each of its threads.
  template <class Bits, class Position>
  static __device__ __forceinline__ Element<Bits, Position> least(Element<Bits, Position> own) {
    MS_OPS_UNROLL
    for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
      own = min(own, {__shfl_xor_sync(kAllLanes, own.code, distance),
                      __shfl_xor_sync(kAllLanes, own.position, distance)});
    }
    if constexpr (kThreads > kWarpSize) {
      __shared__ Element<Bits, Position> of_warps[kThreads / kWarpSize];
      __syncthreads();  // an earlier call may still be reading
      if (threadIdx.x % kWarpSize == 0) of_warps[threadIdx.x / kWarpSize] = own;
      __syncthreads();
      for (const auto& other : of_warps) own = min(own, other);
    }
    return own;
  }

  /// The element that a stable sort puts next after `before`, among `size` that `load` gives as for
  /// count_digits. That is one pass, where another selection would be several.
  template <class Bits, class Load>
  static __device__ __forceinline__ Element<Bits, int> successor(Element<Bits, int> before,
                                                                 int size, Load load) {
    constexpr int kSize = kPackSize<Bits>;
    auto next = Element<Bits, int>::none();
    for (int position = member() * kSize; position < size; position += kThreads * kSize) {
      const Pack<Code<Bits>> codes = load(position, size - position);
      MS_OPS_UNROLL
      for (int i = 0; i < kSize; ++i) {
        const Element<Bits, int> element{codes.elements[i], position + i};
        if (position + i < size && before < element) next = min(next, element);
      }
    }
    return least(next);
  }

  /// The sum of `own` over the members before this one.
  template <class Count>
  static __device__ __forceinline__ Count sum_before(Count own) {
    const int lane = threadIdx.x % kWarpSize;
    Count through = own;
    MS_OPS_UNROLL
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const Count earlier = __shfl_up_sync(kAllLanes, through, distance);
      if (lane >= distance) through += earlier;
    }
    if constexpr (kThreads > kWarpSize) {
      __shared__ Count warp_sums[kThreads / kWarpSize];
      const int warp = threadIdx.x / kWarpSize;
      if (lane == kWarpSize - 1) warp_sums[warp] = through;
      __syncthreads();
      for (int earlier = 0; earlier < warp; ++earlier) through += warp_sums[earlier];
    }
    return through - own;
  }
};

}  // namespace ms_ops::selection::cuda
