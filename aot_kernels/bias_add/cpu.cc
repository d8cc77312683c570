// What each pass does to one vector. The traversals bring it its bias and sum its results.

#include <algorithm>

#include "bias_add/cpu_planes.h"
#include "bias_add/cpu_rows.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

/// Shorter planes go by rows, where their boundaries cost nothing.
constexpr int64_t kLeastPlane = 128;

/// `tensors` is how many of the data's size the pass reads or writes.
template <class T>
Pass<Compute<T>> make_pass(const BiasLayout& layout, const Input& bias, const Output& sums,
                           int tensors, Activation activation) {
  const int64_t elements = layout.items * layout.item_size();
  const int64_t bytes = elements * tensors * sizeof(T);
  const bool has_exponential = activation == Activation::kGelu || activation == Activation::kSilu;
  return {layout, bias.as<Compute<T>>(), sums.as<Compute<T>>(), bytes,
          bytes + (has_exponential ? 16 * elements : 0)};
}

template <class T, bool kSums, class Bind>
void traverse(const Pass<Compute<T>>& pass, Bind bind) {
  const BiasLayout& layout = pass.layout;
  if (layout.item_size() == 0) {
    if constexpr (kSums) std::fill_n(pass.sums.data, layout.items * layout.channels, 0);
  } else if (layout.inner >= kLeastPlane) {
    traverse_planes<kSums>(pass, bind);
  } else {
    traverse_rows<kSums>(pass, bind, sizeof(T));
  }
}

template <class T, Activation kActivation>
void forward(const BiasAdd& problem) {
  const auto pass = make_pass<T>(problem.layout, problem.bias, {}, 2, kActivation);
  traverse<T, false>(pass, [&](int64_t item, bool bypass_cache) {
    const T* x = problem.x.as<T>()[item];
    const Writer out(problem.out.as<T>()[item], bypass_cache);
    return [=](int64_t index, Vec<T> bias, auto lanes, int64_t ahead) MS_OPS_LAMBDA {
      prefetch(x + index, ahead);
      out.put(index, activate<kActivation>(load(x + index, lanes) + bias), lanes);
      return Vec<T>{};
    };
  });
}

template <class T>
void backward(const BiasAddGrad& problem) {
  const auto pass = make_pass<T>(problem.layout, {}, problem.dbias, 1, Activation::kNone);
  traverse<T, true>(pass, [&](int64_t item, bool) {
    const T* dout = problem.dout.as<T>()[item];
    return [=](int64_t index, Vec<T>, auto lanes, int64_t ahead) MS_OPS_LAMBDA {
      prefetch(dout + index, ahead);
      return load(dout + index, lanes);
    };
  });
}

template <class T, Activation kActivation>
void backward(const BiasActivationGrad& problem) {
  const auto pass = make_pass<T>(problem.layout, problem.bias, problem.dbias, 3, kActivation);
  traverse<T, true>(pass, [&](int64_t item, bool bypass_cache) {
    const T* x = problem.x.as<T>()[item];
    const T* dout = problem.dout.as<T>()[item];
    const Writer dx(problem.dx.as<T>()[item], bypass_cache);
    const int order = problem.order;
    return [=](int64_t index, Vec<T> bias, auto lanes, int64_t ahead) MS_OPS_LAMBDA {
      prefetch(x + index, ahead);
      prefetch(dout + index, ahead);
      const Vec<T> gradient = activation_gradient<kActivation>(
          load(dout + index, lanes), load(x + index, lanes) + bias, order);
      dx.put(index, gradient, lanes);
      return gradient;
    };
  });
}

}  // namespace

void run(const BiasAdd& problem) {
  dispatch_forward(problem, [&](auto tag, auto activation) {
    forward<TypeOf<decltype(tag)>, decltype(activation)::value>(problem);
  });
}

void run(const BiasAddGrad& problem) {
  dispatch(BiasAddTypes{}, problem.dout.type,
           [&](auto tag) { backward<TypeOf<decltype(tag)>>(problem); });
}

void run(const BiasActivationGrad& problem) {
  dispatch_activation(problem.x.type, problem.activation, [&](auto tag, auto activation) {
    backward<TypeOf<decltype(tag)>, decltype(activation)::value>(problem);
  });
}

}  // namespace ms_ops::MS_OPS_ISA
