// The `sampled` path, for slices too long for the cache, after Floyd and Rivest. Two pivots from a
// sample almost certainly enclose the wanted rank. One pass is then enough: it counts the keys
// below the pivots and keeps the few between them. Counts are stored per chunk, so finding the
// index rereads only one chunk. A batch of statistics shares the pass, each with its own pivots.

#include <cmath>

#include "selection/cpu/search.h"

namespace ms_ops::selection::MS_OPS_ISA {
namespace {

/// A chunk has so many keys of a whole group, but at least kMinChunk of each slice.
constexpr int64_t kChunkKeys = 16 << 10, kMinChunk = 1024;
/// How many positions are read at a time, in a layout of rows and of columns. Their keys then take
/// about a first-level cache at most.
constexpr int kRowStep = 1024, kColumnStep = 128;
/// The keys of one position of a group.
constexpr int64_t kMaxGroupBytes = 256;
/// The distance from the wanted rank in the sample to each pivot, in standard deviations of its
/// rank.
constexpr double kMargin = 4;

/// How the keys of one chunk, or of a whole slice, compare with the low and high pivots. `at_top`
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

/// The sizes for searching `batch` statistics of `group` slices together. `capacity` is how many
/// keys between the pivots can be kept for each.
struct Plan {
  int64_t group, batch, chunk, chunks, step, samples, capacity;

  Plan(const Layout& layout, int64_t group_size, int64_t batch_size)
      : group(group_size), batch(batch_size) {
    const auto length = static_cast<double>(layout.length());
    chunk = max<int64_t>(kChunkKeys / group / kColumnStep * kColumnStep, kMinChunk);
    chunks = ceil_div(layout.length(), chunk);
    step = layout.in_rows() ? kRowStep : kColumnStep;
    samples = clamp<int64_t>(std::cbrt(length * length) / 4, kMinSamples, 1 << 18);
    capacity = static_cast<int64_t>(1.5 * kMargin * length / std::sqrt(samples));
  }

  int64_t targets() const { return group * batch; }
};

/// The `cost` of a partition pass for parallel_for. It is set low, to limit the number of threads,
/// so that their buffers stay a fraction of the input's size.
template <class Key>
int64_t partition_cost(const Search<Key>& search, int64_t targets) {
  return 2 * targets * search.layout.length() * search.reader.element_bytes();
}

/// Searches one group of slices at a time. A target is one statistic of one slice, and both are
/// numbered within the group.
template <class Key>
class LongSearch {
  static constexpr int kMaxSlices = kMaxGroupBytes / sizeof(Key),
                       kMaxTargets = kMaxSlices * kMaxBatch;
  static constexpr int kMaxStep = kRowStep + kPadding<Key>;

 public:
  /// With `use_all_threads`, each pass is a parallel loop. Otherwise it runs on the calling thread.
  LongSearch(const Search<Key>& search, const Plan& plan, bool use_all_threads)
      : search_(search), plan_(plan), length_(search.layout.length()),
        top_(static_cast<Key>(search.reader.format.top)), use_all_threads_(use_all_threads),
        pitch_(pitch_for(plan)), kept_((plan.targets() + 1) * pitch_),
        counts_(plan.targets() * plan.chunks) {}

  static int64_t bytes(const Plan& plan) {
    return ((plan.targets() + 1) * pitch_for(plan) + plan.targets() * odd_pitch<Key>(plan.chunk)) *
               sizeof(Key) +
           plan.targets() * plan.chunks * sizeof(Counts);
  }

  void find_positions(Range results, Range numbers, Positions* found) {
    results_ = results;
    numbers_ = numbers;
    const Range targets{0, results.size * numbers.size};
    take_samples();
    for (int64_t target = 0; target < targets.size; ++target) choose_pivots(target);
    partition(targets);
    for (int64_t target = 0; target < targets.size; ++target) {
      const Statistic wanted = statistic(target);
      const int64_t non_nan =
          length_ - (search_.reader.format.has_nan() ? total(target).at_top : 0);
      Positions& own = found[target % numbers.size];
      own.non_nan[slice_of(target)] = non_nan;
      for (int side = 0; side < wanted.interpolation_points(); ++side) {
        own.index[side][slice_of(target)] =
            position_of(target, element_of_rank(target, wanted.rank(side, non_nan, length_)));
      }
    }
  }

 private:
  /// One target's pivots, with low <= high < top_, and the number of keys kept between them.
  struct alignas(64) Pivots {
    Key low, high;
    std::atomic<int64_t> kept;
  };

