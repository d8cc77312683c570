// Medians too long for the cache, after Floyd and Rivest: two pivots from a sample almost surely
// enclose the median, so one pass that counts the keys below them and keeps the few between them is
// enough. Counts are kept by chunk, so finding the index reads only one chunk again.

#include <cmath>

#include "median/cpu/search.h"

namespace ms_ops::median::MS_OPS_ISA {
namespace {

constexpr int64_t kChunkKeys = 16 << 10;
/// How many positions are read at a time, so that their keys stay in the first-level cache.
constexpr int kRowStep = 1024, kColumnStep = 128;
/// The pivots lie this many standard deviations of the sample's median to either side of it.
constexpr double kMargin = 4;

/// What a pass found in one chunk of one median, or in all of them.
struct Counts {
  int64_t below = 0, at_low = 0, between = 0, at_high = 0, at_top = 0;
  /// Where the keys between the pivots went.
  int64_t kept_at = 0;

  void operator+=(const Counts& other) {
    below += other.below;
    at_low += other.at_low;
    between += other.between;
    at_high += other.at_high;
    at_top += other.at_top;
  }
};

/// The sizes for searching a group of medians.
struct Plan {
  int64_t group, chunk, chunks, step, samples, capacity;

  Plan(const MedianLayout& layout, int64_t group_size) : group(group_size) {
    const auto length = static_cast<double>(layout.length());
    chunk = kChunkKeys / group / kColumnStep * kColumnStep;
    chunks = ceil_div(layout.length(), chunk);
    step = layout.in_rows() ? kRowStep : kColumnStep;
    samples = clamp<int64_t>(std::cbrt(length * length) / 4, kLeastSamples, 1 << 18);
    capacity = static_cast<int64_t>(1.5 * kMargin * length / std::sqrt(samples));
  }
};

/// Low enough that the threads' buffers stay a fraction of the input.
template <class Key>
int64_t partition_cost(const Search<Key>& search, int64_t medians) {
  return 2 * medians * search.layout.length() * search.reader.element_bytes();
}

template <class Key>
class LongSearch {
  static constexpr int kMostColumns = 64 / sizeof(Key);
  static constexpr int kMostStep = kRowStep + kPadding<Key>;

 public:
  /// `shared` lets all threads work on each pass.
  LongSearch(const Search<Key>& search, const Plan& plan, bool shared)
      : search_(search), plan_(plan), length_(search.layout.length()),
        top_(static_cast<Key>(search.reader.format.top)), shared_(shared), pitch_(pitch_for(plan)),
        kept_((plan.group + 1) * pitch_), counts_(plan.group * plan.chunks) {}

  static int64_t bytes(const Plan& plan) {
    return ((plan.group + 1) * pitch_for(plan) + plan.group * (plan.chunk + kPadding<Key>)) *
               sizeof(Key) +
           plan.group * plan.chunks * sizeof(Counts);
  }

  void find_positions(Range results, Positions& found) {
    first_result_ = results.first;
    choose_pivots(results.size);
    partition({0, results.size});
    for (int64_t column = 0; column < results.size; ++column) {
      const int64_t numbers =
          length_ - (search_.reader.format.has_nan() ? total(column).at_top : 0);
      for (int side = 0; side < search_.rule.sides(); ++side) {
        const int64_t rank = search_.rule.rank(side, numbers, length_);
        found.of[side][column] = position_of(column, element_of_rank(column, rank));
      }
    }
  }

 private:
  /// low <= high < top
  struct alignas(64) Pivots {
    Key low, high;
    std::atomic<int64_t> kept;
  };

  static int64_t pitch_for(const Plan& plan) {
    return round_up(max(plan.capacity, plan.samples) + kPadding<Key>, kPadding<Key>);
  }
  Key* kept(int64_t column) const { return &kept_[column * pitch_]; }
  Key* spare() const { return kept(plan_.group); }
  Counts& counts_of(int64_t column, int64_t chunk) const {
    return counts_[column * plan_.chunks + chunk];
  }
  Counts total(int64_t column) const {
    Counts sum;
    for (int64_t chunk = 0; chunk < plan_.chunks; ++chunk) sum += counts_of(column, chunk);
    return sum;
  }

