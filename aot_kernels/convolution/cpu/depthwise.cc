// Each channel has a filter of its own, so there is no product to pack for. Instead a vector holds
// one pixel of neighbouring channels. Planes are transposed into that form and back a few rows at a
// time (schedule.h), so the arithmetic reads aligned vectors in the L1 cache.

#include <algorithm>

#include "blocks/gemm/cpu/tiling.h"
#include "blocks/rows/cpu/sum_partials.h"
#include "common/cpu/streaming.h"
#include "common/math/transpose.h"
#include "convolution/cpu/paths.h"
#include "convolution/cpu/schedule.h"

namespace ms_ops::convolution::MS_OPS_ISA {
namespace {

using gemm::MS_OPS_ISA::Partition;
using gemm::MS_OPS_ISA::Range;

/// So many sums at once hide the latency of a multiply-add.
constexpr int kPixelsAtOnce = 8;

/// A ring's vectors, and how far one image's planes have passed through it.
template <class T>
class Pixels {
 public:
  explicit Pixels(const Ring& ring)
      : slots_(ring.slots.data()), plane_(ring.slots.size()), data_(ring.size * kLanes<T>) {
    std::fill_n(data_.data(), ring.size * kLanes<T>, 0);
  }

  T* at(int64_t slot) const { return data_.data() + slot * kLanes<T>; }
  void restart() { done_ = 0; }

  /// Lanes beyond the last channel repeat it.
  void read_until(int64_t end, const T* planes, int64_t channels) {
    while (done_ < end) {
      step([&](auto count, const int32_t* slots, int64_t first, int64_t plane) MS_OPS_LAMBDA {
        Vec<T> square[kLanes<T>];
        const T* from = planes + first;
        MS_OPS_UNROLL
        for (int i = 0; i < kLanes<T>; ++i) {
          prefetch(from, kBytesAhead);
          square[i] = load(from, count);
          from += i + 1 < channels ? plane : 0;
        }
        transpose_squares(square);
        T* const ring = at(0);
        MS_OPS_UNROLL
        for (int i = 0; i < kLanes<T>; ++i) {
          if (has(count, i)) store(ring + int64_t{slots[i]} * kLanes<T>, square[i]);
        }
      });
    }
  }

  /// Writes the whole vectors of the planes before `end`, and at their end the rest.
  void write_until(int64_t end, T* planes, int64_t channels) {
    while (done_ + (end == plane_ ? 1 : kLanes<T>) <= end) {
      step([&](auto count, const int32_t* slots, int64_t first, int64_t plane) MS_OPS_LAMBDA {
        Vec<T> square[kLanes<T>];
        MS_OPS_UNROLL
        for (int i = 0; i < kLanes<T>; ++i) square[i] = load(at(slots[has(count, i) ? i : 0]));
        transpose_squares(square);
        T* to = planes + first;
        MS_OPS_UNROLL
        for (int i = 0; i < kLanes<T>; ++i, to += plane) {
          if (i == channels) break;
          prefetch(to, kBytesAhead);
          store(to, square[i], count);
        }
      });
    }
  }

 private:
  static constexpr int64_t kBytesAhead = 256;

  static bool has(Whole, int) { return true; }
  static bool has(int count, int lane) { return lane < count; }

  template <class Body>
  MS_OPS_INLINE void step(Body body) {
    const int64_t first = std::exchange(done_, done_ + kLanes<T>);
    if (done_ <= plane_) {
      body(Whole{}, slots_ + first, first, plane_);
    } else {
      body(static_cast<int>(plane_ - first), slots_ + first, first, plane_);
    }
  }

