// The forward pass of the `planes` path, for small images. The lanes are consecutive pixels of the
// flattened image, so nothing is transposed and only an image's last vector has unused lanes. A tap
// past the end of a row would then read the adjacent row. To prevent that, each column of the
// window has its own copy of src, in which those pixels are zero.

#include <algorithm>

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"
#include "integrated_conv/cpu/forward.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

constexpr int64_t kPixelsPerTask = 4096;

template <class T>
class PlaneWorker {
  using C = Compute<T>;
  using Mask = MaskOf<Vec<T>>;

 public:
  explicit PlaneWorker(const IntegratedConv& problem)
      : problem_(problem), layout_(problem.layout), last_vector_(layout_.plane() - kLanes<T>),
        columns_(layout_.window_width), vectors_(ceil_div(layout_.plane(), kLanes<T>)),
        strips_(ceil_div(vectors_, kStripVectors)),
        margin_(round_up(layout_.window_height / 2 * layout_.width + columns_ / 2, kLanes<T>)),
        pitch_(margin_ + vectors_ * kLanes<T>), copies_(2 * columns_ * pitch_ + margin_),
        column_masks_(columns_ * pitch_) {
    std::fill_n(copies_.data(), 2 * columns_ * pitch_ + margin_, C{});
    for (int64_t column = 0; column < columns_; ++column) {
      const int64_t shift = column - columns_ / 2;
      for (int64_t row = 0; row < layout_.window_height; ++row) {
        offsets_[row * columns_ + column] =
            column * pitch_ + (row - layout_.window_height / 2) * layout_.width + shift;
      }
      for (int64_t pixel = 0; pixel < layout_.plane();) {
        for (int64_t output_x = -shift; output_x < layout_.width - shift; ++output_x, ++pixel) {
          column_masks_[column * pitch_ + pixel] =
              0 <= output_x && output_x < layout_.width ? -1 : 0;
        }
      }
    }
  }

  /// Computes channels [first, end) of one sample.
  void run(int64_t vmap_item, int64_t sample, int64_t first, int64_t end) const {
    const auto input = problem_.input.as<T>();
    const T* src = src_planes(layout_, input).at(vmap_item, sample, first);
    const T* dest = dest_planes(layout_, input).at(vmap_item, sample, first);
    T* out = out_planes(layout_, problem_.out.as<T>()).at(vmap_item, sample, first);
    const int64_t plane = layout_.plane(), count = layout_.taps();
    const int64_t narrow = vectors_ / strips_, wide_strips = vectors_ % strips_;
    Taps<C> taps{offsets_, problem_.pos_add.as<C>()[vmap_item] + first * count,
                 problem_.pos_mul.as<C>()[vmap_item] + first * count, count};
    // src is copied one channel ahead, because a load that spans two recent stores would stall on
    // store forwarding.
    C *copy = &copies_[margin_], *next_copy = copy + columns_ * pitch_;
    copy_source(src, copy);
    for (int64_t channel = first; channel < end; ++channel) {
      if (channel + 1 < end) copy_source(src += plane, next_copy);
      for (int64_t strip = 0, at = 0; strip < strips_; ++strip) {
        dispatch_count<kStripVectors>(narrow + (strip < wide_strips), [&](auto width) {
          sum_strip<width>(taps, copy + at, dest + at, out + at, last_vector_ - at);
          at += width * kLanes<T>;
        });
      }
      std::swap(copy, next_copy);
      dest += plane, out += plane, taps.add += count, taps.mul += count;
    }
  }

 private:
  MS_OPS_INLINE void copy_source(const T* src, C* copy) const {
    const int64_t pitch = pitch_, last = last_vector_;
    const Lane<Mask>* masks = column_masks_.data();
    dispatch_count<kMaxPlaneWindowWidth / 2 + 1>(columns_ / 2 + 1, [&](auto half) MS_OPS_LAMBDA {
      constexpr int kColumns = 2 * half - 1;
      for (int64_t next = 0; next < last + kLanes<T>; next += kLanes<T>) {
        const int64_t at = std::min(next, last);
        prefetch(src + at);
        const auto pixels = bit_cast<Mask>(load(src + at));
        MS_OPS_UNROLL
        for (int column = 0; column < kColumns; ++column) {
          const int64_t to = column * pitch + at;
          store_raw(copy + to,
                    column == kColumns / 2 ? pixels : pixels & load_raw<Mask>(masks + to));
        }
      }
    });
  }

  /// No vector starts after `last`: the image's last vector is moved back to overlap the previous
  /// one.
  template <int kWidth>
  static MS_OPS_INLINE void sum_strip(const Taps<C>& taps, const C* copy, const T* dest, T* out,
                                      int64_t last) {
    prefetch<kWidth>(dest);
    prefetch<kWidth>(out);
    const auto place = [&](int i) MS_OPS_LAMBDA {
      const int64_t at = i + 1 < kWidth ? i * kLanes<T> : std::min<int64_t>(i * kLanes<T>, last);
      return Position{at, at};
    };
    // Unrolling the usual 3x3 window saves about a tenth.
    if (taps.count == 9) return sum_pixels<kWidth, 9>(taps, place, copy, dest, out);
    sum_pixels<kWidth>(taps, place, copy, dest, out);
  }

  const IntegratedConv& problem_;
  const ConvLayout& layout_;
  const int64_t last_vector_, columns_, vectors_, strips_, margin_, pitch_;
  /// The copies of src for the current and the next channel. Each has, for every column of the
  /// window, `margin_` zeros followed by the pixels.
  Buffer<C> copies_;
  /// For each column of the window, a mask of the src pixels that it reads for an output in the
  /// same row.
  Buffer<Lane<Mask>> column_masks_;
  int64_t offsets_[kBlockTaps];
};

}  // namespace

void forward_by_planes(const IntegratedConv& problem) {
  dispatch(FloatTypes{}, problem.input.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const ConvLayout& layout = problem.layout;
    const int64_t per_task = ceil_div(kPixelsPerTask, layout.plane());
    const int64_t parts = ceil_div(layout.channels, per_task),
                  samples = layout.vmap_items * layout.batch;
    const int64_t vectors = samples * layout.channels * ceil_div(layout.plane(), kLanes<T>);
    parallel_for(
        samples * parts, 16 * vectors * (layout.taps() + 5),
        [&] { return PlaneWorker<T>(problem); },
        [&](int64_t task, PlaneWorker<T>& worker) {
          const int64_t sample = task / parts, first = task % parts * per_task;
          worker.run(sample / layout.batch, sample % layout.batch, first,
                     std::min(first + per_task, layout.channels));
        });
  });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
