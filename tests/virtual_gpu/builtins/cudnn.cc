// cuDNN as MindSpore's bias, convolution, pooling and loss kernels call it: on contiguous float32
// tensors in NCHW order, with alpha 1 and beta 0. Convolutions also take float16.

#include <algorithm>
#include <numeric>

#include "builtins/support.h"
#include "builtins/training.h"

namespace {

/// A tensor's or a filter's descriptor.
struct Shape {
  Dims sizes;
  bool is_half;
};

/// A convolution's or a pooling's descriptor, along height and width.
struct Window {
  int size[2], padding[2], stride[2];
  bool takes_maximum;
  int dilation[2] = {1, 1}, groups = 1;
};

void require_emulated(bool condition, const char* what) {
  if (!condition) stop(std::string("cuDNN is emulated only for ") + what);
}

cudaError describe(Shape* shape, int format, int type, const Dims& sizes) {
  constexpr int kFloat32 = 0, kFloat16 = 2;
  require_emulated(format == 0 && (type == kFloat32 || type == kFloat16), "floats in NCHW order");
  return answer(shape, Shape{sizes, type == kFloat16});
}

/// The data of a tensor that must be float32.
float* floats(float* data, const Shape& shape) {
  require_emulated(!shape.is_half, "float32, except in convolutions");
  return mapped(data);
}

/// Calls `body` with the three tensors' data in their type.
template <class Body>
cudaError in_type_of(const Shape& shape, void* first, void* second, void* out, Body body) {
  const auto call = [&](auto* typed) {
    using Pointer = decltype(typed);
    return body(mapped(Pointer(first)), mapped(Pointer(second)), typed);
  };
  return shape.is_half ? call(static_cast<__half*>(out)) : call(static_cast<float*>(out));
}

/// Calls `visit(input pixel, tap)` for each tap that the output `pixel` has inside the image.
template <class Visit>
void for_each_tap(const Window& window, const Shape& x, const Shape& y, size_t pixel, Visit visit) {
  const int64_t top = pixel / y.sizes[3] * window.stride[0] - window.padding[0];
  const int64_t left = pixel % y.sizes[3] * window.stride[1] - window.padding[1];
  for (int tap = 0; tap < window.size[0] * window.size[1]; ++tap) {
    const int64_t row = top + tap / window.size[1] * window.dilation[0];
    const int64_t column = left + tap % window.size[1] * window.dilation[1];
    if (row >= 0 && row < x.sizes[2] && column >= 0 && column < x.sizes[3]) {
      visit(row * x.sizes[3] + column, tap);
    }
  }
}

size_t plane(const Shape& shape) { return shape.sizes[2] * shape.sizes[3]; }

/// Sets `out` to sums in float64, which `add_terms(sums)` makes.
template <class T, class AddTerms>
cudaError sum_into(T* out, const Shape& shape, AddTerms add_terms) {
  std::vector<double> sums(elements(shape.sizes));
  add_terms(sums);
  return generate(mapped(out), sums.size(), [&](size_t i) { return sums[i]; });
}

/// Calls `visit(index in x, index in the filter, index in y)` for every product of a convolution.
template <class Visit>
void for_each_product(Window window, const Shape& x, const Shape& filter, const Shape& y,
                      Visit visit) {
  std::copy_n(&filter.sizes[2], 2, window.size);
  const int64_t channels = filter.sizes[1], features = y.sizes[1] / window.groups;
  for (size_t out = 0; out < elements(y.sizes); ++out) {
    const int64_t sample = out / plane(y) / y.sizes[1], feature = out / plane(y) % y.sizes[1];
    for_each_tap(window, x, y, out % plane(y), [&](int64_t pixel, int tap) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        visit((sample * x.sizes[1] + feature / features * channels + channel) * plane(x) + pixel,
              (feature * channels + channel) * plane(filter) + tap, out);
      }
    });
  }
}

/// Calls `visit(index in x, index in y, weight)` for the terms that make up a pooling's outputs.
template <class Visit>
void for_each_pooled(const Window& window, const Shape& x_shape, const float* x, const Shape& y,
                     Visit visit) {
  for (size_t out = 0; out < elements(y.sizes); ++out) {
    std::vector<size_t> taps;
    for_each_tap(window, x_shape, y, out % plane(y), [&](int64_t pixel, int) {
      taps.push_back(out / plane(y) * plane(x_shape) + pixel);
    });
    const auto by_value = [&](size_t a, size_t b) { return x[a] < x[b]; };
    if (window.takes_maximum) taps = {*std::max_element(taps.begin(), taps.end(), by_value)};
    for (size_t tap : taps) visit(tap, out, 1.0 / taps.size());
  }
}

}  // namespace

