// One call of a kernel, decoded from the arrays of MindSpore's ahead-of-time interface.
//
// The first tensor is empty and carries integers in its shape, the one place that shape inference
// and both devices can read on the host:
//
//     (0, format version, vmap axes, inputs, type of the first input, options...)
//
// Every other tensor starts with the vmap axes, each at full size or 1. A Call hides both: its
// inputs are numbered from 0 and its shapes are those of one item.
#pragma once

#include <string_view>

#include "common/abi/signature.h"
#include "common/core/operand.h"
#include "common/core/shape.h"

namespace ms_ops {

/// Raised whenever an exported graph would mean something else to an older library.
inline constexpr int64_t kFormatVersion = 1;

/// The arguments of an entry point. Shape inference has only the ranks and shapes of the inputs.
struct RawCall {
  int count;
  void** data;
  const int* ranks;
  int64_t* const* shapes;
  const char* const* types;

  Shape shape(int index) const { return Shape(shapes[index], shapes[index] + ranks[index]); }
};

class Call {
 public:
  Call(const Signature& signature, const RawCall& raw);

  // For shape rules and kernels.

  int inputs() const { return static_cast<int>(inputs_.size()); }
  const Shape& shape(int input) const { return inputs_.at(input).shape; }
  /// The type of input 0, the only one that shape rules and the size of scratch may depend on.
  DType data_type() const { return data_type_; }
  template <class T = int64_t>
  T option(std::string_view name) const {
    return static_cast<T>(option_value(name));
  }

  // For kernels, where every size is known.

  /// The number of vmap items; 1 outside vmap.
  int64_t vmap_items() const { return vmap_shape_.elements(); }
  Input input(int index) const;
  Output output(int index) const;
  /// An input that the signature declares as written.
  Output written_input(int index) const;

  // For entry points.

  const Shape& vmap_axes() const { return vmap_shape_; }
  bool ranks_are_known() const { return ranks_are_known_; }
  bool sizes_are_known() const;
  Types input_types() const;
  /// Takes the outputs that the rules ask for. With data, checks that the caller made those.
  void bind_outputs(const Shapes& shapes, const Types& types);

 private:
  struct Tensor {
    void* data;
    DType type;
    Shape vmap_shape, shape;
  };

  void read_header();
  void read_input(int index, int vmap_axes);
  int64_t option_value(std::string_view name) const;
  Output operand(const Tensor& tensor) const;

  const Signature& signature_;
  RawCall raw_;
  Shape header_, vmap_shape_;
  DType data_type_ = DType::kFloat32;
  bool ranks_are_known_ = true;
  std::vector<Tensor> inputs_, outputs_;
};

/// Throws a ValueError unless the signature takes `count` inputs.
void require_input_count(const Signature& signature, int64_t count);

}  // namespace ms_ops
