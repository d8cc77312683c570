// The part of an entry point that is the same for every kernel: decode, check, infer, run.
#pragma once

#include "common/abi/call.h"

#define MS_OPS_EXPORT extern "C" __attribute__((visibility("default")))

namespace ms_ops {

/// The stream and the scratch tensor of a CUDA call. With no `scratch`, the call is a dry run
/// that launches nothing and only counts bytes.
struct DeviceContext {
  void* stream = nullptr;
  void* scratch = nullptr;
  int64_t scratch_bytes = 0;
};

#ifdef MS_OPS_CUDA
/// Every CUDA kernel has a last output for scratch, whether it needs any or not, so that a kernel
/// can come to need some without a change of the exported-graph format.
inline constexpr bool kHasScratchOutput = true;
#else
inline constexpr bool kHasScratchOutput = false;
#endif

class Kernel {
 public:
  using TypeRule = Types (*)(const InputTypes&);
  using ShapeRule = Shapes (*)(const Call&);
  /// Returns the bytes of scratch used.
  using Body = int64_t (*)(const Call&, const DeviceContext&);
  using EntryPoint = int (*)(int, void**, int*, int64_t**, const char**, void*, void*);

  /// Registers the kernel, which must outlive the library's use.
  Kernel(const char* name, const Signature& signature, TypeRule types, ShapeRule shapes, Body body,
         EntryPoint entry_point);
  static const std::vector<const Kernel*>& all();

  /// Reads the header alone.
  Binding bind(const Shape& header) const;
  /// The types of all outputs, from those of the inputs after the header, which may be null.
  Types infer_types(const Types& inputs, const Shape* header) const;
  /// The shapes of all outputs, with their vmap axes.
  Shapes infer_shapes(const RawCall& raw) const;
  void run(const RawCall& raw, void* stream) const;

  const char* const name;
  const Signature& signature;
  const EntryPoint entry_point;

 private:
  Types result_types(const InputTypes& inputs) const;
  Shapes result_shapes(const Call& call) const;
  int64_t scratch_bytes(Call& call, const Shapes& outputs) const;

  TypeRule types_;
  ShapeRule shapes_;
  Body body_;
};

}  // namespace ms_ops
