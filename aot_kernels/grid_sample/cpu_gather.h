// How sampling and the grid's gradient divide their work, and when they copy the image first.
#pragma once

#include "common/cpu/parallel.h"
#include "grid_sample/cpu_readers.h"

namespace ms_ops::MS_OPS_ISA {

/// The channels that one plan serves.
inline constexpr int kGroupSize = 32;

/// Where a chunk of points, seen through one group of channels, lies in the tensors.
struct Chunk {
  int64_t sample, group, first_point;

  /// In a tensor shaped like the sampled values, from the start of the sample.
  int64_t offset(const Sampling& sampling) const {
    return group * kGroupSize * sampling.points + first_point;
  }
};

/// Calls `body(reader, plan, chunk)` for every chunk of every group of channels.
template <class T>
class Gather {
  using C = Compute<T>;
  using Interleaved = InterleavedReader<C>;
  static constexpr int kWidth = kLanes<C>;
  static constexpr int64_t kPointsPerTask = 1024, kPixelsPerTask = 1024;
  /// The copies that each thread makes before it samples them, while they are in its cache.
  static constexpr int64_t kCopiedBytesPerThread = 512 << 10;

 public:
  Gather(const Sampling& sampling, bool by_coordinate)
      : sampling_(sampling), by_coordinate_(by_coordinate),
        groups_(ceil_div(sampling.channels, kGroupSize)),
        group_size_(lesser<int64_t>(sampling.channels, kGroupSize)) {}

  template <class Body>
  void run(Body body) const {
    const int64_t units = sampling_.images() * groups_;
    if (!copying_pays()) {
      return sample(0, units, body,
                    [&](int64_t unit) { return PlanarReader<T>{planes_of(unit), fill_of(unit)}; });
    }
    const int64_t cells =
        ceil_div(group_size_, kWidth) * Interleaved::cells_per_block(sampling_.pixels);
    const int64_t per_round =
        clamp<int64_t>(thread_count() * kCopiedBytesPerThread / (cells * kVectorBytes), 1, units);
    const Buffer<Vec<C>> copies(per_round * cells);
    for (int64_t first = 0; first < units; first += per_round) {
      const int64_t count = lesser(per_round, units - first);
      copy(first, count, copies.data(), cells);
      sample(first, count, body, [&](int64_t unit) {
        return Interleaved{&copies[(unit - first) * cells], sampling_.pixels,
                           planes_of(unit).count};
      });
    }
  }

 private:
  // A unit is one group of channels of one image.

  bool copying_pays() const {
    const int64_t reads =
        sampling_.samples_per_image() * sampling_.points * sampling_.stencil_size();
    return sampling_.channels > 4 &&
           reads * group_size_ >= 2 * sampling_.pixels * round_up(group_size_, kWidth);
  }

  int64_t item_of(int64_t unit) const {
    return unit / groups_ * sampling_.samples_per_image() / sampling_.batch;
  }

  Planes<const T> planes_of(int64_t unit) const {
    const int64_t image = sampling_.shares_image ? 0 : unit / groups_ % sampling_.batch;
    const int64_t channel = unit % groups_ * kGroupSize;
    const T* item = sampling_.image.as<T>()[item_of(unit)];
    return {item + (image * sampling_.channels + channel) * sampling_.pixels, sampling_.pixels,
            static_cast<int>(lesser<int64_t>(sampling_.channels - channel, kGroupSize))};
  }

  C fill_of(int64_t unit) const {
    return sampling_.fill.data ? static_cast<C>(*sampling_.fill.as<double>()[item_of(unit)]) : 0;
  }

  void copy(int64_t first_unit, int64_t units, Vec<C>* copies, int64_t cells_per_unit) const {
    const int64_t pixels = sampling_.pixels, pieces = ceil_div(pixels, kPixelsPerTask);
    parallel_for(units * pieces, 2 * units * cells_per_unit * kVectorBytes, [&](int64_t task) {
      const int64_t unit = first_unit + task / pieces, first = task % pieces * kPixelsPerTask;
      const int64_t length = lesser(kPixelsPerTask, pixels - first);
      const Planes<const T> planes = planes_of(unit);
      Vec<C>* block = copies + task / pieces * cells_per_unit;
      for (int channel = 0; channel < planes.count; channel += kWidth) {
        interleave<kWidth, T>({planes[channel] + first, pixels, planes.count - channel}, length,
                              reinterpret_cast<C*>(block + first));
        if (first + length == pixels) block[pixels] = splat<Vec<C>>(fill_of(unit));
        block += Interleaved::cells_per_block(pixels);
      }
    });
  }

  template <class Body, class ReaderOf>
  void sample(int64_t first_unit, int64_t units, Body& body, ReaderOf reader_of) const {
    const int64_t samples = sampling_.samples_per_image(), points = sampling_.points;
    const int64_t spans = ceil_div(points, kPointsPerTask), step = chunk_size(sampling_);
    const int64_t cost = units * samples * round_up(points, kWidth) * sampling_.stencil_size() *
                         (group_size_ + 4) * 4;
    parallel_for(
        units * samples * spans, cost, [&] { return Plan<C>(sampling_, by_coordinate_); },
        [&](int64_t task, Plan<C>& plan) {
          const int64_t unit = first_unit + task / spans / samples;
          const auto reader = reader_of(unit);
          Chunk chunk{unit / groups_ * samples + task / spans % samples, unit % groups_,
                      task % spans * kPointsPerTask};
          const int64_t end = lesser(chunk.first_point + kPointsPerTask, points);
          for (; chunk.first_point < end; chunk.first_point += step) {
            plan.make(chunk.sample, chunk.first_point);
            body(reader, plan, chunk);
          }
        });
  }

  const Sampling& sampling_;
  bool by_coordinate_;
  int64_t groups_, group_size_;
};

}  // namespace ms_ops::MS_OPS_ISA