  void choose_pivots(int64_t columns) {
    constexpr int64_t kSamplesPerTask = 256, kCostOfMiss = 512;
    const int64_t stride = length_ / plan_.samples;
    parallel_for(ceil_div(plan_.samples, kSamplesPerTask),
                 shared_ ? plan_.samples * kCostOfMiss : 0, [&](int64_t task) {
                   const Range own = Range::part(task, kSamplesPerTask, plan_.samples);
                   Key line[kMostColumns + kLanes<Key>];
                   for (int64_t sample = own.first; sample < own.end(); ++sample) {
                     const Range position{sample_position(sample, stride), 1};
                     search_.reader.read({{first_result_, columns}, position}, line, 0);
                     for (int64_t i = 0; i < columns; ++i) kept(i)[sample] = line[i];
                   }
                 });
    for (int64_t column = 0; column < columns; ++column) {
      Key* samples = kept(column);
      pad(samples, plan_.samples);
      const int64_t numbers = search_.reader.format.has_nan()
                                  ? count_below(samples, plan_.samples, top_)
                                  : plan_.samples;
      const auto reach = static_cast<int64_t>(kMargin / 2 * std::sqrt(numbers)) + 1;
      const auto pivot = [&](int64_t rank) -> Key {
        if (rank < 0) return kLeast<Key>;
        if (rank >= numbers) return top_ - 1;
        return min<Key>(select(samples, plan_.samples, rank, spare()).key, top_ - 1);
      };
      pivots_[column].low = pivot(numbers / 2 - reach);
      pivots_[column].high = pivot(numbers / 2 + reach);
    }
  }

  /// The pass over memory.
  void partition(Range columns) {
    for (int64_t column = columns.first; column < columns.end(); ++column) pivots_[column].kept = 0;
    const int64_t pitch = plan_.chunk + kPadding<Key>;
    parallel_for(
        plan_.chunks, shared_ ? partition_cost(search_, columns.size) : 0,
        [&] { return Buffer<Key>(columns.size * pitch); },
        [&](int64_t chunk, Buffer<Key>& inside) {
          const Range positions = Range::part(chunk, plan_.chunk, length_);
          const int64_t step_pitch = plan_.step + kPadding<Key>;
          alignas(64) Key keys[max(kMostStep, kMostColumns * (kColumnStep + kPadding<Key>))];
          Partition running[kMostColumns] = {};
          for (int64_t i = 0; i < columns.size; ++i) running[i].end = &inside[i * pitch];
          for (int64_t first = positions.first; first < positions.end(); first += plan_.step) {
            const Range step{first, min(plan_.step, positions.end() - first)};
            const bool has_top = search_.reader.read_by_result(
                {{first_result_ + columns.first, columns.size}, step}, keys, step_pitch);
            for (int64_t i = 0; i < columns.size; ++i) {
              partition_keys(keys + i * step_pitch, step.size, has_top, pivots_[columns.first + i],
                             running[i]);
            }
          }
          for (int64_t i = 0; i < columns.size; ++i) {
            record(columns.first + i, chunk, &inside[i * pitch], running[i]);
          }
        });
  }

  /// What a chunk has given so far; `end` is that of the keys from one pivot to the other.
  struct Partition {
    Vec<Key> below;
    int64_t at_top;
    Key* end;
  };

  MS_OPS_INLINE void partition_keys(Key* keys, int64_t size, bool has_top, const Pivots& pivots,
                                    Partition& running) const {
    const KeyInterval<Key> interval(pivots.low, pivots.high);
    const Key low = pivots.low;
    auto [below, at_top, end] = running;
    pad(keys, size);
    for (int64_t i = 0; i < size; i += 2 * kLanes<Key>) {
      const Vec<Key> first = load(keys + i), second = load(keys + i + kLanes<Key>);
      below = count_where(count_where(below, first < low), second < low);
      end = interval.append_inside(second, interval.append_inside(first, end));
    }
    if (has_top) at_top += size - count_below(keys, size, top_);
    running = {below, at_top, end};
  }

