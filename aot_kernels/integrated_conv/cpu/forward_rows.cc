// The forward pass of the `rows` path, for rows of at least one vector. The lanes are adjacent
// pixels, so dest and the output are accessed in place. Only src is copied, to pad it with zeros.

#include <algorithm>

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"
#include "integrated_conv/cpu/bands.h"
#include "integrated_conv/cpu/forward.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

template <class T>
class BandWorker {
  using C = Compute<T>;

 public:
  BandWorker(const IntegratedConv& problem, const Bands& bands)
      : problem_(problem), layout_(problem.layout), bands_(bands), copy_(bands.copy_size),
        positions_(bands.height * bands.row_vectors + kStripVectors) {
    std::fill_n(copy_.data(), bands.copy_size, C{});
    int64_t* offset = offsets_;
    for (int64_t row = 0; row < layout_.window_height; ++row) {
      for (int64_t column = 0; column < layout_.window_width; ++column) {
        *offset++ = row * bands.pitch + bands.margin + column - layout_.window_width / 2;
      }
    }
  }

  /// Computes band `number`. Bands are numbered in memory order.
  void run(int64_t number) {
    const int64_t image = number / (bands_.down * bands_.across);
    const int64_t band = number % (bands_.down * bands_.across);
    const int64_t channel = image % layout_.channels, samples = image / layout_.channels;
    const int64_t vmap_item = samples / layout_.batch, sample = samples % layout_.batch;
    const int64_t top = band / bands_.across * bands_.height;
    const int64_t left = bands_.left(band % bands_.across);
    const auto input = problem_.input.as<T>();
    const T* src = src_planes(layout_, input).at(vmap_item, sample, channel);
    const T* dest = dest_planes(layout_, input).at(vmap_item, sample, channel);
    T* out = out_planes(layout_, problem_.out.as<T>()).at(vmap_item, sample, channel);
    const int64_t corner = top * layout_.width + left, weights = channel * layout_.taps();

    place_vectors(std::min(bands_.height, layout_.height - top),
                  bands_.left(band % bands_.across + 1) - left);
    copy_source(src, top, left);
    sum_taps({offsets_, problem_.pos_add.as<C>()[vmap_item] + weights,
              problem_.pos_mul.as<C>()[vmap_item] + weights, layout_.taps()},
             src + corner, dest + corner, out + corner);
  }

 private:
  /// Lists the band's output vectors in `positions_`. A row's last vector is moved back to overlap
  /// the previous one, and the band's last vector is repeated to fill the last strip.
  void place_vectors(int64_t height, int64_t width) {
    if (height == height_ && width == width_) return;
    height_ = height;
    width_ = width;
    vectors_ = 0;
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t next = 0; next < width; next += kLanes<T>) {
        const int64_t column = std::min(next, width - kLanes<T>);
        positions_[vectors_++] = {row * layout_.width + column, row * bands_.pitch + column};
      }
    }
    for (; vectors_ % kStripVectors != 0; ++vectors_) {
      positions_[vectors_] = positions_[vectors_ - 1];
    }
  }

  void copy_source(const T* src, int64_t top, int64_t left) {
    const int64_t above = layout_.window_height / 2, width = layout_.width, pitch = bands_.pitch;
    const int64_t begin = std::max(-left, -bands_.margin);
    const int64_t end = std::min(width - left, pitch - bands_.margin);
    // A band at the image's left or right edge needs zeros where the previous band left pixels.
    const bool has_stale_margin = bands_.across > 1 && end - begin < pitch;
    C* to = copy_.data() + bands_.margin;
    for (int64_t row = top - above; row < top + height_ + above; ++row, to += pitch) {
      const bool exists = 0 <= row && row < layout_.height;
      if (!exists || has_stale_margin) std::fill_n(to - bands_.margin, pitch, C{});
      if (exists) copy_row(src + row * width + left + begin, end - begin, to + begin);
    }
  }

  /// If this were inlined, its innermost loop would reload its pointers from the stack.
  __attribute__((noinline)) void sum_taps(const Taps<C> taps, const T* src, const T* dest,
                                          T* out) const {
    // Prefetch src a whole band ahead, because copy_source reads it in one burst.
    const int64_t next_band = std::max(
        Bands::kPixels / 2, bands_.across > 1 ? bands_.width : bands_.height * bands_.width);
    for (const Position* at = positions_.data(); at < positions_.data() + vectors_;
         at += kStripVectors) {
      MS_OPS_UNROLL
      for (int i = 0; i < kStripVectors; ++i) {
        if (i * kLanes<T> * sizeof(T) % 64 != 0) continue;
        prefetch(src + at[i].in_image, next_band * sizeof(T));
        prefetch(dest + at[i].in_image);
        prefetch(out + at[i].in_image);
      }
      sum_pixels<kStripVectors>(
          taps, [&](int i) MS_OPS_LAMBDA { return at[i]; }, copy_.data(), dest, out);
    }
  }

  const IntegratedConv& problem_;
  const ConvLayout& layout_;
  const Bands& bands_;
  Buffer<C> copy_;
  Buffer<Position> positions_;
  int64_t offsets_[kBlockTaps];
  /// The size of the band that `positions_` describes.
  int64_t height_ = 0, width_ = 0, vectors_ = 0;
};

}  // namespace

void forward_by_rows(const IntegratedConv& problem) {
  dispatch(FloatTypes{}, problem.input.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const ConvLayout& layout = problem.layout;
    const Bands bands(layout, kLanes<T>, kMaxBandWidth);
    const int64_t count = layout.all_channels() * layout.batch * bands.down * bands.across;
    const int64_t per_task = ceil_div(Bands::kPixels, bands.height * bands.width);
    parallel_for(
        ceil_div(count, per_task),
        16 * count * bands.height * bands.row_vectors * (layout.taps() + 5),
        [&] { return BandWorker<T>(problem, bands); },
        [&](int64_t task, BandWorker<T>& worker) {
          const int64_t end = std::min(count, (task + 1) * per_task);
          for (int64_t number = task * per_task; number < end; ++number) worker.run(number);
        });
  });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
