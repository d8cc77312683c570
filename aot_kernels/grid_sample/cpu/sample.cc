#include "grid_sample/cpu/across_samples.h"
#include "grid_sample/cpu/gather.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

void run(const GridSample& problem) {
  const Sampling& sampling = problem.sampling;
  if (problem.out.item_size == 0) return;
  if (choose_across_samples(sampling)) return across_samples(problem);
  dispatch(FloatTypes{}, problem.out.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    T* const out = problem.out.as<T>().data;
    Gather<T>(sampling, false, out).run([&](const auto& reader, const auto& plan, Chunk chunk) {
      T* sample = out + chunk.sample * sampling.channels * sampling.points;
      reader.sample(plan, chunk.of(sample, sampling));
    });
  });
}

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
