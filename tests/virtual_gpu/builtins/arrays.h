// MindSpore's kernels that fill arrays and move their elements about.
#pragma once

#include <random>

#include "builtins/support.h"

using namespace virtual_gpu;

template <class T>
cudaError FillV2(long count, const T* value, T* out, unsigned, Stream stream) {
  enter(stream, value, out);
  return generate(out, count, [&](size_t) { return *value; });
}

template <class T>
cudaError FillDeviceArray(size_t count, T* out, float value, Stream stream) {
  enter(stream, out);
  return generate(out, count, [&](size_t) { return value; });
}

template <class T>
cudaError Fill(const size_t& rows, const size_t& columns, const T* row, T* out, Stream stream) {
  enter(stream, row, out);
  return generate(out, rows * columns, [&](size_t i) { return row[i % columns]; });
}

template <class T>
cudaError CudaEye(size_t, long rows, long columns, T* out, Stream stream) {
  enter(stream, out);
  return generate(out, rows * columns, [&](size_t i) { return i / columns == i % columns; });
}

struct curandStatePhilox4_32_10;

/// For the manual's examples. The numbers are not cuRAND's.
template <class T>
cudaError StandardNormal(size_t seed, size_t offset, curandStatePhilox4_32_10*, T* out,
                         size_t count, Stream stream) {
  enter(stream, out);
  std::mt19937_64 bits(seed + offset);
  return generate(out, count, [&](size_t) { return std::normal_distribution()(bits); });
}

template <class T>
cudaError UniformReal(size_t seed, size_t offset, curandStatePhilox4_32_10*, T* out, size_t count,
                      Stream stream) {
  enter(stream, out);
  std::mt19937_64 bits(seed + offset);
  return generate(out, count, [&](size_t) { return std::uniform_real_distribution()(bits); });
}

/// The length of a range.
template <class T>
cudaError CudaValidateInputAndInferShape(const T* start, const T* end, const T* step, long* count,
                                         DynamicRangeErrorCode* error, long, Stream stream) {
  enter(stream, start, end, step, count, error);
  *error = {};
  return answer(count, std::ceil(Real(*end - *start) / *step));
}

template <class T>
cudaError CalRange(const T* start, const T*, const T* step, T* out, long* count,
                   DynamicRangeErrorCode*, long, Stream stream) {
  enter(stream, start, step, out, count);
  return generate(out, *count, [&](size_t i) { return *start + Real(i) * *step; });
}

template <class T>
cudaError BroadcastTo(const Dims& from, const Dims& to, T* in, T* out, size_t, Stream stream) {
  enter(stream, in, out);
  return generate(out, elements(to), [&](size_t i) { return in[broadcast(i, from, to)]; });
}

template <class T>
cudaError CalTile(Sizes from, Sizes to, const T* in, T* out, Stream stream) {
  return BroadcastTo(dims(from), dims(to), const_cast<T*>(in), out, 0, stream);
}

template <class T, bool>
cudaError CalTranspose(size_t count, const T* in, const TransposeInfo& transposition, T* out,
                       Stream stream) {
  enter(stream, in, out);
  return generate(out, count, [&](size_t i) { return in[transposed(i, transposition)]; });
}

template <class T>
cudaError CalCopyWithSlice(const size_t& count, const T* in, const View& from, T* out,
                           const View& to, Stream stream) {
  enter(stream, in, out);
  for (size_t i = 0; i < count; ++i) out[locate(i, to)] = in[locate(i, from)];
  return cudaSuccess;
}

template <class T>
cudaError CalAsStrided(const size_t& count, const T* in, T* out, const View& view, const long*,
                       const long*, Stream stream) {
  return CalCopyWithSlice(count, in, view, out, nullptr, stream);
}

template <class T>
cudaError StridedSlice(const Sizes& whole, const Dims& begin, const Dims& step, const Sizes& part,
                       const T* in, T* out, Stream stream) {
  enter(stream, in, out);
  return generate(out, elements(dims(part)),
                  [&](size_t i) { return in[sliced(i, dims(part), begin, step, dims(whole))]; });
}

