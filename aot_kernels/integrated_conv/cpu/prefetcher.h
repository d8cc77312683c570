// Prefetches the next step's pixels a few cache lines at a time while the current step computes.
// The hardware prefetchers cannot: they see no access to those pixels until they are copied in one
// burst, which is dozens of short streams.
#pragma once

#include "common/math/simd.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

class Prefetcher {
 public:
  void reset() {
    count_ = next_ = 0;
    bytes_ = rate_ = credit_ = at_ = end_ = 0;
    current_.rows = 0;
  }

  /// Queues `rows` rows of `width` elements, `stride` elements apart.
  template <class T>
  void add(const T* first, int64_t width, int64_t rows, int64_t stride) {
    constexpr int64_t kSize = sizeof(T);
    if (width == stride) width *= std::exchange(rows, 1);
    queue_[count_++] = {reinterpret_cast<intptr_t>(first), width * kSize, rows, stride * kSize};
    bytes_ += rows * (width * kSize + kLine / 2);
  }

  /// Sets the rate, so that the queue is prefetched evenly over `work` units of work.
  void pace(int64_t work) { rate_ = ceil_div(bytes_ << kFractionBits, work); }

  /// Reports `work` units of work, and issues the prefetches that are due for them.
  MS_OPS_INLINE void advance(int64_t work) {
    if (rate_ == 0) return;
    credit_ += work * rate_;
    int64_t due = credit_ >> kFractionBits & -kLine;
    credit_ -= due << kFractionBits;
    while (due > 0 && (at_ < end_ || start_row())) {
      const intptr_t stop = min<intptr_t>(at_ + due, end_);
      due -= stop - at_;
      for (intptr_t line = at_; line < stop; line += kLine) {
        __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);
      }
      at_ = stop;
    }
  }

 private:
  static constexpr int64_t kLine = 64;
  static constexpr int kFractionBits = 16, kMaxTensors = 5;

  struct Rows {
    intptr_t first;
    int64_t bytes, rows, stride;
  };

  MS_OPS_INLINE bool start_row() {
    if (current_.rows == 0) {
      if (next_ == count_) return false;
      current_ = queue_[next_++];
    }
    at_ = current_.first & -kLine;
    end_ = (current_.first + current_.bytes + kLine - 1) & -kLine;
    current_.first += current_.stride;
    --current_.rows;
    return true;
  }

  Rows queue_[kMaxTensors * kLanes<float>], current_;
  int count_, next_;
  /// `rate_` is in bytes per unit of work and `credit_` in bytes. Both have kFractionBits.
  int64_t bytes_, rate_ = 0, credit_;
  intptr_t at_, end_;
};

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