  static int64_t pitch_for(const Plan& plan) {
    return odd_pitch<Key>(max(plan.capacity, plan.samples));
  }
  Key* kept(int64_t target) const { return &kept_[target * pitch_]; }
  Key* scratch() const { return kept(plan_.targets()); }
  int64_t slice_of(int64_t target) const { return target / numbers_.size; }
  Statistic statistic(int64_t target) const {
    return search_.problem.statistic(results_.first + slice_of(target),
                                     numbers_.first + target % numbers_.size);
  }
  Counts& counts_of(int64_t target, int64_t chunk) const {
    return counts_[target * plan_.chunks + chunk];
  }
  Counts total(int64_t target) const {
    Counts sum;
    for (int64_t chunk = 0; chunk < plan_.chunks; ++chunk) sum += counts_of(target, chunk);
    return sum;
  }

  /// Into the row of each slice's first target.
  void take_samples() {
    constexpr int64_t kSamplesPerTask = 64, kCacheMissCost = 512;
    const int64_t stride = length_ / plan_.samples;
    parallel_for(
        ceil_div(plan_.samples, kSamplesPerTask),
        use_all_threads_ ? plan_.samples * kCacheMissCost : 0, [&](int64_t task) {
          const Range task_samples = Range::part(task, kSamplesPerTask, plan_.samples);
          Key line[kMaxSlices + kLanes<Key>];
          // Each sample misses the cache, and a read is too long for the misses to overlap.
          for (int64_t sample = task_samples.first; sample < task_samples.end(); ++sample) {
            search_.reader.prefetch(results_, sample_position(sample, stride));
          }
          for (int64_t sample = task_samples.first; sample < task_samples.end(); ++sample) {
            const Range position{sample_position(sample, stride), 1};
            search_.reader.read({results_, position}, line, 0);
            for (int64_t i = 0; i < results_.size; ++i) kept(i * numbers_.size)[sample] = line[i];
          }
        });
  }

  void choose_pivots(int64_t target) {
    Key* samples = kept(slice_of(target) * numbers_.size);
    pad(samples, plan_.samples);
    const int64_t non_nan =
        search_.reader.format.has_nan() ? count_below(samples, plan_.samples, top_) : plan_.samples;
    Statistic wanted = statistic(target);
    wanted.fixed_rank = static_cast<int64_t>(1.0 * wanted.fixed_rank / length_ * plan_.samples);
    const int64_t centre = wanted.rank(0, non_nan, plan_.samples);
    // The number of samples below the wanted key is binomial.
    const int64_t count = wanted.nans == Nans::kSortLast ? plan_.samples : max<int64_t>(non_nan, 1);
    const auto margin =
        static_cast<int64_t>(kMargin * std::sqrt(1.0 * centre * (count - centre) / count)) + 3;
    const auto pivot = [&](int64_t rank) -> Key {
      if (rank < 0) return kLowest<Key>;
      if (rank >= non_nan) return top_ - 1;
      return min<Key>(select(samples, plan_.samples, rank, scratch()).key, top_ - 1);
    };
    pivots_[target].low = pivot(centre - margin);
    pivots_[target].high = pivot(centre + margin);
  }

  /// The pass over the input. Fills in each chunk's Counts and keeps the keys between the pivots.
  void partition(Range targets) {
    for (int64_t target = targets.first; target < targets.end(); ++target) pivots_[target].kept = 0;
    const int64_t pitch = odd_pitch<Key>(plan_.chunk), per_slice = min(numbers_.size, targets.size);
    const Range results{results_.first + slice_of(targets.first), targets.size / per_slice};
    parallel_for(
        plan_.chunks, use_all_threads_ ? partition_cost(search_, targets.size) : 0,
        [&] { return Buffer<Key>(targets.size * pitch); },
        [&](int64_t chunk, Buffer<Key>& inside) {
          const Range positions = Range::part(chunk, plan_.chunk, length_);
          const int64_t step_pitch = odd_pitch<Key>(plan_.step);
          alignas(64) Key keys[max<int64_t>(kMaxStep, kMaxSlices * odd_pitch<Key>(kColumnStep))];
          PartitionState running[kMaxTargets];
          for (int64_t i = 0; i < targets.size; ++i)
            running[i] = {Vec<Key>{}, 0, &inside[i * pitch]};
          for (int64_t first = positions.first; first < positions.end(); first += plan_.step) {
            const Range step{first, min(plan_.step, positions.end() - first)};
            const bool has_top_key =
                search_.reader.read_by_result({results, step}, keys, step_pitch);
            for (int64_t slice = 0, i = 0; slice < results.size; ++slice) {
              for (; i < (slice + 1) * per_slice; ++i) {
                partition_keys(keys + slice * step_pitch, step.size, has_top_key,
                               pivots_[targets.first + i], running[i]);
              }
            }
          }
          for (int64_t i = 0; i < targets.size; ++i) {
            record(targets.first + i, chunk, &inside[i * pitch], running[i]);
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
    if (size % kPadding<Key> != 0) pad(keys, size);
    for (int64_t i = 0; i < size; i += 2 * kLanes<Key>) {
      const Vec<Key> first = load(keys + i), second = load(keys + i + kLanes<Key>);
      below = count_where(count_where(below, first < low), second < low);
      end = interval.append_inside(second, interval.append_inside(first, end));
    }
    if (has_top_key) at_top += size - count_below(keys, size, top_);
    running = {below, at_top, end};
  }

  /// Stores a chunk's Counts and appends its keys between the pivots to the target's. Keys equal to
  /// a pivot are only counted, so that an input with few distinct values cannot overflow the
  /// scratch.
  void record(int64_t target, int64_t chunk, Key* inside, const PartitionState& running) {
    Pivots& pivots = pivots_[target];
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
        memcpy(kept(target) + found.kept_at, inside, found.between * sizeof(Key));
      }
    }
    counts_of(target, chunk) = found;
  }

  /// If the pivots missed the rank or enclosed too many keys, falls back to bisection: each further
  /// pass halves the remaining range of keys.
  RankedKey<Key> element_of_rank(int64_t target, int64_t rank) {
    Pivots& pivots = pivots_[target];
    for (Key lowest = kLowest<Key>, highest = top_ - 1;; partition({target, 1})) {
      const Counts all = total(target);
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
        pad(kept(target), all.between);
        return select(kept(target), all.between, inner_rank, scratch());
      }
      pivots.low = pivots.high = halfway(lowest, highest);
    }
  }

