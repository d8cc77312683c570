#include "common/cpu/isa.h"

#include <atomic>
#include <cstdlib>

namespace ms_ops {
namespace {

#define MS_OPS_NAME_OF(isa, unused) #isa,
constexpr const char* kNames[] = {MS_OPS_FOR_EACH_ISA(MS_OPS_NAME_OF, )};

int find_supported(std::string_view name) {
  for (int isa = 0; isa < supported_isa_count(); ++isa) {
    if (name == kNames[isa]) return isa;
  }
  return -1;
}

std::atomic<int>& selection() {
  static std::atomic<int> selected = [] {
    const char* wish = std::getenv("MS_OPS_ISA");
    const int wished = wish ? find_supported(wish) : -1;
    return wished >= 0 ? wished : supported_isa_count() - 1;
  }();
  return selected;
}

}  // namespace

int supported_isa_count() {
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  return 1 + avx2 + avx512;
#else
  return 1;
#endif
}

const char* isa_name(int isa) { return kNames[isa]; }

int active_isa() { return selection(); }

bool select_isa(std::string_view name) {
  const int isa = find_supported(name);
  if (isa >= 0) selection() = isa;
  return isa >= 0;
}

}  // namespace ms_ops
