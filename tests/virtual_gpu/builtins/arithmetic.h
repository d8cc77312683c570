// MindSpore's kernels that compute, as plain loops. Like the other kernel headers here, this one
// keeps the signatures that the GPU plugin imports, and stand_ins.py instantiates the templates.
#pragma once

#include "builtins/support.h"

using namespace virtual_gpu;

template <class S, class T>
cudaError Cast(int count, const S* in, T* out, Stream stream) {
  enter(stream, in, out);
  return generate(out, count, [&](size_t i) { return Real(in[i]); });
}

template <class S, class T>
cudaError CastAllKernel(S** in, T** out, size_t, size_t tensors, const size_t* counts,
                        Stream stream) {
  enter(stream, in, out, counts);
  for (size_t i = 0; i < tensors; ++i) Cast<S, T>(counts[i], in[i], out[i], stream);
  return cudaSuccess;
}

template <BinaryOpType kOperation, class A, class B, class T>
cudaError BinaryOpWithBroadcastCudaFunc(bool, const Dims& a_shape, const Dims& b_shape,
                                        const Dims& shape, A* a, B* b, T* out, size_t,
                                        Stream stream) {
  enter(stream, a, b, out);
  return generate(out, elements(shape), [&](size_t i) {
    return apply(kOperation, a[broadcast(i, a_shape, shape)], b[broadcast(i, b_shape, shape)]);
  });
}

template <BinaryOpType kOperation, class A, class B, class Alpha, class T>
cudaError BinaryExtOpWithBroadcastCudaFunc(bool, const Dims& a_shape, const Dims& b_shape,
                                           const Dims& shape, A* a, B* b, Alpha* alpha, T* out,
                                           size_t, Stream stream) {
  enter(stream, a, b, alpha, out);
  return generate(out, elements(shape), [&](size_t i) {
    const Real scaled = Real(b[broadcast(i, b_shape, shape)]) * *alpha;
    return apply(kOperation, a[broadcast(i, a_shape, shape)], scaled);
  });
}

template <ElwiseOpType kOperation, class S, class T>
cudaError UnaryOpsCudaFunc(size_t count, const S* in, T* out, Stream stream) {
  enter(stream, in, out);
  return generate(out, count, [&](size_t i) { return apply(kOperation, in[i]); });
}

template <ElwiseOpType kOperation, class A, class B, class T>
cudaError BinaryOpsCudaFunc(size_t count, const A* a, const B* b, T* out, Stream stream) {
  enter(stream, a, b, out);
  return generate(out, count, [&](size_t i) { return apply(kOperation, a[i], b[i]); });
}

/// Reduces every other axis.
template <class T>
cudaError ArrayReduce(T* in, const Sizes& sizes, bool reduces_first_axis, ReduceType_t kind, T*,
                      T* out, Stream stream) {
  enter(stream, in, out);
  Dims shape = dims(sizes), kept = shape;
  for (size_t axis = reduces_first_axis ? 0 : 1; axis < kept.size(); axis += 2) kept[axis] = 1;
  std::vector<std::vector<Real>> groups(elements(kept));
  for (size_t i = 0; i < elements(shape); ++i) groups[broadcast(i, kept, shape)].push_back(in[i]);
  return generate(out, groups.size(), [&](size_t i) { return reduce(kind, groups[i]); });
}

template <class T, class I>
cudaError UnsortedSegmentSum(size_t rows, size_t inner, size_t segments, size_t, T* in,
                             I* segment_of, T* out, Stream stream, const unsigned&) {
  enter(stream, in, segment_of, out);
  std::vector<Real> sums(segments * inner);
  for (size_t i = 0; i < rows * inner; ++i)
    sums[segment_of[i / inner] * inner + i % inner] += in[i];
  return generate(out, sums.size(), [&](size_t i) { return sums[i]; });
}

template <class T>
cudaError CalAssignAdd(size_t count, T* sum, const T* in, T* out, const unsigned&, Stream stream) {
  enter(stream, sum, in, out);
  return generate(out, count, [&](size_t i) { return sum[i] = Real(sum[i]) + in[i]; });
}

template <class T>
cudaError CalIsFinite(size_t count, const T* in, bool* out, Stream stream) {
  enter(stream, in, out);
  return generate(out, count, [&](size_t i) { return std::isfinite(Real(in[i])); });
}

template <class T>
cudaError CalIsNan(size_t count, const T* in, bool* out, Stream stream) {
  enter(stream, in, out);
  return generate(out, count, [&](size_t i) { return std::isnan(Real(in[i])); });
}

/// Only the inclusive sum from the front.
template <class T>
cudaError CumSum(const T* in, T* out, T*, size_t outer, size_t length, size_t inner, size_t, size_t,
                 bool exclusive, bool reverse, const unsigned&, Stream stream) {
  if (exclusive || reverse) stop("an exclusive or reversed CumSum is not emulated");
  enter(stream, in, out);
  return generate(out, outer * length * inner, [&](size_t i) {
    return Real(in[i]) + (i / inner % length ? Real(out[i - inner]) : 0);
  });
}

template <class T>
cudaError CalFloatStatus(size_t count, const T* in, float* overflowed, Stream stream) {
  enter(stream, in, overflowed);
  for (size_t i = 0; i < count; ++i) *overflowed = std::isfinite(Real(in[i])) ? *overflowed : 1;
  return cudaSuccess;
}
