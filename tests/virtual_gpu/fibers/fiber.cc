#include "fiber.h"

#include <sys/mman.h>

#include <new>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif
#ifdef SIMULATOR_TSAN
#include <sanitizer/tsan_interface.h>
#endif

// Pushes the registers that a callee must keep, trades stacks, pops them and returns there.
extern "C" void simulator_swap_stacks(void** save, void* load);

#ifdef __x86_64__
constexpr int kFrameWords = 8, kReturnAddressWord = 6;
asm(R"(
  .pushsection .text
  .type simulator_swap_stacks, @function
simulator_swap_stacks:
  .irp register, rbx, rbp, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbp, rbx
  pop %\register
  .endr
  pop %rcx
  jmp *%rcx
  .popsection
)");
#else
constexpr int kFrameWords = 20, kReturnAddressWord = 0;
asm(R"(
  .macro simulator_each_pair op
  \op x30, x29, [sp]
  \op x19, x20, [sp, 16]
  \op x21, x22, [sp, 32]
  \op x23, x24, [sp, 48]
  \op x25, x26, [sp, 64]
  \op x27, x28, [sp, 80]
  \op d8, d9, [sp, 96]
  \op d10, d11, [sp, 112]
  \op d12, d13, [sp, 128]
  \op d14, d15, [sp, 144]
  .endm
  .pushsection .text
  .type simulator_swap_stacks, %function
simulator_swap_stacks:
  sub sp, sp, 160
  simulator_each_pair stp
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  simulator_each_pair ldp
  add sp, sp, 160
  ret
  .popsection
)");
#endif

namespace simulator {
namespace {

constexpr size_t kPage = 4096, kStackBytes = 128 << 10;

Fiber* previous = nullptr;

}  // namespace

void Fiber::adopt_thread() {
#ifdef SIMULATOR_TSAN
  sanitizer_fiber_ = __tsan_get_current_fiber();
#endif
}

void Fiber::create(void (*entry)(), unsigned number) {
  void* memory = mmap(nullptr, kStackBytes + 2 * kPage, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  mprotect(memory, kPage, PROT_NONE);
  char* bottom = static_cast<char*>(memory) + kPage;
  stack_ = bottom;
  // Stacks of one size would all have their tops in the same cache sets.
  stack_size_ = kStackBytes + number % 64 * 64;
  void** frame = reinterpret_cast<void**>(bottom + stack_size_) - kFrameWords;
  frame[kReturnAddressWord] = reinterpret_cast<void*>(entry);
  stack_pointer_ = frame;
#ifdef SIMULATOR_TSAN
  sanitizer_fiber_ = __tsan_create_fiber(0);
#endif
}

void Fiber::switch_to(Fiber& next) {
  previous = this;
#ifdef __SANITIZE_ADDRESS__
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, next.stack_, next.stack_size_);
#endif
#ifdef SIMULATOR_TSAN
  __tsan_switch_to_fiber(next.sanitizer_fiber_, __tsan_switch_to_fiber_no_sync);
#endif
  simulator_swap_stacks(&stack_pointer_, next.stack_pointer_);
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(fake_stack, &previous->stack_, &previous->stack_size_);
#endif
}

void Fiber::started() {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(nullptr, &previous->stack_, &previous->stack_size_);
#endif
}

}  // namespace simulator
