// A small operator with one mistake switched on at a time, to show what the virtual GPU catches.

#include "common/cuda/pack.cuh"
#include "common/cuda/stream.cuh"
#include "common/entry.h"

namespace ms_ops::planted {

enum class Bug {
  kNone,
  kMissingBarrier,
  kWriteOverrun,
  kReadOverrun,
  kSharedOverrun,
  kMisalignedLoad,
  kWriteSharedByBlocks,
  kUnwrittenShared,
  kDivergentBarrier,
  kAbsentLane,
  kWriteToInput,
  kWrongStream,
  kHostRead,
  kBankConflict,
  kIntoNextArray,
};

inline constexpr Option kBugOption[] = {Option::choice(
    "bug",
    "None missing_barrier write_overrun read_overrun shared_overrun misaligned_load "
    "write_shared_by_blocks unwritten_shared divergent_barrier absent_lane write_to_input "
    "wrong_stream host_read bank_conflict into_next_array")};

constexpr int kThreads = 64, kBlocks = 4, kCount = kThreads * kBlocks;

/// Reverses each block's part of the input.
struct Reverse {
  static constexpr auto kSignature = Signature("reverse", {"input"}, 1).with_options(kBugOption);
  static Types types(const InputTypes&) { return {DType::kFloat32}; }
  static Shapes shapes(const Call&) { return {Shape{kCount}}; }
  explicit Reverse(const Call& call)
      : in(call.input(0).as<float>().data), out(call.output(0).as<float>().data),
        bug(call.option<Bug>("bug")) {}

  const float* in;
  float* out;
  Bug bug;
};

namespace cuda {
namespace {

__global__ void reverse_kernel(const float* in, float* out, Bug bug) {
  __shared__ float tile[kThreads], next[kThreads];
  const int thread = threadIdx.x, index = blockIdx.x * kThreads + thread;
  const bool is_last = index == kCount - 1;
  if (bug != Bug::kUnwrittenShared || thread != 0) tile[thread] = in[index];
  if (bug == Bug::kDivergentBarrier && thread == 0) {
    __syncthreads();
  } else if (bug == Bug::kAbsentLane && thread == 0) {
    __syncwarp();
  } else if (bug != Bug::kMissingBarrier) {
    __syncthreads();
  }
  float value = tile[bug == Bug::kBankConflict ? 2 * thread % kThreads : kThreads - 1 - thread];
  if (bug == Bug::kReadOverrun && is_last) value = in[kCount];
  if (bug == Bug::kSharedOverrun && is_last) value = (&tile[0])[thread + 1];
  if (bug == Bug::kIntoNextArray) {
    // Past the end of the first array, but within the block's shared memory.
    const bool tile_is_first = __cvta_generic_to_shared(tile) < __cvta_generic_to_shared(next);
    value = (tile_is_first ? tile : next)[kThreads + thread];
  }
  if (bug == Bug::kMisalignedLoad && index == 1) {
    const Pack<float> pack = *reinterpret_cast<const Pack<float>*>(in + index);
    value = pack.get(0) + pack.get(1) + pack.get(2) + pack.get(3);
  }
  out[bug == Bug::kWriteSharedByBlocks && thread == 0 ? 0 : index] = value;
  if (bug == Bug::kWriteOverrun && is_last) out[kCount] = value;
  if (bug == Bug::kWriteToInput && is_last) const_cast<float*>(in)[0] = value;
}

}  // namespace

void run(const Reverse& problem, Stream& stream) {
  // The tensors have no addresses while the size of the scratch is being worked out.
  if (!problem.in) return;
  if (problem.bug == Bug::kHostRead) require(problem.in[0] >= 0, "a check that needs the data");
  Stream default_stream({nullptr, problem.out, 0});
  (problem.bug == Bug::kWrongStream ? default_stream : stream)
      .launch(reverse_kernel, {kBlocks, kThreads}, problem.in, problem.out, problem.bug);
}

}  // namespace cuda
}  // namespace ms_ops::planted

MS_OPS_ENTRY_POINT(planted, Reverse)
