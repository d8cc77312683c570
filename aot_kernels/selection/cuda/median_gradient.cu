// median's derivatives. Sums are taken in a fixed order, so every run gives the same bits.

#include "common/cuda/stream.cuh"
#include "selection/median_gradient.h"

namespace ms_ops::selection::cuda {
namespace {

constexpr int kThreads = 256;

/// The operands of a derivative whose saved `lower` and `upper` have type Saved.
template <class Saved, class G>
struct Operands {
  Layout layout;
  Items<const G> gradient;
  Items<const Saved> lower, upper;
  Items<G> out;

  explicit Operands(const MedianDerivative& problem)
      : layout(problem.layout), gradient(problem.gradient.as<G>()),
        lower(problem.lower.as<Saved>()), upper(problem.upper.as<Saved>()),
        out(problem.out.as<G>()) {}
};

/// A thread for each median. With `writes_zeros` it writes its whole slice; otherwise the output is
/// zero already.
template <class G>
__global__ void __launch_bounds__(kThreads)
    scatter_kernel(Operands<int64_t, G> operands, int64_t medians, bool writes_zeros) {
  const Layout& layout = operands.layout;
  const int64_t median = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (median >= medians) return;
  const int64_t vmap_item = median / layout.results.size, result = median % layout.results.size;
  const SavedIndices indices{operands.lower[vmap_item][result], operands.upper[vmap_item][result]};
  const G dy = operands.gradient[vmap_item][result];
  G* slice = operands.out[vmap_item] + layout.results.offset(result);
  if (!writes_zeros || !indices.lie_within(layout.length())) {
    return indices.scatter(dy, slice, layout.positions);
  }
  for (int at = 0; at < layout.length(); ++at) {
    const bool is_hit = at == indices.lower || at == indices.upper;
    slice[layout.positions.offset(at)] = is_hit ? indices.share(dy) : G{};
  }
}

template <class G>
__global__ void __launch_bounds__(kThreads)
    gather_kernel(Operands<int64_t, G> operands, int64_t medians) {
  const Layout& layout = operands.layout;
  const int64_t median = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (median >= medians) return;
  const int64_t vmap_item = median / layout.results.size, result = median % layout.results.size;
  const SavedIndices indices{operands.lower[vmap_item][result], operands.upper[vmap_item][result]};
  operands.out[vmap_item][result] = indices.gather(
      operands.gradient[vmap_item] + layout.results.offset(result), layout.positions);
}

/// A block covers one chunk of the positions of `group` medians, with `depth` threads for each.
struct Tiling {
  int group, depth, chunks;
  int64_t groups, chunk;

  explicit Tiling(const Layout& layout) {
    constexpr int64_t kPerThread = 16, kMostChunks = kBlocksToFillDevice / 2;
    const int64_t length = layout.length();
    // Columns leave up to a warp's width of the block to neighbouring medians.
    int widest = 1;
    while (!layout.in_rows() && widest < min<int64_t>(layout.results.size, kWarpSize)) widest *= 2;
    // In rows, eight threads side by side use the whole of a sector.
    const int64_t wanted =
        max(ceil_div(length, kPerThread), layout.in_rows() ? min<int64_t>(length, 8) : 1);
    for (depth = 1; depth < wanted && depth * widest < kThreads;) depth *= 2;
    group = kThreads / depth;
    groups = ceil_div(layout.results.size, group);
    chunk = round_up(ceil_div(length, kMostChunks), 4 * kPerThread * depth);
    chunks = static_cast<int>(ceil_div(length, chunk));
  }
};

struct BothMatches {
  Matches lower, upper;

