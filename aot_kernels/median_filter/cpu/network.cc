// The `network` path. Each vector lane takes one tile of outputs, and neighbouring lanes take
// neighbouring tiles of a row. A network that is built for the window runs on all of them at once,
// with each of its values as a line of lanes in the cache.
//
// A strip is the tiles of one row that are read together. A batch is the strips that lie side by
// side in the lines: one of a wide image, or several of a narrow one.

#include <memory>

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "common/math/transpose.h"
#include "median_filter/cpu/paths.h"
#include "median_filter/cpu/runtime_network.h"

namespace ms_ops::median_filter::MS_OPS_ISA {
namespace {

/// About half the window, beyond which its pixels share little. Small windows get more, to spread
/// the cost of reading the padding.
Extent choose_tile(const Filter& filter) {
  const Extent& window = filter.window;
  const bool shares_across = window[kWidth] >= (window.volume() == window[kWidth] ? 5 : 7);
  const int least = shares_across ? 2 : min(window[kDepth], window[kHeight]) > 1 ? 4 : 8;
  Extent tile;
  for (int axis = 0; axis < kAxes; ++axis) {
    const bool shares = axis == kWidth ? shares_across : window[axis] > 1;
    const int most = shares ? max((window[axis] + 3) / 2, least) : 1;
    for (tile[axis] = 1; 2 * tile[axis] <= most && tile[axis] < filter.size[axis];) tile[axis] *= 2;
  }
  return tile;
}

/// The networks for one window and tile, with their values as offsets in a thread's lines.
///
/// Where tiles are wider than a pixel, each padded row is dealt into that many lines (its phases),
/// so that one pixel of neighbouring tiles is again a run of neighbouring keys.
template <class Bits>
struct Program {
  Extent window, tile, padded;
  /// How many lanes past its own a tile reads.
  int overlap;
  int lanes, input_pitch, size;
  /// The second finds the largest key, and runs only where there is a NaN.
  Network median, largest;

  Program(const Extent& window_size, const Extent& tile_size, bool has_nan)
      : window(window_size), tile(tile_size),
        median(build_network(window, tile, window.volume() / 2)),
        largest(has_nan ? build_network(window, tile, window.volume() - 1) : Network{}) {
    constexpr int kCacheBytes = 28 << 10, kMostVectors = 32;
    for (int axis = 0; axis < kAxes; ++axis) padded[axis] = tile[axis] + window[axis] - 1;
    overlap = (padded[kWidth] - 1) / tile[kWidth];
    const int input_lines = padded[kDepth] * padded[kHeight] * tile[kWidth];
    const int vectors = kCacheBytes / kVectorBytes / (input_lines + median.slots);
    lanes = clamp(vectors / kStepVectors * kStepVectors, kStepVectors, kMostVectors) * kLanes<Bits>;
    input_pitch = lanes + round_up(overlap + kLanes<Bits>, kLanes<Bits>);
    size = input_lines * input_pitch;
    for (Network* network : {&median, &largest}) place(*network);
    size += kLanes<Bits>;
  }

  /// Building takes milliseconds for the largest windows, so the process keeps a few.
  static std::shared_ptr<const Program> of(const Filter& filter, bool has_nan) {
    constexpr size_t kKept = 8;
    static std::shared_ptr<const Program> kept[kKept];
    static std::atomic<size_t> built{0};
    const Extent tile = choose_tile(filter);
    for (const auto& slot : kept) {
      const auto program = std::atomic_load(&slot);
      if (program && program->window == filter.window && program->tile == tile &&
          program->largest.outputs.empty() != has_nan) {
        return program;
      }
    }
    const auto program = std::make_shared<const Program>(filter.window, tile, has_nan);
    std::atomic_store(&kept[built++ % kKept], program);
    return program;
  }

 private:
  void place(Network& network) {
    network.renumber([&](int32_t value) {
      const int row = value / padded[kWidth], x = value % padded[kWidth];
      return value >= network.inputs
                 ? size + (value - network.inputs) * lanes
                 : (row * tile[kWidth] + x % tile[kWidth]) * input_pitch + x / tile[kWidth];
    });
    size += network.slots * lanes;
  }
};

/// Deals `phases` vectors of neighbouring keys so that vector p holds keys p, p + phases, and so
/// on; or with kUndo the reverse. `spare` has room for as many. Returns which of the two has the
/// result.
template <bool kUndo, class V>
MS_OPS_INLINE V* deal(V* vectors, V* spare, int phases) {
  constexpr int kCount = sizeof(V) / sizeof(Lane<V>);
  const int half = phases / 2;
  for (int done = 1; done < phases; done *= 2, std::swap(vectors, spare)) {
    for (int i = 0; i < half; ++i) {
      if constexpr (kUndo) {
        spare[2 * i] = pick_lanes<Zipped<kCount, kCount, 1, false>>(vectors[i], vectors[half + i]);
        spare[2 * i + 1] =
            pick_lanes<Zipped<kCount, kCount, 1, true>>(vectors[i], vectors[half + i]);
      } else {
        spare[i] = pick_lanes<EveryOther<0>>(vectors[2 * i], vectors[2 * i + 1]);
        spare[half + i] = pick_lanes<EveryOther<1>>(vectors[2 * i], vectors[2 * i + 1]);
      }
    }
  }
  return vectors;
}

/// How the image is cut into strips.
struct Strips {
  Blocks blocks;
  /// The lanes from one strip of a batch to the next.
  int pitch, per_batch;

