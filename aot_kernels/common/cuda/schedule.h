// The way from an entry point, which is plain C++, into the CUDA back end.
#pragma once

#include <functional>

#include "common/abi/kernel.h"

namespace ms_ops {

class Stream;

/// Lets `enqueue` put its work on the device's stream, and returns the bytes of scratch it took.
int64_t schedule(const DeviceContext& device, const std::function<void(Stream&)>& enqueue);

}  // namespace ms_ops
