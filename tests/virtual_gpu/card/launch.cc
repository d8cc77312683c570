// The CUDA runtime's calls for kernels. The start-up code that nvcc writes registers each kernel
// with the fat binary that holds its PTX, and a launch interprets that PTX.

#include <cxxabi.h>

#include <cfenv>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "card/profile.h"
#include "card/runtime.h"

using namespace virtual_gpu;

namespace {

/// A header, then entries of machine code or PTX, each with a header of its own.
struct FatBinary {
  struct Entry {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t bytes;
  };
  static constexpr uint16_t kPtx = 1;

  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t bytes;

  /// The first PTX entry, which is text because the tests' build tells nvcc not to compress it.
  std::string_view ptx() const {
    const char* next = reinterpret_cast<const char*>(this) + header_bytes;
    for (const char* end = next + bytes; next < end;) {
      const auto& entry = *reinterpret_cast<const Entry*>(next);
      if (entry.kind == kPtx) return {next + entry.header_bytes, entry.bytes};
      next += entry.header_bytes + entry.bytes;
    }
    throw Fault("the library holds no PTX; CUDAARCHS needs an entry without -real");
  }
};

struct FatBinaryWrapper {
  int magic, version;
  const FatBinary* binary;
};

struct RegisteredKernel {
  const FatBinary* binary;
  const char* name;
  /// Parsed at the first launch.
  std::optional<ptx::Program> program;
};

/// By the address of the host function that stands for the kernel.
std::map<const void*, RegisteredKernel> kernels;
std::mutex mutex;
Stream last_stream;
ptx::Order order = ptx::Order::kForward;

std::string demangled(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), free);
  return text ? text.get() : name;
}

const ptx::Program& program_of(const void* function) {
  const std::lock_guard lock(mutex);
  RegisteredKernel& kernel = kernels.at(function);
  if (!kernel.program) kernel.program = ptx::parse(kernel.binary->ptx(), kernel.name);
  return *kernel.program;
}

/// A GPU rounds to nearest and keeps subnormals, whatever the calling thread has set.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    fegetenv(&saved_);
    fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { fesetenv(&saved_); }

 private:
  fenv_t saved_;
};

}  // namespace

extern "C" {

const FatBinary* __cudaRegisterFatBinary(const FatBinaryWrapper* wrapper) {
  return wrapper->binary;
}

void __cudaRegisterFunction(const FatBinary* binary, const void* function, char*,
                            const char* name) {
  const std::lock_guard lock(mutex);
  kernels[function] = {binary, name, {}};
}

cudaError cudaLaunchKernel(const void* function, ptx::Dim3 blocks, ptx::Dim3 threads,
                           void** arguments, size_t shared_bytes, Stream stream) {
  return checked([&] {
    if (!current_permissions) throw Fault("a kernel was launched outside an entry point");
    check_stream(last_stream = stream);
    const DefaultFloatEnvironment environment;
    const ptx::Grid grid{blocks, threads, shared_bytes, order};
    const unsigned sample = profiled_blocks();
    ptx::Counters counters;
    try {
      ptx::run_grid(program_of(function), grid, arguments, *current_permissions,
                    sample > 0 ? &counters : nullptr, sample);
    } catch (const Fault& fault) {
      throw Fault(fault.what(), ", in the kernel ", demangled(kernels.at(function).name));
    }
    if (sample > 0) profile_launch(kernels.at(function).name, grid, counters);
  });
}

cudaError cudaFuncGetAttributes(void*, const void* function) {
  return checked([&] { program_of(function); });
}

// For the tests.

Stream virtual_gpu_last_stream() { return last_stream; }

void virtual_gpu_set_order(ptx::Order wanted) { order = wanted; }

/// The mangled names of the kernels that this process has loaded and never launched, one a line.
const char* virtual_gpu_unlaunched_kernels() {
  static std::string names;
  names.clear();
  // A test may load a second copy of the library, whose kernels have the same names.
  std::set<std::string> unlaunched;
  for (const auto& [function, kernel] : kernels) unlaunched.insert(kernel.name);
  for (const auto& [function, kernel] : kernels) {
    if (kernel.program) unlaunched.erase(kernel.name);
  }
  for (const std::string& name : unlaunched) names += name + "\n";
  return names.c_str();
}

}  // extern "C"

SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(__cudaInitModule)

// nvcc's host functions refer to these for the `<<<>>>` syntax, which the kernels do not use.
extern "C" void __cudaPopCallConfiguration() { stop("<<<>>> is not emulated"); }
extern "C" void __cudaGetKernel() { __cudaPopCallConfiguration(); }
extern "C" void __cudaLaunchKernel() { __cudaPopCallConfiguration(); }
