// The input's gradient, without atomics and bit-identical at any thread count.
//
// A task owns a band (a range of pixels) of a group of channels. It adds the taps that fall in the
// band, in the order of the points, to cells. A cell holds one pixel of a block of channels, so a
// tap is one vector addition. A pixel's terms are added in the same order however the image is
// split, so the band size may depend on the thread count and on the data.
//
// Two measures limit rounding error. If there are many points per pixel, the points are split into
// slices, by shape alone, and the slices' results are summed in float64. If a slice's points still
// crowd onto a few pixels (crowding.h), its cells are float64 too.

#include <numeric>
#include <vector>

#include "common/core/paths.h"
#include "grid_sample/cpu/across_samples.h"
#include "grid_sample/cpu/crowding.h"
#include "grid_sample/cpu/lanes.h"
#include "grid_sample/cpu/partials.h"
#include "grid_sample/cpu/plan.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {
namespace {

/// Points are processed 64 at a time, with a bit mask of those that touch the band.
constexpr int kMaskBits = 64;
/// Bands are whole vectors and whole cache lines of pixels in every type.
constexpr int kBandAlignment = 64;

/// A thread's accumulators for one band, in cells of kWidth channels, and its scratch to fill them.
template <class C, int kWidth>
class Band {
  using Cell = std::conditional_t<kWidth == 1, C, VecN<C, kWidth>>;
  using Offsets = typename Plan<C>::Offsets;
  static constexpr int kCount = kLanes<C>;

 public:
  Band(const Sampling& sampling, int64_t max_pixels, int max_channels)
      : plan_(sampling, false), cells_(max_channels / kWidth * (max_pixels + kCount)),
        gradients_(kMaskBits) {}

  void start(PixelRange range, int channels, bool is_crowded) {
    range_ = range;
    const int64_t cells = ceil_div(channels, kWidth) * cells_per_block();
    memset(cells_.data(), 0, cells * sizeof(Cell));
    float64_cells_.assign(is_crowded ? cells * kWidth : 0, 0);
  }

  /// Adds the chunk of points that starts at point `first` of `sample`. `dout` starts at that
  /// point.
  template <class T>
  void add(int64_t sample, int64_t first, Planes<const T> dout) {
    plan_.make(sample, first, dout.stride);
    for (int point = 0; point < plan_.points(); point += kMaskBits) {
      const int count = min(plan_.points() - point, kMaskBits);
      const uint64_t selected = select_points(point, count);
      if (selected == 0) continue;
      Cell* block = cells_.data();
      for (int channel = 0; channel < dout.count; channel += kWidth, block += cells_per_block()) {
        interleave<kWidth>(dout.from(channel, point), count,
                           reinterpret_cast<C*>(gradients_.data()));
        if (!float64_cells_.empty()) {
          accumulate_float64(point, selected, &float64_cells_[(block - cells_.data()) * kWidth]);
          continue;
        }
        if (plan_.taps() == 1) accumulate<1>(point, selected, block);
        if (plan_.taps() == 2) accumulate<2>(point, selected, block);
        if (plan_.taps() >= 4) accumulate<4>(point, selected, block);
      }
    }
  }

  template <class T>
  void finish(Planes<T> dimage) const {
    std::copy(float64_cells_.begin(), float64_cells_.end(), reinterpret_cast<C*>(cells_.data()));
    const Cell* block = cells_.data();
    for (int channel = 0; channel < dimage.count; channel += kWidth, block += cells_per_block()) {
      deinterleave<kWidth>(reinterpret_cast<const C*>(block), range_.end - range_.begin,
                           dimage.from(channel, range_.begin));
    }
  }

 private:
  int64_t cells_per_block() const { return range_.end - range_.begin + kCount; }