template <class T>
cudaError StridedSliceGrad(const Sizes& part, const Dims& begin, const Dims& step,
                           const Sizes& whole, const T* in, T* out, Stream stream) {
  enter(stream, in, out);
  for (size_t i = 0; i < elements(dims(part)); ++i) {
    out[sliced(i, dims(part), begin, step, dims(whole))] = in[i];
  }
  return cudaSuccess;
}

template <class T>
cudaError Slice1DKernel(size_t begin, size_t count, size_t length, const T* in, T* out,
                        const unsigned&, Stream stream) {
  return StridedSlice({length}, dims({begin}), {1}, {count}, in, out, stream);
}

template <class T>
cudaError Slice2DKernel(size_t top, size_t left, size_t rows, size_t columns, size_t height,
                        size_t width, const T* in, T* out, const unsigned&, Stream stream) {
  return StridedSlice({height, width}, dims({top, left}), {1, 1}, {rows, columns}, in, out, stream);
}

template <class T>
cudaError PackKernel(size_t count, size_t parts, size_t inner, T** in, T* out, Stream stream) {
  enter(stream, in, out);
  return generate(out, count, [&](size_t i) {
    return mapped(in[i / inner % parts])[i / inner / parts * inner + i % inner];
  });
}

template <class T>
cudaError UnpackKernel(size_t count, size_t parts, size_t inner, T** out, const T* in,
                       Stream stream) {
  enter(stream, in, out);
  for (size_t i = 0; i < count; ++i) {
    mapped(out[i / inner % parts])[i / inner / parts * inner + i % inner] = in[i];
  }
  return cudaSuccess;
}

template <class T>
cudaError SplitKernel(size_t count, int length, int row, int inner, const T* in, T** out,
                      Stream stream) {
  return UnpackKernel(count, row / inner / length, length * inner, out, in, stream);
}

template <class T>
cudaError ConcatKernel(size_t count, int parts, int, int inner, int* lengths, T** in, T* out,
                       Stream stream) {
  enter(stream, lengths, in, out);
  for (size_t row = 0, done = 0; done < count; ++row) {
    for (int part = 0; part < parts; ++part) {
      const size_t length = lengths[part] * inner;
      for (size_t i = 0; i < length; ++i) out[done++] = mapped(in[part])[row * length + i];
    }
  }
  return cudaSuccess;
}

template <class T>
cudaError CalSelect(const bool* mask, const T* a, const T* b, T* out, size_t count, Stream stream) {
  enter(stream, mask, a, b, out);
  return generate(out, count, [&](size_t i) { return mask[i] ? a[i] : b[i]; });
}

template <class T>
cudaError BroadcastMaskedFill(size_t inner, const Sizes& in_shape, const Sizes& mask_shape,
                              const Sizes& shape, const T* in, const bool* mask, T* value, T* out,
                              unsigned, Stream stream) {
  enter(stream, in, mask, value, out);
  return generate(out, elements(dims(shape)), [&](size_t i) {
    const bool fills = mask[broadcast(i, dims(mask_shape), dims(shape))];
    return fills ? value[i / inner] : in[broadcast(i, dims(in_shape), dims(shape))];
  });
}

template <class T>
cudaError MaskedSelect(T* in, bool* mask, size_t* running_counts, Dims in_shape, Dims mask_shape,
                       Dims shape, T*, bool*, T* out, size_t, Stream stream) {
  enter(stream, in, mask, running_counts, out);
  size_t count = 0;
  return generate(running_counts, elements(shape), [&](size_t i) {
    if (mask[broadcast(i, mask_shape, shape)]) out[count++] = in[broadcast(i, in_shape, shape)];
    return count;
  });
}

template <class T, class I>
cudaError Gather(T* in, I* indices, T* out, size_t batch, size_t outer, size_t picks, size_t inner,
                 size_t length, Stream stream) {
  enter(stream, in, indices, out);
  return generate(out, batch * outer * picks * inner, [&](size_t i) {
    const size_t row = i / inner / picks;
    const I index = indices[row / outer * picks + i / inner % picks];
    return in[(row * length + (index < 0 ? index + length : index)) * inner + i % inner];
  });
}
