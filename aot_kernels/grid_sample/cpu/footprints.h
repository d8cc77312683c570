// Which pixels the points can touch, so that a band of the input's gradient need not plan them all.
// Points that follow the image are told apart by whole chunks, and unordered ones one by one.
#pragma once

#include <vector>

#include "common/cpu/parallel.h"
#include "grid_sample/cpu/plan.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// Chunks are numbered consecutively through all samples.
template <class C>
class Footprints {
  using Offsets = typename Plan<C>::Offsets;
  using Bytes = VecN<uint8_t, kLanes<C>>;

 public:
  explicit Footprints(const Sampling& sampling)
      : sampling_(sampling), chunk_size_(chunk_size(sampling)),
        chunks_per_sample_(ceil_div(sampling.points, chunk_size_)),
        chunks_(sampling.samples() * chunks_per_sample_) {}

  /// Returns the mean length of a chunk's footprint, in pixels.
  int64_t measure_chunks() {
    of_chunks_.resize(chunks_);
    for_each_chunk([&](int64_t chunk, int vectors, const Offsets* begins, const Offsets* ends) {
      Offsets begin = begins[0], end = ends[0];
      for (int v = 1; v < vectors; ++v) begin = min(begin, begins[v]), end = max(end, ends[v]);
      of_chunks_[chunk] = {
          reduce_lanes(begin, [](auto a, auto b) MS_OPS_LAMBDA { return min(a, b); }),
          reduce_lanes(end, [](auto a, auto b) MS_OPS_LAMBDA { return max(a, b); })};
    });
    int64_t total = 0;
    for (const PixelRange& each : of_chunks_) total += max<int64_t>(each.end - each.begin, 0);
    return total / chunks_;
  }

  /// True for any chunk, unless they have been measured.
  bool chunk_may_touch(int64_t chunk, PixelRange band) const {
    return of_chunks_.empty() ||
           (band.begin < of_chunks_[chunk].end && of_chunks_[chunk].begin < band.end);
  }

  /// Keeps only the leading byte of each point's first and last pixel. That is enough to tell
  /// dozens of bands apart, and each band then scans two bytes for a point.
  void measure_points() {
    while ((sampling_.pixels - 1) >> shift_ >= kNoPixel) ++shift_;
    firsts_.assign(chunks_ * chunk_size_, kNoPixel);
    lasts_.resize(chunks_ * chunk_size_);
    for_each_chunk([&](int64_t chunk, int vectors, const Offsets* begins, const Offsets* ends) {
      for (int v = 0; v < vectors; ++v) {
        const int64_t at = chunk * chunk_size_ + v * kLanes<C>;
        const Offsets first = min(begins[v] >> shift_, splat<Offsets>(kNoPixel));
        store_raw(&firsts_[at], __builtin_convertvector(first, Bytes));
        store_raw(&lasts_[at], __builtin_convertvector((ends[v] - 1) >> shift_, Bytes));
      }
    });
  }

  /// Appends the chunk's points that may touch the band, as numbers within their sample, and
  /// returns the new end of the list. Needs `measure_points`.
  int64_t* list_points(int64_t chunk, PixelRange band, int64_t* list) const {
    using V = Vec<uint8_t>;
    const auto low = static_cast<uint8_t>(band.begin >> shift_);
    const auto high = static_cast<uint8_t>((band.end - 1) >> shift_);
    const int64_t first = chunk % chunks_per_sample_ * chunk_size_;
    const int64_t count = min(sampling_.points - first, chunk_size_);
    for (int64_t i = 0, at = chunk * chunk_size_; i < count; i += kLanes<uint8_t>) {
      const auto touches =
          (load_raw<V>(&firsts_[at + i]) <= high) & (load_raw<V>(&lasts_[at + i]) >= low);
      const uint64_t exist = ~uint64_t{0} >> max<int64_t>(64 - (count - i), 0);
      for (uint64_t bits = mask_bits(touches) & exist; bits; bits &= bits - 1) {
        *list++ = first + i + __builtin_ctzll(bits);
      }
    }
    return list;
  }

 private:
  static constexpr uint8_t kNoPixel = 255;

  /// Calls `body(chunk, vectors, begins, ends)` with the footprints of each chunk's points.
  template <class Body>
  void for_each_chunk(Body body) const {
    constexpr int64_t kChunksPerTask = 16;
    parallel_for(
        ceil_div(chunks_, kChunksPerTask), chunks_ * chunk_size_ * 16,
        [&] { return Plan<C>(sampling_, false); },
        [&](int64_t task, Plan<C>& plan) {
          const int64_t end = min((task + 1) * kChunksPerTask, chunks_);
          Offsets begins[kMaxChunk / kLanes<C>], ends[kMaxChunk / kLanes<C>];
          for (int64_t chunk = task * kChunksPerTask; chunk < end; ++chunk) {
            plan.find_footprints(chunk / chunks_per_sample_,
                                 chunk % chunks_per_sample_ * chunk_size_, begins, ends);
            body(chunk, ceil_div(plan.points(), kLanes<C>), begins, ends);
          }
        });
  }

  const Sampling& sampling_;
  const int64_t chunk_size_, chunks_per_sample_, chunks_;
  std::vector<PixelRange> of_chunks_;
  std::vector<uint8_t> firsts_, lasts_;
  int shift_ = 0;
};

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
