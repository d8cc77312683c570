// Sampling with differentiated weights, and a dot product with the output's gradient.

#include "grid_sample/cpu_gather.h"
#include "grid_sample/cpu_partials.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

/// Writes whole vectors of points to `gradients`.
template <int kRank, class T, class Reader>
void differentiate_chunk(const Reader reader, const Plan<Compute<T>>& plan, const T* dout,
                         int64_t stride, Compute<T>* gradients) {
  for (int point = 0, end = plan.points(); point < end; point += kLanes<T>) {
    Vec<T> sums[kRank] = {};
    reader.template read<kRank>(
        plan, point, [&](int channel, int axis, Vec<T> slope) MS_OPS_LAMBDA {
          sums[axis] =
              mul_add(load_up_to(dout + channel * stride + point, end - point), slope, sums[axis]);
        });
    store_components<kRank>(gradients + point * kRank, sums);
  }
}

template <class C>
void copy_rounding(const C* from, int64_t count, const Output& to, int64_t offset) {
  dispatch_stored<C>(to.type, [&](auto tag) {
    auto* first = to.as<TypeOf<decltype(tag)>>().data + offset;
    for_each_vector<C>(0, count,
                       [&](int64_t i, auto lanes) { store(first + i, load(from + i), lanes); });
  });
}

template <class T>
void differentiate(const GridSampleGridGrad& problem) {
  using C = Compute<T>;
  const Sampling& sampling = problem.sampling;
  const int64_t groups = ceil_div(sampling.channels, kGroupSize);
  const int64_t size = sampling.points * sampling.rank;
  const Buffer<C> partials(groups > 1 ? sampling.samples() * groups * size : 0);
  const Output target = groups > 1 ? Output{partials.data(), kTypeOf<C>, size, {}} : problem.dgrid;

  Gather<T>(sampling, true).run([&](const auto& reader, const Plan<C>& plan, const Chunk& chunk) {
    const T* dout =
        of_sample<T>(problem.dout, sampling, chunk.sample, sampling.channels * sampling.points);
    alignas(kVectorBytes) C gradients[kMaxChunk * kMaxSpatialRank];
    dispatch_value<1, 2, 3>(sampling.rank, [&](auto rank) {
      differentiate_chunk<decltype(rank)::value>(reader, plan, dout + chunk.offset(sampling),
                                                 sampling.points, gradients);
    });
    copy_rounding(gradients, plan.points() * sampling.rank, target,
                  (chunk.sample * groups + chunk.group) * size + chunk.first_point * sampling.rank);
  });
  if (groups > 1) sum_partials(partials.data(), sampling.samples(), groups, size, problem.dgrid);
}

}  // namespace

void run(const GridSampleGridGrad& problem) {
  if (problem.sampling.taps == kNearest || problem.dout.item_size == 0) {
    return fill_with_zeros(problem.dgrid, problem.sampling.items);
  }
  dispatch(FloatTypes{}, problem.dout.type,
           [&](auto tag) { differentiate<TypeOf<decltype(tag)>>(problem); });
}

}  // namespace ms_ops::MS_OPS_ISA
