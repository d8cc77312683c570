// The depthwise path's plan of work on one plane, which is the same for every channel and image.
//
// A few rows of the input and of the output are kept in rings, with zeros beside each row. The
// input's rows are split by the remainder of the column over the stride. So a tap always pairs
// neighbouring slots of one ring with neighbouring slots of the other, and needs no check.
#pragma once

#include <vector>

#include "convolution/convolution.h"

namespace ms_ops::convolution::MS_OPS_ISA {

struct Ring {
  /// Of each element of the plane.
  std::vector<int32_t> slots;
  int64_t size;
};

/// Each of a run's results is the sum over its terms of weight[tap] * source[slot + its number].
struct Term {
  int32_t tap, slot;
};

/// Results in neighbouring slots, all from one row.
struct Run {
  int32_t slot, count, first_term, end_term;
  /// So many elements of the source's plane must have entered their ring.
  int32_t source_end;
  /// So many of the result's plane are complete afterwards.
  int32_t result_end;
};

struct Schedule {
  Ring source, result;
  std::vector<Run> runs;
  std::vector<Term> terms;

  /// The source is the input, or if `is_transposed` the output. Elements enter and leave the rings
  /// `lanes` at a time.
  Schedule(const Geometry& geometry, bool is_transposed, int lanes);

  /// Whether it would have 32-bit indices, and not be mostly padding.
  static bool is_small(const Geometry& geometry);
};

}  // namespace ms_ops::convolution::MS_OPS_ISA
