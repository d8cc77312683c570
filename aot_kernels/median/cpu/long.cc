// The `sampled` path, for medians too long for the cache, after Floyd and Rivest. Two pivots from a
// sample almost certainly enclose the median. One pass is then enough: it counts the keys below the
// pivots and keeps the few between them. Counts are stored per chunk, so finding the median's index
// rereads only one chunk.

#include <cmath>

#include "median/cpu/search.h"

namespace ms_ops::median::MS_OPS_ISA {
namespace {

constexpr int64_t kChunkKeys = 16 << 10;
/// How many positions are read at a time, in a layout of rows and of columns. Their keys then stay
/// in the first-level cache.
constexpr int kRowStep = 1024, kColumnStep = 128;
/// The distance from the sample's median to each pivot, in standard deviations of its rank.
constexpr double kMargin = 4;

/// How the keys of one chunk, or of a whole median, compare with the low and high pivots. `at_top`
/// counts the format's top key, which for floats is NaN.
struct Counts {
  int64_t below = 0, at_low = 0, between = 0, at_high = 0, at_top = 0;
  /// The offset at which the chunk's keys between the pivots were stored.
  int64_t kept_at = 0;

  void operator+=(const Counts& other) {
    below += other.below;
    at_low += other.at_low;
    between += other.between;
    at_high += other.at_high;
    at_top += other.at_top;
  }
};

/// The sizes for searching `group` medians together. `capacity` is how many keys between the pivots
/// can be kept for each median.
struct Plan {
  int64_t group, chunk, chunks, step, samples, capacity;

  Plan(const MedianLayout& layout, int64_t group_size) : group(group_size) {
    const auto length = static_cast<double>(layout.length());
    chunk = kChunkKeys / group / kColumnStep * kColumnStep;
    chunks = ceil_div(layout.length(), chunk);
    step = layout.in_rows() ? kRowStep : kColumnStep;
    samples = clamp<int64_t>(std::cbrt(length * length) / 4, kMinSamples, 1 << 18);
    capacity = static_cast<int64_t>(1.5 * kMargin * length / std::sqrt(samples));
  }
};

/// The `cost` of a partition pass for parallel_for. It is set low, to limit the number of threads,
/// so that their buffers stay a fraction of the input's size.
template <class Key>
int64_t partition_cost(const Search<Key>& search, int64_t medians) {
  return 2 * medians * search.layout.length() * search.reader.element_bytes();
}

/// Searches one group of medians at a time. A `median` argument is an index within the group.
template <class Key>
class LongSearch {
  static constexpr int kMaxMedians = 64 / sizeof(Key);
  static constexpr int kMaxStep = kRowStep + kPadding<Key>;

 public:
  /// With `use_all_threads`, each pass is a parallel loop. Otherwise it runs on the calling thread.
  LongSearch(const Search<Key>& search, const Plan& plan, bool use_all_threads)
      : search_(search), plan_(plan), length_(search.layout.length()),
        top_(static_cast<Key>(search.reader.format.top)), use_all_threads_(use_all_threads),
        pitch_(pitch_for(plan)), kept_((plan.group + 1) * pitch_),
        counts_(plan.group * plan.chunks) {}

  static int64_t bytes(const Plan& plan) {
    return ((plan.group + 1) * pitch_for(plan) + plan.group * (plan.chunk + kPadding<Key>)) *
               sizeof(Key) +
           plan.group * plan.chunks * sizeof(Counts);
  }

  void find_positions(Range results, Positions& found) {
    first_result_ = results.first;
    choose_pivots(results.size);
    partition({0, results.size});
    for (int64_t median = 0; median < results.size; ++median) {
      const int64_t non_nan =
          length_ - (search_.reader.format.has_nan() ? total(median).at_top : 0);
      for (int side = 0; side < search_.rule.sides(); ++side) {
        const int64_t rank = search_.rule.rank(side, non_nan, length_);
        found.of[side][median] = position_of(median, element_of_rank(median, rank));
      }
    }
  }

 private:
  /// One median's pivots, with low <= high < top_, and the number of keys kept between them.
  struct alignas(64) Pivots {
    Key low, high;
    std::atomic<int64_t> kept;
  };

  static int64_t pitch_for(const Plan& plan) {
    return round_up(max(plan.capacity, plan.samples) + kPadding<Key>, kPadding<Key>);
  }
  Key* kept(int64_t median) const { return &kept_[median * pitch_]; }
  Key* scratch() const { return kept(plan_.group); }
  Counts& counts_of(int64_t median, int64_t chunk) const {
    return counts_[median * plan_.chunks + chunk];
  }
  Counts total(int64_t median) const {
    Counts sum;
    for (int64_t chunk = 0; chunk < plan_.chunks; ++chunk) sum += counts_of(median, chunk);
    return sum;
  }