  __device__ __forceinline__ void operator+=(const BothMatches& other) {
    lower += other.lower;
    upper += other.upper;
  }
  __device__ __forceinline__ bool any() const { return lower.count + upper.count > 0; }
};

/// Adds over the `depth` threads, `spacing` apart, that share a median; `level` is this one's
/// place.
__device__ __forceinline__ BothMatches add_over_depth(BothMatches own, int level, int depth,
                                                      int spacing) {
  if (depth == 1) return own;
  // An array for each member, since neighbouring structs of 32 bytes would share banks.
  __shared__ int64_t counts[2][kThreads];
  __shared__ double sums[2][kThreads];
  const auto publish = [&] {
    counts[0][threadIdx.x] = own.lower.count, sums[0][threadIdx.x] = own.lower.sum;
    counts[1][threadIdx.x] = own.upper.count, sums[1][threadIdx.x] = own.upper.sum;
  };
  const auto of_thread = [&](int thread) {
    return BothMatches{{counts[0][thread], sums[0][thread]}, {counts[1][thread], sums[1][thread]}};
  };
  publish();
  __syncthreads();
  for (int half = depth / 2; half > 0; half /= 2) {
    if (level < half) {
      own += of_thread(threadIdx.x + half * spacing);
      publish();
    }
    __syncthreads();
  }
  return of_thread(threadIdx.x - level * spacing);
}

/// Calls `body(offset, element)` for every `step`th position, with several loads in flight.
template <class T, class Body>
__device__ __forceinline__ void for_each_element(const AxisRuns& positions, int64_t first,
                                                 int64_t end, int step, const T* slice, Body body) {
  constexpr int kInFlight = 8;
  int64_t at = first;
  if (positions.count == 1) {
    const int64_t stride = step * positions.innermost().stride;
    for (; at + (kInFlight - 1) * step < end; at += kInFlight * step) {
      const int64_t offset = positions.offset(at);
      T elements[kInFlight];
      MS_OPS_UNROLL
      for (int i = 0; i < kInFlight; ++i) elements[i] = slice[offset + i * stride];
      MS_OPS_UNROLL
      for (int i = 0; i < kInFlight; ++i) body(offset + i * stride, elements[i]);
    }
  }
  for (; at < end; at += step) {
    const int64_t offset = positions.offset(at);
    body(offset, slice[offset]);
  }
}

/// Medians of several chunks take two launches, with the chunks' matches between them.
enum class Stage { kAll, kMatch, kFinish };

/// MedianSpread, or with kAverages its transpose.
template <class T, bool kAverages>
__global__ void __launch_bounds__(kThreads, 2)
    match_kernel(Items<const T> x, Operands<T, GradientOf<T>> operands, Tiling tiling, Stage stage,
                 BothMatches* partials) {
  using G = GradientOf<T>;
  const Layout& layout = operands.layout;
  const bool rows = layout.in_rows();
  const int level = rows ? threadIdx.x % tiling.depth : threadIdx.x / tiling.group;
  const int member = rows ? threadIdx.x / tiling.depth : threadIdx.x % tiling.group;
  const unsigned chunks = kAverages && stage == Stage::kFinish ? 1 : tiling.chunks;
  const unsigned group = blockIdx.x / chunks, chunk = blockIdx.x % chunks;
  const int64_t vmap_item = group / static_cast<unsigned>(tiling.groups);
  const int64_t wanted = (group - vmap_item * tiling.groups) * tiling.group + member;
  // Spare threads must still meet the barriers, so they get a median and none of its positions.
  const bool is_active = wanted < layout.results.size;
  const int64_t result = is_active ? wanted : 0, base = layout.results.offset(result);
  const int64_t first = chunk * tiling.chunk + level;
  const int64_t end = is_active ? min((chunk + 1) * tiling.chunk, layout.length()) : 0;
  const auto lower = key_of(operands.lower[vmap_item][result]);
  const auto upper = key_of(operands.upper[vmap_item][result]);
  const T* slice = x[vmap_item] + base;
  const int64_t first_partial = (vmap_item * layout.results.size + result) * tiling.chunks;

  BothMatches found{};
  if (stage == Stage::kFinish) {
    // Nearly every chunk of a long median has no match, and needs neither x nor the totals.
    if (!kAverages && !__syncthreads_or(partials[first_partial + chunk].any())) {
      G* dx = operands.out[vmap_item] + base;
      for (int64_t at = first; at < end; at += tiling.depth) dx[layout.positions.offset(at)] = G{};
      return;
    }
    for (int i = level; i < tiling.chunks; i += tiling.depth) found += partials[first_partial + i];
  } else {
    const G* ddx = operands.gradient[vmap_item] + (kAverages ? base : 0);
    for_each_element(layout.positions, first, end, tiling.depth, slice,
                     [&](int64_t offset, T value) {
                       const auto key = key_of(value);
                       if (key != lower && key != upper) return;
                       const Matches one{1, kAverages ? widen(ddx[offset]) : 0.0};
                       if (key == lower) found.lower += one;
                       if (key == upper) found.upper += one;
                     });
  }
  found = add_over_depth(found, level, tiling.depth, rows ? 1 : tiling.group);
  if (!is_active) return;
  if (stage == Stage::kMatch) {
    if (level == 0) partials[first_partial + chunk] = found;
  } else if constexpr (kAverages) {
    if (level == 0) operands.out[vmap_item][result] = mean_of_matches<G>(found.lower, found.upper);
  } else {
    G* dx = operands.out[vmap_item] + base;
    const G dy = operands.gradient[vmap_item][result];
    const G lower_share = even_share(dy, found.lower.count, lower != upper);
    const G upper_share = even_share(dy, found.upper.count, lower != upper);
    for_each_element(layout.positions, first, end, tiling.depth, slice,
                     [&](int64_t offset, T value) {
                       const auto key = key_of(value);
                       dx[offset] = key == lower ? lower_share : key == upper ? upper_share : G{};
                     });
  }
}

template <class T, bool kAverages>
void launch_matching(const MedianDerivative& problem, Stream& stream) {
  const Tiling tiling(problem.layout);
  const int64_t groups = problem.vmap_items * tiling.groups;
  const auto launch = [&](int64_t blocks, Stage stage, BothMatches* partials) {
    stream.launch(match_kernel<T, kAverages>, {blocks, kThreads}, problem.x.as<T>(),
                  Operands<T, GradientOf<T>>(problem), tiling, stage, partials);
  };
  if (tiling.chunks == 1) return launch(groups, Stage::kAll, nullptr);
  auto* partials =
      stream.scratch<BothMatches>(problem.vmap_items * problem.layout.results.size * tiling.chunks);
  launch(groups * tiling.chunks, Stage::kMatch, partials);
  launch(groups * (kAverages ? 1 : tiling.chunks), Stage::kFinish, partials);
}

}  // namespace

void run(const MedianScatter& problem, Stream& stream) {
  // In short columns most sectors get a hit, so clearing first would write them twice.
  constexpr int64_t kMaxShortLength = 32;
  const Layout& layout = problem.layout;
  const bool writes_zeros = choose_path(layout.length() <= (layout.in_rows() ? 4 : kMaxShortLength),
                                        {{"zeros_first"}, {"zeros_with_hits"}});
  const int64_t medians = problem.vmap_items * layout.results.size;
  dispatch_gradient(problem.x.type, [&](auto tag) {
    using G = TypeOf<decltype(tag)>;
    if (!writes_zeros) stream.zero(problem.out.as<G>().data, medians * layout.length());
    stream.launch(scatter_kernel<G>, {ceil_div(medians, kThreads), kThreads},
                  Operands<int64_t, G>(problem), medians, writes_zeros);
  });
}

void run(const MedianGather& problem, Stream& stream) {
  const int64_t medians = problem.vmap_items * problem.layout.results.size;
  dispatch_gradient(problem.x.type, [&](auto tag) {
    using G = TypeOf<decltype(tag)>;
    stream.launch(gather_kernel<G>, {ceil_div(medians, kThreads), kThreads},
                  Operands<int64_t, G>(problem), medians);
  });
}

void run(const MedianSpread& problem, Stream& stream) {
  dispatch(AllTypes{}, problem.x.type,
           [&](auto tag) { launch_matching<TypeOf<decltype(tag)>, false>(problem, stream); });
}

void run(const MedianAverage& problem, Stream& stream) {
  dispatch(AllTypes{}, problem.x.type,
           [&](auto tag) { launch_matching<TypeOf<decltype(tag)>, true>(problem, stream); });
}

}  // namespace ms_ops::selection::cuda
