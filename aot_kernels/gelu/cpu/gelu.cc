// A task is a chunk of one vmap item.

#include "gelu/gelu.h"

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"

namespace ms_ops::gelu::MS_OPS_ISA {
namespace {

constexpr int64_t kChunkSize = 8192;
/// In parallel_for's units.
constexpr int64_t kCostPerElement = 24;

/// Writes `make_function(vmap_item)(index, lanes)` into each vector of the output.
template <class T, class MakeFunction>
void fill_output(const Gelu& problem, int tensors, MakeFunction make_function) {
  const int64_t size = problem.out.item_size, chunks = ceil_div(size, kChunkSize);
  const int64_t elements = problem.vmap_items * size;
  choose_stores(tensors * elements * sizeof(T), [&](bool bypass_cache) {
    parallel_for(
        problem.vmap_items * chunks, elements * kCostPerElement, [] { return WriterFence(); },
        [&](int64_t task, WriterFence&) {
          const int64_t vmap_item = task / chunks, begin = task % chunks * kChunkSize;
          const Writer<T> out(problem.out.as<T>()[vmap_item], bypass_cache);
          const auto function = make_function(vmap_item);
          for_each_vector<T>(begin, min(begin + kChunkSize, size),
                             [&](int64_t i, auto lanes)
                                 MS_OPS_LAMBDA { out.put(i, function(i, lanes), lanes); });
        });
  });
}

/// Derivative number kOrder of gelu, where 0 is the function itself.
template <class T, Activation kForm, int kOrder, bool = (kIsHalf<T> && kLanes<T> < 16)>
struct Derivative {
  template <class Count>
  MS_OPS_INLINE Vec<T> at(const T* x, Count lanes) const {
    return smooth_activation<kForm>(load(x, lanes), kOrder);
  }
};

/// A half type has so few numbers that the results for all of them fit the second-level cache.
/// They are computed at the first call, and looked up from then on. With 16 lanes, computing is
/// faster.
template <class T, Activation kForm, int kOrder>
class Derivative<T, kForm, kOrder, true> {
 public:
  Derivative() {
    static const Buffer<float> table = tabulate();
    table_ = table.data();
  }

  MS_OPS_INLINE Vec<T> at(const T* x, Whole) const {
    Vec<T> values{};
    MS_OPS_UNROLL
    for (int lane = 0; lane < kLanes<T>; ++lane) values[lane] = table_[x[lane].bits];
    return values;
  }

  Vec<T> at(const T* x, int lanes) const {
    Vec<T> values{};
    for (int lane = 0; lane < lanes; ++lane) values[lane] = table_[x[lane].bits];
    return values;
  }

 private:
  static Buffer<float> tabulate() {
    constexpr int kNumbers = 1 << 16;
    Buffer<float> table(kNumbers);
    for (int first = 0; first < kNumbers; first += kLanes<T>) {
      const HalfBits bits = lane_numbers<HalfBits>() + static_cast<uint16_t>(first);
      store(&table[first], smooth_activation<kForm>(widen_bits<T>(bits), kOrder));
    }
    return table;
  }

  const float* table_;
};

}  // namespace

void run(const Gelu& problem) {
  dispatch_form(problem, [&](auto tag, auto form) {
    using T = TypeOf<decltype(tag)>;
    const Derivative<T, form, 0> function;
    fill_output<T>(problem, 2, [&](int64_t vmap_item) {
      return [function, x = problem.x.as<T>()[vmap_item]](int64_t i, auto lanes) MS_OPS_LAMBDA {
        prefetch(x + i);
        return function.at(x + i, lanes);
      };
    });
  });
}

void run(const GeluGrad& problem) {
  dispatch_form(problem, [&](auto tag, auto form) {
    static_assert(kMaxActivationOrder == 3);
    dispatch_value<1, 2, 3>(problem.order, [&](auto order) {
      using T = TypeOf<decltype(tag)>;
      const Derivative<T, decltype(form)::value, order> derivative;
      fill_output<T>(problem, 3, [&](int64_t vmap_item) {
        const T *x = problem.x.as<T>()[vmap_item], *dout = problem.dout.as<T>()[vmap_item];
        return [derivative, x, dout](int64_t i, auto lanes) MS_OPS_LAMBDA {
          prefetch(x + i);
          prefetch(dout + i);
          return load(dout + i, lanes) * derivative.at(x + i, lanes);
        };
      });
    });
  });
}

}  // namespace ms_ops::gelu::MS_OPS_ISA
