#include "common/cpu/isa.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <stdexcept>

namespace ms_ops {
namespace {

#define MS_OPS_NAME_OF(isa, unused) #isa,
constexpr const char* kNames[] = {MS_OPS_FOR_EACH_ISA(MS_OPS_NAME_OF, )};

bool processor_supports([[maybe_unused]] std::string_view name) {
#ifdef __x86_64__
  if (name == "avx2") {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2");
  }
  if (name == "avx512") {
    return processor_supports("avx2") && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
  }
#endif
  return true;
}

int find_supported(std::string_view name) {
  for (int isa = 0; isa < supported_isa_count(); ++isa) {
    if (name == kNames[isa]) return isa;
  }
  return -1;
}

std::atomic<int>& selection() {
  static std::atomic<int> selected = [] {
    const char* requested_name = std::getenv("MS_OPS_ISA");
    const int requested = requested_name ? find_supported(requested_name) : -1;
    return requested >= 0 ? requested : supported_isa_count() - 1;
  }();
  return selected;
}

}  // namespace

int supported_isa_count() {
  return static_cast<int>(std::count_if(std::begin(kNames), std::end(kNames), processor_supports));
}

const char* isa_name(int isa) { return kNames[isa]; }

int active_isa() {
  if (selection() < 0) throw std::runtime_error("built for no instruction set of this processor");
  return selection();
}

bool select_isa(std::string_view name) {
  const int isa = find_supported(name);
  if (isa >= 0) selection() = isa;
  return isa >= 0;
}

}  // namespace ms_ops