  /// Finds the chunk that holds `element` from the counts and kept keys, and rereads that chunk.
  int64_t position_of(int64_t target, RankedKey<Key> element) const {
    const Pivots& pivots = pivots_[target];
    int64_t Counts::* counter = element.key == top_          ? &Counts::at_top
                                : element.key == pivots.low  ? &Counts::at_low
                                : element.key == pivots.high ? &Counts::at_high
                                                             : nullptr;
    int64_t chunk = 0;
    for (;; ++chunk) {
      const Counts& counts = counts_of(target, chunk);
      if (counter ? element.tie_index < counts.*counter
                  : find(kept(target) + counts.kept_at, counts.between, element) >= 0) {
        break;
      }
      if (counter) element.tie_index -= counts.*counter;
    }
    alignas(64) Key keys[kMaxStep];
    for (int64_t first = chunk * plan_.chunk;; first += plan_.step) {
      const Range step{first, min(plan_.step, length_ - first)};
      search_.reader.read_by_result({{results_.first + slice_of(target), 1}, step}, keys, kMaxStep);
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
  /// One row per target, which holds its samples and later its kept keys, and one row of scratch
  /// for `select`.
  Buffer<Key> kept_;
  Buffer<Counts> counts_;
  Pivots pivots_[kMaxTargets];
  Range results_{}, numbers_{};
};

/// Columns are read as many at a time as leaves each thread a group: memory is slow to give one
/// cache line here and one there, and the more so when each piece straddles two.
template <class Key>
int64_t group_size(const Layout& layout) {
  if (layout.in_rows()) return 1;
  const int64_t share =
      round_up(ceil_div<int64_t>(layout.results.size, thread_count()), min_group_size<Key>(layout));
  return min<int64_t>(min(share, layout.results.innermost().size), kMaxGroupBytes / sizeof(Key));
}

}  // namespace

template <class Key>
void search_long(const Search<Key>& search) {
  const int64_t results = search.layout.results.size;
  const Plan plan(search.layout, group_size<Key>(search.layout),
                  min(search.problem.statistics.count, kMaxBatch));
  const int64_t groups = ceil_div(results, plan.group);
  // Selection is exact, so the results do not depend on how the work is split among threads.
  const int workers_together = workers_for(plan.chunks, partition_cost(search, plan.targets()));
  const bool threads_would_idle =
      ceil_div(groups, thread_count()) * workers_together > groups + groups / 8;
  const auto find_positions = [](Range slices, Range numbers, Positions* found,
                                 LongSearch<Key>& state) {
    state.find_positions(slices, numbers, found);
  };
  if (!choose_path(threads_would_idle, {{"thread_per_slice"}, {"threads_together"}})) {
    return search.for_each_group(
        plan.group, LongSearch<Key>::bytes(plan),
        [&] { return LongSearch<Key>(search, plan, false); }, find_positions);
  }
  LongSearch<Key> together(search, plan, true);
  for (int64_t group = 0; group < groups; ++group) {
    search.for_each_batch(Range::part(group, plan.group, results), find_positions, together);
  }
}

template void search_long(const Search<int32_t>&);
template void search_long(const Search<int64_t>&);

}  // namespace ms_ops::selection::MS_OPS_ISA
