// Chooses among the paths of paths.cuh.

#include "grid_sample/cuda/paths.cuh"

namespace ms_ops::grid_sample::cuda {
namespace {

/// A warp of the staged kernels takes 32 channels at a time.
constexpr int64_t kLeastStagedChannels = 16;
/// Below one tap for this many pixels, copying the image costs more than it saves.
constexpr int64_t kMostPixelsPerTap = 2;
/// A dense grid whose points lie further apart than this has few taps in common.
constexpr double kMostPixelsPerPoint = 1.5;

bool fits_tuned_kernels(const Sampling& sampling, const Input* dout) {
  const bool is_plain_linear = sampling.taps == kLinear && sampling.rank > 1 &&
                               sampling.direction_count == 0 && !sampling.has_fill() &&
                               sampling.image.type != DType::kFloat64;
  // Each sample's image must be a fixed distance from the one before.
  const bool is_evenly_spaced = sampling.image.map.identity && sampling.grid.map.identity &&
                                (!dout || dout->map.identity) &&
                                (sampling.samples_per_image() == 1 || sampling.vmap_items == 1);
  const int64_t longest_plane = max(sampling.pixels, sampling.points);
  const int64_t most_planes = max(sampling.channels, sampling.samples() * sampling.rank);
  return is_plain_linear && is_evenly_spaced && longest_plane <= INT32_MAX / 2 / most_planes;
}

/// Whether the grid is shaped like a warp of the image. Then neighbouring points most likely read
/// neighbouring pixels; the values, which would tell, are on the device.
bool looks_like_a_flow(const Sampling& sampling) {
  for (int axis = 0; axis < sampling.rank; ++axis) {
    if (sampling.sizes[axis] > kMostPixelsPerPoint * sampling.point_sizes[axis]) return false;
  }
  return true;
}

enum class Kernels { kGeneral, kPlanar, kStaged };

/// The cache gathers a flow's taps well enough without a copy, but it does not merge atomics.
Kernels choose_kernels(const Sampling& sampling, bool fits, bool scatters) {
  const int64_t taps = sampling.samples_per_image() * sampling.points * sampling.stencil_size();
  const bool copying_pays = sampling.channels >= kLeastStagedChannels &&
                            taps * kMostPixelsPerTap >= sampling.pixels &&
                            (scatters || !looks_like_a_flow(sampling));
  const Kernels tuned = copying_pays ? Kernels::kStaged : Kernels::kPlanar;
  return choose_path(fits ? tuned : Kernels::kGeneral,
                     {{"general"}, {"planar", fits}, {"staged", fits}});
}

/// A float atomic in shared memory is a loop of compare-and-swaps in machine code, so the windows
/// are not preferred unless a card's timings show that they pay.
bool choose_windows(const Sampling& sampling) {
  const bool is_dense = sampling.point_sizes[0] > 0;
  return choose_path(false, {{"direct_atomics"}, {"shared_windows", is_dense}});
}

Sums choose_sums(const GridSampleInputGrad& problem) {
  const Sampling& sampling = problem.sampling;
  // Float32 sums pay only where crowded pixels, which are summed twice, are likely to be few. The
  // whole batch's points may meet on the same few pixels of an image that it shares.
  const bool is_crowded = sampling.terms_per_plane() > kLongestNarrowSum * sampling.pixels ||
                          sampling.samples_per_image() > 1;
  const bool can_count = sampling.images() * sampling.terms_per_plane() <= UINT32_MAX;
  return ms_ops::choose_sums(problem.deterministic, sampling.image.type, is_crowded || !can_count);
}

void fill_with_zeros(const Output& gradient, const Sampling& sampling, Stream& stream) {
  stream.zero(static_cast<char*>(gradient.data),
              sampling.vmap_items * gradient.item_size * element_bytes(gradient.type));
}

/// `sums` must be float32 if both gradients are wanted.
void differentiate(const Backward& problem, Sums sums, Stream& stream) {
  const Sampling& sampling = problem.sampling;
  const bool fits = sums == Sums::kFloat32 && fits_tuned_kernels(sampling, &problem.dout);
  switch (choose_kernels(sampling, fits, problem.dimage)) {
    case Kernels::kGeneral:
      if (problem.dimage) input_gradient_in_general(problem, sums, stream);
      if (problem.dgrid) grid_gradient_in_general(problem, stream);
      break;
    case Kernels::kPlanar:
      differentiate_planar(problem, problem.dimage && choose_windows(sampling), stream);
      break;
    case Kernels::kStaged:
      differentiate_staged(problem, stream);
  }
  if (problem.dimage && sums == Sums::kFloat32) sum_crowded_pixels_again(problem, stream);
}

}  // namespace

void run(const GridSample& problem, Stream& stream) {
  if (problem.out.item_size == 0) return;
  switch (choose_kernels(problem.sampling, fits_tuned_kernels(problem.sampling, nullptr), false)) {
    case Kernels::kGeneral:
      return sample_in_general(problem, stream);
    case Kernels::kPlanar:
      return sample_planar(problem, stream);
    case Kernels::kStaged:
      return sample_staged(problem, stream);
  }
}

void run(const GridSampleInputGrad& problem, Stream& stream) {
  if (problem.dout.item_size == 0) return fill_with_zeros(problem.dimage, problem.sampling, stream);
  differentiate({problem.sampling, problem.dout, &problem.dimage, nullptr}, choose_sums(problem),
                stream);
}

void run(const GridSampleGridGrad& problem, Stream& stream) {
  if (problem.sampling.taps == kNearest || problem.dout.item_size == 0) {
    return fill_with_zeros(problem.dgrid, problem.sampling, stream);
  }
  differentiate({problem.sampling, problem.dout, nullptr, &problem.dgrid}, Sums::kFloat32, stream);
}

void run(const GridSampleGrad& problem, Stream& stream) {
  const GridSampleInputGrad& input_grad = problem.input_grad;
  if (!problem.wants_dimage || !problem.wants_dgrid || input_grad.sampling.taps == kNearest ||
      input_grad.dout.item_size == 0 || choose_sums(input_grad) != Sums::kFloat32) {
    if (problem.wants_dimage) run(input_grad, stream);
    if (problem.wants_dgrid) run(problem.grid_grad, stream);
    return;
  }
  differentiate(
      {input_grad.sampling, input_grad.dout, &input_grad.dimage, &problem.grid_grad.dgrid},
      Sums::kFloat32, stream);
}

}  // namespace ms_ops::grid_sample::cuda
