// A block takes a row. The parameters' gradients then take a second read of x and dout.

#include "blocks/rows/cuda/walker.cuh"
#include "common/cuda/divisor.cuh"
#include "norm/norm.h"

namespace ms_ops::norm::cuda {
namespace {

/// Walks a row whose planes have `gap` other elements between them.
template <class C>
struct Row : Walker<C> {
  Divisor<int64_t> plane;
  int64_t gap;

  __device__ __forceinline__ int64_t offset(int64_t at) const {
    return gap == 0 ? at : at + plane.divide(at).quotient * gap;
  }
  template <class T>
  __device__ __forceinline__ C read(const T* data, int64_t at) const {
    return Walker<C>::read(data, offset(at));
  }
  template <class T>
  __device__ __forceinline__ void write(T* data, int64_t at, C value) const {
    Walker<C>::write(data, offset(at), value);
  }
};

template <class Work>
struct OnRows {
  Layout layout;
  Work work;
  Divisor<int64_t> plane{layout.plane};

  template <class C>
  __device__ __forceinline__ void operator()(int64_t item, Walker<C> walker) const {
    walker.start = layout.plane_number(walker.number, 0) * layout.plane;
    work(item, Row<C>{walker, plane, (layout.plane_number(0, 1) - 1) * layout.plane});
  }
};

/// A weight or a bias, which may be absent.
template <class C>
struct Parameter {
  Items<const C> items;
  /// How many neighbours in a row share an element.
  Divisor<int64_t> run;
  C if_absent;

  Parameter(const Input& given, const Layout& layout, C absent)
      : items(given.as<C>()), run(layout.spans_batch ? layout.length() : layout.plane),
        if_absent(absent) {}

  /// A function from a position in the row to its element.
  __device__ __forceinline__ auto for_row(int64_t item, int64_t first) const {
    const C* own = items.data ? items[item] + first : nullptr;
    return [=, *this](int64_t at) {
      return !own ? if_absent : own[run.value() == 1 ? at : run.divide(at).quotient];
    };
  }
};

template <class T, class C = Compute<T>>
struct Normalize {
  Norm problem;
  Items<const T> inputs;
  Parameter<C> weights, biases;
  Items<T> outputs;

  __device__ __forceinline__ void operator()(int64_t item, const Row<C>& row) const {
    const T* x = inputs[item];
    T* out = outputs[item];
    const Moments<C> moments = problem.moments(item, row, x);
    row.scatter(moments,
                [&](int64_t number, const Moments<C>& own) { problem.report(item, number, own); });
    const int64_t first = problem.layout.first_parameter(row.number);
    const auto weight = weights.for_row(item, first);
    const auto bias = biases.for_row(item, first);
    row.for_each([&](int64_t at) {
      row.write(out, at, mul_add(moments.normalized(row.read(x, at)), weight(at), bias(at)));
    });
  }
};

/// Also keeps each row's moments, for the parameters' gradients.
template <class T, class C = Compute<T>>
struct InputGradient {
  Problem problem;
  Items<const T> inputs, dout;
  Parameter<C> weights;
  Items<T> outputs;
  Moments<C>* kept;

  __device__ __forceinline__ void operator()(int64_t item, const Row<C>& row) const {
    const T *x = inputs[item], *dy = dout[item];
    T* dx = outputs[item];
    const Moments<C> moments = problem.moments(item, row, x);
    row.scatter(moments, [&](int64_t number, const Moments<C>& own) {
      kept[item * problem.layout.rows() + number] = own;
    });
    const auto weight = weights.for_row(item, problem.layout.first_parameter(row.number));
    const RowGradient<C> gradient(problem, moments, row.template sums<2>([&](int64_t at) {
      const C dnormalized = row.read(dy, at) * weight(at);
      return several(dnormalized, dnormalized * moments.normalized(row.read(x, at)));
    }));
    row.for_each([&](int64_t at) {
      row.write(dx, at,
                gradient.dx(moments.normalized(row.read(x, at)), row.read(dy, at) * weight(at)));
    });
  }
};

/// Gives arrays (vmap items, parts, parameters) of partial sums.
template <class T, class C = Compute<T>>
struct ParameterGradients {
  Layout layout;
  Items<const T> inputs, dout;
  const Moments<C>* kept;
  int64_t parts;
  C *dweight, *dbias;

