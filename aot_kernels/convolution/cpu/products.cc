// With W a group's weight as a matrix (out_channels, in_channels * taps), and U its unfolded input:
//
//     out = W U        dinput = fold(Wᵀ dout)        dweight = dout Uᵀ

#include <algorithm>

#include "blocks/rows/cpu/sum_partials.h"
#include "common/core/paths.h"
#include "convolution/cpu/abutting.h"
#include "convolution/cpu/paths.h"
#include "convolution/cpu/unfolded.h"

namespace ms_ops::convolution::MS_OPS_ISA {
namespace {

/// Smaller planes are joined with those of the next images, to fill the vectors and to read the
/// weight less often.
constexpr int64_t kSmallestLonePlane = 512;
/// Each block of rows gathers the windows again.
constexpr int kGatheredTallness = 2;

template <class T>
struct Worker {
  Multiplier<T> multiply;
  Unfolded<T> input, dout;
  Buffer<T> scratch;
};

/// Makes each thread's Worker.
template <class T>
auto workers(const Convolution& problem, Method method, int64_t m, int64_t n, int64_t k,
             int64_t scratch) {
  return [=, &problem, taps = taps_of(problem.geometry), one_tap = std::vector<Tap>(1)] {
    return Worker<T>{
        {method, m, n, k},
        {problem.geometry, taps, problem.groups, problem.in_channels},
        {pointwise_on_outputs(problem.geometry), one_tap, problem.groups, problem.out_channels},
        Buffer<T>(scratch)};
  };
}

/// Copies a block whose columns run over several images to its place in them.
template <class T>
void copy_to_images(MatrixView<T> block, int64_t rows, Range columns, int64_t plane,
                    int64_t image_size, T* to) {
  for (int64_t column = columns.begin; column < columns.end();) {
    const int64_t count = min(plane - column % plane, columns.end() - column);
    T* const start = to + column / plane * image_size + column % plane;
    for (int64_t row = 0; row < rows; ++row) {
      const T* from = block.from(row, column - columns.begin).data;
      for_each_vector<T>(0, count, [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
        store(start + row * plane + i, load(from + i, lanes), lanes);
      });
    }
    column += count;
  }
}

/// Some channels of some images.
template <class T>
struct Planes {
  T* data;
  int64_t images, image_size, channels, plane;

