// The three passes of bias_add. A pass is a functor that processes one vector of one vmap item. A
// traversal (planes.h or rows.h) supplies the bias of each lane and, if kSumsByChannel is set, sums
// the returned vectors by channel.
#pragma once

#include "bias_add/bias_add.h"
#include "common/cpu/streaming.h"

namespace ms_ops::bias_add::MS_OPS_ISA {

/// The minimum number of elements in a task: whole vectors and whole cache lines in every type.
inline constexpr int64_t kTaskSize = 16384;

/// The base of a pass that reads or writes kTensors tensors of type T.
template <class T, Activation kActivation, int kTensors>
struct PassTraits {
  using Element = T;
  static constexpr bool kHasExponential = has_exponential(kActivation);
  static constexpr bool kWritesElements = kTensors > 1;
  /// Vectors per loop iteration, to amortise the loop's overhead.
  static constexpr int kUnroll = kHasExponential ? 1 : 4;

  static int64_t bytes(const BiasLayout& layout) {
    return layout.vmap_items * layout.item_size() * kTensors * sizeof(T);
  }
  /// The `cost` argument of parallel_for.
  static int64_t cost(const BiasLayout& layout) {
    return bytes(layout) * (kHasExponential ? 4 : 1);
  }
};

template <class T, Activation kActivation>
class Forward : public PassTraits<T, kActivation, 2> {
 public:
  static constexpr bool kSumsByChannel = false;

  Forward(const BiasAdd& problem, int64_t vmap_item, bool bypass_cache)
      : bias(problem.bias.as<Compute<T>>()[vmap_item]), x_(problem.x.as<T>()[vmap_item]),
        out_(problem.out.as<T>()[vmap_item], bypass_cache) {}

  template <int kVectors>
  MS_OPS_INLINE void prefetch_inputs(int64_t index, int64_t ahead) const {
    prefetch<kVectors>(x_ + index, ahead);
  }

  template <class Count>
  MS_OPS_INLINE Vec<T> operator()(int64_t index, Vec<T> biases, Count lanes) const {
    out_.put(index, activate<kActivation>(load(x_ + index, lanes) + biases), lanes);
    return Vec<T>{};
  }

  const Compute<T>* const bias;

 private:
  const T* x_;
  Writer<T> out_;
};

template <class T>
class PlainBackward : public PassTraits<T, Activation::kNone, 1> {
 public:
  static constexpr bool kSumsByChannel = true;

  PlainBackward(const BiasAddGrad& problem, int64_t vmap_item, bool)
      : dout_(problem.dout.as<T>()[vmap_item]) {}

  template <int kVectors>
  MS_OPS_INLINE void prefetch_inputs(int64_t index, int64_t ahead) const {
    prefetch<kVectors>(dout_ + index, ahead);
  }

  template <class Count>
  MS_OPS_INLINE Vec<T> operator()(int64_t index, Vec<T>, Count lanes) const {
    return load(dout_ + index, lanes);
  }

  static constexpr const Compute<T>* bias = nullptr;

 private:
  const T* dout_;
};

template <class T, Activation kActivation>
class ActivationBackward : public PassTraits<T, kActivation, 3> {
 public:
  static constexpr bool kSumsByChannel = true;

  ActivationBackward(const BiasActivationGrad& problem, int64_t vmap_item, bool bypass_cache)
      : bias(problem.bias.as<Compute<T>>()[vmap_item]), x_(problem.x.as<T>()[vmap_item]),
        dout_(problem.dout.as<T>()[vmap_item]), dx_(problem.dx.as<T>()[vmap_item], bypass_cache),
        order_(problem.order) {}

  template <int kVectors>
  MS_OPS_INLINE void prefetch_inputs(int64_t index, int64_t ahead) const {
    prefetch<kVectors>(x_ + index, ahead);
    prefetch<kVectors>(dout_ + index, ahead);
  }

  template <class Count>
  MS_OPS_INLINE Vec<T> operator()(int64_t index, Vec<T> biases, Count lanes) const {
    const Vec<T> z = load(x_ + index, lanes) + biases;
    const Vec<T> gradient = activation_gradient<kActivation>(load(dout_ + index, lanes), z, order_);
    dx_.put(index, gradient, lanes);
    return gradient;
  }

  const Compute<T>* const bias;

 private:
  const T *x_, *dout_;
  Writer<T> dx_;
  int order_;
};

}  // namespace ms_ops::bias_add::MS_OPS_ISA
