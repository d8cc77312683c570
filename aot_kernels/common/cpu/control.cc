#include "common/cpu/control.h"

#include "common/cpu/isa.h"
#include "common/cpu/quota.h"
#include "common/cpu/scope.h"
#include "common/cpu/threads.h"

int ms_ops_get_num_threads() { return ms_ops::thread_count(); }
bool ms_ops_set_num_threads(int count) { return ms_ops::set_thread_count(count); }
int ms_ops_max_threads() { return ms_ops::kMaxThreads; }
int ms_ops_cpu_quota(int most, const char* root) { return ms_ops::cpu_quota(most, root); }

const char* ms_ops_active_isa() { return ms_ops::isa_name(ms_ops::active_isa()); }
const char* ms_ops_supported_isa(int index) {
  return 0 <= index && index < ms_ops::supported_isa_count() ? ms_ops::isa_name(index) : nullptr;
}
bool ms_ops_select_isa(const char* name) { return ms_ops::select_isa(name); }

uint32_t ms_ops_finished_kernels() { return ms_ops::finished_kernels(); }
void ms_ops_sleep_through_kernels(uint32_t finished, uint32_t count) {
  ms_ops::sleep_through_kernels(finished, count);
}
