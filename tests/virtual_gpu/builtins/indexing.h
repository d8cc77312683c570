// MindSpore's kernels that pick elements by an index, a mask or their value.
#pragma once

#include <algorithm>
#include <numeric>

#include "builtins/support.h"

using namespace virtual_gpu;

template <class T>
cudaError ElewiseMaskedFill(size_t inner, size_t count, const T* in, const bool* mask, T* value,
                            T* out, unsigned, Stream stream) {
  enter(stream, in, mask, value, out);
  return generate(out, count, [&](size_t i) { return mask[i] ? value[i / inner] : in[i]; });
}

template <class T>
cudaError CalTriu(size_t count, const T* in, int diagonal, long rows, long columns, T* out,
                  const unsigned&, Stream stream) {
  enter(stream, in, out);
  return generate(out, count, [&](long i) {
    return i % columns - i / columns % rows >= diagonal ? Real(in[i]) : 0;
  });
}

/// The element of `whole` that element `i` of an index tensor picks, when its value is `index`.
inline size_t picked(size_t i, long index, size_t axis, size_t rank, const ShapeHelper& whole,
                     const ShapeHelper& indices) {
  size_t offset = 0, stride = 1;
  for (size_t each = rank; each-- > 0; i /= indices.sizes[each], stride *= whole.sizes[each]) {
    offset += (each == axis ? index : i % indices.sizes[each]) * stride;
  }
  return offset;
}

template <class T, class I>
cudaError GatherD(const T* in, const I* index, T* out, size_t axis, size_t count, size_t rank,
                  const ShapeHelper& whole, const ShapeHelper& indices, Stream stream, unsigned) {
  enter(stream, in, index, out);
  return generate(out, count,
                  [&](size_t i) { return in[picked(i, index[i], axis, rank, whole, indices)]; });
}

template <class I, class T>
cudaError GatherGrad(const I* index, const T* in, T* out, size_t axis, size_t count, size_t rank,
                     const ShapeHelper& whole, const ShapeHelper& indices, Stream stream) {
  enter(stream, index, in, out);
  for (size_t i = 0; i < count; ++i) {
    T& sum = out[picked(i, index[i], axis, rank, whole, indices)];
    sum = Real(sum) + in[i];
  }
  return cudaSuccess;
}

template <class T, class I>
cudaError CalArgmax(const T* in, I length, size_t outer, size_t inner, I* out, const unsigned&,
                    Stream stream) {
  enter(stream, in, out);
  return generate(out, outer * inner, [&](size_t i) {
    const T* line = in + i / inner * length * inner + i % inner;
    I best = 0;
    for (I k = 1; k < length; ++k) best = Real(line[k * inner]) > line[best * inner] ? k : best;
    return best;
  });
}

enum TensorScatterArithmeticFunctionType : int {};

/// It begins with the strides of the indexed axes.
template <class I>
struct TensorScatterInfo {
  I strides[8];
};

/// Only the update, which indexed assignment uses. `out` is already a copy of the input.
template <class T, class I>
cudaError TensorScatterArithmetic(const TensorScatterArithmeticFunctionType& kind, const T*,
                                  const I* indices, const T* updates, T* out, const size_t& block,
                                  const size_t& count, const size_t&, const size_t&,
                                  const size_t& rank, const TensorScatterInfo<I>& info, unsigned,
                                  Stream stream) {
  if (kind != 0) stop("a TensorScatterArithmetic other than an update is not emulated");
  enter(stream, indices, updates, out);
  for (size_t i = 0; i < count / block; ++i) {
    const I* index = indices + i * rank;
    const size_t start = std::inner_product(index, index + rank, info.strides, size_t{0});
    std::copy_n(updates + i * block, block, out + start);
  }
  return cudaSuccess;
}

/// Of the indexed axes.
template <class I>
struct GatherNdInfo {
  I strides[8], sizes[8];
};

template <class T, class I>
cudaError GatherNd(T* in, I* indices, T* out, const size_t& count, const size_t& block,
                   const size_t& rank, const GatherNdInfo<I>& info, Stream stream) {
  enter(stream, in, indices, out);
  return generate(out, count * block, [&](size_t i) {
    const I* index = indices + i / block * rank;
    return in[std::inner_product(index, index + rank, info.strides, i % block)];
  });
}
