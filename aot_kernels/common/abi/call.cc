#include "common/abi/call.h"

#include <algorithm>
#include <iterator>

namespace ms_ops {
namespace {

enum HeaderField { kZero, kVersion, kMappedAxes, kInputs, kDataType, kFirstOption };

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

void require_input_count(const Signature& signature, int64_t count) {
  const int most = signature.inputs + signature.extra_inputs;
  require(signature.inputs <= count && count <= most, "the kernel takes ", signature.inputs, " to ",
          most, " tensors, got ", count);
}

Call::Call(const Signature& signature, const RawCall& raw) : signature_(signature), raw_(raw) {
  read_header();
  const auto vmap_axes = static_cast<int>(header_[kMappedAxes]);
  vmap_shape_.assign(vmap_axes, 1);
  inputs_.reserve(header_[kInputs]);
  for (int index = 1; index <= header_[kInputs]; ++index) read_input(index, vmap_axes);
  require(inputs_[0].type == data_type_, "the options were made for ", data_type_, ", got ",
          inputs_[0].type);
  require(vmap_items() <= INT32_MAX, "vmap may cover at most 2^31 - 1 items, got ", vmap_shape_);
}

void Call::read_header() {
  require(raw_.count > 0, "the options are missing");
  header_ = raw_.shape(0);
  require(header_.rank() > kVersion && header_[kZero] == 0 && header_.is_known(),
          "the first tensor must carry the options, got shape ", header_);
  require(header_[kVersion] == kFormatVersion, "the graph has format version ", header_[kVersion],
          " and this library reads version ", kFormatVersion, "; upgrade ms_ops");
  require(header_.rank() == kFirstOption + signature_.option_count, "the kernel takes ",
          signature_.option_count, " options, got shape ", header_);
  require(header_[kMappedAxes] <= kMaxVmapAxes, "vmap may be nested at most ", kMaxVmapAxes,
          " deep, got ", header_[kMappedAxes]);
  require_input_count(signature_, header_[kInputs]);
  require(header_[kInputs] < raw_.count, "the options name ", header_[kInputs], " tensors, got ",
          raw_.count - 1);
  require(header_[kDataType] < static_cast<int64_t>(std::size(kTypeNames)), "unknown type code ",
          header_[kDataType]);
  data_type_ = static_cast<DType>(header_[kDataType]);
  for (int index = 0; index < signature_.option_count; ++index) {
    const Option& option = signature_.options[index];
    require(header_[kFirstOption + index] <= option.largest, option.name, " must be at most ",
            option.largest, ", got ", header_[kFirstOption + index]);
  }
}

void Call::read_input(int index, int vmap_axes) {
  const Shape full = raw_.shape(index);
  Tensor& tensor = inputs_.emplace_back();
  tensor.data = raw_.data ? raw_.data[index] : nullptr;
  tensor.type = raw_.types ? parse_type(raw_.types[index]) : data_type_;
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

int64_t Call::option_value(std::string_view name) const {
  for (int index = 0; index < signature_.option_count; ++index) {
    if (name == signature_.options[index].name) return header_[kFirstOption + index];
  }
  throw std::logic_error(concatenate("the signature has no option ", name));
}

bool Call::sizes_are_known() const {
  return ranks_are_known_ && std::all_of(inputs_.begin(), inputs_.end(), [](const Tensor& input) {
           return input.vmap_shape.is_known() && input.shape.is_known();
         });
}

Types Call::input_types() const {
  Types types;
  for (const Tensor& input : inputs_) types.push_back(input.type);
  return types;
}

void Call::bind_outputs(const Shapes& shapes, const Types& types) {
  for (size_t output = 0; output < shapes.size(); ++output) {
    void* data = nullptr;
    if (raw_.data) {
      const int index = 1 + inputs() + static_cast<int>(output);
      require(index < raw_.count, "the kernel has ", shapes.size(), " outputs, got ", output);
      require_shape("an output", raw_.shape(index), vmap_shape_ + shapes[output]);
      require_type("an output", parse_type(raw_.types[index]), {types.at(output)});
      data = raw_.data[index];
    }
    outputs_.push_back({data, types.at(output), vmap_shape_, shapes[output]});
  }
}

Output Call::operand(const Tensor& tensor) const {
  return {tensor.data, tensor.type, tensor.shape.elements(),
          map_items(tensor.vmap_shape, vmap_shape_)};
}

Input Call::input(int index) const {
  const Output found = operand(inputs_.at(index));
  return {found.data, found.type, found.item_size, found.map};
}

Output Call::output(int index) const { return operand(outputs_.at(index)); }

Output Call::written_input(int index) const {
  require(vmap_shape_.empty(), "an in-place kernel cannot run under vmap");
  return operand(inputs_.at(index));
}

}  // namespace ms_ops
