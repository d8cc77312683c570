// A task is a strip across the shorter side of a matrix.

#include "blocks/rows/cpu/transpose_block.h"
#include "blocks/rows/cpu/walkers.h"
#include "move_channels/move_channels.h"

namespace ms_ops::move_channels::MS_OPS_ISA {

void run(const MoveChannels& problem) {
  constexpr int64_t kStrip = 128;
  const int64_t rows = problem.rows, columns = problem.columns;
  const int64_t strips = ceil_div(max(rows, columns), kStrip);
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_piece(
        1, problem.matrices * strips, kStrip * min(rows, columns), [] { return 0; },
        [&](int64_t, int64_t piece, int) {
          const int64_t start = piece / strips * rows * columns, first = piece % strips * kStrip;
          const int64_t row = rows > columns ? first : 0, column = first - row;
          transpose_block(problem.x.as<T>().data + start + row * columns + column, columns,
                          problem.out.as<T>().data + start + column * rows + row, rows,
                          rows > columns ? min(rows - row, kStrip) : rows,
                          rows > columns ? columns : min(columns - column, kStrip));
        });
  });
}

}  // namespace ms_ops::move_channels::MS_OPS_ISA
