// A task is a chunk of one vmap item. The chunk's running sum (forward) or its part of dout
// (backward) stays in the cache while the inputs and their gradients are streamed through.

#include "weighted_sum/weighted_sum.h"

#include <algorithm>

#include "blocks/rows/cpu/long_sum.h"
#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"

namespace ms_ops::weighted_sum::MS_OPS_ISA {
namespace {

/// Many small inputs get shorter chunks, so that they still make several tasks.
int64_t chunk_size(const Terms& terms) {
  constexpr int64_t kShortest = 2048, kLongest = 16384, kEnoughChunks = 16;
  return clamp(round_up(terms.size / kEnoughChunks, kShortest), kShortest, kLongest);
}

/// The elements [begin, end) of a vmap item.
struct Chunk {
  int64_t vmap_item, begin, end;
};

int64_t chunks_per_item(const Terms& terms) { return ceil_div(terms.size, chunk_size(terms)); }

Chunk chunk_of(const Terms& terms, int64_t task) {
  const int64_t chunks = chunks_per_item(terms), begin = task % chunks * chunk_size(terms);
  return {task / chunks, begin, std::min(begin + chunk_size(terms), terms.size)};
}

/// The size in bytes of `tensors` tensors with the inputs' shape and the wider of their types.
template <class Mix>
int64_t bytes_of(const Terms& terms, int tensors) {
  return terms.vmap_items * terms.size * tensors * sizeof(typename Mix::Wide);
}

/// The maximum number of inputs that one loop reads together. Memory serves a few long streams up
/// to 1.5 times as fast as a dozen interleaved ones, but each further loop passes over the running
/// sum.
constexpr int kMaxStreams = 6;

/// Zen 3 reads several streams an eighth faster without software prefetches, and Zen 5 a tenth
/// faster with non-temporal ones.
enum class Prefetch { kCached, kNone, kStreaming };

/// How the forward pass meets memory.
struct Access {
  bool bypass_cache;
  Prefetch prefetch;

  /// Streaming prefetches wait in the first-level cache, which holds fewer of them.
  int streams() const { return prefetch == Prefetch::kStreaming ? 4 : kMaxStreams; }
};

/// In the order of the paths in `run`.
constexpr Access kAccesses[] = {{false, Prefetch::kCached},
                                {false, Prefetch::kNone},
                                {true, Prefetch::kCached},
                                {true, Prefetch::kNone},
                                {true, Prefetch::kStreaming}};

/// Writes `previous_sum` (if not null) plus the terms [first, first + count) to `out`. Both are
/// indexed from the start of the chunk. All inputs of an element are read before it is stored, so
/// `out` may alias any of them.
template <class Mix, class Result, class C = typename Mix::Scalar>
void add_terms(const Terms& terms, int first, int count, Chunk chunk, const C* previous_sum,
               Writer<Result> out, Prefetch kind) {
  struct {
    const void* data;
    DType type;
    C weight;
  } streams[kMaxStreams];
  for (int s = 0; s < count; ++s) {
    const DType type = terms.inputs[first + s].type;
    Mix::visit(type, [&](auto tag) {
      streams[s] = {terms.data<TypeOf<decltype(tag)>>(first + s, chunk.vmap_item) + chunk.begin,
                    type, terms.weights.as<C>()[chunk.vmap_item][first + s]};
    });
  }
  for_each_unrolled<C, 8>(
      0, chunk.end - chunk.begin, [&](int64_t index, auto vectors, auto lanes) MS_OPS_LAMBDA {
        constexpr int kVectors = decltype(vectors)::value;
        Vec<C> sums[kVectors];
        MS_OPS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          // -0.0 is the identity of addition: it even keeps the sign of a zero.
          sums[v] = previous_sum ? load(previous_sum + index + v * kLanes<C>, lanes)
                                 : splat<Vec<C>>(-0.0);
        }
        for (int s = 0; s < count; ++s) {
          const auto weight = splat<Vec<C>>(streams[s].weight);
          Mix::visit(streams[s].type, [&](auto tag) MS_OPS_LAMBDA {
            const auto* from = static_cast<const TypeOf<decltype(tag)>*>(streams[s].data) + index;
            if (kind == Prefetch::kCached) prefetch<kVectors>(from);
            if (kind == Prefetch::kStreaming) prefetch_streaming<kVectors>(from);
            MS_OPS_UNROLL
            for (int v = 0; v < kVectors; ++v) {
              sums[v] = mul_add(weight, load(from + v * kLanes<C>, lanes), sums[v]);
            }
          });
        }
        MS_OPS_UNROLL
        for (int v = 0; v < kVectors; ++v) out.put(index + v * kLanes<C>, sums[v], lanes);
      });
}

/// Sums the inputs a few at a time. If there are more than `access.streams()`, `running_sum` must
/// have room for the chunk.
template <class Mix, class C = typename Mix::Scalar>
void sum_chunk(const WeightedSum& problem, Chunk chunk, Access access, C* running_sum) {
  const Terms& terms = problem.terms;
  const C* previous_sum = nullptr;
  const int streams = access.streams();
  int first = 0;
  for (; terms.count - first > streams; first += streams, previous_sum = running_sum) {
    add_terms<Mix>(terms, first, streams, chunk, previous_sum, Writer(running_sum, false),
                   access.prefetch);
  }
  Mix::visit(terms.result_type(), [&](auto tag) {
    auto* out = problem.out.as<TypeOf<decltype(tag)>>()[chunk.vmap_item] + chunk.begin;
    add_terms<Mix>(terms, first, terms.count - first, chunk, previous_sum,
                   Writer(out, access.bypass_cache), access.prefetch);
  });
}

/// Writes dx = weight * dout over the chunk. Returns the sum of x * dout, or 0 if x is null.
template <class T, class D>
double differentiate_term(const T* x, Compute<T> weight, const D* dout, Writer<T> dx, Chunk chunk) {
  const auto factor = splat<Vec<T>>(weight);
  LongSum<Compute<T>> dot;
  for_each_unrolled<T, 4>(
      chunk.begin, chunk.end, [&](int64_t index, auto vectors, auto lanes) MS_OPS_LAMBDA {
        constexpr int kVectors = decltype(vectors)::value;
        Vec<T> gradients[kVectors];
        prefetch<kVectors>(dout + index);
        MS_OPS_UNROLL
        for (int v = 0; v < kVectors; ++v) gradients[v] = load(dout + index + v * kLanes<T>, lanes);
        if (x) {
          prefetch<kVectors>(x + index);
          Vec<T> products{};
          MS_OPS_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            products = mul_add(load(x + index + v * kLanes<T>, lanes), gradients[v], products);
          }
          dot.add(products);
        }
        MS_OPS_UNROLL
        for (int v = 0; v < kVectors; ++v)
          dx.put(index + v * kLanes<T>, factor * gradients[v], lanes);
      });
  return dot.total();
}

