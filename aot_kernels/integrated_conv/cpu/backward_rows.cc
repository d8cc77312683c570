// The backward pass of the `rows` path, where the lanes are adjacent pixels. A run of taps lies in
// one column of the window and slides down the band. Along a row, the vectors of adjacent taps
// would overlap.

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "integrated_conv/cpu/backward.h"
#include "integrated_conv/cpu/bands.h"
#include "integrated_conv/cpu/prefetcher.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

constexpr int64_t kTargetTasks = 128, kPixelBlockRows = 32;

/// A rectangle of a band: `top` and `rows` count rows, `left` and `vectors` count vectors.
struct PixelBlock {
  int64_t top, rows, left, vectors;
};

/// Holds a thread's copies of a band and computes the gradients on them. It depends only on the
/// compute type C, so the half types share float32's code.
template <class C>
class BandGradients {
 public:
  BandGradients(const ConvLayout& layout, const Bands& bands)
      : layout_(layout), bands_(bands), memory_(kCopies * bands.copy_size) {
    std::fill_n(memory_.data(), kCopies * bands.copy_size, C{});
  }

  enum Copy { kSrc, kDest, kDout, kDsrc, kDdest, kCopies };

  /// The address of the band's pixel (0, 0) in one of the copies.
  C* operator[](Copy copy) const {
    return &memory_[copy * bands_.copy_size + layout_.window_height / 2 * bands_.pitch +
                    bands_.margin];
  }

  void start_channel(const C* add, const C* mul) {
    add_ = add;
    mul_ = mul;
    std::fill_n(totals, layout_.taps(), LaneTotals<C>{});
  }

  /// `above` and `below` are the numbers of halo rows that lie inside the image.
  void differentiate(int64_t rows, int64_t above, int64_t below) {
    for (const Copy copy : {kDsrc, kDdest}) std::fill_n((*this)[copy], rows * bands_.pitch, C{});
    const int64_t height = balanced_step(rows, kPixelBlockRows),
                  width = kPixelBlockVectors / height;
    for (int64_t top = 0; top < rows; top += height) {
      for (int64_t left = 0; left < bands_.row_vectors; left += width) {
        slide_window(
            {top, std::min(height, rows - top), left, std::min(width, bands_.row_vectors - left)});
      }
    }
    for (int64_t row = -above; row < 0; ++row) add_from_halo(row, rows);
    for (int64_t row = rows; row < rows + below; ++row) add_from_halo(row, rows);
  }

  LaneTotals<C> totals[kBlockTaps];
  Prefetcher prefetcher;

 private:
  TileCopies<C> copies() const {
    const BandGradients& band = *this;
    return {band[kSrc],  band[kDest], band[kDout], band[kSrc],
            band[kDest], band[kDsrc], band[kDdest]};
  }

  int64_t offset(int64_t row, int64_t column) const {
    return (row - layout_.window_height / 2) * bands_.pitch + column - layout_.window_width / 2;
  }

  void slide_window(const PixelBlock& block) {
    for (int row = 0, count; row < layout_.window_height; row += count) {
      count = run_length(static_cast<int>(layout_.window_height) - row);
      for (int column = 0; column < layout_.window_width; ++column) {
        dispatch_count<kMaxRun>(
            count, [&](auto taps) { slide_run<decltype(taps)::value>(row, column, block); });
      }
    }
  }

  template <int kTaps>
  __attribute__((noinline)) void slide_run(int row, int column, const PixelBlock block) {
    const int64_t first = row * layout_.window_width + column, step = layout_.window_width;
    SlidingRun<C, kTaps, false> run{};
    MS_OPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      run.add[tap] = splat<Vec<C>>(add_[first + tap * step]);
      run.mul[tap] = splat<Vec<C>>(mul_[first + tap * step]);
    }
    const TileCopies<C> tile = copies();
    const int64_t pitch = bands_.pitch, to_source = offset(row, column);
    for (int64_t vector = block.left; vector < block.left + block.vectors; ++vector) {
      prefetcher.advance(kTaps * block.rows);
      run.slide(tile, block.top * pitch + vector * kLanes<C>, block.rows, to_source, pitch);
    }
    MS_OPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) totals[first + tap * step].add(run.sums[tap]);
  }

  /// Adds to src's gradient the contributions of one row of outputs in the halo.
  void add_from_halo(int64_t output_row, int64_t rows) const {
    const TileCopies<C> tile = copies();
    const int64_t begin = output_row * bands_.pitch, end = begin + bands_.row_vectors * kLanes<C>;
    for (int64_t row = 0; row < layout_.window_height; ++row) {
      const int64_t source_row = output_row + row - layout_.window_height / 2;
      if (source_row < 0 || source_row >= rows) continue;
      for (int64_t column = 0; column < layout_.window_width; ++column) {
        const int64_t tap = row * layout_.window_width + column, to_source = offset(row, column);
        const auto add = splat<Vec<C>>(add_[tap]), mul = splat<Vec<C>>(mul_[tap]);
        for (int64_t at = begin; at < end; at += kLanes<C>)
          tile.add_from_halo(at, to_source, add, mul);
      }
    }
  }

  const ConvLayout& layout_;
  const Bands& bands_;
  Buffer<C> memory_;
  const C *add_ = nullptr, *mul_ = nullptr;
};

