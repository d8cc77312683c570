#include "grid_sample/cpu_gather.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

template <class T, class Reader>
void sample_chunk(const Reader reader, const Plan<Compute<T>>& plan, T* out, int64_t stride) {
  for (int point = 0, end = plan.points(); point < end; point += kLanes<T>) {
    reader.template read<1>(plan, point, [&](int channel, int, Vec<T> values) MS_OPS_LAMBDA {
      store_up_to(out + channel * stride + point, values, end - point);
    });
  }
}

}  // namespace

void run(const GridSample& problem) {
  const Sampling& sampling = problem.sampling;
  if (problem.out.item_size == 0) return;
  dispatch(FloatTypes{}, problem.out.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    Gather<T>(sampling, false).run([&](const auto& reader, const auto& plan, const Chunk& chunk) {
      T* sample = problem.out.as<T>().data + chunk.sample * sampling.channels * sampling.points;
      sample_chunk(reader, plan, sample + chunk.offset(sampling), sampling.points);
    });
  });
}

}  // namespace ms_ops::MS_OPS_ISA
