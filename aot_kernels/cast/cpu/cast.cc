// Casts between the float types. float32 holds both half types exactly, so a cast among those three
// is one vector load and one store. Casts to or from float64 are scalar loops.

#include "cast/cast.h"

#include "common/cpu/parallel.h"
#include "common/math/simd.h"

namespace ms_ops::cast::MS_OPS_ISA {
namespace {

constexpr int64_t kChunkSize = 16384;

template <class From, class To>
void convert_range(const From* from, To* to, int64_t begin, int64_t end) {
  if constexpr (std::is_same_v<From, double> || std::is_same_v<To, double>) {
    // At -O2, GCC vectorises a loop only if its trip count is a constant.
    constexpr int kBlock = kLanes<float>;
    for (; begin + kBlock <= end; begin += kBlock) {
      for (int i = 0; i < kBlock; ++i) to[begin + i] = convert<To>(from[begin + i]);
    }
    for (; begin < end; ++begin) to[begin] = convert<To>(from[begin]);
  } else {
    for_each_vector<float>(begin, end, [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
      store(to + i, load(from + i, lanes), lanes);
    });
  }
}

template <class To>
void cast(const CastTo<To>& problem) {
  const int64_t count = problem.count;
  dispatch_cast(problem, [&](const auto* from, To* to) {
    const int64_t bytes = count * (sizeof *from + sizeof *to);
    parallel_for(ceil_div(count, kChunkSize), bytes, [&](int64_t chunk) {
      convert_range(from, to, chunk * kChunkSize, min((chunk + 1) * kChunkSize, count));
    });
  });
}

}  // namespace

void run(const CastToFloat16& problem) { cast(problem); }
void run(const CastToBFloat16& problem) { cast(problem); }
void run(const CastToFloat32& problem) { cast(problem); }
void run(const CastToFloat64& problem) { cast(problem); }

}  // namespace ms_ops::cast::MS_OPS_ISA
