#include "common/core/shape.h"

#include <algorithm>

#include "common/core/errors.h"

namespace ms_ops {

bool Shape::is_known() const {
  return std::all_of(begin(), end(), [](int64_t size) { return size >= 0; });
}

int64_t Shape::elements(int first, int last) const {
  int64_t product = 1;
  for (int axis = first; axis < last; ++axis) {
    if ((*this)[axis] < 0) return kUnknownSize;
    require(!__builtin_mul_overflow(product, (*this)[axis], &product), "shape ", *this,
            " has more than 2^63 elements");
  }
  return product;
}

Shape operator+(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  stream << '(';
  for (int axis = 0; axis < shape.rank(); ++axis) stream << (axis ? ", " : "") << shape[axis];
  return stream << (shape.rank() == 1 ? ",)" : ")");
}

bool agree(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](int64_t x, int64_t y) { return agree(x, y); });
}

void require_shape(const char* argument, const Shape& shape, const Shape& expected) {
  require(agree(shape, expected), argument, " must have shape ", expected, ", got ", shape);
}

int64_t broadcast_size(const char* what, int64_t a, int64_t b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  require(agree(a, b), what, " must be equal or 1, got ", a, " and ", b);
  return std::max(a, b);
}

Shape broadcast_strides(const Shape& shape, int rank) {
  Shape strides(rank - shape.rank(), 0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides.push_back(shape[axis] == 1 ? 0 : shape.elements(axis + 1, shape.rank()));
  }
  return strides;
}

}  // namespace ms_ops
