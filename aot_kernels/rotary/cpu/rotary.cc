#include "rotary/rotary.h"

#include "blocks/rows/cpu/walkers.h"

namespace ms_ops::rotary::MS_OPS_ISA {

void run(const Rotary& problem) {
  const int64_t half = problem.half, width = 2 * half, row_size = problem.heads * width;
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_piece(
        problem.vmap_items, problem.rows, row_size, [] { return 0; },
        [&](int64_t item, int64_t row, int) {
          const int64_t in_table = row % problem.table_rows * width;
          const T *cos = problem.cos.as<T>()[item] + in_table,
                  *sin = problem.sin.as<T>()[item] + in_table;
          const T* x = problem.x.as<T>()[item] + row * row_size;
          T* out = problem.out.as<T>()[item] + row * row_size;
          for (int64_t head = 0; head < row_size; head += width) {
            for_each_vector<T>(0, half, [&](int64_t i, auto lanes) {
              const auto turned = problem.apply(x + head + i, cos + i, sin + i,
                                                [&](const T* from) { return load(from, lanes); });
              store(out + head + i, turned.first, lanes);
              store(out + head + half + i, turned.second, lanes);
            });
          }
        });
  });
}

void run(const RotaryTablesGrad& problem) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    const TableSums<TypeOf<decltype(tag)>> sum{problem};
    for_each_piece(
        1, sum.count(), problem.heads, [] { return 0; },
        [&](int64_t, int64_t index, int) { sum(index); });
  });
}

}  // namespace ms_ops::rotary::MS_OPS_ISA
