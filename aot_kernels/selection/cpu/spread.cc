// MedianSpread and MedianAverage, the derivatives that share a median's gradient among the elements
// equal to it. Nearly all tiles of a long median have no such element, and those are read once and
// written once.

#include <algorithm>

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"
#include "selection/cpu/keys.h"
#include "selection/cpu/tile.h"
#include "selection/median_gradient.h"

namespace ms_ops::selection::MS_OPS_ISA {
namespace {

constexpr int64_t kTileElements = 8 << 10;

/// Finds the elements that equal the medians, tile by tile. If a median spans
/// several tiles, each tile's matches are stored and then summed in a fixed order.
template <class Key>
class Matcher {
 public:
  static constexpr int64_t kMaxGroup = 64;

  /// A tile's keys in the layout of TileReader::read, and its medians' keys and matches by side.
  struct Workspace {
    Buffer<Key> keys;
    alignas(64) Key medians[2][kMaxGroup] = {};
    Matches matches[2][kMaxGroup] = {};
  };

  explicit Matcher(const MedianDerivative& problem)
      : problem_(problem), layout_(problem.layout), reader_(layout_, problem.x.type),
        in_rows_(layout_.in_rows()),
        chunk_(min(layout_.length(),
                   kTileElements / (in_rows_ ? 1 : max<int64_t>(medians_per_line(), 16)))),
        group_(in_rows_ ? min(kTileElements / chunk_, kMaxGroup) : medians_per_line()),
        chunks_(ceil_div(layout_.length(), chunk_)),
        groups_(ceil_div(layout_.results.size, group_)),
        pitch_(round_up(in_rows_ ? chunk_ : group_, kLanes<Key>) + kLanes<Key>) {}

  /// Calls `match(vmap_item, tile, workspace)` to fill in each tile's matches. Then calls
  /// `finish(vmap_item, tile, workspace, matched)` on every tile if `finishes_every_tile`, and
  /// otherwise on the first tile of each group of medians. If `matched`, the workspace holds the
  /// matches of the whole medians and, with `finishes_every_tile`, the tile's keys. If not, no
  /// element of the tile equals a median.
  template <class Match, class Finish>
  void run(bool finishes_every_tile, Match match, Finish finish) const {
    const int64_t tasks = problem_.vmap_items * groups_ * chunks_,
                  sides = problem_.interpolation_points;
    const int64_t per_tile = sides * group_;
    Buffer<Matches> partial(chunks_ > 1 ? tasks * per_tile : 0);
    Buffer<bool> matched(chunks_ > 1 ? tasks : 0);
    for_each_tile(tasks, [&](int64_t task, int64_t vmap_item, const Tile& tile, Workspace& space) {
      read(vmap_item, tile, space);
      match(vmap_item, tile, space);
      if (chunks_ == 1) return finish(vmap_item, tile, space, true);
      matched[task] = false;
      for (int64_t i = 0; i < per_tile; ++i) {
        const Matches found =
            i % group_ < tile.results.size ? space.matches[i / group_][i % group_] : Matches{};
        partial[task * per_tile + i] = found;
        matched[task] |= found.count > 0;
      }
      if (finishes_every_tile && !matched[task]) finish(vmap_item, tile, space, false);
    });
    if (chunks_ == 1) return;
    parallel_for(tasks / chunks_, tasks * per_tile * 4 * sizeof(Matches), [&](int64_t group) {
      Matches* totals = &partial[group * chunks_ * per_tile];
      for (int64_t chunk = 1; chunk < chunks_; ++chunk) {
        for (int64_t i = 0; i < per_tile; ++i) totals[i] += totals[chunk * per_tile + i];
      }
    });
    for_each_tile(tasks, [&](int64_t task, int64_t vmap_item, const Tile& tile, Workspace& space) {
      if (finishes_every_tile ? !matched[task] : tile.positions.first > 0) return;
      if (finishes_every_tile) read(vmap_item, tile, space);
      const Matches* totals = &partial[task / chunks_ * chunks_ * per_tile];
      for (int side = 0; side < sides; ++side) {
        std::copy_n(totals + side * group_, group_, space.matches[side]);
      }
      finish(vmap_item, tile, space, true);
    });
  }

