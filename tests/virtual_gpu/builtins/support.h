// What the stand-ins for MindSpore's own GPU kernels share.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "card/runtime.h"
#include "common/core/half.h"

// The types in the kernels' signatures, under MindSpore's and CUDA's names.

struct __half {
  ms_ops::Half value;

  __half(long double number) : value(ms_ops::convert<ms_ops::Half>(static_cast<double>(number))) {}
  operator long double() const { return ms_ops::widen(value); }
};

enum class BinaryOpType : int {};
enum class ElwiseOpType : int {};
enum ReduceType_t : int {};
enum DynamicRangeErrorCode : int {};

struct TransposeInfo {
  std::vector<int64_t> shape;
  std::vector<int> permutation;
};

struct ShapeHelper {
  size_t sizes[8];
};

namespace mindspore {
struct TensorStorageInfo {
  std::vector<int64_t> shape, strides;
  size_t offset;
};
}  // namespace mindspore

namespace virtual_gpu {

/// All arithmetic happens in this type, which holds every int64 and every double.
using Real = long double;
using Dims = std::vector<int64_t>;
using Sizes = std::vector<size_t>;
using View = std::shared_ptr<mindspore::TensorStorageInfo>;

/// Where the bytes at a device address are kept. Null, as of an empty tensor, stays null.
void* storage_of(const void* address);

template <class T>
T* mapped(T* address) {
  return static_cast<T*>(storage_of(address));
}

/// Begins a kernel: checks the stream, and turns device addresses into pointers that it can use.
template <class... T>
void enter(Stream stream, T*&... addresses) {
  checked([&] { check_stream(stream); });
  ((addresses = mapped(addresses)), ...);
}

/// Sets `out[i] = element(i)` for every i below `count`.
template <class T, class Element>
cudaError generate(T* out, size_t count, Element element) {
  for (size_t i = 0; i < count; ++i) out[i] = static_cast<T>(element(i));
  return cudaSuccess;
}

inline Dims dims(const Sizes& sizes) { return {sizes.begin(), sizes.end()}; }
size_t elements(const Dims& shape);

/// The offset of element `index`, counted in row-major order, of a strided tensor.
int64_t locate(size_t index, const Dims& shape, const Dims& strides);
int64_t locate(size_t index, const View& view);
/// The element of a tensor of shape `part` that is repeated to element `index` of shape `whole`.
int64_t broadcast(size_t index, const Dims& part, const Dims& whole);
/// The element of `whole` that is element `index` of its slice of shape `part`.
int64_t sliced(size_t index, const Dims& part, const Dims& begin, const Dims& step,
               const Dims& whole);
/// The element that a transposition puts at `index`.
int64_t transposed(size_t index, const TransposeInfo& transposition);

Real apply(BinaryOpType operation, Real a, Real b);
Real apply(ElwiseOpType operation, Real a, Real b = 0);
Real reduce(ReduceType_t kind, const std::vector<Real>& values);

}  // namespace virtual_gpu