  /// Where planes have several elements, a slice is a plane and a part is a sample. Otherwise a
  /// slice is one parameter's elements in the kSamples samples of a part.
  static constexpr int64_t kSamples = 64;
  Slices slices() const {
    return layout.plane == 1 ? Slices{parts, kSamples, layout.parameters()}
                             : Slices{parts * layout.parameters(), layout.plane, 1};
  }

  __device__ __forceinline__ void operator()(int64_t item, Walker<C> slice) const {
    const int64_t part = slice.number / layout.parameters();
    const int64_t group = slice.number % layout.parameters() / layout.channels;
    const bool spans_samples = layout.plane == 1;
    if (spans_samples) slice.length = min(layout.samples - part * kSamples, slice.length);
    const int64_t rows_in_sample = layout.spans_batch ? 0 : layout.groups;
    const Moments<C>* moments = kept + item * layout.rows() +
                                part * (spans_samples ? kSamples : 1) * rows_in_sample + group;
    const int64_t step = spans_samples ? rows_in_sample : 0;
    const T *x = inputs[item], *dy = dout[item];
    const auto sums = slice.template sums<2>([&](int64_t at) {
      const C gradient = slice.read(dy, at);
      return several(gradient * moments[at * step].normalized(slice.read(x, at)), gradient);
    });
    slice.scatter(sums, [&](int64_t number, const Several<C, 2>& own) {
      dweight[item * parts * layout.parameters() + number] = own.of[0];
      dbias[item * parts * layout.parameters() + number] = own.of[1];
    });
  }
};

template <class C, class Work>
void for_each_row(Stream& stream, const Problem& problem, const Work& work) {
  for_each_slice<C>(stream, problem.vmap_items, {problem.layout.rows(), problem.layout.length(), 1},
                    OnRows<Work>{problem.layout, work});
}

template <class T>
void differentiate(const NormGrad& problem, Stream& stream) {
  using C = Compute<T>;
  const Layout& layout = problem.layout;
  const auto x = problem.x.as<T>(), dout = problem.dout.as<T>();
  auto* kept = stream.scratch<Moments<C>>(problem.vmap_items * layout.rows());
  for_each_row<C>(
      stream, problem,
      InputGradient<T>{problem, x, dout, {problem.weight, layout, 1}, problem.dx.as<T>(), kept});
  const int64_t parts = layout.plane == 1
                            ? ceil_div(layout.samples, +ParameterGradients<T>::kSamples)
                            : layout.samples;
  const PartialSums partials{problem.vmap_items, parts, layout.parameters(), 1};
  const ParameterGradients<T> sums{layout,
                                   x,
                                   dout,
                                   kept,
                                   parts,
                                   stream.scratch<C>(partials.count()),
                                   stream.scratch<C>(partials.count())};
  for_each_slice<C>(stream, problem.vmap_items, sums.slices(), sums);
  finish_sums(stream, sums.dweight, partials, problem.dweight.as<C>().data);
  finish_sums(stream, sums.dbias, partials, problem.dbias.as<C>().data);
}

}  // namespace

void run(const Norm& problem, Stream& stream) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_row<Compute<T>>(stream, problem,
                             Normalize<T>{problem,
                                          problem.x.as<T>(),
                                          {problem.weight, problem.layout, 1},
                                          {problem.bias, problem.layout, 0},
                                          problem.out.as<T>()});
  });
}

void run(const BatchNorm& problem, Stream& stream) {
  run(static_cast<const Norm&>(problem), stream);
}

void run(const FrozenNorm& problem, Stream& stream) {
  run(static_cast<const Norm&>(problem), stream);
}

void run(const NormGrad& problem, Stream& stream) {
  dispatch(FloatTypes{}, problem.x.type,
           [&](auto tag) { differentiate<TypeOf<decltype(tag)>>(problem, stream); });
}

void run(const NormMean& problem, Stream& stream) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_row<Compute<T>>(stream, problem, FillWithMean<T>{problem});
  });
}

}  // namespace ms_ops::norm::cuda
