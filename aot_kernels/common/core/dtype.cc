#include "common/core/dtype.h"

#include <algorithm>
#include <iterator>

namespace ms_ops {

int element_bytes(DType type) {
  int bytes = 0;
  dispatch(AllTypes{}, type, [&](auto tag) { bytes = sizeof(TypeOf<decltype(tag)>); });
  return bytes;
}

std::ostream& operator<<(std::ostream& stream, DType type) {
  return stream << kTypeNames[static_cast<int>(type)];
}

DType parse_type(std::string_view name) {
  const auto* found = std::find(std::begin(kTypeNames), std::end(kTypeNames), name);
  require<TypeError>(found != std::end(kTypeNames), "no kernel takes tensors of type ", name);
  return static_cast<DType>(found - kTypeNames);
}

void require_type(const char* argument, DType type, const Types& allowed) {
  if (std::find(allowed.begin(), allowed.end(), type) != allowed.end()) return;
  std::ostringstream names;
  for (size_t i = 0; i < allowed.size(); ++i) {
    names << (i == 0 ? "" : i + 1 == allowed.size() ? " or " : ", ") << allowed[i];
  }
  throw TypeError(concatenate(argument, " must be ", names.str(), ", got ", type));
}

}  // namespace ms_ops