extern "C" {

cudaError cudnnCreateTensorDescriptor(Shape** shape) { return answer(shape, new Shape); }
cudaError cudnnCreateFilterDescriptor(Shape** shape) { return answer(shape, new Shape); }
cudaError cudnnCreateConvolutionDescriptor(Window** window) { return answer(window, new Window); }
cudaError cudnnCreatePoolingDescriptor(Window** window) { return answer(window, new Window); }
cudaError cudnnDestroyTensorDescriptor(Shape* shape) { return delete shape, cudaSuccess; }
cudaError cudnnDestroyFilterDescriptor(Shape* shape) { return delete shape, cudaSuccess; }
cudaError cudnnDestroyConvolutionDescriptor(Window* window) { return delete window, cudaSuccess; }
cudaError cudnnDestroyPoolingDescriptor(Window* window) { return delete window, cudaSuccess; }

cudaError cudnnSetTensorNdDescriptorEx(Shape* shape, int format, int type, int rank,
                                       const int* sizes) {
  return describe(shape, format, type, Dims(sizes, sizes + rank));
}

cudaError cudnnSetTensorNdDescriptor(Shape* shape, int type, int rank, const int* sizes,
                                     const int* strides) {
  require_emulated(std::is_sorted(strides, strides + rank, std::greater{}), "NCHW order");
  return cudnnSetTensorNdDescriptorEx(shape, 0, type, rank, sizes);
}

cudaError cudnnSetFilterNdDescriptor(Shape* shape, int type, int format, int rank,
                                     const int* sizes) {
  return cudnnSetTensorNdDescriptorEx(shape, format, type, rank, sizes);
}

cudaError cudnnSetTensor4dDescriptor(Shape* shape, int format, int type, int n, int c, int h,
                                     int w) {
  return describe(shape, format, type, {n, c, h, w});
}

cudaError cudnnGetTensorSizeInBytes(Shape* shape, size_t* bytes) {
  return answer(bytes, elements(shape->sizes) * (shape->is_half ? 2 : 4));
}

cudaError cudnnGetFilterSizeInBytes(Shape* shape, size_t* bytes) {
  return cudnnGetTensorSizeInBytes(shape, bytes);
}

// Bias and loss.

cudaError cudnnOpTensor(void*, void*, void*, Shape* whole, float* a, void*, Shape* part, float* b,
                        void*, Shape*, float* out) {
  return generate(mapped(out), elements(whole->sizes),
                  [&, a = floats(a, *whole), b = mapped(b)](size_t i) {
                    return a[i] + b[broadcast(i, part->sizes, whole->sizes)];
                  });
}

cudaError cudnnReduceTensor(void*, void*, void*, size_t, void*, size_t, void*, Shape* whole,
                            float* in, void*, Shape* part, float* out) {
  return sum_into(out, *part, [&, in = floats(in, *whole)](auto& sums) {
    for (size_t i = 0; i < elements(whole->sizes); ++i) {
      sums[broadcast(i, part->sizes, whole->sizes)] += in[i];
    }
  });
}

cudaError cudnnSoftmaxForward(void*, int algorithm, int, void*, Shape* shape, float* x, void*,
                              Shape*, float* y) {
  require_emulated(algorithm != 2 && plane(*shape) == 1, "the plain softmax of rows");
  return generate(mapped(y), elements(shape->sizes), [&, x = floats(x, *shape)](size_t i) {
    return softmax_at(x, i, shape->sizes[1], 1);
  });
}

// Convolution.

cudaError cudnnSetConvolutionNdDescriptor(Window* window, int rank, const int* padding,
                                          const int* stride, const int* dilation, int, int) {
  require_emulated(rank == 2, "2-D convolutions");
  std::copy_n(padding, 2, window->padding);
  std::copy_n(stride, 2, window->stride);
  std::copy_n(dilation, 2, window->dilation);
  return cudaSuccess;
}

cudaError cudnnSetConvolution2dDescriptor(Window* window, int pad_h, int pad_w, int stride_h,
                                          int stride_w, int dilation_h, int dilation_w, int, int) {
  const int pairs[][2] = {{pad_h, pad_w}, {stride_h, stride_w}, {dilation_h, dilation_w}};
  return cudnnSetConvolutionNdDescriptor(window, 2, pairs[0], pairs[1], pairs[2], 0, 0);
}

cudaError cudnnSetConvolutionGroupCount(Window* window, int groups) {
  return answer(&window->groups, groups);
}

cudaError cudnnConvolutionForward(void*, void*, Shape* x_shape, void* first, Shape* w_shape,
                                  void* second, Window* window, int, void*, size_t, void*,
                                  Shape* y_shape, void* result) {
  return in_type_of(*x_shape, first, second, result, [&](auto* x, auto* w, auto* y) {
    return sum_into(y, *y_shape, [&](auto& sums) {
      for_each_product(*window, *x_shape, *w_shape, *y_shape,
                       [&](size_t in, size_t tap, size_t out) { sums[out] += x[in] * w[tap]; });
    });
  });
}

cudaError cudnnConvolutionBackwardData(void*, void*, Shape* w_shape, void* first, Shape* y_shape,
                                       void* second, Window* window, int, void*, size_t, void*,
                                       Shape* x_shape, void* result) {
  return in_type_of(*x_shape, first, second, result, [&](auto* w, auto* dy, auto* dx) {
    return sum_into(dx, *x_shape, [&](auto& sums) {
      for_each_product(*window, *x_shape, *w_shape, *y_shape,
                       [&](size_t in, size_t tap, size_t out) { sums[in] += dy[out] * w[tap]; });
    });
  });
}

cudaError cudnnConvolutionBackwardFilter(void*, void*, Shape* x_shape, void* first, Shape* y_shape,
                                         void* second, Window* window, int, void*, size_t, void*,
                                         Shape* w_shape, void* result) {
  return in_type_of(*x_shape, first, second, result, [&](auto* x, auto* dy, auto* dw) {
    return sum_into(dw, *w_shape, [&](auto& sums) {
      for_each_product(*window, *x_shape, *w_shape, *y_shape,
                       [&](size_t in, size_t tap, size_t out) { sums[tap] += dy[out] * x[in]; });
    });
  });
}

// Pooling.

cudaError cudnnSetPoolingNdDescriptor(Window* window, int mode, int, int rank, const int* size,
                                      const int* padding, const int* stride) {
  require_emulated(rank == 2 && padding[0] == 0 && padding[1] == 0, "2-D pooling without padding");
  const bool takes_maximum = mode == 0 || mode == 3;
  return answer(window, Window{{size[0], size[1]}, {}, {stride[0], stride[1]}, takes_maximum});
}

cudaError cudnnPoolingForward(void*, Window* window, void*, Shape* x_shape, float* x, void*,
                              Shape* y_shape, float* y) {
  return sum_into(y, *y_shape, [&, x = floats(x, *x_shape)](auto& sums) {
    for_each_pooled(*window, *x_shape, x, *y_shape,
                    [&](size_t in, size_t out, double weight) { sums[out] += weight * x[in]; });
  });
}

cudaError cudnnPoolingBackward(void*, Window* window, void*, Shape* y_shape, float*, Shape*,
                               float* dy, Shape* x_shape, float* x, void*, Shape*, float* dx) {
  return sum_into(dx, *x_shape, [&, x = floats(x, *x_shape), dy = mapped(dy)](auto& sums) {
    for_each_pooled(*window, *x_shape, x, *y_shape,
                    [&](size_t in, size_t out, double weight) { sums[in] += weight * dy[out]; });
  });
}

}  // extern "C"

