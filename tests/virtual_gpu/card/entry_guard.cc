// Stands between every entry point and Kernel::run, through the linker's --wrap. It tells the card
// which stream and which bytes the call may use. The card could not know by itself, since MindSpore
// cuts all its tensors out of one allocation.

#include <cstring>

#include "card/card.h"
#include "card/profile.h"
#include "common/abi/kernel.h"

namespace virtual_gpu {
namespace {

size_t tensor_bytes(const ms_ops::RawCall& call, int index) {
  return call.shape(index).elements() *
         ms_ops::element_bytes(ms_ops::parse_type(call.types[index]));
}

/// Also fills the outputs with NaN, so that an element that no kernel writes shows. A profile
/// runs only some blocks and gets zeros, since NaN would send a later kernel down a rare path.
std::vector<Region> tensors_of(const ms_ops::Kernel& kernel, const ms_ops::RawCall& call) {
  const ms_ops::Binding binding = kernel.bind(call.shape(0));
  // The header, then the inputs.
  std::vector<bool> is_written(1);
  for (const ms_ops::Argument& argument : kernel.signature.arguments) {
    is_written.insert(is_written.end(), binding.count(argument.name), argument.is_written);
  }
  std::vector<Region> tensors;
  for (int index = 1; index < call.count; ++index) {
    const size_t bytes = tensor_bytes(call, index);
    if (bytes == 0) continue;
    Region tensor = region_at(call.data[index], bytes);
    const bool is_output = index >= static_cast<int>(is_written.size());
    tensor.writable = is_output || is_written[index];
    if (is_output) {
      for (const Region& other : tensors) {
        if (tensor.begin < other.end && other.begin < tensor.end) {
          throw Fault(kernel.name, ": an output overlaps another tensor");
        }
      }
      memset(tensor.storage, profiled_blocks() > 0 ? 0 : 0xff, bytes);
    }
    tensors.push_back(tensor);
  }
  return tensors;
}

struct PermissionScope {
  explicit PermissionScope(const Permissions& permissions) { current_permissions = &permissions; }
  ~PermissionScope() { current_permissions = nullptr; }
};

}  // namespace

void run(const ms_ops::Kernel& kernel, const ms_ops::RawCall& call,
         void* stream) asm("__real_" KERNEL_RUN_SYMBOL);
void guarded_run(const ms_ops::Kernel& kernel, const ms_ops::RawCall& call,
                 void* stream) asm("__wrap_" KERNEL_RUN_SYMBOL);

void guarded_run(const ms_ops::Kernel& kernel, const ms_ops::RawCall& call, void* stream) {
  const Permissions permissions{static_cast<Stream>(stream), tensors_of(kernel, call)};
  const PermissionScope scope(permissions);
  run(kernel, call, stream);
}

}  // namespace virtual_gpu