  const int32_t* slots_;
  int64_t plane_, done_ = 0;
  Buffer<T> data_;
};

/// Calls `body(first, Constant<count>{})` for nearly equal pieces of a run.
template <class Body>
MS_OPS_INLINE void for_each_piece(const Run& run, Body body) {
  for (int first = 0; first < run.count;) {
    const int left = run.count - first;
    const int count = left >= 2 * kPixelsAtOnce ? kPixelsAtOnce
                      : left > kPixelsAtOnce    ? left / 2
                                                : left;
    dispatch_count<kPixelsAtOnce>(count, [&](auto pixels) MS_OPS_LAMBDA { body(first, pixels); });
    first += count;
  }
}

/// `weights` has a vector for each tap, and `bias` is one.
template <class T>
__attribute__((noinline)) void sum_terms(const Run& run, const Term* terms, const T* weights,
                                         const T* bias, const T* source, T* result) {
  for_each_piece(run, [&](int64_t first, auto pixels) MS_OPS_LAMBDA {
    constexpr int kPixels = pixels;
    const T* const from = source + first * kLanes<T>;
    T* const to = result + first * kLanes<T>;
    const Term *term = terms + run.first_term, *const last = terms + run.end_term;
    // A long window is summed in pieces, of which all but the first are added to the result.
    const T* addend = bias;
    int64_t addend_stride = 0;
    do {
      Vec<T> sums[kPixels] = {};
      for (const Term* end = term + min(last - term, kLongestNarrowSum); term != end; ++term) {
        const Vec<T> weight = load(weights + int64_t{term->tap} * kLanes<T>);
        const T* const values = from + int64_t{term->slot} * kLanes<T>;
        MS_OPS_UNROLL
        for (int i = 0; i < kPixels; ++i) {
          sums[i] = mul_add(weight, load(values + i * kLanes<T>), sums[i]);
        }
      }
      MS_OPS_UNROLL
      for (int i = 0; i < kPixels; ++i) {
        store(to + i * kLanes<T>, sums[i] + load(addend + i * addend_stride));
      }
      addend = to, addend_stride = kLanes<T>;
    } while (term != last);
  });
}

/// The gradients of a vector of channels' weights.
template <class T>
class TapSums {
 public:
  explicit TapSums(int64_t taps) : recent_(taps * kLanes<T>), totals_(taps) {}

  __attribute__((noinline)) void add(const Run& run, const Term* terms, const T* input,
                                     const T* dout) {
    for_each_piece(run, [&](int64_t first, auto pixels) MS_OPS_LAMBDA {
      constexpr int kPixels = pixels;
      Vec<T> factors[kPixels];
      MS_OPS_UNROLL
      for (int i = 0; i < kPixels; ++i) factors[i] = load(dout + (first + i) * kLanes<T>);
      T* const recent = recent_.data();
      const Term* const end = terms + run.end_term;
      for (const Term* term = terms + run.first_term; term != end; ++term) {
        const T* const values = input + (first + term->slot) * kLanes<T>;
        T* const total = recent + int64_t{term->tap} * kLanes<T>;
        Vec<T> sum = factors[0] * load(values);
        MS_OPS_UNROLL
        for (int i = 1; i < kPixels; ++i) {
          sum = mul_add(factors[i], load(values + i * kLanes<T>), sum);
        }
        store(total, load(total) + sum);
      }
      if (++pieces_ == kPiecesBetweenFlushes) flush();
    });
  }

  /// Writes an array (channels, taps), and starts again from 0.
  void take(T* to, int64_t channels) {
    flush();
    for (size_t tap = 0; tap < totals_.size(); ++tap) {
      const Vec<T> sums = std::exchange(totals_[tap], {}).rounded();
      for (int64_t i = 0; i < channels; ++i) to[i * totals_.size() + tap] = sums[i];
    }
  }

 private:
  static constexpr int kPiecesBetweenFlushes = 32;

  __attribute__((noinline)) void flush() {
    for (size_t tap = 0; tap < totals_.size(); ++tap) {
      totals_[tap].add(load(&recent_[tap * kLanes<T>]));
      store(&recent_[tap * kLanes<T>], Vec<T>{});
    }
    pieces_ = 0;
  }

  std::vector<T> recent_;
  std::vector<WideSum<T>> totals_;
  int pieces_ = 0;
};

/// A task is a vector of channels, in one large image or several small ones.
template <class T>
struct Tasks {
  static constexpr int64_t kPixelsPerTask = 2048;

  const Convolution& problem;
  const Schedule schedule;
  const int64_t taps = problem.geometry.taps();
  const int64_t source_plane = schedule.source.slots.size();
  const int64_t result_plane = schedule.result.slots.size();
  const Partition images{problem.batch, max<int64_t>(kPixelsPerTask / result_plane, 1)};
  const Partition channels{problem.groups, kLanes<T>, kLanes<T>};

  template <class Extra>
  struct Worker {
    Pixels<T> source, result;
    Extra extra;
  };

