#include "common/abi/call.h"

#include <algorithm>

namespace ms_ops {
namespace {

ItemMap map_items(const Shape& own, const Shape& all) {
  ItemMap map;
  map.identity = own == all;
  uint32_t stride = 1;
  ItemMap::Run* run = &map.inner;
  for (int axis = all.rank() - 1; axis >= 0; --axis) {
    const auto size = static_cast<uint32_t>(all[axis]);
    if (size <= 1) continue;
    if (own[axis] != 1) {
      if (run->size == 1) run->stride = stride;
      run->size *= size;
    } else if (run->size > 1) {
      run = &map.outer;
    }
    stride *= size;
  }
  return map;
}

}  // namespace

Header RawCall::header(const Signature& signature) const {
  require(count > 0, "the options are missing");
  Header found(signature, shape(0));
  require(found.inputs() < count, "the options name ", found.inputs(), " tensors, got ", count - 1);
  return found;
}

Call::Call(const Signature& signature, const RawCall& raw, Header header)
    : Binding(signature, header.inputs(), &header), raw_(raw), header_(std::move(header)),
      vmap_shape_(header_.vmap_axes(), 1) {
  inputs_.reserve(header_.inputs());
  for (int position = 1; position <= header_.inputs(); ++position) {
    read_input(position, header_.vmap_axes());
  }
  require(inputs_[0].type == data_type(), "the options were made for ", data_type(), ", got ",
          inputs_[0].type);
  require(vmap_items() <= INT32_MAX, "vmap may cover at most 2^31 - 1 items, got ", vmap_shape_);
}

void Call::read_input(int position, int vmap_axes) {
  const Shape full = raw_.shape(position);
  Tensor& tensor = inputs_.emplace_back();
  tensor.data = raw_.data ? raw_.data[position] : nullptr;
  tensor.type = raw_.types ? parse_type(raw_.types[position]) : data_type();
  if (full.rank() == 1 && full[0] == kUnknownRank) {
    ranks_are_known_ = false;
    return;
  }
  require(full.rank() >= vmap_axes, "every tensor needs ", vmap_axes, " vmap axes, got shape ",
          full);
  tensor.vmap_shape = full.slice(0, vmap_axes);
  tensor.shape = full.slice(vmap_axes, full.rank());
  for (int axis = 0; axis < vmap_axes; ++axis) {
    vmap_shape_[axis] = broadcast_size("the sizes of a vmap axis", vmap_shape_[axis], full[axis]);
  }
}

void Call::require_shape(const char* name, const Shape& expected) const {
  for (int member = 0; member < count(name); ++member) {
    ms_ops::require_shape(name, shape(name, member), expected);
  }
}

bool Call::sizes_are_known() const {
  return ranks_are_known_ && std::all_of(inputs_.begin(), inputs_.end(), [](const Tensor& input) {
           return input.vmap_shape.is_known() && input.shape.is_known();
         });
}

Shape Call::full_shape(const Shape& result) const {
  return Shape(header_.adds_axis() ? 1 : 0, 1) + vmap_shape_ + result;
}

void Call::bind_outputs(const Shapes& shapes, const Types& types) {
  for (size_t output = 0; output < shapes.size(); ++output) {
    void* data = nullptr;
    if (raw_.data) {
      const int position = 1 + inputs() + static_cast<int>(output);
      require(position < raw_.count, "the kernel has ", shapes.size(), " outputs, got ", output);
      ms_ops::require_shape("an output", raw_.shape(position), full_shape(shapes[output]));
      require_type("an output", parse_type(raw_.types[position]), {types.at(output)});
      data = raw_.data[position];
    }
    outputs_.push_back({data, types.at(output), vmap_shape_, shapes[output]});
  }
}

Output Call::operand(const Tensor& tensor) const {
  return {tensor.data, tensor.type, tensor.shape.elements(),
          map_items(tensor.vmap_shape, vmap_shape_)};
}

Input Call::input(int input) const {
  const Output found = operand(inputs_.at(input));
  return {found.data, found.type, found.item_size, found.map};
}

Output Call::output(int output) const { return operand(outputs_.at(output)); }

Output Call::written_input(std::string_view name, int member) const {
  require(vmap_shape_.empty(), "an in-place kernel cannot run under vmap");
  return operand(inputs_.at(index(name, member)));
}

}  // namespace ms_ops
