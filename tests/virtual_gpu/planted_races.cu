// An operator that follows a script of accesses and barriers, so that test_races.py can plant any
// race, and its mended twin.

#include "common/cuda/stream.cuh"
#include "common/entry.h"

namespace ms_ops::scripted {

enum class Action : int {
  kLoad,
  kStore,
  kStoreByte,
  kStorePack,
  kAtomic,
  kExit,
  kShuffle,
  kSyncWarp,
  kSyncThreads,
  kTakeTicket,
  kFill,
};

/// A row of the script. The actions up to kExit are one thread's, and the others every thread's.
struct Step {
  Action action;
  int block, thread;
  /// An offset in bytes; for kSyncWarp the mask of lanes, and for kFill a count of bytes.
  unsigned value;
};

inline constexpr Option kOptions[] = {Option::choice("space", "global shared"),
                                      Option::number("words", INT32_MAX)};

constexpr int kThreads = 64, kBlocks = 8;

/// The accesses go to shared memory or to the output, which has so many `words`.
struct FollowScript {
  static constexpr auto kSignature =
      Signature("follow_script", {"script"}, 1).with_options(kOptions);
  static Types types(const InputTypes&) { return {DType::kInt32}; }
  static Shapes shapes(const Call& call) { return {Shape{call.option<int64_t>("words")}}; }
  explicit FollowScript(const Call& call)
      : steps(static_cast<const Step*>(call.input(0).data)), count(call.input(0).item_size / 4),
        out(static_cast<char*>(call.output(0).data)), in_shared(call.option<bool>("space")) {}

  const Step* steps;
  int count;
  char* out;
  bool in_shared;
};

namespace cuda {
namespace {

/// In PTX, so that the compiler neither drops nor merges an access.
__device__ __forceinline__ void access(Action action, char* at) {
  if (action == Action::kLoad) asm volatile("{ .reg .b32 word; ld.u32 word, [%0]; }" ::"l"(at));
  if (action == Action::kStore) asm volatile("st.u32 [%0], 1;" ::"l"(at));
  if (action == Action::kStoreByte) asm volatile("st.u8 [%0], 1;" ::"l"(at));
  if (action == Action::kStorePack) asm volatile("st.v4.u32 [%0], {1, 1, 1, 1};" ::"l"(at));
  if (action == Action::kAtomic) atomicAdd(reinterpret_cast<int*>(at), 1);
}

__global__ void script_kernel(FollowScript script) {
  __shared__ uint4 tile[4];
  char* const memory = script.in_shared ? reinterpret_cast<char*>(tile) : script.out;
  const int block = blockIdx.x, thread = threadIdx.x, index = block * kThreads + thread;
  MS_OPS_NO_UNROLL
  for (int row = 0; row < script.count; ++row) {
    const Step step = script.steps[row];
    const Action action = step.action;
    const bool is_mine = step.block == block && step.thread == thread;
    if (is_mine && action == Action::kExit) return;
    if (is_mine) access(action, memory + step.value);
    if (action == Action::kShuffle) __shfl_xor_sync(kAllLanes, row, 1);
    if (action == Action::kSyncWarp && step.value >> thread % kWarpSize & 1) __syncwarp(step.value);
    if (action == Action::kSyncThreads) __syncthreads();
    if (action == Action::kTakeTicket) {
      int* const words = reinterpret_cast<int*>(script.out);
      words[1 + index] = atomicAdd(words, 1);
    }
    const unsigned filled = action == Action::kFill ? step.value : 0, share = filled / kBlocks;
    MS_OPS_NO_UNROLL
    for (unsigned byte = thread; byte < share; byte += kThreads) memory[block * share + byte] = 1;
  }
}

}  // namespace

void run(const FollowScript& script, Stream& stream) {
  stream.launch(script_kernel, {kBlocks, kThreads}, script);
}

}  // namespace cuda
}  // namespace ms_ops::scripted

MS_OPS_ENTRY_POINT(scripted, FollowScript)
