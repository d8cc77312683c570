// Everything between a half's input and its result stays in the compute type, but for the cache.

#include "decoding/decoding.h"

#include <algorithm>

#include "blocks/rows/cpu/walkers.h"
#include "blocks/rows/exponentials.h"
#include "blocks/rows/moments.h"
#include "common/cpu/float_mode.h"
#include "common/math/activation.h"
#include "common/math/rotation.h"

namespace ms_ops::decoding::MS_OPS_ISA {
namespace {

/// So many rows of a matrix share each load of a vector.
constexpr int kRows = 4;

/// Calls `put(row, dot product)` for the rows from `first` on, up to kRows of them before `end`.
template <class T, class Put>
void multiply_rows(const T* matrix, int64_t first, int64_t end, const Compute<T>* vector,
                   int64_t width, Put put) {
  const Row<Compute<T>> along{0, 0, width};
  const T* rows[kRows];
  for (int i = 0; i < kRows; ++i) rows[i] = matrix + min(first + i, end - 1) * width;
  const auto dots = along.template sums<kRows>([&](auto at) {
    // The next rows, in the order of memory, which serves one stream faster than several.
    prefetch<kRows>(rows[0] + at.position * kRows, kRows * width * sizeof(T));
    Several<Vec<T>, kRows> products;
    MS_OPS_UNROLL
    for (int i = 0; i < kRows; ++i) {
      products.of[i] = along.read(vector, at) * along.read(rows[i], at);
    }
    return products;
  });
  for (int i = 0; i < kRows && first + i < end; ++i) put(first + i, dots.of[i]);
}

/// A weight (outputs, inputs), and where its results (batch, outputs) go.
template <class T>
struct Projection {
  const T *weight, *bias;
  int64_t outputs;
  Compute<T>* results;
};

/// Projections of one array (batch, inputs) share a parallel loop.
template <class T>
void project(const Compute<T>* x, int64_t batch, int64_t inputs,
             std::initializer_list<Projection<T>> all) {
  constexpr int64_t kRowsPerTask = 8 * kRows, kCostPerWeight = 8;
  int64_t tasks = 0;
  for (const auto& each : all) tasks += ceil_div(each.outputs, kRowsPerTask);
  parallel_for(tasks, tasks * kRowsPerTask * inputs * batch * kCostPerWeight,
               [&](int64_t task) MS_OPS_FLATTEN {
                 const FlushSubnormals flush;
                 const Projection<T>* own = all.begin();
                 for (; task * kRowsPerTask >= own->outputs; ++own)
                   task -= ceil_div(own->outputs, kRowsPerTask);
                 const int64_t end = min((task + 1) * kRowsPerTask, own->outputs);
                 for (int64_t first = task * kRowsPerTask; first < end; first += kRows) {
                   for (int64_t sample = 0; sample < batch; ++sample) {
                     multiply_rows(own->weight, first, end, x + sample * inputs, inputs,
                                   [&](int64_t row, auto dot) {
                                     own->results[sample * own->outputs + row] =
                                         own->bias ? dot + widen(own->bias[row]) : dot;
                                   });
                   }
                 }
               });
}

template <class T>
const T* data_of(const Input& tensor) {
  return tensor.as<T>().data;
}

template <class T>
MS_OPS_FLATTEN Buffer<Compute<T>> normalized_input(const Residual& problem) {
  Buffer<Compute<T>> normalized(problem.batch * problem.width);
  const T *x = data_of<T>(problem.x), *weight = data_of<T>(problem.weights[0]);
  for (int64_t sample = 0; sample < problem.batch; ++sample) {
    const Row<Compute<T>> row{sample, sample * problem.width, problem.width};
    const auto moments = moments_of(row, x, Statistics::kMeanSquare, *data_of<double>(problem.eps));
    row.for_each([&](auto at) {
      row.write(normalized.data(), at,
                moments.normalized(row.read(x, at)) * row.read_along(weight, at));
    });
  }
  return normalized;
}

/// out = input + weight @ features
template <class T>
void finish(const Residual& problem, const Compute<T>* features, int64_t count,
            const Input& weight) {
  const Buffer<Compute<T>> update(problem.batch * problem.width);
  project<T>(features, problem.batch, count,
             {{data_of<T>(weight), nullptr, problem.width, update.data()}});
  for_each_vector<T>(0, problem.batch * problem.width, [&](int64_t i, auto lanes) {
    store(problem.out.as<T>().data + i,
          load(data_of<T>(problem.x) + i, lanes) + load(&update[i], lanes), lanes);
  });
}

template <class T>
void gated_mlp(const DecodeGatedMlp& problem) {
  const int64_t size = problem.batch * problem.hidden;
  const Buffer<Compute<T>> gate(size), up(size);
  project<T>(normalized_input<T>(problem).data(), problem.batch, problem.width,
             {{data_of<T>(problem.weights[problem.kGate]), nullptr, problem.hidden, gate.data()},
              {data_of<T>(problem.weights[problem.kUp]), nullptr, problem.hidden, up.data()}});
  for_each_vector<T>(0, size, [&](int64_t i, auto lanes) {
    store(&up[i], activate<Activation::kSilu>(load(&gate[i], lanes)) * load(&up[i], lanes), lanes);
  });
  finish<T>(problem, up.data(), problem.hidden, problem.weights[problem.kDown]);
}

template <class T, class To>
void rotate(const DecodeAttention& problem, int64_t sample, const Compute<T>* head, To* to) {
  const int64_t half = problem.head_width / 2;
  for_each_vector<T>(0, half, [&](int64_t i, auto lanes) {
    const auto halves_of = [&](const auto* from) {
      return Halves<Vec<T>>{load(from + i, lanes), load(from + half + i, lanes)};
    };
    const auto turned =
        rotated(halves_of(head), halves_of(data_of<T>(problem.cos) + sample * problem.table_stride),
                halves_of(data_of<T>(problem.sin) + sample * problem.table_stride));
    store(to + i, turned.first, lanes);
    store(to + half + i, turned.second, lanes);
  });
}

/// Replaces a rotated query by its mean of the values. `scores` has room for one of each key.
template <class T, class C = Compute<T>>
void attend(const DecodeAttention& problem, const T* keys, const T* values, const T* mask, C* query,
            C* scores) {
  const int64_t length = problem.past + 1, width = problem.head_width;
  const C scale = *data_of<double>(problem.scale);
  for (int64_t first = 0; first < length; first += kRows) {
    multiply_rows(keys, first, length, query, width,
                  [&](int64_t key, C dot) { scores[key] = dot * scale + widen(mask[key]); });
  }
  const Row<C> row{0, 0, length, scores};
  const Exponentials<Row<C>, C> powers(row, scores, true);
  const C inverse = inverse_of_powers(row.sum([&](auto at) { return powers.compute(at); }));
  for (int64_t first = 0; first < width; first += kLanes<C>) {
    const Columns<C> some{0, first, length, width,
                          static_cast<int>(min<int64_t>(width - first, kLanes<C>))};
    some.write(query, 0, some.sum([&](int64_t key) {
      return some.read(values, key) * scores[key];
    }) * inverse);
  }
}

template <class T>
void self_attention(const DecodeAttention& problem) {
  using C = Compute<T>;
  const int64_t width = problem.head_width, group = problem.heads / problem.key_heads;
  const int64_t shared = problem.key_heads * width, features = group * shared,
                old_size = problem.past * width;
  const Buffer<C> queries(problem.batch * features), keys(problem.batch * shared),
      values(problem.batch * shared);
  const auto projection = [&](int weight, int64_t outputs, const Buffer<C>& results) {
    const size_t bias = problem.kBiases + weight - problem.kQuery;
    return Projection<T>{
        data_of<T>(problem.weights[weight]),
        bias < problem.weights.size() ? data_of<T>(problem.weights[bias]) : nullptr, outputs,
        results.data()};
  };
  project<T>(normalized_input<T>(problem).data(), problem.batch, problem.width,
             {projection(problem.kQuery, features, queries), projection(problem.kKey, shared, keys),
              projection(problem.kValue, shared, values)});
  for_each_piece(
      1, problem.batch * problem.key_heads, (group + 2) * old_size,
      [&] { return Buffer<C>(round_up(problem.past + 1, kLanes<C>)); },
      [&](int64_t, int64_t head, const Buffer<C>& scores) {
        const FlushSubnormals flush;
        const int64_t sample = head / problem.key_heads;
        T* all_keys = problem.new_keys.as<T>().data + head * (old_size + width);
        T* all_values = problem.new_values.as<T>().data + head * (old_size + width);
        std::copy_n(data_of<T>(problem.keys) + head * old_size, old_size, all_keys);
        std::copy_n(data_of<T>(problem.values) + head * old_size, old_size, all_values);
        rotate<T>(problem, sample, &keys[head * width], all_keys + old_size);
        std::transform(&values[head * width], &values[(head + 1) * width], all_values + old_size,
                       narrow<T>);
        for (int64_t member = 0; member < group; ++member) {
          C* query = &queries[(head * group + member) * width];
          rotate<T>(problem, sample, query, query);
          attend<T>(problem, all_keys, all_values,
                    data_of<T>(problem.mask) + sample * problem.mask_stride, query, scores.data());
        }
      });
  finish<T>(problem, queries.data(), features, problem.weights[problem.kOutput]);
}

}  // namespace

void run(const DecodeGatedMlp& problem) {
  dispatch(FloatTypes{}, problem.x.type,
           [&](auto tag) { gated_mlp<TypeOf<decltype(tag)>>(problem); });
}

void run(const DecodeAttention& problem) {
  dispatch(FloatTypes{}, problem.x.type,
           [&](auto tag) { self_attention<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::decoding::MS_OPS_ISA
