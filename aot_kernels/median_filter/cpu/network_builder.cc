// The windows of a tile share a core, which is sorted once. The tile is then halved again and
// again. Each half has a larger core, and merges the slab that it gains into the sorted keys so
// far. Keys too far from the wanted rank ever to reach it are dropped on the way. For a k by k
// window that takes O(k log k) comparisons a pixel (Adams, 2021; Sugy, 2025).

#include <array>
#include <map>

#include "blocks/sorting/network.h"
#include "median_filter/cpu/runtime_network.h"

namespace ms_ops::median_filter::MS_OPS_ISA {
namespace {

/// Value numbers, in the order of their keys.
using Sorted = std::vector<int32_t>;

struct Box {
  Extent first, size;

  std::array<Box, 2> halves(int axis) const {
    std::array<Box, 2> parts{*this, *this};
    parts[0].size[axis] /= 2;
    parts[1].first[axis] += parts[0].size[axis];
    parts[1].size[axis] -= parts[0].size[axis];
    return parts;
  }
};

class Builder {
 public:
  Builder(const Extent& window, const Extent& tile, int rank)
      : window_(window), tile_(tile), rank_(rank), outputs_(tile.volume()) {
    for (int axis = 0; axis < kAxes; ++axis) padded_[axis] = tile[axis] + window[axis] - 1;
    solve({{}, tile}, {}, 0);
  }

  /// Drops the steps that no output depends on, and reuses a slot once its value has been read for
  /// the last time. Both follow from one pass backwards.
  Network finish() const {
    constexpr int32_t kUnused = -1;
    const int inputs = padded_.volume(), discarded = inputs;
    Network network{inputs, 1, {}, {}};
    std::vector<int32_t> slot_of(2 * pairs_.size(), kUnused), free;
    const auto read = [&](int32_t value) {
      if (value < inputs) return value;
      int32_t& slot = slot_of[value - inputs];
      if (slot != kUnused) return slot;
      if (free.empty()) return slot = inputs + network.slots++;
      slot = free.back();
      free.pop_back();
      return slot;
    };
    const auto written = [&](int32_t slot) {
      if (slot == kUnused) return discarded;
      free.push_back(slot);
      return slot;
    };
    for (int32_t value : outputs_) network.outputs.push_back(read(value));
    for (size_t pair = pairs_.size(); pair-- > 0;) {
      if (slot_of[2 * pair] == kUnused && slot_of[2 * pair + 1] == kUnused) continue;
      const int32_t smaller = written(slot_of[2 * pair]), larger = written(slot_of[2 * pair + 1]);
      network.steps.push_back({read(pairs_[pair][0]), read(pairs_[pair][1]), smaller, larger});
    }
    network.steps = {network.steps.rbegin(), network.steps.rend()};
    return network;
  }

 private:
  /// The pixels that lie in the window of every output of `part`. A size may be 0.
  Box core_of(const Box& part) const {
    Box core;
    for (int axis = 0; axis < kAxes; ++axis) {
      core.first[axis] = part.first[axis] + part.size[axis] - 1;
      core.size[axis] = max(window_[axis] - part.size[axis] + 1, 0);
    }
    return core;
  }

  /// `keys` are those of the part's core, less the `dropped` smallest and some of the largest. They
  /// are empty until a part is small enough to have a core.
  void solve(const Box& part, Sorted keys, int dropped) {
    const Box core = core_of(part);
    if (keys.empty() && core.size.volume() > 0) keys = sorted(core);
    if (!keys.empty()) {
      const int unseen = window_.volume() - core.size.volume();
      const int too_small = max(rank_ - unseen - dropped, 0);
      keys.resize(min<size_t>(keys.size(), rank_ - dropped + 1));
      keys.erase(keys.begin(), keys.begin() + too_small);
      dropped += too_small;
    }
    if (part.size.volume() == 1) {
      outputs_[index(part.first, tile_)] = keys[0];
      return;
    }
    int axis = 0;
    for (int other = 1; other < kAxes; ++other) {
      if (part.size[other] > part.size[axis]) axis = other;
    }
    for (const Box& half : part.halves(axis)) {
      Box slab = core_of(half);
      slab.size[axis] -= core.size[axis];
      if (slab.first[axis] == core.first[axis]) slab.first[axis] += core.size[axis];
      solve(half, keys.empty() ? keys : merge(keys, sorted(slab)), dropped);
    }
  }

  /// Boxes are sorted once for the whole tile. They are cut into the rows or columns that other
  /// boxes are most likely to need too.
  const Sorted& sorted(const Box& box) {
    Sorted& keys =
        known_[{index(box.first, padded_), box.size[kDepth], box.size[kHeight], box.size[kWidth]}];
    if (!keys.empty()) return keys;
    if (box.size.volume() == 1) return keys = {index(box.first, padded_)};
    const auto priority = [&](int axis) {
      return std::array<int, 3>{box.size[axis] == 1, tile_[axis] == 1, box.size[axis]};
    };
    int axis = 0;
    for (int other = 1; other < kAxes; ++other)
      axis = priority(other) < priority(axis) ? other : axis;
    const auto [first, second] = box.halves(axis);
    const Sorted& first_keys = sorted(first);
    return keys = merge(first_keys, sorted(second));
  }

  Sorted merge(const Sorted& a, const Sorted& b) {
    return odd_even_merge(a, b, [this](int32_t x, int32_t y, Sorted& merged) {
      const auto smaller = static_cast<int32_t>(padded_.volume() + 2 * pairs_.size());
      pairs_.push_back({x, y});
      merged.push_back(smaller);
      merged.push_back(smaller + 1);
    });
  }

  static int index(const Extent& at, const Extent& size) {
    return (at[kDepth] * size[kHeight] + at[kHeight]) * size[kWidth] + at[kWidth];
  }

  Extent window_, tile_, padded_;
  int rank_;
  /// Each comparison makes two new values.
  std::vector<std::array<int32_t, 2>> pairs_;
  std::vector<int32_t> outputs_;
  std::map<std::array<int, 4>, Sorted> known_;
};

}  // namespace

Network build_network(const Extent& window, const Extent& tile, int rank) {
  return Builder(window, tile, rank).finish();
}

}  // namespace ms_ops::median_filter::MS_OPS_ISA
