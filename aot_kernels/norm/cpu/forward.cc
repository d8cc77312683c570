// A row is read from memory once: its later passes find it in the cache.

#include "norm/cpu/planes.h"

namespace ms_ops::norm::MS_OPS_ISA {
namespace {

/// One vmap item's tensors.
template <class T, class C = Compute<T>>
struct Tensors {
  const T* x;
  const C *weight, *bias;
  T* out;

  Tensors(const Norm& problem, int64_t item)
      : x(problem.x.as<T>()[item]),
        weight(problem.weight.data ? problem.weight.as<C>()[item] : nullptr),
        bias(problem.bias.data ? problem.bias.as<C>()[item] : nullptr),
        out(problem.out.as<T>()[item]) {}

  /// `read(parameters, at)` gives the elements' own weights or biases.
  template <class Read>
  void write(const Row<C> part, const Moments<C> moments, Read read) const {
    part.for_each([&, own = *this](auto at) {
      part.prefetch_next(own.out, at);
      Vec<T> value = moments.normalized(part.read(own.x, at));
      if (own.weight) value *= read(own.weight, at);
      part.write(own.out, at, own.bias ? value + read(own.bias, at) : value);
    });
  }
};

/// Each element of a row has a weight of its own. A short row's time is the latency of its sums,
/// root and division, so several rows are measured before any is written.
template <class T>
void normalize_rows(const Norm& problem) {
  using C = Compute<T>;
  constexpr int64_t kMostRows = 16, kElementsTogether = 2048;
  const Layout layout = problem.layout;
  const int64_t rows = layout.rows(), length = layout.length();
  const int64_t together =
      clamp<int64_t>(kElementsTogether / max<int64_t>(length, 1), 1, kMostRows);
  for_each_piece(
      problem.vmap_items, ceil_div(rows, together), together * length, [] { return 0; },
      [&](int64_t item, int64_t piece, int) {
        const Tensors<T> own(problem, item);
        const int64_t first = piece * together, count = min(together, rows - first);
        const auto row = [&](int64_t i) { return Row<C>{first + i, (first + i) * length, length}; };
        Moments<C> moments[kMostRows];
        for (int64_t i = 0; i < count; ++i) moments[i] = problem.moments(item, row(i), own.x);
        for (int64_t i = 0; i < count; ++i) {
          const int64_t start = layout.groups == 1 ? 0 : layout.first_parameter(first + i);
          own.write(row(i), moments[i],
                    [&](const C* from, auto at) { return row(i).read_along(from + start, at); });
        }
      });
}

/// Each plane has one weight.
template <class T>
void normalize_planes(const Norm& problem) {
  using C = Compute<T>;
  const Layout layout = problem.layout;
  for_each_row_of_planes<C>(problem, [&](int64_t item, const Planes<C>& row) {
    const Tensors<T> own(problem, item);
    const Moments<C> moments = problem.moments(item, row, own.x);
    problem.report(item, row.number, moments);
    const int64_t first = layout.first_parameter(row.number);
    for (int64_t i = 0; i < layout.planes_in_row(); ++i) {
      const int64_t parameter = first + i * layout.parameter_step();
      own.write(row.plane(i), moments, [&](const C* from, auto) { return from[parameter]; });
    }
  });
}

}  // namespace

void run(const Norm& problem) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const bool has_planes = problem.layout.plane != 1 || problem.layout.spans_batch;
    has_planes ? normalize_planes<T>(problem) : normalize_rows<T>(problem);
  });
}

void run(const BatchNorm& problem) { run(static_cast<const Norm&>(problem)); }

void run(const FrozenNorm& problem) { run(static_cast<const Norm&>(problem)); }

void run(const NormMean& problem) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_row_of_planes<Compute<T>>(problem, FillWithMean<T>{problem});
  });
}

}  // namespace ms_ops::norm::MS_OPS_ISA