/// Writes the chunk of each input's gradient, and its part of each weight's gradient to `dots`.
template <class Mix>
void differentiate_chunk(const WeightedSumGrad& problem, Chunk chunk, bool bypass_cache,
                         double* dots) {
  const Terms& terms = problem.terms;
  const auto* weights = terms.weights.as<typename Mix::Scalar>()[chunk.vmap_item];
  Mix::visit(terms.result_type(), [&](auto result_tag) {
    const auto* dout = problem.dout.as<TypeOf<decltype(result_tag)>>()[chunk.vmap_item];
    for (int term = 0; term < terms.count; ++term) {
      Mix::visit(terms.inputs[term].type, [&](auto tag) {
        using T = TypeOf<decltype(tag)>;
        const T* x = problem.grad_on_w ? terms.data<T>(term, chunk.vmap_item) : nullptr;
        T* dx = static_cast<T*>(problem.dinputs[term]) + chunk.vmap_item * terms.size;
        dots[term] = differentiate_term(x, weights[term], dout, Writer(dx, bypass_cache), chunk);
      });
    }
  });
}

}  // namespace

void run(const WeightedSum& problem) {
  const Terms& terms = problem.terms;
  // In place, the output's cache lines have just been read, so bypassing the cache saves nothing.
  const bool in_place = problem.out.data == terms.inputs[0].data;
  dispatch_mix(terms, [&](auto mix) {
    using C = typename decltype(mix)::Scalar;
    struct Scratch {
      Buffer<C> running_sum;
      WriterFence fence;
    };
    const int64_t bytes = bytes_of<decltype(mix)>(terms, terms.count + 1);
    const auto sum = [&](Access access) {
      const int64_t running_sum_size =
          terms.count > access.streams() ? std::min(terms.size, chunk_size(terms)) : 0;
      parallel_for(
          terms.vmap_items * chunks_per_item(terms), bytes,
          [&] { return Scratch{Buffer<C>(running_sum_size), {}}; },
          [&](int64_t task, Scratch& scratch) {
            sum_chunk<decltype(mix)>(problem, chunk_of(terms, task), access,
                                     scratch.running_sum.data());
          });
    };
    if (in_place) {
      return choose_path_by_timing(bytes, {{"cached_stores"}, {"cached_stores_no_prefetch"}},
                                   [&](int path) { sum(kAccesses[path]); });
    }
    choose_path_by_timing(bytes,
                          {{"cached_stores"},
                           {"cached_stores_no_prefetch"},
                           {"streaming_stores"},
                           {"streaming_stores_no_prefetch"},
                           {"streaming_stores_and_prefetch"}},
                          [&](int path) { sum(kAccesses[path]); });
  });
}

void run(const WeightedSumInPlace& problem) { run(problem.sum); }

void run(const WeightedSumGrad& problem) {
  const Terms& terms = problem.terms;
  const int64_t chunks = chunks_per_item(terms);
  const Buffer<double> dots(terms.vmap_items * chunks * terms.count);
  dispatch_mix(terms, [&](auto mix) {
    using C = typename decltype(mix)::Scalar;
    const int64_t bytes = bytes_of<decltype(mix)>(terms, 1 + terms.count * (1 + problem.grad_on_w));
    choose_stores(bytes, [&](bool bypass_cache) {
      parallel_for(
          terms.vmap_items * chunks, bytes, [] { return WriterFence(); },
          [&](int64_t task, WriterFence&) {
            differentiate_chunk<decltype(mix)>(problem, chunk_of(terms, task), bypass_cache,
                                               &dots[task * terms.count]);
          });
    });
    for (int64_t vmap_item = 0; vmap_item < terms.vmap_items; ++vmap_item) {
      for (int term = 0; term < terms.count; ++term) {
        double total = 0;
        for (int64_t task = vmap_item * chunks; task < (vmap_item + 1) * chunks; ++task) {
          total += dots[task * terms.count + term];
        }
        problem.dweights.as<C>()[vmap_item][term] = static_cast<C>(total);
      }
    }
  });
}

}  // namespace ms_ops::weighted_sum::MS_OPS_ISA
