#include "common/entry.h"

#include <unordered_set>

#include "moving_average/moving_average.h"

namespace ms_ops::moving_average {

Types MovingAverage::types(const Types& inputs) {
  require(inputs.size() % 2 == 1, "every average needs a value");
  for (size_t pair = 0; pair < inputs.size() / 2; ++pair) {
    const DType average = inputs[pair], value = inputs[inputs.size() / 2 + pair];
    require<TypeError>(compute_type(average) == compute_type(value), "values[", pair,
                       "] must have a type that fits its average's ", average, ", got ", value);
  }
  require_type("decay", inputs.back(), {DType::kFloat64});
  return {inputs[0]};
}

Shapes MovingAverage::shapes(const Call& call) {
  for (int pair = 0; pair < call.inputs() / 2; ++pair) {
    const Shape &average = call.shape(pair), &value = call.shape(call.inputs() / 2 + pair);
    require(agree(average, value), "values[", pair, "] must have its average's shape ", average,
            ", got ", value);
  }
  const Shape& decay = call.shape(call.inputs() - 1);
  require(agree(decay.elements(), 1), "decay must have one element, got shape ", decay);
  return {Shape{0}};
}

MovingAverage::MovingAverage(const Call& call)
    : stages(1), decay(call.input(call.inputs() - 1).as<double>().data) {
  std::unordered_set<const void*> written, read;
  for (int pair = 0; pair < call.inputs() / 2; ++pair) {
    const Output average = call.written_input(pair);
    const Input value = call.input(call.inputs() / 2 + pair);
    if (average.item_size == 0 || average.data == value.data) continue;
    if (written.count(average.data) || written.count(value.data) || read.count(average.data)) {
      stages.emplace_back();
      written.clear();
      read.clear();
    }
    written.insert(average.data);
    read.insert(value.data);
    const int64_t bytes = average.item_size * element_bytes(average.type);
    stages.back().push_back(
        is_float(average.type)
            ? Pair{average.data, value.data, average.item_size, average.type, value.type}
            : Pair{average.data, value.data, bytes, DType::kUInt8, DType::kUInt8});
  }
}

}  // namespace ms_ops::moving_average

MS_OPS_ENTRY_POINT(moving_average, MovingAverage)