  /// Keys equal to a pivot are only counted, so that few distinct values cannot fill the scratch.
  void record(int64_t column, int64_t chunk, Key* inside, const Partition& running) {
    Pivots& pivots = pivots_[column];
    const int64_t count = running.end - inside;
    Counts found;
    found.below = sum_lanes(running.below);
    found.at_top = running.at_top;
    pad(inside, count);
    found.at_low =
        pivots.low == pivots.high ? count : count_below<Key>(inside, count, pivots.low + 1);
    if (found.at_low < count)
      found.between = count_below(inside, count, pivots.high) - found.at_low;
    found.at_high = count - found.at_low - found.between;
    if (found.between > 0) {
      keep_between<Key>(inside, count, pivots.low + 1, pivots.high - 1, inside);
      found.kept_at = pivots.kept.fetch_add(found.between, std::memory_order_relaxed);
      if (found.kept_at + found.between <= plan_.capacity) {
        memcpy(kept(column) + found.kept_at, inside, found.between * sizeof(Key));
      }
    }
    counts_of(column, chunk) = found;
  }

  /// Where the sample misled, each further pass halves the range of keys that is left.
  Ranked<Key> element_of_rank(int64_t column, int64_t rank) {
    Pivots& pivots = pivots_[column];
    for (Key least = kLeast<Key>, most = top_ - 1;; partition({column, 1})) {
      const Counts all = total(column);
      const int64_t inner_rank = rank - all.below - all.at_low;
      if (rank >= length_ - all.at_top) return {top_, rank - (length_ - all.at_top)};
      if (rank < all.below) {
        most = pivots.low - 1;
      } else if (inner_rank < 0) {
        return {pivots.low, rank - all.below};
      } else if (inner_rank >= all.between + all.at_high) {
        least = pivots.high + 1;
      } else if (inner_rank >= all.between) {
        return {pivots.high, inner_rank - all.between};
      } else if (all.between <= plan_.capacity) {
        pad(kept(column), all.between);
        return select(kept(column), all.between, inner_rank, spare());
      }
      pivots.low = pivots.high = halfway(least, most);
    }
  }

  int64_t position_of(int64_t column, Ranked<Key> element) const {
    const Pivots& pivots = pivots_[column];
    int64_t Counts::* counted = element.key == top_          ? &Counts::at_top
                                : element.key == pivots.low  ? &Counts::at_low
                                : element.key == pivots.high ? &Counts::at_high
                                                             : nullptr;
    int64_t chunk = 0;
    for (;; ++chunk) {
      const Counts& own = counts_of(column, chunk);
      if (counted ? element.tie < own.*counted
                  : find(kept(column) + own.kept_at, own.between, element) >= 0) {
        break;
      }
      if (counted) element.tie -= own.*counted;
    }
    alignas(64) Key keys[kMostStep];
    for (int64_t first = chunk * plan_.chunk;; first += plan_.step) {
      const Range step{first, min(plan_.step, length_ - first)};
      search_.reader.read_by_result({{first_result_ + column, 1}, step}, keys, kMostStep);
      const int64_t position = find(keys, step.size, element);
      if (position >= 0) return first + position;
    }
  }

  const Search<Key>& search_;
  const Plan& plan_;
  const int64_t length_;
  const Key top_;
  const bool shared_;
  const int64_t pitch_;
  /// A line for each median, first of samples and then of kept keys, and one to select in.
  Buffer<Key> kept_;
  Buffer<Counts> counts_;
  Pivots pivots_[kMostColumns];
  int64_t first_result_ = 0;
};

}  // namespace

template <class Key>
void search_long(const Search<Key>& search) {
  const int64_t results = search.layout.results.size;
  const Plan plan(search.layout, least_group<Key>(search.layout));
  const int64_t groups = ceil_div(results, plan.group);
  // Selection is exact, so the results do not depend on which way the work is shared out.
  const int workers_together = workers_for(plan.chunks, partition_cost(search, plan.group));
  const bool idles = ceil_div(groups, thread_count()) * workers_together > groups + groups / 8;
  if (!choose_path(idles, {{"thread_per_median"}, {"threads_together"}})) {
    return search.in_groups(
        plan.group, LongSearch<Key>::bytes(plan),
        [&] { return LongSearch<Key>(search, plan, false); },
        [](Range some, Positions& found, LongSearch<Key>& own) {
          own.find_positions(some, found);
        });
  }
  LongSearch<Key> together(search, plan, true);
  Positions found;
  for (int64_t group = 0; group < groups; ++group) {
    const Range some = Range::part(group, plan.group, results);
    together.find_positions(some, found);
    search.write(search.problem, some, found);
  }
}

template void search_long(const Search<int32_t>&);
template void search_long(const Search<int64_t>&);

}  // namespace ms_ops::median::MS_OPS_ISA