  /// Counts the tile's keys that equal each median, into `space.matches`.
  void count(const Tile& tile, Workspace& space) const {
    using V = Vec<Key>;
    for (int side = 0; side < problem_.interpolation_points; ++side) {
      for (int64_t result = 0; result < tile.results.size; result += in_rows_ ? 1 : kLanes<Key>) {
        V counts{};
        if (in_rows_) {
          const Key median = space.medians[side][result];
          Key* line = &space.keys[result * pitch_];
          store(line + tile.positions.size, splat<V>(~median));
          for (int64_t i = 0; i < tile.positions.size; i += kLanes<Key>) {
            counts = count_where(counts, load(line + i) == median);
          }
          space.matches[side][result].count = sum_lanes(counts);
          continue;
        }
        const V medians = load(space.medians[side] + result);
        for (int64_t i = 0; i < tile.positions.size; ++i) {
          counts = count_where(counts, load(&space.keys[i * pitch_ + result]) == medians);
        }
        for (int lane = 0; lane < kLanes<Key>; ++lane) {
          space.matches[side][result + lane].count = counts[lane];
        }
      }
    }
  }

  /// Calls `body(offset, keys, result, width)` for each line of the tile. `result` is the median,
  /// within the tile, of the line's first element.
  template <class Body>
  MS_OPS_INLINE void for_each_line(const Tile& tile, const Workspace& space, Body body) const {
    for_each_block(layout_, tile, [&](const Block& block) MS_OPS_LAMBDA {
      for (int64_t i = 0; i < block.lines; ++i) {
        const int64_t line = block.line + i;
        body(block.offset + i * block.stride, &space.keys[line * pitch_ + block.column],
             in_rows_ ? line : block.column, block.width);
      }
    });
  }

 private:
  int64_t medians_per_line() const { return min(layout_.results.size, kMaxGroup); }

  template <class Body>
  void for_each_tile(int64_t tasks, Body body) const {
    const int64_t lines = in_rows_ ? group_ : chunk_;
    parallel_for(
        tasks, 2 * problem_.vmap_items * layout_.elements() * reader_.element_bytes(),
        [&] { return Workspace{Buffer<Key>(lines * pitch_)}; },
        [&](int64_t task, Workspace& space) {
          const int64_t group = task / chunks_;
          body(task, group / groups_,
               Tile{Range::part(group % groups_, group_, layout_.results.size),
                    Range::part(task % chunks_, chunk_, layout_.length())},
               space);
        });
  }

  void read(int64_t vmap_item, const Tile& tile, Workspace& space) const {
    reader_.on(problem_.x, vmap_item).read(tile, space.keys.data(), pitch_);
    dispatch(AllTypes{}, problem_.x.type, [&](auto tag) {
      using T = TypeOf<decltype(tag)>;
      const T* lower = problem_.lower.as<T>()[vmap_item] + tile.results.first;
      const T* upper = problem_.upper.as<T>()[vmap_item] + tile.results.first;
      for (int64_t i = 0; i < tile.results.size; ++i) {
        space.medians[0][i] = static_cast<Key>(key_of(lower[i]));
        space.medians[1][i] = static_cast<Key>(key_of(upper[i]));
      }
    });
  }