  void choose_pivots(int64_t medians) {
    constexpr int64_t kSamplesPerTask = 256, kCacheMissCost = 512;
    const int64_t stride = length_ / plan_.samples;
    parallel_for(ceil_div(plan_.samples, kSamplesPerTask),
                 use_all_threads_ ? plan_.samples * kCacheMissCost : 0, [&](int64_t task) {
                   const Range task_samples = Range::part(task, kSamplesPerTask, plan_.samples);
                   Key line[kMaxMedians + kLanes<Key>];
                   for (int64_t sample = task_samples.first; sample < task_samples.end();
                        ++sample) {
                     const Range position{sample_position(sample, stride), 1};
                     search_.reader.read({{first_result_, medians}, position}, line, 0);
                     for (int64_t i = 0; i < medians; ++i) kept(i)[sample] = line[i];
                   }
                 });
    for (int64_t median = 0; median < medians; ++median) {
      Key* samples = kept(median);
      pad(samples, plan_.samples);
      const int64_t non_nan = search_.reader.format.has_nan()
                                  ? count_below(samples, plan_.samples, top_)
                                  : plan_.samples;
      const auto margin = static_cast<int64_t>(kMargin / 2 * std::sqrt(non_nan)) + 1;
      const auto pivot = [&](int64_t rank) -> Key {
        if (rank < 0) return kLowest<Key>;
        if (rank >= non_nan) return top_ - 1;
        return min<Key>(select(samples, plan_.samples, rank, scratch()).key, top_ - 1);
      };
      pivots_[median].low = pivot(non_nan / 2 - margin);
      pivots_[median].high = pivot(non_nan / 2 + margin);
    }
  }

  /// The pass over the input. Fills in each chunk's Counts and keeps the keys between the pivots.
  void partition(Range medians) {
    for (int64_t median = medians.first; median < medians.end(); ++median) pivots_[median].kept = 0;
    const int64_t pitch = plan_.chunk + kPadding<Key>;
    parallel_for(
        plan_.chunks, use_all_threads_ ? partition_cost(search_, medians.size) : 0,
        [&] { return Buffer<Key>(medians.size * pitch); },
        [&](int64_t chunk, Buffer<Key>& inside) {
          const Range positions = Range::part(chunk, plan_.chunk, length_);
          const int64_t step_pitch = plan_.step + kPadding<Key>;
          alignas(64) Key keys[max(kMaxStep, kMaxMedians * (kColumnStep + kPadding<Key>))];
          PartitionState running[kMaxMedians] = {};
          for (int64_t i = 0; i < medians.size; ++i) running[i].end = &inside[i * pitch];
          for (int64_t first = positions.first; first < positions.end(); first += plan_.step) {
            const Range step{first, min(plan_.step, positions.end() - first)};
            const bool has_top_key = search_.reader.read_by_result(
                {{first_result_ + medians.first, medians.size}, step}, keys, step_pitch);
            for (int64_t i = 0; i < medians.size; ++i) {
              partition_keys(keys + i * step_pitch, step.size, has_top_key,
                             pivots_[medians.first + i], running[i]);
            }
          }
          for (int64_t i = 0; i < medians.size; ++i) {
            record(medians.first + i, chunk, &inside[i * pitch], running[i]);
          }
        });
  }

  /// The running counts of a chunk. `end` is the end of the keys in [low, high] collected so far.
  struct PartitionState {
    Vec<Key> below;
    int64_t at_top;
    Key* end;
  };

  MS_OPS_INLINE void partition_keys(Key* keys, int64_t size, bool has_top_key, const Pivots& pivots,
                                    PartitionState& running) const {
    const KeyInterval<Key> interval(pivots.low, pivots.high);
    const Key low = pivots.low;
    auto [below, at_top, end] = running;
    pad(keys, size);
    for (int64_t i = 0; i < size; i += 2 * kLanes<Key>) {
      const Vec<Key> first = load(keys + i), second = load(keys + i + kLanes<Key>);
      below = count_where(count_where(below, first < low), second < low);
      end = interval.append_inside(second, interval.append_inside(first, end));
    }
    if (has_top_key) at_top += size - count_below(keys, size, top_);
    running = {below, at_top, end};
  }

