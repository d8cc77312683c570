// MindSpore's kernels that pad the last axes with a constant. Its convolutions use them for uneven
// padding, which cuDNN lacks.
#pragma once

#include "builtins/support.h"

using namespace virtual_gpu;

/// Fills `out` with blocks of shape `padded`. A negative width in `before` cuts instead.
template <class T>
cudaError pad(size_t count, const T* in, const Dims& shape, const Dims& padded, const Dims& before,
              Real value, T* out) {
  return generate(out, count, [&](int64_t i) {
    int64_t offset = 0, stride = 1;
    for (size_t axis = shape.size(); axis-- > 0; i /= padded[axis], stride *= shape[axis]) {
      const int64_t position = i % padded[axis] - before[axis];
      if (position < 0 || position >= shape[axis]) return value;
      offset += position * stride;
    }
    return Real(in[offset + i * stride]);
  });
}

template <class T>
cudaError CalPad(size_t count, const T* in, int, int, int height, int width, int padded_height,
                 int padded_width, int top, int left, float value, T* out, Stream stream) {
  enter(stream, in, out);
  return pad(count, in, {height, width}, {padded_height, padded_width}, {top, left}, value, out);
}

template <class T>
cudaError CalPadGrad(size_t count, const T* in, int, int, int height, int width, int padded_height,
                     int padded_width, int top, int left, T* out, Stream stream) {
  enter(stream, in, out);
  return pad(count, in, {padded_height, padded_width}, {height, width}, {-top, -left}, 0, out);
}

template <class T>
cudaError CalConstantPad3d(size_t count, const T* in, long, long, long depth, long height,
                           long width, long padded_depth, long padded_height, long padded_width,
                           long front, long top, long left, const T* value, T* out, const unsigned&,
                           Stream stream) {
  enter(stream, in, value, out);
  return pad(count, in, {depth, height, width}, {padded_depth, padded_height, padded_width},
             {front, top, left}, *value, out);
}
