// The `sorted` path, for many quantiles of one slice: a stable radix sort of its keys, with their
// positions. Each quantile is then a lookup.

#include <numeric>

#include "common/cpu/streaming.h"
#include "selection/cpu/search.h"

namespace ms_ops::selection::MS_OPS_ISA {
namespace {

template <class Key>
struct Element {
  Key key;
  uint32_t position;
};

/// Sorts by one byte after another, from the lowest. Returns `from` or `spare`, whichever holds the
/// result.
template <class Key>
Element<Key>* radix_sort(Element<Key>* from, Element<Key>* spare, int64_t size) {
  const auto byte_of = [](Key key, unsigned byte) MS_OPS_LAMBDA {
    return static_cast<uint8_t>((key ^ kLowest<Key>) >> 8 * byte);
  };
  uint32_t counts[sizeof(Key)][256] = {};
  for (int64_t i = 0; i < size; ++i) {
    MS_OPS_UNROLL
    for (unsigned byte = 0; byte < sizeof(Key); ++byte) ++counts[byte][byte_of(from[i].key, byte)];
  }
  for (unsigned byte = 0; byte < sizeof(Key); ++byte) {
    uint32_t (&next)[256] = counts[byte];
    if (next[byte_of(from[0].key, byte)] == size) continue;
    std::exclusive_scan(next, next + 256, next, 0u);
    for (int64_t i = 0; i < size; ++i) {
      const Element<Key> element = from[i];
      Element<Key>* to = spare + next[byte_of(element.key, byte)]++;
      prefetch_line(to, 64);
      *to = element;
    }
    std::swap(from, spare);
  }
  return from;
}

/// A thread's sorted slice.
template <class Key>
class SortedSlice {
 public:
  explicit SortedSlice(int64_t length) : length_(length), elements_(2 * length) {}

  void sort(const TileReader<Key>& reader, int64_t result) {
    constexpr int64_t kKeysPerRead = 1024;
    Key keys[kKeysPerRead + kLanes<Key>];
    for (int64_t part = 0; part * kKeysPerRead < length_; ++part) {
      const Range positions = Range::part(part, kKeysPerRead, length_);
      reader.read({{result, 1}, positions}, keys, 1);
      for (int64_t i = 0, at = positions.first; i < positions.size; ++i, ++at) {
        elements_[at] = {keys[i], static_cast<uint32_t>(at)};
      }
    }
    sorted_ = radix_sort(elements_.data(), elements_.data() + length_, length_);
    non_nan_ = length_;
    while (reader.format.has_nan() && non_nan_ > 0 &&
           sorted_[non_nan_ - 1].key == reader.format.top)
      --non_nan_;
  }

  int64_t non_nan() const { return non_nan_; }
  int64_t position(const Statistic& wanted, int side) const {
    return sorted_[wanted.rank(side, non_nan_, length_)].position;
  }

 private:
  int64_t length_, non_nan_ = 0;
  Buffer<Element<Key>> elements_;
  const Element<Key>* sorted_ = nullptr;
};

/// Writes some quantiles of a slice.
template <class T>
void look_up(const Selection& problem, int64_t result, Range numbers,
             const SortedSlice<KeyOf<T>>& slice) {
  const T* x = problem.x.as<T>().data + problem.layout.results.offset(result);
  const auto element = [&](int64_t position) {
    return x[problem.layout.positions.offset(position)];
  };
  int64_t output = problem.output_index(result, numbers.first);
  for (int64_t number = numbers.first; number < numbers.end(); ++number) {
    const Statistic wanted = problem.statistic(result, number);
    const int64_t lower = slice.position(wanted, 0);
    const int64_t upper = wanted.interpolation_points() == 1 ? lower : slice.position(wanted, 1);
    T value = element(lower);
    if constexpr (!std::is_integral_v<T>)
      value = wanted.value(value, element(upper), slice.non_nan());
    problem.values.as<T>().data[output] = value;
    problem.lower[output] = lower;
    problem.upper[output] = upper;
    problem.non_nan[output] = slice.non_nan();
    output += problem.results_per_item;
  }
}

}  // namespace

template <class Key>
void search_sorted(const Search<Key>& search) {
  constexpr int64_t kLookupsPerTask = 4 << 10, kCostPerLookup = 256;
  const int64_t length = search.layout.length(), count = search.problem.statistics.count;
  // A single slice leaves the other threads free for its lookups.
  const int64_t shared_cost = search.layout.results.size == 1 ? count * kCostPerLookup : 0;
  search.share_groups(
      1, 2 * length * sizeof(Element<Key>), [&] { return SortedSlice<Key>(length); },
      [&](Range results, SortedSlice<Key>& slice) {
        slice.sort(search.reader, results.first);
        dispatch(AllTypes{}, search.problem.x.type, [&](auto tag) {
          using T = TypeOf<decltype(tag)>;
          if constexpr (std::is_same_v<KeyOf<T>, Key>) {
            parallel_for(ceil_div(count, kLookupsPerTask), shared_cost, [&](int64_t task) {
              look_up<T>(search.problem, results.first, Range::part(task, kLookupsPerTask, count),
                         slice);
            });
          }
        });
      });
}

template void search_sorted(const Search<int32_t>&);
template void search_sorted(const Search<int64_t>&);

}  // namespace ms_ops::selection::MS_OPS_ISA
