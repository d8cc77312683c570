// Converts rows of pixels to keys, with their padding, and back.
#pragma once

#include <algorithm>

#include "common/cpu/streaming.h"
#include "median_filter/filter.h"

namespace ms_ops::median_filter::MS_OPS_ISA {

template <class Bits>
class Rows {
 public:
  template <class T>
  Rows(const Filter& filter, Tag<T>)
      : format(KeyFormat::of<T>()), filter_(filter), to_keys_(convert<T, true>),
        from_keys_(convert<T, false>) {}

  /// Reads `count` keys of padded row (z, y), from padded column `x` on. Returns whether one is
  /// NaN.
  bool read_padded(const Bits* plane, int64_t z, int64_t y, int64_t x, int64_t count,
                   Bits* keys) const {
    const int64_t row = filter_.source_row(z, y), radius = filter_.window[kWidth] / 2;
    if (row == kNoSource) return std::fill_n(keys, count, zero()), false;
    const int64_t begin = clamp<int64_t>(radius - x, 0, count);
    const int64_t end = clamp<int64_t>(filter_.size[kWidth] + radius - x, begin, count);
    bool has_nan = begin < end && read(plane + row + x + begin - radius, end - begin, keys + begin);
    const auto pad = [&](int64_t i) {
      const int64_t column = filter_.source(kWidth, x + i);
      keys[i] = column == kNoSource
                    ? zero()
                    : static_cast<Bits>(format.key(KeyOf<Bits>{plane[row + column]}));
      has_nan |= keys[i] == format.top;
    };
    for (int64_t i = 0; i < begin; ++i) pad(i);
    for (int64_t i = end; i < count; ++i) pad(i);
    return has_nan && format.has_nan();
  }

  bool read(const Bits* pixels, int64_t count, Bits* keys) const {
    return to_keys_(pixels, count, keys);
  }
  void write(const Bits* keys, int64_t count, Bits* pixels) const {
    from_keys_(keys, count, pixels);
  }

  Bits zero() const { return static_cast<Bits>(format.key(KeyOf<Bits>{0})); }

  const KeyFormat format;

 private:
  template <class T, bool kToKeys>
  static bool convert(const Bits* from, int64_t count, Bits* to) {
    constexpr KeyFormat kFormat = KeyFormat::of<T>();
    Vec<Bits> largest{};
    const auto step = [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
      if (kToKeys) prefetch(from + i);
      const Vec<Bits> given = load(from + i, lanes);
      const Vec<Bits> converted = kToKeys ? kFormat.key(given) : kFormat.bits(given);
      largest = max(largest, converted);
      store(to + i, converted, lanes);
    };
    if (count < kLanes<Bits>) {
      step(0, static_cast<int>(count));
    } else {
      for (int64_t i = 0; i < count - kLanes<Bits>; i += kLanes<Bits>) step(i, Whole{});
      step(count - kLanes<Bits>, Whole{});
    }
    return kToKeys && kFormat.has_nan() &&
           any_lane(bit_cast<Vec<int32_t>>(largest == kHighest<Bits>) != 0);
  }

  const Filter& filter_;
  bool (*to_keys_)(const Bits*, int64_t, Bits*);
  bool (*from_keys_)(const Bits*, int64_t, Bits*);
};

}  // namespace ms_ops::median_filter::MS_OPS_ISA
