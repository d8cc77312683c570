// A stack and the switch to it. ucontext would do, but it makes a system call on every switch.
#pragma once

#include <cstddef>

namespace simulator {

class Fiber {
 public:
  /// Stands for the calling thread's own stack.
  void adopt_thread();
  /// Makes a stack on which the first switch here starts `entry`, which must not return.
  void create(void (*entry)(), unsigned number);
  bool exists() const { return stack_ != nullptr; }

  /// Suspends this fiber, which must be the running one.
  void switch_to(Fiber& next);
  /// The first call of every `entry`.
  static void started();

 private:
  void* stack_pointer_ = nullptr;
  const void* stack_ = nullptr;
  size_t stack_size_ = 0;
  void* sanitizer_fiber_ = nullptr;
};

}  // namespace simulator
