// The grid's gradient. For each tap, it takes the dot product over channels of the tap's pixel and
// dout, and multiplies it by the derivatives of the tap's weight. Those derivatives sum to 0 over
// the taps, so the first tap's pixel can be subtracted from all the others. A constant offset in
// the image then costs no precision, and a flat image gives exactly 0.

#include "grid_sample/cpu/across_samples.h"
#include "grid_sample/cpu/gather.h"
#include "grid_sample/cpu/results.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {
namespace {

/// The grid's gradient at one chunk of points, summed over one group of channels.
template <class C>
class ChunkGradients {
  using V = Vec<C>;
  static constexpr int kCount = kLanes<C>;

 public:
  template <class T, class Reader>
  ChunkGradients(const Reader reader, const Plan<C>& plan, int rank, Planes<const T> dout)
      : rank_(rank), points_(plan.points()) {
    const int taps = plan.taps();
    memset(sums_, 0, ceil_div(points_, kCount) * sizeof sums_[0]);
    reader.correlate(plan, dout, [&](unsigned point, auto dots) MS_OPS_LAMBDA {
      const V* weights = plan.weights(point);
      V(&sum)[kMaxSpatialRank] = sums_[point / kCount];
      V x = sum[0], y = sum[1], z = sum[2];
      dots([&](int tap, V dot) MS_OPS_LAMBDA {
        x = mul_add(weights[tap], dot, x);
        if (rank > 1) y = mul_add(weights[taps + tap], dot, y);
        if (rank > 2) z = mul_add(weights[2 * taps + tap], dot, z);
      });
      sum[0] = x, sum[1] = y, sum[2] = z;
    });
    if (plan.has_fill()) add_fill(plan, dout);
  }

  void write(const Output& target, int64_t offset) const {
    dispatch_stored<C>(target.type, [&](auto tag) {
      dispatch_value<1, 2, 3>(rank_, [&](auto rank) {
        constexpr int kRank = rank;
        auto* to = target.as<TypeOf<decltype(tag)>>().data + offset;
        for (int point = 0; point < points_; point += kCount) {
          prefetch<kRank>(to + point * kRank);
          store_components<kRank>(to + point * kRank, sums_[point / kCount], points_ - point);
        }
      });
    });
  }

 private:
  template <class T>
  void add_fill(const Plan<C>& plan, Planes<const T> dout) {
    for (int point = 0; point < points_; point += kCount) {
      const V* weights = plan.fill_weights(point);
      if (std::none_of(weights, weights + rank_, [](V each) { return any_lane(each != 0); }))
        continue;
      V total{};
      for (int channel = 0; channel < dout.count; ++channel) {
        total += load_up_to(dout[channel] + point, points_ - point);
      }
      for (int axis = 0; axis < rank_; ++axis) {
        sums_[point / kCount][axis] += weighted_fill(weights[axis], total * plan.fill());
      }
    }
  }

  int rank_, points_;
  V sums_[kMaxChunk / kCount][kMaxSpatialRank];
};

template <class T>
void differentiate(const GridSampleGridGrad& problem) {
  using C = Compute<T>;
  const Sampling& sampling = problem.sampling;
  const Gather<T> gather(sampling, true, problem.dout.as<T>().data);
  const int64_t groups = gather.groups(), size = sampling.points * sampling.rank;
  const Buffer<C> partials(groups > 1 ? sampling.samples() * groups * size : 0);
  const Output target = groups > 1 ? Output{partials.data(), kTypeOf<C>, size, {}} : problem.dgrid;

  gather.run([&](const auto& reader, const Plan<C>& plan, Chunk chunk) {
    const T* dout =
        sample_data<T>(problem.dout, sampling, chunk.sample, sampling.channels * sampling.points);
    const int64_t row = chunk.sample * groups + chunk.group;
    ChunkGradients<C>(reader, plan, sampling.rank, chunk.of(dout, sampling))
        .write(target, row * size + chunk.first_point * sampling.rank);
  });
  if (groups > 1) finish_result(partials.data(), sampling.samples(), groups, size, problem.dgrid);
}

}  // namespace

void run(const GridSampleGridGrad& problem) {
  if (problem.sampling.taps == kNearest || problem.dout.item_size == 0) {
    return fill_with_zeros(problem.dgrid, problem.sampling.vmap_items);
  }
  if (choose_across_samples(problem.sampling)) return across_samples(problem);
  dispatch(FloatTypes{}, problem.dout.type,
           [&](auto tag) { differentiate<TypeOf<decltype(tag)>>(problem); });
}

void run(const GridSampleInputGrad& problem);

/// The two share too little work here to gain from one pass.
void run(const GridSampleGrad& problem) {
  if (problem.wants_dimage) run(problem.input_grad);
  if (problem.wants_dgrid) run(problem.grid_grad);
}

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
