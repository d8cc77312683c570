// Chooses the selection algorithm by the medians' length, and implements the `cached` path.

#include "median/cpu/search.h"

namespace ms_ops::median::MS_OPS_ISA {
namespace {

enum class Algorithm { kNetwork, kCached, kSampled };

template <class Key>
Algorithm choose_algorithm(const MedianLayout& layout) {
  constexpr int64_t kMaxCachedKeys = (576 << 10) / sizeof(Key);
  const int64_t length = layout.length();
  const bool is_short = length <= kMaxNetworkLength<Key>;
  const bool fits_cache = (min_group_size<Key>(layout) + 1) * length <= kMaxCachedKeys;
  const Algorithm if_long = fits_cache ? Algorithm::kCached : Algorithm::kSampled;
  return choose_path(is_short ? Algorithm::kNetwork : if_long,
                     {{"network", is_short}, {"cached"}, {"sampled", length >= kMinSamples}});
}

template <class T>
void write_results(const Median& problem, Range results, const Positions& found) {
  const MedianLayout& layout = problem.layout;
  const int64_t step = layout.results.innermost().stride;
  T* values = problem.values.as<T>().data + results.first;
  const auto copy_values = [&](auto offset_of) MS_OPS_LAMBDA {
    for_each_run(layout.results, results, [&](int64_t first, int64_t offset, int64_t size) {
      const T* slice = problem.x.as<T>().data + offset;
      if (std::is_integral_v<T> || problem.rule.sides() == 1) {
#pragma GCC unroll 4
        for (int64_t i = first; i < first + size; ++i, slice += step) {
          values[i] = slice[offset_of(found.of[0][i])];
        }
        return;
      }
      for (int64_t i = first; i < first + size; ++i, slice += step) {
        values[i] = midpoint(slice[offset_of(found.of[0][i])], slice[offset_of(found.of[1][i])]);
      }
    });
  };
  if (layout.positions.count == 1) {
    copy_values([stride = layout.positions.innermost().stride](int64_t at) { return at * stride; });
  } else {
    copy_values([&](int64_t at) { return layout.positions.offset(at); });
  }
  memcpy(problem.indices.as<int64_t>().data + results.first, found.of[0],
         results.size * sizeof(int64_t));
}

/// The `cached` path: reads all keys of a median into the cache and selects from them there.
template <class Key>
void search_cached(const Search<Key>& search) {
  constexpr int64_t kRowBytes = 4 << 10, kColumnBytes = 256 << 10, kMaxColumns = 64;
  const MedianLayout& layout = search.layout;
  const KeyFormat& format = search.reader.format;
  const int64_t length = layout.length(), bytes = length * sizeof(Key);
  // The pitch is an odd number of cache lines, so that the rows of a transposed square fall in
  // different cache sets.
  constexpr int64_t kLine = 64 / sizeof(Key);
  const int64_t pitch = (ceil_div(length + kPadding<Key>, kLine) | 1) * kLine;
  const int64_t min_group = min_group_size<Key>(layout);
  const int64_t wanted =
      layout.in_rows() ? kRowBytes / bytes : min(kColumnBytes / bytes, kMaxColumns);
  const int64_t group = min(max(wanted / min_group * min_group, min_group), layout.results.size);
  search.for_each_group(
      group, (group + 1) * pitch * sizeof(Key), [&] { return Buffer<Key>((group + 1) * pitch); },
      [&](Range results, Positions& found, Buffer<Key>& buffer) {
        const bool has_nan =
            search.reader.read_by_result({results, {0, length}}, buffer.data(), pitch) &&
            format.has_nan();
        Key* scratch = &buffer[group * pitch];
        for (int64_t result = 0; result < results.size; ++result) {
          Key* keys = &buffer[result * pitch];
          pad(keys, length);
          const int64_t non_nan =
              has_nan ? count_below(keys, length, static_cast<Key>(format.top)) : length;
          const int64_t rank = search.rule.rank(0, non_nan, length);
          RankedKey<Key> element = select(keys, length, rank, scratch);
          found.of[0][result] = found.of[1][result] = find(keys, length, element);
          if (search.rule.rank(search.rule.sides() - 1, non_nan, length) == rank) continue;
          element = successor(keys, length, element);
          found.of[1][result] = find(keys, length, element);
        }
      });
}

}  // namespace

void run(const Median& problem) {
  const MedianLayout& layout = problem.layout;
  if (layout.results.size == 0) return;
  dispatch(AllTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using Key = KeyOf<T>;
    const Search<Key> search{layout, problem.rule,
                             TileReader<Key>(layout, problem.x.type).on(problem.x, 0), problem,
                             write_results<T>};
    switch (choose_algorithm<Key>(layout)) {
      case Algorithm::kNetwork:
        return search_short(search);
      case Algorithm::kCached:
        return search_cached(search);
      case Algorithm::kSampled:
        return search_long(search);
    }
  });
}

}  // namespace ms_ops::median::MS_OPS_ISA