  template <class Bits>
  Strips(const Filter& filter, const Program<Bits>& program) {
    const Extent& tile = program.tile;
    const int64_t across = ceil_div(filter.size[kWidth], tile[kWidth]),
                  pieces = ceil_div(across, program.lanes);
    const int64_t tiles = pieces == 1 ? across : round_up(ceil_div(across, pieces), kLanes<Bits>);
    blocks = Blocks(filter, {{tile[kDepth], tile[kHeight], tiles * tile[kWidth]}});
    pitch = static_cast<int>(tiles) + program.overlap;
    per_batch = (program.lanes + program.overlap) / pitch;
  }
};

template <class Bits>
class BatchFilter {
  using V = Vec<Bits>;

 public:
  BatchFilter(const Problem& problem, const Rows<Bits>& rows, const Program<Bits>& program,
              const Strips& strips)
      : problem_(problem), filter_(problem.filter), rows_(rows), program_(program), strips_(strips),
        phases_(program.tile[kWidth]), lines_(program.size), row_(program.input_pitch * phases_),
        spare_(2 * phases_) {
    // Lanes that no strip fills are computed too, and ignored.
    std::fill_n(lines_.data(), program.size, Bits{});
    std::fill_n(row_.data(), program.input_pitch * phases_, Bits{});
  }

  void run(int64_t first_strip, int count) {
    bool has_nan = false;
    for (int i = 0; i < count; ++i)
      has_nan |= read(strips_.blocks[first_strip + i], i * strips_.pitch);
    const int lanes = count * strips_.pitch - program_.overlap;
    run_steps(program_.median, lines_.data(), lanes);
    if (has_nan) propagate_nans(program_.median, program_.largest, lines_.data(), lanes);
    for (int i = 0; i < count; ++i) write(strips_.blocks[first_strip + i], i * strips_.pitch);
  }

 private:
  bool read(const Block& strip, int first_lane) {
    const Bits* plane = filter_.plane_of<Bits>(problem_.first, strip.plane);
    const int64_t count = strip.extent[kWidth] + filter_.window[kWidth] - 1;
    const int pitch = program_.input_pitch;
    Bits* line = &lines_[first_lane];
    bool has_nan = false;
    for (int z = 0; z < program_.padded[kDepth]; ++z) {
      for (int y = 0; y < program_.padded[kHeight]; ++y, line += phases_ * pitch) {
        has_nan |= rows_.read_padded(plane, strip.origin[kDepth] + z, strip.origin[kHeight] + y,
                                     strip.origin[kWidth], count, phases_ > 1 ? row_.data() : line);
        for (int lane = 0; phases_ > 1 && lane * phases_ < count; lane += kLanes<Bits>) {
          const V* dealt =
              deal<false>(reinterpret_cast<V*>(&row_[lane * phases_]), spare_.data(), phases_);
          for (int phase = 0; phase < phases_; ++phase)
            store(line + phase * pitch + lane, dealt[phase]);
        }
      }
    }
    return has_nan;
  }

  void write(const Block& strip, int first_lane) {
    Bits* plane = problem_.out.as<Bits>().data + strip.plane * filter_.size.volume();
    const Bits* lines = &lines_[first_lane];
    const int32_t* outputs = program_.median.outputs.data();
    const auto [depth, top, left] = strip.origin.of;
    for (int64_t z = depth; z < depth + program_.tile[kDepth]; ++z) {
      for (int64_t y = top; y < top + program_.tile[kHeight]; ++y, outputs += phases_) {
        if (z >= filter_.size[kDepth] || y >= filter_.size[kHeight]) continue;
        for (int lane = 0; phases_ > 1 && lane * phases_ < strip.extent[kWidth];
             lane += kLanes<Bits>) {
          for (int phase = 0; phase < phases_; ++phase)
            spare_[phase] = load(lines + outputs[phase] + lane);
          const V* in_order = deal<true>(spare_.data(), &spare_[phases_], phases_);
          for (int i = 0; i < phases_; ++i)
            store(&row_[lane * phases_ + i * kLanes<Bits>], in_order[i]);
        }
        rows_.write(phases_ > 1 ? row_.data() : lines + outputs[0], strip.extent[kWidth],
                    plane + filter_.offset(z, y, left));
      }
    }
  }

  const Problem& problem_;
  const Filter& filter_;
  const Rows<Bits>& rows_;
  const Program<Bits>& program_;
  const Strips& strips_;
  const int phases_;
  Buffer<Bits> lines_, row_;
  Buffer<V> spare_;
};

}  // namespace

template <class Bits>
void filter_by_network(const Problem& problem, const Rows<Bits>& rows) {
  constexpr int64_t kCostPerVectorStep = 40, kStepsPerTask = 1 << 14;
  const auto held = Program<Bits>::of(problem.filter, rows.format.has_nan());
  const Program<Bits>& program = *held;
  const Strips strips(problem.filter, program);
  const int64_t count = strips.blocks.count();
  const int64_t steps_per_batch =
      (program.median.steps.size() + program.median.inputs) * (program.lanes / kLanes<Bits>);
  const int64_t per_task = ceil_div(kStepsPerTask, steps_per_batch) * strips.per_batch;
  parallel_for(
      ceil_div(count, per_task),
      ceil_div(count, strips.per_batch) * steps_per_batch * kCostPerVectorStep,
      [&] { return BatchFilter<Bits>(problem, rows, program, strips); },
      [&](int64_t task, BatchFilter<Bits>& batch) {
        const int64_t end = min((task + 1) * per_task, count);
        for (int64_t first = task * per_task; first < end; first += strips.per_batch) {
          batch.run(first, static_cast<int>(min<int64_t>(end - first, strips.per_batch)));
        }
      });
}

template void filter_by_network(const Problem&, const Rows<int8_t>&);
template void filter_by_network(const Problem&, const Rows<int16_t>&);
template void filter_by_network(const Problem&, const Rows<int32_t>&);
template void filter_by_network(const Problem&, const Rows<int64_t>&);

}  // namespace ms_ops::median_filter::MS_OPS_ISA
