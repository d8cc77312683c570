// Shapes as shape rules see them: while a dynamic graph compiles, any size may be unknown.
#pragma once

#include <iosfwd>
#include <vector>

#include "common/core/portable.h"

namespace ms_ops {

inline constexpr int64_t kUnknownSize = -1;
/// A shape of unknown rank is `{kUnknownRank}`. Shape rules are never called with one.
inline constexpr int64_t kUnknownRank = -2;

struct Shape : std::vector<int64_t> {
  using std::vector<int64_t>::vector;

  int rank() const { return static_cast<int>(size()); }
  bool is_known() const;
  /// The product of the sizes of axes [first, last), or kUnknownSize.
  int64_t elements(int first, int last) const;
  int64_t elements() const { return elements(0, rank()); }
  /// Axes [first, last).
  Shape slice(int first, int last) const { return Shape(begin() + first, begin() + last); }
};

using Shapes = std::vector<Shape>;

/// The axes of `front`, then those of `back`.
Shape operator+(Shape front, const Shape& back);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

/// Whether two sizes are equal, or may yet turn out to be.
constexpr bool agree(int64_t a, int64_t b) {
  return a == b || a == kUnknownSize || b == kUnknownSize;
}
bool agree(const Shape& a, const Shape& b);

/// Throws a ValueError unless the shapes agree.
void require_shape(const char* argument, const Shape& shape, const Shape& expected);

/// The size that `a` and `b` broadcast to, where 1 gives way. Throws a ValueError if there is none.
int64_t broadcast_size(const char* what, int64_t a, int64_t b);

/// The strides of a contiguous tensor that is broadcast to `rank` axes.
Shape broadcast_strides(const Shape& shape, int rank);

}  // namespace ms_ops
