// From a pack's place in an item to the bias of each of its elements.
#pragma once

#include "bias_add/bias_add.h"
#include "common/cuda/divisor.cuh"
#include "common/cuda/pack.cuh"

namespace ms_ops::bias_add::cuda {

class Channels {
 public:
  explicit Channels(const BiasLayout& layout)
      : fits_32_bits_(layout.item_size() <= INT32_MAX),
        narrow_(fits_32_bits_ ? layout.inner : 1, fits_32_bits_ ? layout.channels : 1),
        wide_(layout.inner, layout.channels) {}

  /// `offset` lies within the item.
  template <int kCount, class C>
  __device__ __forceinline__ Pack<C, kCount> biases(const C* bias, int64_t offset) const {
    return fits_32_bits_ ? narrow_.biases<kCount>(bias, static_cast<int32_t>(offset))
                         : wide_.biases<kCount>(bias, offset);
  }

 private:
  template <class Index>
  struct Divisors {
    Divisor<Index> inner, channels;

    Divisors(int64_t inner_size, int64_t channel_count)
        : inner(inner_size), channels(channel_count) {}

    template <int kCount, class C>
    __device__ __forceinline__ Pack<C, kCount> biases(const C* bias, Index offset) const {
      const auto place = inner.divide(offset);
      Index position = place.remainder, channel = channels.divide(place.quotient).remainder;
      if (inner.value() == 1 && channels.value() - channel >= kCount) {
        return load_pack<kCount>(bias + channel, kCount);
      }
      Pack<C, kCount> pack;
      C value = bias[channel];
      MS_OPS_UNROLL
      for (int i = 0; i < kCount; ++i, ++position) {
        if (position == inner.value()) {
          position = 0;
          channel = channel + 1 < channels.value() ? channel + 1 : 0;
          value = bias[channel];
        }
        pack.elements[i] = value;
      }
      return pack;
    }
  };

  bool fits_32_bits_;
  Divisors<int32_t> narrow_;
  Divisors<int64_t> wide_;
};

}  // namespace ms_ops::bias_add::cuda
