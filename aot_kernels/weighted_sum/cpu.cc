// A task is a chunk of one item. Forward, a few vectors of every input meet in registers. Backward,
// the chunk of dout stays in the cache while the inputs and their gradients pass by.

#include <algorithm>

#include "common/cpu/buffer.h"
#include "common/cpu/long_sum.h"
#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"
#include "weighted_sum/weighted_sum.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

constexpr int64_t kChunkSize = 16384;

/// The elements [begin, end) of an item.
struct Chunk {
  int64_t item, begin, end;
};

/// Calls `body(task, chunk)`. Tasks are numbered item by item.
template <class Body>
void for_each_chunk(const Terms& terms, int64_t bytes, Body body) {
  const int64_t chunks = ceil_div(terms.size, kChunkSize);
  parallel_for(
      terms.items * chunks, bytes, [] { return WriterFence(); },
      [&](int64_t task, WriterFence&) {
        const int64_t begin = task % chunks * kChunkSize;
        body(task, Chunk{task / chunks, begin, std::min(begin + kChunkSize, terms.size)});
      });
}

/// The size of so many tensors like the inputs.
template <class Mix>
int64_t bytes_of(const Terms& terms, int tensors) {
  return terms.items * terms.size * tensors * sizeof(typename Mix::Wide);
}

template <class Mix>
void sum_chunk(const WeightedSum& problem, Chunk chunk, bool bypass_cache) {
  using C = typename Mix::Scalar;
  const Terms& terms = problem.terms;
  const int count = terms.count;
  const C* weights = terms.weights.as<C>()[chunk.item];
  const void* sources[kMaxTerms];
  for (int term = 0; term < count; ++term) {
    Mix::visit(terms.inputs[term].type, [&](auto tag) {
      sources[term] = terms.data<TypeOf<decltype(tag)>>(term, chunk.item);
    });
  }
  // All inputs together must not ask for more than the first-level cache holds.
  const int64_t ahead = std::min(kPrefetchBytes, 4 * kPrefetchBytes / count);

  Mix::visit(terms.result_type(), [&](auto result_tag) {
    const Writer out(problem.out.as<TypeOf<decltype(result_tag)>>()[chunk.item], bypass_cache);
    // Every input is read before the first store, so the output may be any of them.
    const auto sum_vectors = [&](auto vectors, int64_t index, auto lanes) MS_OPS_LAMBDA {
      constexpr int kCount = decltype(vectors)::value;
      Vec<C> sums[kCount];
      // Adding -0.0 changes no number, not even 0.0 or -0.0.
      MS_OPS_UNROLL
      for (int v = 0; v < kCount; ++v) sums[v] = splat<Vec<C>>(-0.0);
      for (int term = 0; term < count; ++term) {
        const auto weight = splat<Vec<C>>(weights[term]);
        Mix::visit(terms.inputs[term].type, [&](auto tag) MS_OPS_LAMBDA {
          using T = TypeOf<decltype(tag)>;
          const T* from = static_cast<const T*>(sources[term]) + index;
          MS_OPS_UNROLL
          for (int v = 0; v < kCount; ++v) {
            if (v * kLanes<T> * sizeof(T) % 64 == 0) prefetch(from + v * kLanes<T>, ahead);
            sums[v] = mul_add(weight, load(from + v * kLanes<T>, lanes), sums[v]);
          }
        });
      }
      MS_OPS_UNROLL
      for (int v = 0; v < kCount; ++v) out.put(index + v * kLanes<C>, sums[v], lanes);
    };

    constexpr int kVectors = 8, kStep = kVectors * kLanes<C>;
    int64_t index = chunk.begin;
    for (; index + kStep <= chunk.end; index += kStep) {
      sum_vectors(Constant<kVectors>{}, index, Whole{});
    }
    for (; index < chunk.end; index += kLanes<C>) {
      sum_vectors(Constant<1>{}, index,
                  static_cast<int>(lesser<int64_t>(kLanes<C>, chunk.end - index)));
    }
  });
}

/// Writes dx = weight * dout over the chunk, and returns the sum of x * dout if there is an x.
template <class T, class D>
double differentiate_term(const T* x, Compute<T> weight, const D* dout, Writer<T> dx, Chunk chunk) {
  const auto factor = splat<Vec<T>>(weight);
  LongSum<Compute<T>> dot;
  for_each_vector<T>(chunk.begin, chunk.end, [&](int64_t index, auto lanes) MS_OPS_LAMBDA {
    prefetch(dout + index);
    const Vec<T> gradient = load(dout + index, lanes);
    if (x) {
      prefetch(x + index);
      dot.add(load(x + index, lanes) * gradient);
    }
    dx.put(index, factor * gradient, lanes);
  });
  return dot.total();
}

/// Leaves the chunk's share of each weight's gradient in `dots`.
template <class Mix>
void differentiate_chunk(const WeightedSumGrad& problem, Chunk chunk, bool bypass_cache,
                         double* dots) {
  const Terms& terms = problem.terms;
  const auto* weights = terms.weights.as<typename Mix::Scalar>()[chunk.item];
  Mix::visit(terms.result_type(), [&](auto result_tag) {
    const auto* dout = problem.dout.as<TypeOf<decltype(result_tag)>>()[chunk.item];
    for (int term = 0; term < terms.count; ++term) {
      Mix::visit(terms.inputs[term].type, [&](auto tag) {
        using T = TypeOf<decltype(tag)>;
        const T* x = problem.grad_on_w ? terms.data<T>(term, chunk.item) : nullptr;
        T* dx = static_cast<T*>(problem.dinputs[term]) + chunk.item * terms.size;
        dots[term] = differentiate_term(x, weights[term], dout, Writer(dx, bypass_cache), chunk);
      });
    }
  });
}

}  // namespace

void run(const WeightedSum& problem) {
  const Terms& terms = problem.terms;
  // In place, the lines to be written have just been read.
  const bool in_place = problem.out.data == terms.inputs[0].data;
  dispatch_mix(terms, [&](auto mix) {
    const int64_t bytes = bytes_of<decltype(mix)>(terms, terms.count + 1);
    for_each_chunk(terms, bytes, [&](int64_t, Chunk chunk) {
      sum_chunk<decltype(mix)>(problem, chunk, !in_place && outgrows_cache(bytes));
    });
  });
}

void run(const WeightedSumInPlace& problem) { run(problem.sum); }

void run(const WeightedSumGrad& problem) {
  const Terms& terms = problem.terms;
  const int64_t chunks = ceil_div(terms.size, kChunkSize);
  const Buffer<double> dots(terms.items * chunks * terms.count);
  dispatch_mix(terms, [&](auto mix) {
    using C = typename decltype(mix)::Scalar;
    const int64_t bytes = bytes_of<decltype(mix)>(terms, 1 + terms.count * (1 + problem.grad_on_w));
    for_each_chunk(terms, bytes, [&](int64_t task, Chunk chunk) {
      differentiate_chunk<decltype(mix)>(problem, chunk, outgrows_cache(bytes),
                                         &dots[task * terms.count]);
    });
    for (int64_t item = 0; item < terms.items; ++item) {
      for (int term = 0; term < terms.count; ++term) {
        double total = 0;
        for (int64_t task = item * chunks; task < (item + 1) * chunks; ++task) {
          total += dots[task * terms.count + term];
        }
        problem.dweights.as<C>()[item][term] = static_cast<C>(total);
      }
    }
  });
}

}  // namespace ms_ops::MS_OPS_ISA