  /// Stores a chunk's Counts and appends its keys between the pivots to the median's. Keys equal to
  /// a pivot are only counted, so that an input with few distinct values cannot overflow the
  /// scratch.
  void record(int64_t median, int64_t chunk, Key* inside, const PartitionState& running) {
    Pivots& pivots = pivots_[median];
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
        memcpy(kept(median) + found.kept_at, inside, found.between * sizeof(Key));
      }
    }
    counts_of(median, chunk) = found;
  }

  /// If the pivots missed the rank or enclosed too many keys, falls back to bisection: each further
  /// pass halves the remaining range of keys.
  RankedKey<Key> element_of_rank(int64_t median, int64_t rank) {
    Pivots& pivots = pivots_[median];
    for (Key lowest = kLowest<Key>, highest = top_ - 1;; partition({median, 1})) {
      const Counts all = total(median);
      const int64_t inner_rank = rank - all.below - all.at_low;
      if (rank >= length_ - all.at_top) return {top_, rank - (length_ - all.at_top)};
      if (rank < all.below) {
        highest = pivots.low - 1;
      } else if (inner_rank < 0) {
        return {pivots.low, rank - all.below};
      } else if (inner_rank >= all.between + all.at_high) {
        lowest = pivots.high + 1;
      } else if (inner_rank >= all.between) {
        return {pivots.high, inner_rank - all.between};
      } else if (all.between <= plan_.capacity) {
        pad(kept(median), all.between);
        return select(kept(median), all.between, inner_rank, scratch());
      }
      pivots.low = pivots.high = halfway(lowest, highest);
    }
  }

  /// Finds the chunk that holds `element` from the counts and kept keys, and rereads that chunk.
  int64_t position_of(int64_t median, RankedKey<Key> element) const {
    const Pivots& pivots = pivots_[median];
    int64_t Counts::* counter = element.key == top_          ? &Counts::at_top
                                : element.key == pivots.low  ? &Counts::at_low
                                : element.key == pivots.high ? &Counts::at_high
                                                             : nullptr;
    int64_t chunk = 0;
    for (;; ++chunk) {
      const Counts& counts = counts_of(median, chunk);
      if (counter ? element.tie_index < counts.*counter
                  : find(kept(median) + counts.kept_at, counts.between, element) >= 0) {
        break;
      }
      if (counter) element.tie_index -= counts.*counter;
    }
    alignas(64) Key keys[kMaxStep];
    for (int64_t first = chunk * plan_.chunk;; first += plan_.step) {
      const Range step{first, min(plan_.step, length_ - first)};
      search_.reader.read_by_result({{first_result_ + median, 1}, step}, keys, kMaxStep);
      const int64_t position = find(keys, step.size, element);
      if (position >= 0) return first + position;
    }
  }

  const Search<Key>& search_;
  const Plan& plan_;
  const int64_t length_;
  const Key top_;
  const bool use_all_threads_;
  const int64_t pitch_;
  /// One row per median, which holds its samples and later its kept keys, and one row of scratch
  /// for `select`.
  Buffer<Key> kept_;
  Buffer<Counts> counts_;
  Pivots pivots_[kMaxMedians];
  int64_t first_result_ = 0;
};

}  // namespace

template <class Key>
void search_long(const Search<Key>& search) {
  const int64_t results = search.layout.results.size;
  const Plan plan(search.layout, min_group_size<Key>(search.layout));
  const int64_t groups = ceil_div(results, plan.group);
  // Selection is exact, so the results do not depend on how the work is split among threads.
  const int workers_together = workers_for(plan.chunks, partition_cost(search, plan.group));
  const bool threads_would_idle =
      ceil_div(groups, thread_count()) * workers_together > groups + groups / 8;
  if (!choose_path(threads_would_idle, {{"thread_per_median"}, {"threads_together"}})) {
    return search.for_each_group(
        plan.group, LongSearch<Key>::bytes(plan),
        [&] { return LongSearch<Key>(search, plan, false); },
        [](Range group_results, Positions& found, LongSearch<Key>& state) {
          state.find_positions(group_results, found);
        });
  }
  LongSearch<Key> together(search, plan, true);
  Positions found;
  for (int64_t group = 0; group < groups; ++group) {
    const Range group_results = Range::part(group, plan.group, results);
    together.find_positions(group_results, found);
    search.write(search.problem, group_results, found);
  }
}

template void search_long(const Search<int32_t>&);
template void search_long(const Search<int64_t>&);

}  // namespace ms_ops::median::MS_OPS_ISA
