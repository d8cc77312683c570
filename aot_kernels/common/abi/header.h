// The first tensor of every call. It is empty and carries integers in its shape, the one place that
// shape inference and both devices can read on the host:
//
//     (0, format version, vmap axes, inputs, type of the first input, options...)
//
// kAddsAxis may be added to the number of vmap axes.
#pragma once

#include "common/abi/binding.h"
#include "common/core/shape.h"

namespace ms_ops {

/// Raised whenever an exported graph would mean something else to a newer library.
inline constexpr int64_t kFormatVersion = 1;

/// Puts an axis of size 1 before every result, since a graph cannot always hold a 0-d one.
inline constexpr int64_t kAddsAxis = 1 << 16;

class Header {
 public:
  /// Throws a ValueError unless `fields` are a header for this signature.
  Header(const Signature& signature, Shape fields);

  int vmap_axes() const;
  bool adds_axis() const;
  int64_t inputs() const;
  DType data_type() const;
  int64_t option(std::string_view name) const;
  /// Whether the caller wants this output. It always does, unless the kernel has a result mask.
  bool wants(int output) const { return unwanted_ == 0 || !(unwanted_ >> output & 1); }

 private:
  const Signature& signature_;
  Shape fields_;
  int64_t unwanted_ = 0;
};

}  // namespace ms_ops
