#include "builtins/support.h"

#include <cxxabi.h>

#include <algorithm>
#include <numeric>

namespace virtual_gpu {
namespace {

Dims strides_of(const Dims& shape) {
  Dims strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), 1L, std::multiplies{});
  return strides;
}

[[noreturn]] void not_emulated(const std::string& what) {
  stop("MindSpore used " + what + ", which is not emulated; see tests/virtual_gpu/README.md");
}

}  // namespace

/// Every function that the plugin imports and that this folder does not define calls this.
extern "C" void virtual_gpu_missing(const char* symbol) {
  const char* demangled = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
  not_emulated(demangled ? demangled : symbol);
}

void* storage_of(const void* address) {
  void* storage = nullptr;
  if (address) checked([&] { storage = region_at(address, 0).storage; });
  return storage;
}

size_t elements(const Dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies{});
}

int64_t locate(size_t index, const Dims& shape, const Dims& strides) {
  int64_t offset = 0;
  for (int axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

int64_t locate(size_t index, const View& view) {
  return view ? view->offset + locate(index, view->shape, view->strides) : index;
}

int64_t broadcast(size_t index, const Dims& part, const Dims& whole) {
  int64_t offset = 0, stride = 1;
  for (int own = part.size(), axis = whole.size(); own-- > 0 && axis-- > 0; index /= whole[axis]) {
    offset += index % whole[axis] % part[own] * stride;
    stride *= part[own];
  }
  return offset;
}

int64_t sliced(size_t index, const Dims& part, const Dims& begin, const Dims& step,
               const Dims& whole) {
  Dims strides = strides_of(whole);
  const int64_t start = std::inner_product(strides.begin(), strides.end(), begin.begin(), 0L);
  std::transform(strides.begin(), strides.end(), step.begin(), strides.begin(), std::multiplies{});
  return start + locate(index, part, strides);
}

int64_t transposed(size_t index, const TransposeInfo& transposition) {
  const Dims before = strides_of(transposition.shape);
  Dims shape, strides;
  for (int axis : transposition.permutation) {
    shape.push_back(transposition.shape[axis]);
    strides.push_back(before[axis]);
  }
  return locate(index, shape, strides);
}

// The case labels are the values of MindSpore's enums. tests/framework/test_virtual_builtins.py
// compares the results with NumPy's.

// clang-format off
Real apply(BinaryOpType operation, Real a, Real b) {
  switch (static_cast<int>(operation)) {
    case 0: return a > b;
    case 1: return a < b;
    case 2: return a == b;
    case 3: return a >= b;
    case 4: return a <= b;
    case 5: return a != b;
    case 6: return a != 0 && b != 0;
    case 7: return a != 0 || b != 0;
    case 8: return std::max(a, b);
    case 9: return std::min(a, b);
    case 10: case 32: return a + b;
    case 11: case 33: return a - b;
    case 12: return a * b;
    case 13: case 15: return a / b;
    case 14: return std::pow(a, b);
    case 16: return int64_t(a) & int64_t(b);
    case 17: return int64_t(a) | int64_t(b);
    case 20: return a - std::floor(a / b) * b;
    default: not_emulated("BinaryOpType " + std::to_string(static_cast<int>(operation)));
  }
}

Real apply(ElwiseOpType operation, Real a, Real b) {
  switch (static_cast<int>(operation)) {
    case 0: return std::sin(a);
    case 1: return std::cos(a);
    case 5: return std::tanh(a);
    case 13: return std::erf(a);
    case 15: return std::fabs(a);
    case 16: return std::sqrt(a);
    case 18: return 1 / std::sqrt(a);
    case 19: return (a > 0) - (a < 0);
    case 20: return a * a;
    case 21: return std::exp(a);
    case 22: return 1 / (1 + std::exp(-a));
    case 23: return a == 0;
    case 24: return a > 0 ? a : 0;
    case 25: return std::log(a);
    case 26: return -a;
    case 27: return 1 / a;
    case 30: return a / (1 + std::exp(-a));
    case 36: return 1;
    case 205: return b * (1 - a * a);  // tanh's gradient
    case 206: return b / (2 * a);      // sqrt's gradient
    case 207: return -b * a * a * a / 2;  // rsqrt's gradient
    case 211: return a * (1 + b / (1 + std::exp(b))) / (1 + std::exp(-b));  // silu's gradient
    default: not_emulated("ElwiseOpType " + std::to_string(static_cast<int>(operation)));
  }
}

Real reduce(ReduceType_t kind, const std::vector<Real>& values) {
  const Real sum = std::accumulate(values.begin(), values.end(), Real{0});
  switch (static_cast<int>(kind)) {
    case 0: return sum;
    case 1: return std::accumulate(values.begin(), values.end(), Real{1}, std::multiplies{});
    case 2: return *std::max_element(values.begin(), values.end());
    case 4: return sum / values.size();
    case 5: return sum > 0;               // any
    case 6: return sum == values.size();  // all
    default: not_emulated("ReduceType " + std::to_string(kind));
  }
}
// clang-format on

}  // namespace virtual_gpu