  /// Converts the offsets of `count` points into cell positions, and returns the mask of the points
  /// that touch the band. Taps outside the band go to dummy cells. Each lane has its own, since
  /// additions to a single cell would form a dependency chain.
  uint64_t select_points(int first, int count) {
    const auto begin = static_cast<uint32_t>(range_.begin);
    const auto size = static_cast<uint32_t>(range_.end - range_.begin);
    const Offsets dummy_cells = lane_numbers<Offsets>() + size;
    const int taps = plan_.taps();
    uint64_t selected = 0;
    for (int point = 0; point < count; point += kCount) {
      Offsets* offsets = plan_.offsets(first + point);
      Offsets lowest = dummy_cells;
      for (int tap = 0; tap < taps; ++tap) {
        const Offsets cells = min(offsets[tap] - begin, dummy_cells);
        lowest = min(lowest, cells);
        offsets[tap] = cells * kStepsPerCell<Cell>;
      }
      plan_.prefetch_next_row(cells_.data(), first + point);
      selected |= mask_bits(lowest < size) << point;
    }
    return selected & ~uint64_t{0} >> (kMaskBits - count);
  }

  /// Adds the selected points to the cells, in sweeps of kTaps taps per point.
  template <int kTaps>
  void accumulate(int first, uint64_t selected, Cell* cells) {
    const size_t taps = plan_.taps();
    const Cell* const gradients = gradients_.data();
    for (size_t done = 0; done < taps; done += kTaps) {
      const uint32_t* offsets = lanes_of(plan_.offsets(first)[done]);
      const auto* weights = reinterpret_cast<const C*>(plan_.weights(first) + done);
      const auto add_point = [&](size_t vector, size_t lane) MS_OPS_LAMBDA {
        const Cell gradient = gradients[vector + lane];
        MS_OPS_UNROLL
        for (int tap = 0; tap < kTaps; ++tap) {
          const size_t at = vector * taps + tap * kCount + lane;
          Cell& cell = cell_at(cells, offsets[at]);
          cell = mul_add(splat<Cell>(weights[at]), gradient, cell);
        }
      };
      if (selected == ~uint64_t{0}) {
        for (size_t vector = 0; vector < kMaskBits; vector += kCount) {
          MS_OPS_UNROLL
          for (size_t lane = 0; lane < kCount; ++lane) add_point(vector, lane);
        }
        continue;
      }
      for (uint64_t remaining = selected; remaining; remaining &= remaining - 1) {
        const size_t point = __builtin_ctzll(remaining);
        add_point(point - point % kCount, point % kCount);
      }
    }
  }

  /// As `accumulate`, but into float64 sums that are laid out like the cells.
  void accumulate_float64(int first, uint64_t selected, double* sums) {
    using WideCell = VecN<double, kWidth>;
    for (; selected; selected &= selected - 1) {
      const int index = __builtin_ctzll(selected), point = first + index, lane = point % kCount;
      const auto gradient =
          __builtin_convertvector(bit_cast<VecN<C, kWidth>>(gradients_[index]), WideCell);
      for (int tap = 0; tap < plan_.taps(); ++tap) {
        double* cell =
            sums + plan_.offsets(point)[tap][lane] / kStepsPerCell<Cell> * size_t{kWidth};
        const double weight = plan_.weights(point)[tap][lane];
        store_raw(cell, load_raw<WideCell>(cell) + weight * gradient);
      }
    }
  }

  Plan<C> plan_;
  Buffer<Cell> cells_, gradients_;
  /// Replaces `cells_` while a crowded slice is added, and is empty otherwise.
  std::vector<double> float64_cells_;
  PixelRange range_{};
};

/// Splits the input's gradient into tasks and runs them, with cells of kWidth channels.
template <class T, int kWidth>
class Scatter {
  using C = Compute<T>;
  /// The size of the largest band that stays in the second-level cache.
  static constexpr int64_t kCachedPixels = (256 << 10) / (kWidth * sizeof(C));