  /// Calls `body(vmap item, number among the images' parts, channels, worker)`. The worker's
  /// `extra` is made from `size`.
  template <class Extra, class Body>
  void run(int64_t size, Body body) const {
    const int64_t count = problem.vmap_items * images.parts * channels.parts;
    const double pixels = double(images.step) * kLanes<T> * (source_plane + result_plane);
    const auto make = [&] {
      return Worker<Extra>{Pixels<T>(schedule.source), Pixels<T>(schedule.result), Extra(size)};
    };
    parallel_for(count, min(count * pixels * (8 + taps / 2), 1e18), make,
                 [&](int64_t task, Worker<Extra>& worker) {
                   const FlushSubnormals flush;
                   const int64_t part = task / channels.parts;
                   body(part / images.parts, part % images.parts, channels[task % channels.parts],
                        worker);
                 });
  }

  /// Calls `body(number of the first plane)` for each image of a part.
  template <class Extra, class Body>
  void for_each_image(int64_t part, Range some, Worker<Extra>& worker, Body body) const {
    for (int64_t image = images[part].begin; image < images[part].end(); ++image) {
      worker.source.restart();
      worker.result.restart();
      body(image * problem.groups + some.begin);
    }
  }
};

template <class T>
void filter(const Convolution& problem, const Input& source, bool is_transposed) {
  const Tasks<T> tasks{problem, {problem.geometry, is_transposed, kLanes<T>}};
  const int64_t taps = tasks.taps;
  const auto body = [&](int64_t item, int64_t part, Range channels, auto& worker) {
    T *const weights = worker.extra.data(), *const bias = weights + taps * kLanes<T>;
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      const int64_t channel = channels.begin + min(lane, channels.size - 1);
      const T* const own = problem.weight.as<T>()[item] + channel * taps;
      for (int64_t tap = 0; tap < taps; ++tap) weights[tap * kLanes<T> + lane] = own[tap];
      bias[lane] = bias_of<T>(problem, item, channel);
    }
    tasks.for_each_image(part, channels, worker, [&](int64_t plane) {
      const T* const from = source.as<T>()[item] + plane * tasks.source_plane;
      T* const to = problem.result.as<T>()[item] + plane * tasks.result_plane;
      for (const Run& run : tasks.schedule.runs) {
        worker.source.read_until(run.source_end, from, channels.size);
        sum_terms(run, tasks.schedule.terms.data(), weights, bias, worker.source.at(0),
                  worker.result.at(run.slot));
        worker.result.write_until(run.result_end, to, channels.size);
      }
    });
  };
  tasks.template run<Buffer<T>>((taps + 1) * kLanes<T>, body);
}

}  // namespace

template <class T>
bool Depthwise<T>::can_run(const Convolution& problem) {
  // The pieces of a window's sum are added in T.
  constexpr int64_t kMostTaps = 16 * kLongestNarrowSum;
  return problem.in_channels == 1 && problem.out_channels == 1 &&
         problem.geometry.taps() <= kMostTaps && Schedule::is_small(problem.geometry);
}

template <class T>
void Depthwise<T>::forward(const Convolution& problem) {
  filter<T>(problem, problem.input, false);
}

template <class T>
void Depthwise<T>::input_gradient(const Convolution& problem) {
  filter<T>(problem, problem.dout, true);
}

template <class T>
void Depthwise<T>::weight_gradient(const Convolution& problem) {
  const Tasks<T> tasks{problem, {problem.geometry, false, kLanes<T>}};
  const int64_t size = problem.groups * tasks.taps, parts = tasks.images.parts;
  const Buffer<T> partials(problem.vmap_items * parts * size);
  const auto body = [&](int64_t item, int64_t part, Range channels, auto& worker) {
    tasks.for_each_image(part, channels, worker, [&](int64_t plane) {
      const T* const input = problem.input.as<T>()[item] + plane * tasks.source_plane;
      const T* const dout = problem.dout.as<T>()[item] + plane * tasks.result_plane;
      for (const Run& run : tasks.schedule.runs) {
        worker.source.read_until(run.source_end, input, channels.size);
        worker.result.read_until(run.result_end, dout, channels.size);
        worker.extra.add(run, tasks.schedule.terms.data(), worker.source.at(0),
                         worker.result.at(run.slot));
      }
    });
    worker.extra.take(&partials[(item * parts + part) * size + channels.begin * tasks.taps],
                      channels.size);
  };
  tasks.template run<TapSums<T>>(tasks.taps, body);
  sum_partials(partials.data(), problem.vmap_items, parts, size, problem.result.as<T>().data, true);
}

template struct Depthwise<float>;
template struct Depthwise<double>;

}  // namespace ms_ops::convolution::MS_OPS_ISA
