#include "common/abi/kernel.h"

#include <algorithm>
#include <new>
#include <optional>

namespace ms_ops {
namespace {

std::vector<const Kernel*>& registry() {
  static std::vector<const Kernel*> kernels;
  return kernels;
}

/// Runs `step`, and puts the public function's name before the text of any error.
template <class Step>
auto naming_errors(const Signature& signature, Step step) {
  const auto named = [&](const char* text) {
    return concatenate(signature.display_name, ": ", text);
  };
  try {
    return step();
  } catch (const TypeError& error) {
    throw TypeError(named(error.what()));
  } catch (const ValueError& error) {
    throw ValueError(named(error.what()));
  } catch (const std::bad_alloc&) {
    throw std::runtime_error(
        named("out of host memory for scratch; free some memory or use a smaller batch"));
  } catch (const std::exception& error) {
    throw std::runtime_error(named(error.what()));
  }
}

}  // namespace

Kernel::Kernel(const char* symbol, const Signature& declared, TypeRule types, ShapeRule shapes,
               Body body, EntryPoint entry)
    : name(symbol), signature(declared), entry_point(entry), types_(types), shapes_(shapes),
      body_(body) {
  registry().push_back(this);
}

const std::vector<const Kernel*>& Kernel::all() { return registry(); }

Binding Kernel::bind(const Shape& header) const {
  return naming_errors(signature, [&] {
    const Header read(signature, header);
    return Binding(signature, read.inputs(), &read);
  });
}

Types Kernel::result_types(const InputTypes& inputs) const {
  Types types = types_(inputs);
  for (const Argument& argument : signature.arguments) {
    if (argument.is_number) inputs.require(argument.name, {DType::kFloat64});
  }
  return types;
}

Shapes Kernel::result_shapes(const Call& call) const {
  Shapes shapes = shapes_(call);
  for (const Argument& argument : signature.arguments) {
    if (!argument.is_number || !call.has(argument.name)) continue;
    const Shape& shape = call.shape(argument.name);
    require(agree(shape.elements(), 1), argument.name, " must have one element, got shape ", shape);
  }
  for (int output = 0; output < call.outputs(); ++output) {
    if (!call.wants(output)) shapes[output] = {0};
  }
  return shapes;
}

Types Kernel::infer_types(const Types& inputs, const Shape* header) const {
  return naming_errors(signature, [&] {
    const auto read = header ? std::optional(Header(signature, *header)) : std::nullopt;
    const Binding binding(signature, inputs.size(), read ? &*read : nullptr);
    Types outputs = result_types({binding, inputs});
    if (kHasScratchOutput) outputs.push_back(DType::kUInt8);
    return outputs;
  });
}

Shapes Kernel::infer_shapes(const RawCall& raw) const {
  return naming_errors(signature, [&] {
    // MindSpore's own inference passes no types, and every caller must get the same answer.
    Call call(signature, {raw.count, nullptr, raw.ranks, raw.shapes, nullptr});
    Shapes outputs(call.outputs(), Shape{kUnknownRank});
    int64_t scratch = kUnknownSize;
    if (call.ranks_are_known()) {
      outputs = result_shapes(call);
      if (kHasScratchOutput && call.sizes_are_known()) scratch = scratch_bytes(call, outputs);
      for (Shape& shape : outputs) shape = call.full_shape(shape);
    }
    if (kHasScratchOutput) outputs.push_back({scratch});
    return outputs;
  });
}

int64_t Kernel::scratch_bytes(Call& call, const Shapes& outputs) const {
  call.bind_outputs(outputs, Types(outputs.size(), call.data_type()));
  // Never empty, so that a real call always has an address and differs from a dry run.
  return std::max<int64_t>(call.vmap_items() == 0 ? 0 : body_(call, {}), 1);
}

void Kernel::run(const RawCall& raw, void* stream) const {
  naming_errors(signature, [&] {
    Call call(signature, raw);
    require(call.sizes_are_known(), "a kernel cannot run on tensors of unknown size");
    Types inputs;
    for (int input = 0; input < call.inputs(); ++input) inputs.push_back(call.input(input).type);
    const Types types = result_types({call, std::move(inputs)});
    call.bind_outputs(result_shapes(call), types);
    const int count = 1 + call.inputs() + call.outputs() + kHasScratchOutput;
    require(raw.count == count, "the kernel takes ", count, " tensors in all, got ", raw.count,
            "; a graph runs only on the device target that it was built for");
    DeviceContext device;
    if (kHasScratchOutput) {
      device = {stream, raw.data[count - 1], raw.shape(count - 1).elements()};
      require(device.scratch != nullptr, "the scratch output has no memory");
    }
    if (call.vmap_items() > 0) body_(call, device);
  });
}

}  // namespace ms_ops