/// The position of band `number`. Bands are numbered down an image, then through the batch, then
/// through the channels of all vmap items.
struct Band {
  Band(const ConvLayout& layout, const Bands& bands, int64_t number) {
    const int64_t image = number / bands.down, flat_channel = image / layout.batch;
    vmap_item = flat_channel / layout.channels;
    channel = flat_channel % layout.channels;
    sample = image % layout.batch;
    top = number % bands.down * bands.height;
    rows = std::min(bands.height, layout.height - top);
    above = std::min(layout.window_height / 2, top);
    below = std::min(layout.window_height / 2, layout.height - top - rows);
    first_pixel = top * layout.width;
  }

  template <class T>
  T* in(const Planes<T>& planes) const {
    return planes.at(vmap_item, sample, channel) + first_pixel;
  }

  int64_t vmap_item, channel, sample, top, rows, above, below, first_pixel;
};

template <class T, class C>
void differentiate_band(const IntegratedConvGrad& problem, const Bands& bands, int64_t number,
                        BandGradients<C>& work) {
  const ConvLayout& layout = problem.layout;
  const int64_t width = layout.width, halo = layout.window_height / 2;
  const Planes<const T> inputs[] = {src_planes(layout, problem.input.as<T>()),
                                    dest_planes(layout, problem.input.as<T>()),
                                    out_planes(layout, problem.dout.as<T>())};
  const Planes<T> outputs[] = {src_planes(layout, problem.dinput.as<T>()),
                               dest_planes(layout, problem.dinput.as<T>())};
  const Band band(layout, bands, number);
  for (const auto copy : {work.kSrc, work.kDest, work.kDout}) {
    const T* from = band.in(inputs[copy]);
    C* to = work[copy];
    for (int64_t row = -halo; row < band.rows + halo; ++row) {
      if (-band.above <= row && row < band.rows + band.below) {
        copy_row(from + row * width, width, to + row * bands.pitch);
      } else if (copy == work.kSrc) {
        std::fill_n(to + row * bands.pitch, width, C{});
      }
    }
  }

  if (wants_prefetch(layout)) {
    work.prefetcher.reset();
    for (const auto& planes : outputs)
      work.prefetcher.add(band.in(planes), width, band.rows, width);
    if (number + 1 < layout.all_channels() * layout.batch * bands.down) {
      const Band next(layout, bands, number + 1);
      for (const auto& planes : inputs)
        work.prefetcher.add(next.in(planes), width, next.rows + next.below, width);
    }
    work.prefetcher.pace(band.rows * bands.row_vectors * layout.taps());
  }
  work.differentiate(band.rows, band.above, band.below);

  for (const auto copy : {work.kDsrc, work.kDdest}) {
    const C* from = work[copy];
    T* to = band.in(outputs[copy - work.kDsrc]);
    for (int64_t row = 0; row < band.rows; ++row)
      copy_row(from + row * bands.pitch, width, to + row * width);
  }
}

template <class T>
void backward(const IntegratedConvGrad& problem) {
  using C = Compute<T>;
  const ConvLayout& layout = problem.layout;
  const Bands bands(layout, kLanes<T>, layout.width);
  const int64_t taps = layout.taps(), channels = layout.all_channels();
  const auto weights = [&](const Input& tensor, int64_t channel) {
    return tensor.as<C>()[channel / layout.channels] + channel % layout.channels * taps;
  };
  // A task is a consecutive range of one channel's bands.
  const int64_t per_channel = layout.batch * bands.down;
  const int64_t tasks_per_channel = std::min(per_channel, ceil_div(kTargetTasks, channels));
  const auto first_band = [&](int64_t task) {
    return task / tasks_per_channel * per_channel +
           task % tasks_per_channel * per_channel / tasks_per_channel;
  };
  const Buffer<TapSums<Total<C>>> partials(channels * tasks_per_channel * taps);
  parallel_for(
      channels * tasks_per_channel,
      32 * channels * per_channel * bands.height * bands.row_vectors * (taps + 8),
      [&] { return BandGradients<C>(layout, bands); },
      [&](int64_t task, BandGradients<C>& work) {
        work.start_channel(weights(problem.pos_add, task / tasks_per_channel),
                           weights(problem.pos_mul, task / tasks_per_channel));
        for (int64_t number = first_band(task), end = first_band(task + 1); number < end;
             ++number) {
          differentiate_band<T>(problem, bands, number, work);
        }
        for (int64_t tap = 0; tap < taps; ++tap) {
          partials[task * taps + tap] = {work.totals[tap].dout.total(),
                                         work.totals[tap].dmul.total()};
        }
      });

  for (int64_t channel = 0; channel < channels; ++channel) {
    const C* mul = weights(problem.pos_mul, channel);
    for (int64_t tap = 0; tap < taps; ++tap) {
      TapSums<Total<C>> sum{};
      for (int64_t task = channel * tasks_per_channel; task < (channel + 1) * tasks_per_channel;
           ++task) {
        sum.dout += partials[task * taps + tap].dout;
        sum.dmul += partials[task * taps + tap].dmul;
      }
      problem.dadd.as<C>().data[channel * taps + tap] = static_cast<C>(sum.dout * mul[tap]);
      problem.dmul.as<C>().data[channel * taps + tap] = static_cast<C>(sum.dmul);
    }
  }
}

}  // namespace

void backward_by_rows(const IntegratedConvGrad& problem) {
  dispatch(FloatTypes{}, problem.input.type,
           [&](auto tag) { backward<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
