// A task is a chunk of one vmap item.

#include "gelu/gelu.h"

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
  const bool bypass_cache = choose_streaming_stores(tensors * elements * sizeof(T));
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
}

}  // namespace

void run(const Gelu& problem) {
  dispatch_form(problem, [&](auto tag, auto form) {
    using T = TypeOf<decltype(tag)>;
    fill_output<T>(problem, 2, [&](int64_t vmap_item) {
      return [x = problem.x.as<T>()[vmap_item]](int64_t i, auto lanes) MS_OPS_LAMBDA {
        prefetch(x + i);
        return activate<decltype(form)::value>(load(x + i, lanes));
      };
    });
  });
}

void run(const GeluGrad& problem) {
  dispatch_form(problem, [&](auto tag, auto form) {
    using T = TypeOf<decltype(tag)>;
    fill_output<T>(problem, 3, [&](int64_t vmap_item) {
      const T *x = problem.x.as<T>()[vmap_item], *dout = problem.dout.as<T>()[vmap_item];
      return [x, dout, order = problem.order](int64_t i, auto lanes) MS_OPS_LAMBDA {
        prefetch(x + i);
        prefetch(dout + i);
        return activation_gradient<decltype(form)::value>(load(dout + i, lanes), load(x + i, lanes),
                                                          order);
      };
    });
  });
}

}  // namespace ms_ops::gelu::MS_OPS_ISA
