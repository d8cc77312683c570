#include "common/entry.h"

#include <algorithm>
#include <climits>
#include <iterator>

namespace ms_ops {
namespace {

// How far each DType's TypeId lies from uint8's. The options tensor is uint8, so every call brings
// the origin along, and MindSpore is free to renumber the types that come before these.
constexpr int kTypeIdOffsets[] = {5, 8, 6, 7, -5, 0, -4, -3, -2, 1};
static_assert(std::size(kTypeIdOffsets) == std::size(kTypeNames));

}  // namespace

std::vector<MindSporeTypeId> infer_type_ids(const Kernel& kernel,
                                            const std::vector<MindSporeTypeId>& inputs) {
  const int origin = static_cast<int>(inputs.at(0));
  Types types;
  for (auto id = inputs.begin() + 1; id != inputs.end(); ++id) {
    const int* offset = std::find(std::begin(kTypeIdOffsets), std::end(kTypeIdOffsets),
                                  static_cast<int>(*id) - origin);
    require<TypeError>(offset != std::end(kTypeIdOffsets), kernel.signature.display_name,
                       ": no kernel takes tensors of TypeId ", static_cast<int>(*id));
    types.push_back(static_cast<DType>(offset - kTypeIdOffsets));
  }
  std::vector<MindSporeTypeId> outputs;
  for (DType type : kernel.infer_types(types, nullptr)) {
    outputs.push_back(MindSporeTypeId{origin + kTypeIdOffsets[static_cast<int>(type)]});
  }
  return outputs;
}

std::vector<std::vector<int64_t>> infer_shape_vectors(const Kernel& kernel, const int* ranks,
                                                      int64_t* const* shapes) {
  // MindSpore does not say how many tensors there are; the options do.
  const Shapes outputs = kernel.infer_shapes({INT_MAX, nullptr, ranks, shapes, nullptr});
  return {outputs.begin(), outputs.end()};
}

}  // namespace ms_ops
