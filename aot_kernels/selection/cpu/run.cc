// Chooses the selection algorithm by the slices' length, and implements the `cached` path.

#include <algorithm>

#include "selection/cpu/search.h"

namespace ms_ops::selection::MS_OPS_ISA {
namespace {

enum class Algorithm { kNetwork, kCached, kSampled, kSorted };

template <class Key>
Algorithm choose_algorithm(const Selection& problem) {
  const Layout& layout = problem.layout;
  constexpr int64_t kMaxCachedKeys = (576 << 10) / sizeof(Key);
  const int64_t length = layout.length();
  // A network's lanes must all want the same ranks.
  const bool is_short = length <= kMaxNetworkLength<Key> && !problem.q_is_mapped;
  const bool fits_cache = (min_group_size<Key>(layout) + 1) * length <= kMaxCachedKeys;
  const Algorithm if_long = fits_cache ? Algorithm::kCached : Algorithm::kSampled;
  // A sort takes as long as about so many selections. A network has sorted already.
  const int64_t many = fits_cache ? 20 : 48;
  const bool can_sort = problem.statistics.reads_q && length <= UINT32_MAX;
  const bool sorts = can_sort && problem.statistics.count > many;
  return choose_path(is_short ? Algorithm::kNetwork
                     : sorts  ? Algorithm::kSorted
                              : if_long,
                     {{"network", is_short},
                      {"cached"},
                      {"sampled", length >= kMinSamples},
                      {"sorted", can_sort}});
}

/// For slices of one vmap item, which start at number `first` in `found`.
template <class T>
void write_item(const Selection& problem, Range results, int64_t number, const Positions& found,
                int64_t first) {
  const Layout& layout = problem.layout;
  const Statistic statistic = problem.statistic(results.first, number);
  const int64_t step = layout.results.innermost().stride;
  const int64_t output = problem.output_index(results.first, number);
  const int64_t *lower = found.index[0] + first,
                *upper = found.index[statistic.interpolation_points() - 1] + first,
                *non_nan = found.non_nan + first;
  T* values = problem.values.as<T>().data + output;
  const auto copy_values = [&](auto offset_of) MS_OPS_LAMBDA {
    for_each_run(layout.results, results, [&](int64_t done, int64_t offset, int64_t size) {
      const T* slice = problem.x.as<T>().data + offset;
      if (std::is_integral_v<T> ||
          (statistic.interpolation_points() == 1 && statistic.is_valid())) {
#pragma GCC unroll 4
        for (int64_t i = done; i < done + size; ++i, slice += step) {
          values[i] = slice[offset_of(lower[i])];
        }
      } else if constexpr (!std::is_integral_v<T>) {
        for (int64_t i = done; i < done + size; ++i, slice += step) {
          values[i] = statistic.value(slice[offset_of(lower[i])], slice[offset_of(upper[i])],
                                      problem.non_nan ? non_nan[i] : 0);
        }
      }
    });
  };
  if (layout.positions.count == 1) {
    copy_values([stride = layout.positions.innermost().stride](int64_t at) { return at * stride; });
  } else {
    copy_values([&](int64_t at) { return layout.positions.offset(at); });
  }
  std::copy_n(lower, results.size, problem.lower + output);
  if (!problem.upper) return;
  std::copy_n(upper, results.size, problem.upper + output);
  std::copy_n(non_nan, results.size, problem.non_nan + output);
}

template <class T>
void write_results(const Selection& problem, Range results, int64_t number,
                   const Positions& found) {
  // Otherwise the items' outputs follow one another.
  const bool by_item = problem.statistics.count > 1 || problem.q_is_mapped;
  for (int64_t first = results.first, end; first < results.end(); first = end) {
    end =
        by_item ? min(results.end(), round_up(first + 1, problem.results_per_item)) : results.end();
    write_item<T>(problem, {first, end - first}, number, found, first - results.first);
  }
}

/// The `cached` path: reads all keys of a slice into the cache and selects from them there.
template <class Key>
void search_cached(const Search<Key>& search) {
  constexpr int64_t kRowBytes = 4 << 10, kColumnBytes = 256 << 10, kMaxColumns = 64;
  const Layout& layout = search.layout;
  const KeyFormat& format = search.reader.format;
  const int64_t length = layout.length(), bytes = length * sizeof(Key);
  const int64_t pitch = odd_pitch<Key>(length);
  const int64_t min_group = min_group_size<Key>(layout);
  const int64_t preferred =
      layout.in_rows() ? min(kRowBytes / bytes, kMaxGroup) : min(kColumnBytes / bytes, kMaxColumns);
  const int64_t group = min(max(preferred / min_group * min_group, min_group), layout.results.size);
  struct State {
    Buffer<Key> keys;
    bool has_nan;
  };
  search.for_each_group(
      group, (group + 1) * pitch * sizeof(Key),
      [&] { return State{Buffer<Key>((group + 1) * pitch), false}; },
      [&](Range results, Range numbers, Positions* found, State& state) {
        if (numbers.first == 0) {
          state.has_nan =
              search.reader.read_by_result({results, {0, length}}, state.keys.data(), pitch) &&
              format.has_nan();
        }
        Key* scratch = &state.keys[group * pitch];
        for (int64_t result = 0; result < results.size; ++result) {
          Key* keys = &state.keys[result * pitch];
          pad(keys, length);
          const int64_t non_nan =
              state.has_nan ? count_below(keys, length, static_cast<Key>(format.top)) : length;
          for (int64_t i = 0; i < numbers.size; ++i) {
            const Statistic wanted =
                search.problem.statistic(results.first + result, numbers.first + i);
            const int64_t rank = wanted.rank(0, non_nan, length);
            RankedKey<Key> element = select(keys, length, rank, scratch);
            found[i].non_nan[result] = non_nan;
            found[i].index[0][result] = found[i].index[1][result] = find(keys, length, element);
            if (wanted.interpolation_points() == 1 || wanted.rank(1, non_nan, length) == rank)
              continue;
            element = successor(keys, length, element);
            found[i].index[1][result] = find(keys, length, element);
          }
        }
      });
}

void run_selection(const Selection& problem) {
  const Layout& layout = problem.layout;
  if (layout.results.size == 0 || problem.statistics.count == 0) return;
  dispatch(AllTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using Key = KeyOf<T>;
    const Search<Key> search{problem, layout,
                             TileReader<Key>(layout, problem.x.type).on(problem.x, 0),
                             write_results<T>};
    switch (choose_algorithm<Key>(problem)) {
      case Algorithm::kNetwork:
        return search_short(search);
      case Algorithm::kCached:
        return search_cached(search);
      case Algorithm::kSampled:
        return search_long(search);
      case Algorithm::kSorted:
        return search_sorted(search);
    }
  });
}

}  // namespace

void run(const Median& problem) { run_selection(problem); }
void run(const KthValue& problem) { run_selection(problem); }

void run(const Quantile& problem) {
  // Integers have no NaN to stand for a q that is out of range.
  const int64_t vmap_items = problem.q_is_mapped && problem.results_per_item
                                 ? problem.layout.results.size / problem.results_per_item
                                 : 1;
  for (int64_t i = 0; !is_float(problem.x.type) && i < vmap_items * problem.statistics.count; ++i) {
    const Statistic wanted =
        problem.statistics.of(i / problem.statistics.count, i % problem.statistics.count);
    require(wanted.is_valid(), "q must be from 0 to 1, got ", wanted.q);
  }
  run_selection(problem);
}

}  // namespace ms_ops::selection::MS_OPS_ISA
