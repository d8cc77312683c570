// A row is read from memory once: its later passes find it in the cache.

#include "blocks/rows/cpu/walkers.h"
#include "norm/norm.h"

namespace ms_ops::norm::MS_OPS_ISA {
namespace {

template <class T>
void normalize(const Norm& problem) {
  using C = Compute<T>;
  using V = Vec<T>;
  const Layout layout = problem.layout;
  for_each_row<C>(
      problem.vmap_items, layout.rows(), layout.length(), [&](int64_t item, const Row<C>& row) {
        const T* x = problem.x.as<T>()[item];
        T* out = problem.out.as<T>()[item];
        const Moments<C> moments = problem.moments(item, row, x);
        const int64_t first = layout.groups == 1 ? 0 : layout.first_parameter(row.number);
        const C* weight = problem.weight.data ? problem.weight.as<C>()[item] + first : nullptr;
        const C* bias = problem.bias.data ? problem.bias.as<C>()[item] + first : nullptr;
        // `read(parameters, at)` gives the elements' own weights or biases.
        const auto write = [=](const Row<C> part, auto read) {
          part.for_each([&](auto at) {
            part.prefetch_next(out, at);
            V value = moments.normalized(part.read(x, at));
            if (weight) value *= read(weight, at);
            part.write(out, at, bias ? value + read(bias, at) : value);
          });
        };
        if (layout.plane == 1) {
          return write(row, [&](const C* from, auto at) { return row.read_along(from, at); });
        }
        for (int64_t channel = 0; channel < layout.channels; ++channel) {
          write(row.part(channel * layout.plane, layout.plane),
                [&](const C* from, auto) { return from[channel]; });
        }
      });
}

}  // namespace

void run(const Norm& problem) {
  dispatch(FloatTypes{}, problem.x.type,
           [&](auto tag) { normalize<TypeOf<decltype(tag)>>(problem); });
}

void run(const NormMean& problem) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_row<Compute<T>>(problem.vmap_items, problem.layout.rows(), problem.layout.length(),
                             FillWithMean<T>{problem});
  });
}

}  // namespace ms_ops::norm::MS_OPS_ISA
