// MedianScatter and MedianGather, the derivatives that follow a median's index. Scatter's output is
// zero except at those indices (the hits), and writing the zeros takes most of the time.

#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"
#include "selection/cpu/tile.h"
#include "selection/median_gradient.h"

namespace ms_ops::selection::MS_OPS_ISA {
namespace {

constexpr int64_t kGroup = 1024;
constexpr int64_t kCostPerResult = 128;

/// A group of medians of one vmap item, with its operands.
template <class G>
struct Group {
  const Layout& layout;
  Range results;
  const G* gradient;
  const int64_t *lower, *upper;
  G* out;
};

template <class G, class Body>
void for_each_group(const MedianDerivative& problem, int64_t size, int64_t extra_cost, Body body) {
  const int64_t results = problem.layout.results.size, groups = ceil_div(results, size);
  const int64_t cost = problem.vmap_items * results * kCostPerResult + extra_cost;
  parallel_for(problem.vmap_items * groups, cost, [&](int64_t task) {
    const int64_t vmap_item = task / groups;
    body(Group<G>{problem.layout, Range::part(task % groups, size, results),
                  problem.gradient.as<G>()[vmap_item], problem.lower.as<int64_t>()[vmap_item],
                  problem.upper.as<int64_t>()[vmap_item], problem.out.as<G>()[vmap_item]});
  });
}

template <class G>
void write_hits(const Group<G> group) {
  const AxisRuns& positions = group.layout.positions;
  const int64_t step = group.layout.results.innermost().stride;
  const int64_t length = positions.size, stride = positions.innermost().stride;
  const bool is_simple = group.lower == group.upper && positions.count == 1;
  for_each_run(group.layout.results, group.results, [&](int64_t done, int64_t at, int64_t size) {
    int64_t i = group.results.first + done;
    const int64_t end = i + size;
    for (; is_simple && i < end &&
           static_cast<uint64_t>(group.lower[i]) < static_cast<uint64_t>(length);
         ++i, at += step) {
      group.out[at + group.lower[i] * stride] = group.gradient[i];
    }
    for (; i < end; ++i, at += step) {
      SavedIndices{group.lower[i], group.upper[i]}.scatter(group.gradient[i], group.out + at,
                                                           positions);
    }
  });
}

/// Converts indices to the type Narrow. Returns false if any is outside [0, length).
template <class Narrow>
bool narrow_indices(const int64_t* indices, int64_t count, int64_t length, Narrow* to) {
  // The arithmetic is unsigned, since arbitrary indices from the caller could overflow it.
  Vec<uint64_t> sign_bits{};
  for_each_vector<int64_t>(0, count, [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
    const auto loaded = bit_cast<Vec<uint64_t>>(load(indices + i, lanes));
    sign_bits |= loaded | (static_cast<uint64_t>(length - 1) - loaded);
    store_raw(to + i, __builtin_convertvector(loaded, VecN<Narrow, kLanes<int64_t>>));
  });
  return !any_lane(bit_cast<Vec<int64_t>>(sign_bits) < 0);
}

/// For a layout of columns: writes zeros and hits in one pass, one position of many medians at a
/// time. Returns false, having written nothing, if an index is out of range.
template <class G>
bool write_columns(const Group<G> group, bool bypass_cache) {
  const auto [first, count] = group.results;
  KeyOf<G> indices[kGroup + kLanes<G>];
  if (!narrow_indices(group.lower + first, count, group.layout.length(), indices)) return false;
  const WriterFence fence;
  const Tile tile{group.results, {0, group.layout.length()}};
  for_each_block(group.layout, tile, [&](const Block block) MS_OPS_LAMBDA {
    const G* dy = group.gradient + first + block.column;
    for (int64_t line = 0; line < block.lines; ++line) {
      const Writer<G> dx(group.out + block.offset + line * block.stride, bypass_cache);
      const auto position = static_cast<KeyOf<G>>(block.line + line);
      for_each_vector<G>(0, block.width, [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
        const Vec<G> hits = load(dy + i, lanes);
        dx.put(i, load(indices + block.column + i) == position ? hits : Vec<G>{}, lanes);
      });
    }
  });
  return true;
}

template <class G>
void scatter(const MedianScatter& problem) {
  const Layout& layout = problem.layout;
  const int64_t bytes = problem.vmap_items * layout.elements() * sizeof(G);
  if (chooses_zeros_first(layout)) {
    zero_in_parallel(problem.out.data, bytes);
    return for_each_group<G>(problem, kGroup, 0, write_hits<G>);
  }
  const bool fills_vectors = !layout.in_rows() &&
                             layout.results.innermost().size >= 4 * kLanes<G> &&
                             problem.interpolation_points == 1;
  const int64_t size = fills_vectors ? kGroup : kGroup / ceil_div(layout.length(), 8);
  choose_stores(bytes, [&](bool bypass_cache) {
    for_each_group<G>(problem, size, bytes, [&](const Group<G>& group) {
      if (fills_vectors && write_columns(group, bypass_cache)) return;
      zero_tile(layout, {group.results, {0, layout.length()}}, group.out, sizeof(G), false);
      write_hits(group);
    });
  });
}

template <class G>
void gather(const MedianGather& problem) {
  for_each_group<G>(problem, kGroup, 0, [](const Group<G>& group) {
    for (int64_t i = group.results.first; i < group.results.end(); ++i) {
      group.out[i] = SavedIndices{group.lower[i], group.upper[i]}.gather(
          group.gradient + group.layout.results.offset(i), group.layout.positions);
    }
  });
}

}  // namespace

void run(const MedianScatter& problem) {
  dispatch_gradient(problem.x.type, [&](auto tag) { scatter<TypeOf<decltype(tag)>>(problem); });
}

void run(const MedianGather& problem) {
  dispatch_gradient(problem.x.type, [&](auto tag) { gather<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::selection::MS_OPS_ISA