  const MedianDerivative& problem_;
  const Layout& layout_;
  const TileReader<Key> reader_;
  const bool in_rows_;
  const int64_t chunk_, group_, chunks_, groups_, pitch_;
};

template <class Key, class G>
void spread(const MedianSpread& problem, bool bypass_cache) {
  using V = Vec<Key>;
  using Workspace = typename Matcher<Key>::Workspace;
  const Matcher<Key> matcher(problem);
  const bool rows = problem.layout.in_rows();
  matcher.run(
      true, [&](int64_t, const Tile& tile, Workspace& space) { matcher.count(tile, space); },
      [&](int64_t vmap_item, const Tile& tile, Workspace& space, bool matched) {
        G* dx = problem.out.as<G>()[vmap_item];
        if (!matched) return zero_tile(problem.layout, tile, dx, sizeof(G), bypass_cache);
        const G* dy = problem.gradient.as<G>()[vmap_item] + tile.results.first;
        // These copies are padded, since a line may start in the middle of a vector of medians.
        Key medians[2][Matcher<Key>::kMaxGroup + kLanes<Key>] = {};
        Key shares[2][Matcher<Key>::kMaxGroup + kLanes<Key>] = {};
        for (int side = 0; side < 2; ++side) {
          for (int64_t i = 0; i < tile.results.size; ++i) {
            const int64_t count =
                space.matches[min(side, problem.interpolation_points - 1)][i].count;
            medians[side][i] = space.medians[side][i];
            shares[side][i] = bit_cast<BitsOf<G>>(
                even_share(dy[i], count, space.medians[0][i] != space.medians[1][i]));
          }
        }
        matcher.for_each_line(
            tile, space, [&](int64_t offset, const Key* keys, int64_t result, int64_t width) {
              for_each_vector<Key>(0, width, [&](int64_t i, auto count) MS_OPS_LAMBDA {
                const auto for_lanes = [&](const Key* by_result) MS_OPS_LAMBDA {
                  return rows ? splat<V>(by_result[result]) : load(by_result + result + i);
                };
                const V loaded = load(keys + i),
                        upper = loaded == for_lanes(medians[1]) ? for_lanes(shares[1]) : V{};
                const V bits = loaded == for_lanes(medians[0]) ? for_lanes(shares[0]) : upper;
                store_raw(dx + offset + i,
                          __builtin_convertvector(bits, VecN<BitsOf<G>, kLanes<Key>>), count);
              });
            });
      });
}

template <class Key, class G>
void average(const MedianAverage& problem) {
  using Workspace = typename Matcher<Key>::Workspace;
  const Matcher<Key> matcher(problem);
  const int64_t results_per_element = problem.layout.in_rows() ? 0 : 1;
  matcher.run(
      false,
      [&](int64_t vmap_item, const Tile& tile, Workspace& space) {
        const G* ddx = problem.gradient.as<G>()[vmap_item];
        for (int side = 0; side < problem.interpolation_points; ++side) {
          std::fill_n(space.matches[side], tile.results.size, Matches{});
          matcher.for_each_line(
              tile, space, [&](int64_t offset, const Key* keys, int64_t result, int64_t width) {
                for (int64_t i = 0; i < width; ++i, result += results_per_element) {
                  if (keys[i] != space.medians[side][result]) continue;
                  space.matches[side][result] += {1, widen(ddx[offset + i])};
                }
              });
        }
      },
      [&](int64_t vmap_item, const Tile& tile, Workspace& space, bool) {
        G* out = problem.out.as<G>()[vmap_item] + tile.results.first;
        for (int64_t i = 0; i < tile.results.size; ++i) {
          out[i] = mean_of_matches<G>(space.matches[0][i],
                                      space.matches[problem.interpolation_points - 1][i]);
        }
      });
}

}  // namespace

void run(const MedianSpread& problem) {
  if (problem.layout.results.size == 0) return;
  dispatch(AllTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using G = GradientOf<T>;
    choose_stores(2 * problem.vmap_items * problem.layout.elements() * sizeof(G),
                  [&](bool bypass_cache) { spread<KeyOf<T>, G>(problem, bypass_cache); });
  });
}

void run(const MedianAverage& problem) {
  if (problem.layout.results.size == 0) return;
  dispatch(AllTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    average<KeyOf<T>, GradientOf<T>>(problem);
  });
}

}  // namespace ms_ops::selection::MS_OPS_ISA
