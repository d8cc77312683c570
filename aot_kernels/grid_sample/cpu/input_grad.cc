// The input's gradient, without atomics and bit-identical at any thread count.
//
// A task owns a band (a range of pixels) of a group of channels. It adds the taps that fall in the
// band, in the order of the points (band.h). A pixel's terms are added in the same order however
// the image is split, so the band size may depend on the thread count and on the data.
//
// Two measures limit rounding error. If there are many points per pixel, the points are split into
// slices, by shape alone, and the slices' results are summed in float64. If a slice's points still
// crowd onto a few pixels (crowding.h), it is summed again in float64 cells.

#include <atomic>
#include <numeric>
#include <vector>

#include "common/core/paths.h"
#include "grid_sample/cpu/across_samples.h"
#include "grid_sample/cpu/band.h"
#include "grid_sample/cpu/footprints.h"
#include "grid_sample/cpu/results.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {
namespace {

/// Bands are whole vectors and whole cache lines of pixels in every type.
constexpr int kBandAlignment = 64;

/// Splits the input's gradient into tasks and runs them, with cells of kWidth channels.
template <class T, int kWidth>
class Scatter {
  using C = Compute<T>;
  /// The size of the largest band that stays in the second-level cache.
  static constexpr int64_t kCachedPixels = (256 << 10) / (kWidth * sizeof(C));
  static constexpr bool kCanDrift = std::is_same_v<C, float>;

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
               sampling_.pixels)),
        footprints_(sampling_), crowded_(sampling_.images() * slices_) {}

  void run() {
    const int64_t image_size = sampling_.channels * sampling_.pixels;
    const int64_t band_size = choose_band_size();
    choose_points(band_size);
    const Buffer<C> partials(slices_ > 1 ? sampling_.images() * slices_ * image_size : 0);
    const auto run_all = [&](bool bypass_cache) {
      run_tasks(band_size, partials.data(), false, bypass_cache);
    };
    // Only a single channel's cells are written out as they lie.
    kWidth == 1 ? choose_stores(sampling_.images() * image_size * sizeof(T), run_all)
                : run_all(false);
    if (kCanDrift && choose_float64_parts()) run_tasks(band_size, partials.data(), true, false);
    if (slices_ > 1) {
      finish_result(partials.data(), sampling_.images(), slices_, image_size, problem_.dimage);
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

  /// The first run gives up on the parts that it finds crowded. One `in_float64` takes just those.
  void run_tasks(int64_t band_size, C* partials, bool in_float64, bool bypass_cache) {
    const int64_t pixels = sampling_.pixels, image_size = sampling_.channels * pixels;
    const int64_t bands = ceil_div(pixels, band_size);
    const bool counts_points = kCanDrift && !in_float64 && sampling_.can_crowd();
    parallel_for(
        units_ * bands, cost_, [&] { return Band<C, kWidth>(sampling_, band_size, group_size_); },
        [&](int64_t task, Band<C, kWidth>& band) {
          const int64_t begin = task % bands * band_size, unit = task / bands;
          const int64_t channel = unit % groups_ * group_size_, part = unit / groups_;
          if (crowded_[part] != in_float64) return;
          const int count =
              static_cast<int>(min<int64_t>(sampling_.channels - channel, group_size_));
          const PixelRange range{begin, min(begin + band_size, pixels)};
          band.start(range, count, in_float64, counts_points && channel == 0);
          accumulate_band(band, range, part, channel, count);
          if (band.is_crowded()) return crowded_[part].store(true);
          const int64_t offset = part * image_size + channel * pixels;
          if (slices_ > 1) return band.finish(Planes<C>{partials + offset, pixels, count}, false);
          band.finish(Planes<T>{problem_.dimage.as<T>().data + offset, pixels, count},
                      bypass_cache);
        });
  }

  /// Returns whether there are any.
  bool choose_float64_parts() {
    bool has_any = false;
    for (std::atomic<bool>& is_crowded : crowded_) {
      if (!choose_path<bool>(is_crowded, {{"float32_cells", !is_crowded}, {"float64_cells"}}))
        continue;
      is_crowded = has_any = true;
    }
    return has_any;
  }

  void accumulate_band(Band<C, kWidth>& band, PixelRange range, int64_t part, int64_t channel,
                       int count) {
    const int64_t points = sampling_.points;
    const auto [first, end] = chunks_of(part);
    int64_t list[2 * kMaxChunk], *list_end = list;
    for (int64_t chunk = first; chunk < end && !band.is_crowded(); ++chunk) {
      if (!lists_points_ && !footprints_.chunk_may_touch(chunk, range)) continue;
      const int64_t sample = chunk / chunks_per_sample_,
                    point = chunk % chunks_per_sample_ * chunk_size_;
      const T* data = sample_data<T>(problem_.dout, sampling_, sample, sampling_.channels * points);
      const Planes<const T> dout{data + channel * points, points, count};
      if (!lists_points_) {
        band.add(sample, point, dout);
        continue;
      }
      list_end = footprints_.list_points(chunk, range, list_end);
      const bool is_last = chunk + 1 == end || point + chunk_size_ >= points;
      while (list_end - list >= (is_last ? 1 : chunk_size_)) {
        const int64_t listed = min(list_end - list, chunk_size_);
        band.add_listed(sample, list, static_cast<int>(listed), dout);
        list_end = std::copy(list + listed, list_end, list);
      }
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
    mean_footprint_ = footprints_.measure_chunks();
    const int64_t for_cache = clamp(8 * mean_footprint_, kCachedPixels, kMaxCells);
    return round_up(balanced_step(for_threads, for_cache), kBandAlignment);
  }

  /// Where each chunk would be planned for many bands, each band picks out its own points instead.
  void choose_points(int64_t band_size) {
    constexpr int64_t kFewestBands = 3;
    lists_points_ = choose_path(mean_footprint_ > kFewestBands * band_size,
                                {{"whole_chunks"}, {"listed_points"}});
    if (lists_points_) footprints_.measure_points();
  }

  const GridSampleInputGrad& problem_;
  const Sampling& sampling_;
  const int64_t chunk_size_, chunks_per_sample_, chunks_, chunks_per_slice_, slices_;
  const int group_size_;
  const int64_t groups_, units_, cost_;
  Footprints<C> footprints_;
  /// In pixels. It stays 0 for a small image in one band, whose chunks are not measured.
  int64_t mean_footprint_ = 0;
  bool lists_points_ = false;
  /// For each part, whether it needs float64 cells.
  std::vector<std::atomic<bool>> crowded_;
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
