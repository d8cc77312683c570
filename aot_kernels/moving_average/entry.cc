#include "common/entry.h"

#include "moving_average/moving_average.h"

namespace ms_ops::moving_average {

Types MovingAverage::types(const InputTypes& inputs) {
  const Types averages = inputs.of("averages"), values = inputs.of("values");
  for (size_t pair = 0; pair < averages.size(); ++pair) {
    const DType average = averages[pair], value = values[pair];
    require<TypeError>(compute_type(average) == compute_type(value), "values[", pair,
                       "] must have a type that fits its average's ", average, ", got ", value);
  }
  return {inputs[0]};
}

Shapes MovingAverage::shapes(const Call& call) {
  for (int pair = 0; pair < call.count("averages"); ++pair) {
    const Shape &average = call.shape("averages", pair), &value = call.shape("values", pair);
    require(agree(average, value), "values[", pair, "] must have its average's shape ", average,
            ", got ", value);
  }
  return {Shape{0}};
}

MovingAverage::MovingAverage(const Call& call)
    : stages(1 << kAverages), decay(call.input("decay").as<double>().data) {
  for (int member = 0; member < call.count("averages"); ++member) {
    const Output average = call.written_input("averages", member);
    const Input value = call.input("values", member);
    if (average.data == value.data) continue;
    Pair pair{{average.data, const_cast<void*>(value.data)},
              average.item_size,
              {average.type, value.type}};
    if (!is_float(average.type)) {
      pair.size *= element_bytes(average.type);
      pair.types[kAverages] = pair.types[kValues] = DType::kUInt8;
    }
    stages.add(pair);
  }
}

}  // namespace ms_ops::moving_average

MS_OPS_ENTRY_POINT(moving_average, MovingAverage)
