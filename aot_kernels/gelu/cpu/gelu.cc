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

/// Calls `body(vmap_item, begin, end)` in parallel, for all the output's elements.
template <class Body>
void for_each_chunk(const Gelu& problem, Body body) {
  const int64_t size = problem.out.item_size, chunks = ceil_div(size, kChunkSize);
  parallel_for(
      problem.vmap_items * chunks, problem.vmap_items * size * kCostPerElement,
      [] { return WriterFence(); },
      [&](int64_t task, WriterFence&) {
        const int64_t begin = task % chunks * kChunkSize;
        body(task / chunks, begin, min(begin + kChunkSize, size));
      });
}

/// Writes `make_function(vmap_item)(index, lanes)` into each vector of the output.
template <class T, class MakeFunction>
void fill_output(const Gelu& problem, int tensors, MakeFunction make_function) {
  const int64_t elements = problem.vmap_items * problem.out.item_size;
  choose_stores(tensors * elements * sizeof(T), [&](bool bypass_cache) {
    for_each_chunk(problem, [&](int64_t vmap_item, int64_t begin, int64_t end) {
      const Writer<T> out(problem.out.as<T>()[vmap_item], bypass_cache);
      const auto function = make_function(vmap_item);
      for_each_vector<T>(begin, end, [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
        out.put(i, function(i, lanes), lanes);
      });
    });
  });
}

/// A half type T has so few numbers that a derivative's values at all of them fit the second-level
/// cache. They are computed at the first call, and rounded to Entry.
template <class T, Activation kForm, int kOrder, class Entry>
const Entry* table_of() {
  static const Buffer<Entry> table = [] {
    constexpr int kNumbers = 1 << 16;
    Buffer<Entry> values(kNumbers);
    for (int first = 0; first < kNumbers; first += kLanes<T>) {
      const HalfBits bits = lane_numbers<HalfBits>() + static_cast<uint16_t>(first);
      store(&values[first], smooth_activation<kForm>(widen_bits<T>(bits), kOrder));
    }
    return values;
  }();
  return table.data();
}

template <class T, Activation kForm>
void look_up_results(const Gelu& problem) {
  constexpr int kPerLine = kCacheLine / sizeof(T), kPerStore = 8;
  for_each_chunk(problem, [&](int64_t vmap_item, int64_t i, int64_t end) {
    const T *table = table_of<T, kForm, 0, T>(), *x = problem.x.as<T>()[vmap_item];
    T* out = problem.out.as<T>()[vmap_item];
    for (; i + kPerLine <= end; i += kPerLine) {
      prefetch_line(x + i, kPrefetchBytes);
      prefetch_line(out + i, kPrefetchBytes);
      MS_OPS_UNROLL
      for (int j = 0; j < kPerLine; j += kPerStore) {
        VecN<uint16_t, kPerStore> results{};
        MS_OPS_UNROLL
        for (int lane = 0; lane < kPerStore; ++lane)
          results[lane] = table[x[i + j + lane].bits].bits;
        store_raw(out + i + j, results);
      }
    }
    for (; i < end; ++i) out[i] = table[x[i].bits];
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

/// With 16 lanes, computing is faster than filling a vector from the table.
template <class T, Activation kForm, int kOrder>
class Derivative<T, kForm, kOrder, true> {
 public:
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
  const float* table_ = table_of<T, kForm, kOrder, float>();
};

}  // namespace

void run(const Gelu& problem) {
  dispatch_form(problem, [&](auto tag, auto form) {
    using T = TypeOf<decltype(tag)>;
    if constexpr (kIsHalf<T>) {
      look_up_results<T, form>(problem);
    } else {
      const Derivative<T, form, 0> function;
      fill_output<T>(problem, 2, [&](int64_t vmap_item) {
        return [function, x = problem.x.as<T>()[vmap_item]](int64_t i, auto lanes) MS_OPS_LAMBDA {
          prefetch(x + i);
          return function.at(x + i, lanes);
        };
      });
    }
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
