// Rotary position embedding, for the adapters of Llama's attention.
#pragma once

#include "common/abi/call.h"
#include "common/math/rotation.h"

namespace ms_ops::rotary {

inline constexpr Option kOptions[] = {Option::flag("is_transposed")};

/// The input is (batch, length, heads * width), and the tables (batch or 1, length, width).
struct Rotary {
  static constexpr auto kSignature =
      Signature("rotary_embedding", {"input", "cos", "sin"}, 1).with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Rotary(const Call& call);

  /// `read(pointer)` gives some elements from there on, of a head's first half.
  template <class T, class Read>
  MS_OPS_INLINE auto apply(const T* from, const T* cosines, const T* sines, Read read) const {
    using V = decltype(read(from));
    const Halves<V> given{read(sines), read(sines + half)};
    return rotated<V>({read(from), read(from + half)}, {read(cosines), read(cosines + half)},
                      is_transposed ? Halves<V>{-given.second, -given.first} : given);
  }

  int64_t vmap_items, rows, table_rows, heads, half;
  bool is_transposed;
  Input x, cos, sin;
  Output out;
};

/// The gradients of the two tables, of which it reads only the shapes.
struct RotaryTablesGrad : Rotary {
  static constexpr auto kSignature =
      Signature("rotary_embedding", {"input", "cos", "sin", "dout"}, 2).with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit RotaryTablesGrad(const Call& call)
      : Rotary(call), dout(call.input("dout")), dsin(call.output(1)) {}

  Input dout;
  Output dsin;
};

/// Writes element `index` of both gradients, counted through the vmap items.
template <class T>
struct TableSums {
  RotaryTablesGrad problem;
  /// The transposed map has the same sums, with the input and dout in each other's places.
  Items<const T> x = (problem.is_transposed ? problem.dout : problem.x).as<T>();
  Items<const T> dy = (problem.is_transposed ? problem.x : problem.dout).as<T>();
  T *dcos = problem.out.as<T>().data, *dsin = problem.dsin.as<T>().data;

  MS_OPS_INLINE int64_t count() const { return problem.vmap_items * problem.out.item_size; }

  MS_OPS_INLINE void operator()(int64_t index) const {
    const int64_t half = problem.half, width = 2 * half, column = index % width;
    const int64_t item = index / problem.out.item_size, partner = column < half ? half : -half;
    double by_cos = 0, by_sin = 0;
    for (int64_t row = index / width % problem.table_rows; row < problem.rows;
         row += problem.table_rows) {
      for (int64_t head = 0; head < problem.heads; ++head) {
        const int64_t at = (row * problem.heads + head) * width + column;
        const double gradient = widen(dy[item][at]);
        by_cos += gradient * widen(x[item][at]);
        by_sin += gradient * widen(x[item][at + partner]);
      }
    }
    dcos[index] = convert<T>(by_cos);
    dsin[index] = convert<T>(column < half ? -by_sin : by_sin);
  }
};

}  // namespace ms_ops::rotary
