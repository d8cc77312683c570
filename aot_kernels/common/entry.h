// MS_OPS_ENTRY_POINT(op, Name) exports `Name`, `NameInferShape` and `NameInferType` for ops.Custom.
//
// `ms_ops::op::Name` describes one call to both devices:
//
//     struct Name {
//       static constexpr Signature kSignature = ...;
//       static Types types(const InputTypes& inputs);  // checks; gives the outputs' types
//       static Shapes shapes(const Call& call);        // checks; gives one item's output shapes
//       explicit Name(const Call& call);               // keeps the operands, sizes and options
//     };
//
// The back ends define `op::MS_OPS_ISA::run(const Name&)` and `op::cuda::run(const Name&,
// Stream&)`. They are not called when vmap has no items, but they are for empty tensors.
#pragma once

#include "common/abi/kernel.h"

#ifdef MS_OPS_CUDA
#include "common/cuda/schedule.h"
#else
#include "common/cpu/isa.h"
#include "common/cpu/scope.h"
#endif

namespace ms_ops {

/// Stands for MindSpore's enum, whose header the library does not need.
enum class MindSporeTypeId : int {};

std::vector<MindSporeTypeId> infer_type_ids(const Kernel& kernel,
                                            const std::vector<MindSporeTypeId>& inputs);
std::vector<std::vector<int64_t>> infer_shape_vectors(const Kernel& kernel, const int* ranks,
                                                      int64_t* const* shapes);

/// MindSpore takes a lone output bare and several in a vector.
template <class Problem, class T>
auto as_mindspore_expects(std::vector<T> outputs) {
  if constexpr (Problem::kSignature.outputs == 1 && !kHasScratchOutput) {
    static_assert(Problem::kSignature.list_with_outputs == nullptr);
    return outputs.front();
  } else {
    return outputs;
  }
}

}  // namespace ms_ops

#ifdef MS_OPS_CUDA
#define MS_OPS_BACK_END(Name)                                                        \
  namespace cuda {                                                                   \
  void run(const Name&, Stream&);                                                    \
  }                                                                                  \
  static int64_t run_##Name(const Call& call, const DeviceContext& device) {         \
    return schedule(device, [&](Stream& stream) { cuda::run(Name(call), stream); }); \
  }
#else
#define MS_OPS_DECLARE_RUN(isa, Name) \
  namespace isa {                     \
  void run(const Name&);              \
  }
#define MS_OPS_ADDRESS_OF_RUN(isa, Name) isa::run,
#define MS_OPS_BACK_END(Name)                                                                   \
  MS_OPS_FOR_EACH_ISA(MS_OPS_DECLARE_RUN, Name)                                                 \
  static int64_t run_##Name(const Call& call, const DeviceContext&) {                           \
    constexpr void (*kRun[])(const Name&) = {MS_OPS_FOR_EACH_ISA(MS_OPS_ADDRESS_OF_RUN, Name)}; \
    const KernelScope scope(call);                                                              \
    kRun[active_isa()](Name(call));                                                             \
    return 0;                                                                                   \
  }
#endif

#define MS_OPS_ENTRY_POINT(op, Name)                                                               \
  MS_OPS_EXPORT int Name(int, void**, int*, int64_t**, const char**, void*, void*);                \
  namespace ms_ops::op {                                                                           \
  MS_OPS_BACK_END(Name)                                                                            \
  static const Kernel k##Name##Kernel(#Name, Name::kSignature, Name::types, Name::shapes,          \
                                      run_##Name, ::Name);                                         \
  }                                                                                                \
  int Name(int count, void** data, int* ranks, int64_t** shapes, const char** types, void* stream, \
           void*) {                                                                                \
    ms_ops::op::k##Name##Kernel.run({count, data, ranks, shapes, types}, stream);                  \
    return 0;                                                                                      \
  }                                                                                                \
  MS_OPS_EXPORT auto Name##InferShape(int* ranks, int64_t** shapes, void*) {                       \
    return ms_ops::as_mindspore_expects<ms_ops::op::Name>(                                         \
        infer_shape_vectors(ms_ops::op::k##Name##Kernel, ranks, shapes));                          \
  }                                                                                                \
  MS_OPS_EXPORT auto Name##InferType(std::vector<ms_ops::MindSporeTypeId> types, void*) {          \
    return ms_ops::as_mindspore_expects<ms_ops::op::Name>(                                         \
        infer_type_ids(ms_ops::op::k##Name##Kernel, types));                                       \
  }
