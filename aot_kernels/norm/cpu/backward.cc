// The parameters' gradients are sums over the rows. Tasks leave partial sums, in a number that
// follows from the shapes alone.

#include <algorithm>

#include "blocks/rows/cpu/sum_partials.h"
#include "norm/cpu/planes.h"

namespace ms_ops::norm::MS_OPS_ISA {
namespace {

/// The partial sums of dweight and dbias, each an array (vmap items, parts, parameters).
template <class C>
struct Partials {
  const NormGrad& problem;
  int64_t parts, size = problem.vmap_items * parts * problem.layout.parameters();
  Buffer<C> weight{size}, bias{size};

  int64_t offset(int64_t item, int64_t part) const {
    return (item * parts + part) * problem.layout.parameters();
  }
  void finish() const {
    const int64_t parameters = problem.layout.parameters();
    sum_partials(weight.data(), problem.vmap_items, parts, parameters,
                 problem.dweight.as<C>().data);
    sum_partials(bias.data(), problem.vmap_items, parts, parameters, problem.dbias.as<C>().data);
  }
};

/// One vmap item's tensors.
template <class T>
struct Tensors {
  const T *x, *dy;
  const Compute<T>* weight;
  T* dx;

  Tensors(const NormGrad& problem, int64_t item)
      : x(problem.x.as<T>()[item]), dy(problem.dout.as<T>()[item]),
        weight(problem.weight.data ? problem.weight.as<Compute<T>>()[item] : nullptr),
        dx(problem.dx.as<T>()[item]) {}
};

/// Each channel has a plane of elements, and one partial sum for each sample.
template <class T>
void differentiate_planes(const NormGrad& problem) {
  using C = Compute<T>;
  const Layout layout = problem.layout;
  const Partials<C> partials{problem, layout.samples};
  for_each_row_of_planes<C>(problem, [&](int64_t item, const Planes<C>& row) {
    const Tensors<T> own(problem, item);
    const Moments<C> moments = problem.moments(item, row, own.x);
    const int64_t first = layout.first_parameter(row.number);
    const auto weight_of = [&](int64_t index) {
      return own.weight ? own.weight[first + index * layout.parameter_step()] : 1;
    };
    double totals[2] = {};
    for (int64_t index = 0; index < layout.planes_in_row(); ++index) {
      const Row<C> plane = row.plane(index);
      const auto sums = plane.template sums<2>([&](auto at) {
        plane.prefetch_next(own.dy, at);
        const auto dy = plane.read(own.dy, at);
        return several(dy, dy * moments.normalized(plane.read(own.x, at)));
      });
      const int64_t place = partials.offset(item, 0) + layout.plane_number(row.number, index);
      partials.bias[place] = sums.of[0];
      partials.weight[place] = sums.of[1];
      for (int i = 0; i < 2; ++i) totals[i] += double{sums.of[i]} * weight_of(index);
    }
    const RowGradient<C> gradient(problem, moments, several(C(totals[0]), C(totals[1])));
    for (int64_t index = 0; index < layout.planes_in_row(); ++index) {
      const Row<C> plane = row.plane(index);
      const C weight = weight_of(index);
      plane.for_each([&](auto at) {
        plane.prefetch_next(own.dx, at);
        plane.write(own.dx, at,
                    gradient.dx(moments.normalized(plane.read(own.x, at)),
                                plane.read(own.dy, at) * weight));
      });
    }
  });
  partials.finish();
}

template <class T, class C>
RowGradient<C> measure(const NormGrad& problem, int64_t item, const Row<C>& row,
                       int64_t first_weight) {
  const Tensors<T> own(problem, item);
  const Moments<C> moments = problem.moments(item, row, own.x);
  return {problem, moments, row.template sums<2>([&](auto at) {
            row.prefetch_next(own.dy, at);
            auto dnormalized = row.read(own.dy, at);
            if (own.weight) dnormalized *= row.read_along(own.weight + first_weight, at);
            return several(dnormalized, dnormalized * moments.normalized(row.read(own.x, at)));
          })};
}

/// A thread's sums of some columns. They move into float64 before they can drift.
template <class C>
struct ColumnSums {
  int64_t width;
  Buffer<C> recent{width};
  Buffer<double> totals{width};