 public:
  explicit Scatter(const GridSampleInputGrad& problem)
      : problem_(problem), sampling_(problem.sampling), chunk_size_(chunk_size(sampling_)),
        chunks_per_sample_(ceil_div(sampling_.points, chunk_size_)),
        chunks_(sampling_.samples_per_image() * chunks_per_sample_),
        chunks_per_slice_(ceil_div(kLongestNarrowSum * sampling_.pixels,
                                   min(chunk_size_, sampling_.points) * sampling_.stencil_size())),
        slices_(ceil_div(chunks_, chunks_per_slice_)), group_size_(choose_group_size()),
        groups_(ceil_div(sampling_.channels, group_size_)),
        units_(sampling_.images() * slices_ * groups_),
        cost_(sampling_.images() * ceil_div(sampling_.channels, kWidth) * (kWidth + 16) * 2 *
              (sampling_.samples_per_image() * sampling_.points * sampling_.stencil_size() +
               sampling_.pixels)) {}

  void run() {
    const int64_t pixels = sampling_.pixels, image_size = sampling_.channels * pixels;
    const int64_t band_size = choose_band_size(), bands = ceil_div(pixels, band_size);
    find_crowded_parts();
    const Buffer<C> partials(slices_ > 1 ? sampling_.images() * slices_ * image_size : 0);
    parallel_for(
        units_ * bands, cost_, [&] { return Band<C, kWidth>(sampling_, band_size, group_size_); },
        [&](int64_t task, Band<C, kWidth>& band) {
          const int64_t begin = task % bands * band_size, unit = task / bands;
          const int64_t channel = unit % groups_ * group_size_, part = unit / groups_;
          const int count =
              static_cast<int>(min<int64_t>(sampling_.channels - channel, group_size_));
          accumulate_band(band, {begin, min(begin + band_size, pixels)}, part, channel, count);
          const int64_t offset = part * image_size + channel * pixels;
          if (slices_ > 1) return band.finish(Planes<C>{&partials[offset], pixels, count});
          band.finish(Planes<T>{problem_.dimage.as<T>().data + offset, pixels, count});
        });
    if (slices_ > 1) {
      sum_partials(partials.data(), sampling_.images(), slices_, image_size, problem_.dimage);
    }
  }

 private:
  // An image's chunks are numbered consecutively through all its samples. A part is one slice of
  // one image, and a unit is one group of channels of one part. A task is one band of one unit.

  /// For small images, several blocks of channels share one plan, as long as that leaves enough
  /// units for the threads.
  int choose_group_size() const {
    constexpr int64_t kMaxBlocks = 8;
    const int64_t blocks = ceil_div(sampling_.channels, kWidth);
    const int64_t for_threads = sampling_.images() * slices_ * blocks / (8 * thread_count());
    const int64_t for_cache = kCachedPixels / sampling_.pixels;
    return kWidth * static_cast<int>(
                        clamp<int64_t>(min(for_threads, for_cache), 1, min(blocks, kMaxBlocks)));
  }

  /// The range [first, end) of a part's chunks.
  std::pair<int64_t, int64_t> chunks_of(int64_t part) const {
    const int64_t image = part / slices_;
    const int64_t first = image * chunks_ + part % slices_ * chunks_per_slice_;
    return {first, min(first + chunks_per_slice_, (image + 1) * chunks_)};
  }

  /// A chunk's first point, numbered consecutively through all samples.
  int64_t first_point_of(int64_t chunk) const {
    return chunk / chunks_per_sample_ * sampling_.points + chunk % chunks_per_sample_ * chunk_size_;
  }

  void find_crowded_parts() {
    crowded_.resize(sampling_.images() * slices_);
    if constexpr (std::is_same_v<C, float>) {
      const int64_t cost = sampling_.samples() * sampling_.points * 8;
      parallel_for(crowded_.size(), cost, [&](int64_t part) {
        const auto [first, end] = chunks_of(part);
        const bool is_crowded =
            points_are_crowded(sampling_, first_point_of(first), first_point_of(end));
        crowded_[part] =
            choose_path(is_crowded, {{"float32_cells", !is_crowded}, {"float64_cells"}});
      });
    }
  }

