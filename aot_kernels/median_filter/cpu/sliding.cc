// The `sliding` path on the CPU: a task sorts one tile by radix, and slides along its lines.

#include "median_filter/sliding.h"

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "median_filter/cpu/paths.h"

namespace ms_ops::median_filter::MS_OPS_ISA {
namespace {

struct VectorLanes {
  static constexpr int kStep = kLanes<int32_t>, kGroup = 4 * kStep;

  /// Reads up to a vector past the end.
  static MS_OPS_INLINE int count_below(const int32_t* ordinals, int count, int pivot) {
    if (count == 1) return *ordinals < pivot;
    int found = 0;
    for (; count > kStep; count -= kStep, ordinals += kStep) {
      found += count_bits(mask_bits(load(ordinals) < pivot));
    }
    return found + count_bits(mask_bits(load(ordinals) < pivot) & ((1u << count) - 1));
  }

  template <class Test>
  static MS_OPS_INLINE uint64_t members(const uint32_t* places, Test test) {
    uint64_t mask = 0;
    MS_OPS_UNROLL
    for (int i = 0; i < kGroup; i += kStep) mask |= mask_bits(test(load(places + i)) == 0) << i;
    return mask;
  }

  static MS_OPS_INLINE int count_bits(uint64_t mask) { return __builtin_popcountll(mask); }

  static MS_OPS_INLINE int nth_bit(uint64_t mask, int n) {
#ifdef __BMI2__
    mask = _pdep_u64(uint64_t{1} << n, mask);
#else
    for (; n > 0; --n) mask &= mask - 1;
#endif
    return __builtin_ctzll(mask);
  }
};

template <class Bits>
class TileFilter {
 public:
  TileFilter(const Problem& problem, const Rows<Bits>& rows, const Tiling& tiling)
      : problem_(problem), rows_(rows), tiling_(tiling), size_(tiling.padded.volume()),
        pitch_(round_up(size_ + 1, VectorLanes::kGroup)), keys_(2 * pitch_), places_(2 * pitch_),
        ordinals_(size_ + VectorLanes::kStep) {
    std::fill_n(places_.data(), 2 * pitch_, kNowhere);
    std::fill_n(&ordinals_[size_], VectorLanes::kStep, 0);
  }

  void run(const Tile& tile, bool wants_sources) {
    const Filter& filter = problem_.filter;
    const bool has_nan = read(tile);
    const int half = sort();
    const Bits* keys = &keys_[half];
    const uint32_t* places = &places_[half];
    for (int i = 0; i < size_; ++i) ordinals_[tiling_.index(tiling_.coordinates(places[i]))] = i;
    const auto non_nan =
        has_nan ? std::lower_bound(keys, keys + size_, kHighest<Bits>) - keys : size_;

    SlidingWindow<VectorLanes> window(tiling_,
                                      {places, ordinals_.data(), static_cast<int>(non_nan)});
    const Lines lines(tiling_, tile, tiling_.tile[tiling_.slide_axis]);
    for (int line = 0; line < lines.counts.volume(); ++line) {
      lines.slide(line, window, [&](const Extent& at, int ordinal) MS_OPS_LAMBDA {
        const int64_t output = tile.output(filter, at);
        if (wants_sources) {
          problem_.out.as<int64_t>().data[output] =
              tile.source(filter, tiling_.coordinates(places[ordinal]));
        } else {
          problem_.out.as<Bits>().data[output] =
              static_cast<Bits>(rows_.format.bits(KeyOf<Bits>{keys[ordinal]}));
        }
      });
    }
  }

 private:
  bool read(const Tile& tile) {
    const Bits* plane = problem_.filter.plane_of<Bits>(problem_.first, tile.plane);
    const int width = tiling_.padded[kWidth];
    bool has_nan = false;
    for (int z = 0, first = 0; z < tiling_.padded[kDepth]; ++z) {
      for (int y = 0; y < tiling_.padded[kHeight]; ++y, first += width) {
        has_nan |= rows_.read_padded(plane, tile.origin[kDepth] + z, tile.origin[kHeight] + y,
                                     tile.origin[kWidth], width, &keys_[first]);
        const uint32_t start = tiling_.place({{z, y, 0}});
        for (int x = 0; x < width; ++x) places_[first + x] = start + x;
      }
    }
    return has_nan;
  }

  /// Byte by byte from the lowest, between the two halves of the buffers. Returns where the half
  /// with the result starts.
  int sort() {
    constexpr int kBytes = sizeof(Bits), kDigits = 256;
    const auto digit = [](Bits key, int byte) {
      return static_cast<uint8_t>((key ^ kLowest<Bits>) >> 8 * byte);
    };
    const int size = size_;
    int counts[kBytes][kDigits] = {};
    for (int i = 0; i < size; ++i) {
      const Bits key = keys_[i];
      MS_OPS_UNROLL
      for (int byte = 0; byte < kBytes; ++byte) ++counts[byte][digit(key, byte)];
    }
    int from = 0, to = pitch_;
    for (int byte = 0; byte < kBytes; ++byte) {
      int* next = counts[byte];
      if (next[digit(keys_[from], byte)] == size) continue;
      for (int value = 0, start = 0; value < kDigits; ++value)
        start += std::exchange(next[value], start);
      const Bits* keys = &keys_[from];
      const uint32_t* places = &places_[from];
      Bits* moved_keys = &keys_[to];
      uint32_t* moved_places = &places_[to];
      for (int i = 0; i < size; ++i) {
        const Bits key = keys[i];
        const int at = next[digit(key, byte)]++;
        moved_keys[at] = key;
        moved_places[at] = places[i];
      }
      std::swap(from, to);
    }
    return from;
  }

  const Problem& problem_;
  const Rows<Bits>& rows_;
  const Tiling& tiling_;
  const int size_, pitch_;
  Buffer<Bits> keys_;
  Buffer<uint32_t> places_;
  Buffer<int32_t> ordinals_;
};

}  // namespace

template <class Bits>
void filter_by_sliding(const Problem& problem, const Rows<Bits>& rows, bool wants_sources) {
  // A larger tile sorts less padding for each pixel, but the walk between medians passes more
  // pixels that are outside the window.
  constexpr int kFewestPixels = 1024, kPixelsInCache = 1 << 17, kCostPerPixel = 2000;
  const Filter& filter = problem.filter;
  const int area = filter.window.volume();
  const Tiling tiling(filter, max(clamp(8 * area, kFewestPixels, kPixelsInCache), 4 * area));
  parallel_for(
      tiling.tiles.count(), filter.elements() * kCostPerPixel,
      [&] { return TileFilter<Bits>(problem, rows, tiling); },
      [&](int64_t task, TileFilter<Bits>& state) {
        state.run(Tile{tiling.tiles[task]}, wants_sources);
      });
}

template void filter_by_sliding(const Problem&, const Rows<int8_t>&, bool);
template void filter_by_sliding(const Problem&, const Rows<int16_t>&, bool);
template void filter_by_sliding(const Problem&, const Rows<int32_t>&, bool);
template void filter_by_sliding(const Problem&, const Rows<int64_t>&, bool);

}  // namespace ms_ops::median_filter::MS_OPS_ISA
