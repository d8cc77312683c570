// One call of a kernel, decoded from the arrays of MindSpore's ahead-of-time interface.
//
// The first tensor is the header, and every other starts with the vmap axes, each at full size or
// 1. A Call hides both: its shapes are those of one item, and its inputs go by their argument's
// name or are numbered from 0.
#pragma once

#include "common/abi/header.h"
#include "common/core/operand.h"

namespace ms_ops {

/// The arguments of an entry point. Shape inference has only the ranks and shapes of the inputs.
struct RawCall {
  int count;
  void** data;
  const int* ranks;
  int64_t* const* shapes;
  const char* const* types;

  Shape shape(int index) const { return Shape(shapes[index], shapes[index] + ranks[index]); }
  Header header(const Signature& signature) const;
};

class Call : public Binding {
 public:
  Call(const Signature& signature, const RawCall& raw)
      : Call(signature, raw, raw.header(signature)) {}

  // For shape rules and kernels.

  int inputs() const { return static_cast<int>(inputs_.size()); }
  const Shape& shape(int input) const { return inputs_.at(input).shape; }
  const Shape& shape(std::string_view name, int member = 0) const {
    return shape(index(name, member));
  }
  /// Throws a ValueError unless each of the argument's tensors, if it has any, has that shape.
  void require_shape(const char* name, const Shape& expected) const;
  /// The type of input 0, the only one that shape rules and the size of scratch may depend on.
  DType data_type() const { return header_.data_type(); }
  template <class T = int64_t>
  T option(std::string_view name) const {
    return static_cast<T>(header_.option(name));
  }
  bool wants(int output) const { return header_.wants(output); }

  // For kernels, where every size is known.

  /// The number of vmap items; 1 outside vmap.
  int64_t vmap_items() const { return vmap_shape_.elements(); }
  Input input(int input) const;
  /// An optional argument that is absent has no data.
  Input input(std::string_view name, int member = 0) const {
    return has(name) ? input(index(name, member)) : Input{};
  }
  /// An input that the signature declares as written.
  Output written_input(std::string_view name, int member = 0) const;
  Output output(int output) const;

  // For entry points.

  const Shape& vmap_axes() const { return vmap_shape_; }
  /// From the shape of one item's result to that of its tensor.
  Shape full_shape(const Shape& result) const;
  bool ranks_are_known() const { return ranks_are_known_; }
  bool sizes_are_known() const;
  /// Takes the outputs that the rules ask for. With data, checks that the caller made those.
  void bind_outputs(const Shapes& shapes, const Types& types);

 private:
  struct Tensor {
    void* data;
    DType type;
    Shape vmap_shape, shape;
  };

  Call(const Signature& signature, const RawCall& raw, Header header);
  void read_input(int position, int vmap_axes);
  Output operand(const Tensor& tensor) const;

  RawCall raw_;
  Header header_;
  Shape vmap_shape_;
  bool ranks_are_known_ = true;
  std::vector<Tensor> inputs_, outputs_;
};

}  // namespace ms_ops