  void accumulate_band(Band<C, kWidth>& band, PixelRange range, int64_t part, int64_t channel,
                       int count) {
    const int64_t points = sampling_.points;
    const auto [first, end] = chunks_of(part);
    band.start(range, count, crowded_[part]);
    for (int64_t chunk = first; chunk < end; ++chunk) {
      const PixelRange footprint = footprints_.empty() ? range : footprints_[chunk];
      if (footprint.end <= range.begin || range.end <= footprint.begin) continue;
      const int64_t sample = chunk / chunks_per_sample_,
                    point = chunk % chunks_per_sample_ * chunk_size_;
      const T* dout = sample_data<T>(problem_.dout, sampling_, sample, sampling_.channels * points);
      band.add(sample, point, Planes<const T>{dout + channel * points + point, points, count});
    }
  }

  /// Smaller bands keep more threads busy and their cells in the cache. But a chunk is planned
  /// again for every band that its footprint overlaps.
  int64_t choose_band_size() {
    const int64_t pixels = sampling_.pixels, workers = workers_for(pixels * units_, cost_);
    const int64_t bands = units_ >= 4 * workers ? 1 : workers / std::gcd(units_, workers);
    const int64_t for_threads = ceil_div(pixels, min(bands, ceil_div(4 * workers, units_)));
    if (for_threads == pixels && pixels <= 2 * kCachedPixels)
      return round_up(pixels, kBandAlignment);
    const int64_t for_cache = clamp(8 * measure_footprints(), kCachedPixels, kMaxCells);
    return round_up(ceil_div(for_threads, ceil_div(for_threads, for_cache)), kBandAlignment);
  }

  /// Fills in `footprints_`, and returns their mean length in pixels.
  int64_t measure_footprints() {
    constexpr int64_t kChunksPerTask = 16;
    const int64_t count = sampling_.images() * chunks_;
    footprints_.resize(count);
    parallel_for(
        ceil_div(count, kChunksPerTask), count * chunk_size_ * 16,
        [&] { return Plan<C>(sampling_, false); },
        [&](int64_t task, Plan<C>& plan) {
          const int64_t end = min((task + 1) * kChunksPerTask, count);
          for (int64_t chunk = task * kChunksPerTask; chunk < end; ++chunk) {
            footprints_[chunk] = plan.footprint(chunk / chunks_per_sample_,
                                                chunk % chunks_per_sample_ * chunk_size_);
          }
        });
    int64_t total = 0;
    for (const PixelRange& footprint : footprints_)
      total += max<int64_t>(footprint.end - footprint.begin, 0);
    return total / count;
  }

  const GridSampleInputGrad& problem_;
  const Sampling& sampling_;
  const int64_t chunk_size_, chunks_per_sample_, chunks_, chunks_per_slice_, slices_;
  const int group_size_;
  const int64_t groups_, units_, cost_;
  /// For each chunk, the range of pixels that it may touch. Empty if they were not measured, in
  /// which case one band covers the image.
  std::vector<PixelRange> footprints_;
  /// For each part, whether it needs float64 cells.
  std::vector<uint8_t> crowded_;
};

}  // namespace

void run(const GridSampleInputGrad& problem) {
  if (problem.dout.item_size == 0)
    return fill_with_zeros(problem.dimage, problem.sampling.vmap_items);
  if (choose_across_samples(problem.sampling, !is_half(problem.dout.type)))
    return across_samples(problem);
  dispatch(FloatTypes{}, problem.dout.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    constexpr int kNarrowWidth = min(4, kLanes<T>);
    const int64_t channels = problem.sampling.channels;
    if (channels == 1) return Scatter<T, 1>(problem).run();
    if (channels <= kNarrowWidth) return Scatter<T, kNarrowWidth>(problem).run();
    Scatter<T, kLanes<T>>(problem).run();
  });
}

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