  /// Calls `body(elements, channel, number)` for each plane.
  template <class Body>
  void for_each(Body body) const {
    for (int64_t image = 0; image < images; ++image) {
      for (int64_t i = 0; i < channels; ++i) {
        body(data + image * image_size + i * plane, i, image * channels + i);
      }
    }
  }
};

}  // namespace

template <class T>
void Products<T>::forward(const Convolution& problem, bool transposes_weight) {
  const int64_t m = problem.out_channels, k = problem.in_channels * problem.geometry.taps();
  const int64_t plane = problem.geometry.output_plane(), image_size = problem.groups * m * plane;
  const bool is_joined = plane < kSmallestLonePlane && problem.batch > 1;
  const int64_t n = is_joined ? problem.batch * plane : plane;
  const int64_t batch_parts = is_joined ? 1 : problem.batch;
  const Tiling<T> tiling(m, n, k, problem.vmap_items * batch_parts * problem.groups, false,
                         kGatheredTallness);
  const int64_t stride = tiling.columns.step + kLanes<T>;
  const auto make = workers<T>(problem, Method::kPanels, tiling.rows.step, tiling.columns.step, k,
                               is_joined ? tiling.rows.step * stride : 0);
  parallel_for(tiling.tasks, tiling.cost, make, [&](int64_t task, Worker<T>& worker) {
    const auto [product, rows, columns] = tiling[task];
    const int64_t group = product % problem.groups, image = product / problem.groups % batch_parts;
    const int64_t item = product / problem.groups / batch_parts, channel = group * m + rows.begin;
    const T* const weight = problem.weight.as<T>()[item] + group * m * k;
    const auto a = transposes_weight ? MatrixView<T>{weight, 1, m} : MatrixView<T>{weight, k};
    T* const out = problem.result.as<T>()[item] + image * image_size + channel * plane;
    Gemm<T> gemm{rows.size,
                 columns.size,
                 k,
                 a.from(rows.begin, 0),
                 {},
                 is_joined ? worker.scratch.data() : out + columns.begin,
                 is_joined ? stride : plane};
    if (problem.bias.data) gemm.addend = {problem.bias.as<T>()[item] + channel, 1, 0};
    worker.input.select(problem.input, item, group);
    worker.input.become_b(gemm, {image * plane + columns.begin, columns.size});
    worker.multiply(gemm);
    if (is_joined)
      copy_to_images<T>({gemm.out, stride}, rows.size, columns, plane, image_size, out);
  });
}

// Windows overlap, so a task owns whole planes: some channels of some images. An element's terms
// are added in the order of the blocks of columns and then of the taps, which the shapes decide.
template <class T>
void Products<T>::input_gradient(const Convolution& problem) {
  constexpr int64_t kMostRows = 288, kFewestRows = 48, kMostColumns = 256;
  const int64_t taps = problem.geometry.taps(), k = problem.out_channels;
  const int64_t plane = problem.geometry.input_plane(), outputs = problem.geometry.output_plane();
  const int64_t group_size = problem.in_channels * plane, all_rows = problem.in_channels * taps;
  const Partition images(problem.batch, max<int64_t>(kSmallestLonePlane / outputs, 1));
  const int64_t products = problem.vmap_items * images.parts * problem.groups;
  const int64_t cost = cost_of(all_rows, images.step * outputs, k, products);
  const int64_t wanted_parts = ceil_div(kTasksPerWorker * workers_for(INT64_MAX, cost), products);
  // A long window is summed in pieces, whose sums are added in float64. Its tasks have one channel.
  const bool is_long = taps > kLongestNarrowSum;
  const bool can_abut = !is_long && has_abutting_windows(problem.geometry);
  const bool abuts = choose_path(can_abut, {{"added"}, {"abutting", can_abut}});
  const int64_t most_rows = clamp(all_rows / wanted_parts, kFewestRows, kMostRows);
  const int64_t most_channels = is_long ? 1 : max<int64_t>(most_rows / taps, 1);
  const Partition channels(problem.in_channels, most_channels);
  const int64_t row_step = is_long ? balanced_step(taps, kLongestNarrowSum) : channels.step * taps;
  const int64_t stride = kMostColumns + kLanes<T>;
  const auto make =
      workers<T>(problem, Method::kPanels, row_step, kMostColumns, k, row_step * stride);

  parallel_for(products * channels.parts, cost, make, [&](int64_t task, Worker<T>& worker) {
    const FlushSubnormals flush;
    const int64_t product = task / channels.parts, group = product % problem.groups;
    const int64_t item = product / problem.groups / images.parts;
    const Range own = channels[task % channels.parts];
    const Range batch = images[product / problem.groups % images.parts];
    const MatrixView<T> weight{problem.weight.as<T>()[item] + group * k * all_rows, 1, all_rows};
    const int64_t image_size = problem.groups * group_size;
    T* const result = problem.result.as<T>()[item] + batch.begin * image_size + group * group_size;
    const Planes<T> planes{result + own.begin * plane, batch.size, image_size, own.size, plane};
    const auto bias = [&](int64_t i) {
      return bias_of<T>(problem, item, group * problem.in_channels + own.begin + i);
    };
    if (!abuts) {
      planes.for_each([&](T* to, int64_t i, int64_t) { std::fill_n(to, plane, bias(i)); });
    }
    std::vector<double> totals(is_long ? batch.size * plane : 0);
    const Partition positions(batch.size * outputs, kMostColumns, kTileColumns<T>);
    worker.dout.select(problem.dout, item, group);
    for (int64_t row = own.begin * taps; row < own.end() * taps; row += row_step) {
      const Range rows{row, min(row_step, own.end() * taps - row)};
      for (int64_t part = 0; part < positions.parts; ++part) {
        const Range columns = positions[part];
        Gemm<T> gemm{rows.size, columns.size,          k,     weight.from(row, 0),
                     {},        worker.scratch.data(), stride};
        worker.dout.become_b(gemm, {batch.begin * outputs + columns.begin, columns.size});
        worker.multiply(gemm);
        if (!abuts) worker.input.fold(gemm.out, stride, rows, columns, result);
        for (int64_t i = 0; abuts && i < own.size; ++i) {
          fold_abutting<T>(problem.geometry, {gemm.out + i * taps * stride, stride}, columns,
                           bias(i), planes.data + i * plane, image_size);
        }
      }
      if (!is_long) return;
      const bool is_last = rows.end() == own.end() * taps;
      planes.for_each([&](T* elements, int64_t, int64_t number) {
        double* const sums = totals.data() + number * plane;
        for (int64_t i = 0; i < plane; ++i) {
          sums[i] += elements[i];
          elements[i] = is_last ? sums[i] : 0;
        }
      });
    }
  });
}

// The product is swapped, so that it packs `dout` and reads the larger U as it was gathered.
template <class T>
void Products<T>::weight_gradient(const Convolution& problem) {
  const int64_t m = problem.out_channels, n = problem.in_channels * problem.geometry.taps();
  const Partition k_split =
      split_k(m, n, problem.batch * problem.geometry.output_plane(), problem.groups);
  const int64_t products = problem.vmap_items * k_split.parts * problem.groups;
  const Tiling<T> tiling(n, m, k_split.step, products);
  const bool is_split = k_split.parts > 1;
  const Buffer<T> partials(is_split ? products * m * n : 0);
  T *const dweight = problem.result.as<T>().data, *const out = is_split ? partials.data() : dweight;
  const int64_t dout_block = tiling.columns.step * Unfolded<T>::kBlockStride;
  const auto make =
      workers<T>(problem, Method::kSwappedPanels, tiling.columns.step, tiling.rows.step,
                 k_split.step, dout_block + tiling.rows.step * Unfolded<T>::kBlockStride);
  parallel_for(tiling.tasks, tiling.cost, make, [&](int64_t task, Worker<T>& worker) {
    const auto block = tiling[task];
    const Range channels = block.columns, rows = block.rows;
    const int64_t group = block.product % problem.groups, part = block.product / problem.groups;
    const Range positions = k_split[part % k_split.parts];
    worker.input.select(problem.input, part / k_split.parts, group);
    worker.dout.select(problem.dout, part / k_split.parts, group);
    T* const corner = out + (block.product * m + channels.begin) * n + rows.begin;
    Gemm<T> gemm{channels.size, rows.size, positions.size, {}, {}, corner, n};
    gemm.columns_of_a = [&](int64_t first, int64_t count) {
      return worker.dout.block(channels, {positions.begin + first, count}, worker.scratch.data());
    };
    gemm.columns_of_b = [&](int64_t first, int64_t count) {
      return worker.input.block(rows, {positions.begin + first, count},
                                worker.scratch.data() + dout_block);
    };
    worker.multiply(gemm);
  });
  if (is_split) {
    sum_partials(out, problem.vmap_items, k_split.parts, problem.groups * m * n, dweight, true);
  }
}

template struct Products<float>;
template struct Products<double>;

}  // namespace ms_ops::convolution::MS_OPS_ISA