// There is one algorithm, number 0, and it needs no workspace to speak of.
#define OFFERS_ALGORITHM(pass)                                                                     \
  extern "C" cudaError cudnnGetConvolution##pass##Algorithm_v7(void*, void*, void*, void*, void*,  \
                                                               int, int* count, int* result) {     \
    std::fill_n(result, 12, 0);                                                                    \
    return answer(count, 1);                                                                       \
  }                                                                                                \
  extern "C" cudaError cudnnGetConvolution##pass##WorkspaceSize(void*, void*, void*, void*, void*, \
                                                                int, size_t* bytes) {              \
    return answer(bytes, 4);                                                                       \
  }
OFFERS_ALGORITHM(Forward)
OFFERS_ALGORITHM(BackwardData)
OFFERS_ALGORITHM(BackwardFilter)

extern "C" cudaError cudnnGetReductionIndicesSize(void*, void*, void*, void*, size_t* bytes) {
  return answer(bytes, 4);
}
extern "C" cudaError cudnnGetReductionWorkspaceSize(void*, void*, void*, void*, size_t* bytes) {
  return answer(bytes, 4);
}

GIVES_HANDLE(cudnnCreate)
SUCCEEDS(cudnnSetStream)
SUCCEEDS(cudnnDestroy)
SUCCEEDS(cudnnSetConvolutionMathType)
// MindSpore's bias kernels ask for an addition and a sum.
GIVES_HANDLE(cudnnCreateOpTensorDescriptor)
SUCCEEDS(cudnnSetOpTensorDescriptor)
SUCCEEDS(cudnnDestroyOpTensorDescriptor)
GIVES_HANDLE(cudnnCreateReduceTensorDescriptor)
SUCCEEDS(cudnnSetReduceTensorDescriptor)
SUCCEEDS(cudnnDestroyReduceTensorDescriptor)