  void clear() const {
    std::fill_n(recent.data(), width, 0);
    std::fill_n(totals.data(), width, 0);
  }
  void add(int64_t column, Vec<C> terms) const {
    store(&recent[column], load(&recent[column]) + terms);
  }
  void flush() const {
    for (int64_t i = 0; i < width; i += kLanes<double>) {
      const auto narrow = load_raw<VecN<C, kLanes<double>>>(&recent[i]);
      store(&totals[i], load(&totals[i]) + __builtin_convertvector(narrow, Vec<double>));
    }
    std::fill_n(recent.data(), width, 0);
  }
};

template <class C>
struct ParameterSums {
  ColumnSums<C> weight, bias;
};

/// Writes a row's `dx`, and adds its terms to the sums of dweight and dbias from `first_sum` on.
template <class T, class C>
void write_row(const Tensors<T> own, const Row<C> row, int64_t first_weight,
               const RowGradient<C> gradient, const ParameterSums<C>& sums, int64_t first_sum) {
  row.for_each([&](auto at) {
    row.prefetch_next(own.dx, at);
    const auto normalized = gradient.moments.normalized(row.read(own.x, at));
    const auto dy = row.read(own.dy, at);
    const auto dnormalized = own.weight ? dy * row.read_along(own.weight + first_weight, at) : dy;
    row.write(own.dx, at, gradient.dx(normalized, dnormalized));
    sums.weight.add(first_sum + at.position, dy * normalized);
    sums.bias.add(first_sum + at.position, dy);
  });
}

constexpr int64_t kLongestWholeRow = 32768;

/// Each element of a sample has a weight of its own. A task takes some samples. Long ones, which
/// are one group, are measured first, and a task then takes only some of their columns, whose sums
/// fit the cache.
template <class T>
void differentiate_rows(const NormGrad& problem) {
  using C = Compute<T>;
  constexpr int64_t kTileWidth = 2048, kWantedTasks = 64;
  const int64_t samples = problem.layout.samples, groups = problem.layout.groups,
                length = problem.layout.length();
  const bool is_tiled = length > kLongestWholeRow;
  const int64_t width = is_tiled ? kTileWidth : max<int64_t>(length, 1),
                tiles = ceil_div(length, width);
  const int64_t part_size =
      max<int64_t>(ceil_div(samples * tiles, kWantedTasks), kTermsPerAccumulator);
  const Partials<C> partials{problem, ceil_div(samples, part_size)};

  const Buffer<RowGradient<C>> measured(is_tiled ? problem.vmap_items * samples : 0);
  if (is_tiled) {
    for_each_row<C>(problem.vmap_items, samples, length, [&](int64_t item, const Row<C>& row) {
      measured[item * samples + row.number] = measure<T>(problem, item, row, 0);
    });
  }
  // Each group's sums are whole vectors.
  const int64_t padded = round_up(width, kLanes<C>);
  const auto make_sums = [&] { return ParameterSums<C>{{groups * padded}, {groups * padded}}; };
  for_each_piece(
      problem.vmap_items, partials.parts * tiles, 2 * min(part_size, samples) * groups * width,
      make_sums, [&](int64_t item, int64_t piece, const ParameterSums<C>& sums) {
        const Tensors<T> own(problem, item);
        const int64_t part = piece / tiles, first = piece % tiles * width,
                      count = min(width, length - first);
        const int64_t end = min((part + 1) * part_size, samples);
        sums.weight.clear();
        sums.bias.clear();
        for (int64_t sample = part * part_size; sample < end; ++sample) {
          for (int64_t group = 0; group < groups; ++group) {
            const int64_t number = sample * groups + group, first_weight = group * length + first;
            const Row<C> row{number, number * length + first, count};
            const RowGradient<C> gradient = is_tiled ? measured[item * samples + sample]
                                                     : measure<T>(problem, item, row, first_weight);
            write_row(own, row, first_weight, gradient, sums, group * padded);
          }
          if ((end - 1 - sample) % kTermsPerAccumulator > 0) continue;
          sums.weight.flush();
          sums.bias.flush();
        }
        for (int64_t group = 0; group < groups; ++group) {
          const int64_t place = partials.offset(item, part) + group * length + first;
          std::copy_n(&sums.weight.totals[group * padded], count, &partials.weight[place]);
          std::copy_n(&sums.bias.totals[group * padded], count, &partials.bias[place]);
        }
      });
  partials.finish();
}

}  // namespace

void run(const NormGrad& problem) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const Layout& layout = problem.layout;
    const bool has_long_groups = layout.groups != 1 && layout.parameters() > kLongestWholeRow;
    const bool has_planes = layout.plane != 1 || has_long_groups || layout.spans_batch;
    has_planes ? differentiate_planes<T>(problem) : differentiate_rows<T>(problem);
  });
}

}  // namespace ms_ops::norm::MS_OPS_ISA
