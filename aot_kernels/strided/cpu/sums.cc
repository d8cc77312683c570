// Each pass shortens one axis, by summing runs of it, and partial sums are float64. The runs follow
// from the shape alone, so the result does not depend on the threads.

#include <algorithm>

#include "blocks/rows/cpu/walkers.h"
#include "strided/strided.h"

namespace ms_ops::strided::MS_OPS_ISA {
namespace {

/// Of an array (outer, length, inner), into one (outer, runs, inner).
struct Pass {
  static constexpr int64_t kWidth = 1024;

  int64_t outer, length, inner;
  int64_t run = max<int64_t>(16 * kWidth / inner, 128), runs = ceil_div(length, run);

  template <class From, class To>
  void operator()(const From* from, To* to) const {
    const int64_t strips = ceil_div(inner, kWidth);
    for_each_piece(
        1, outer * runs * strips, min(run, length) * min(inner, kWidth), [] { return 0; },
        [&](int64_t, int64_t piece, int) {
          const int64_t line = piece / strips, column = piece % strips * kWidth;
          const int64_t first = line % runs * run, count = min(run, length - first);
          const From* terms = from + (line / runs * length + first) * inner + column;
          add_up(terms, count, min(kWidth, inner - column), to + line * inner + column);
        });
  }

  template <class From, class To>
  void add_up(const From* terms, int64_t count, int64_t width, To* to) const {
    if (inner == 1) {
      const Row<From> row{0, 0, count};
      *to = static_cast<To>(row.sum([&](auto at) {
        prefetch(terms + at.position);
        return row.read(terms, at);
      }));
      return;
    }
    alignas(64) double sums[kWidth];
    std::fill_n(sums, round_up(width, kLanes<double>), 0);
    const int64_t ahead = max<int64_t>(inner * sizeof(From), kPrefetchBytes);
    for (int64_t i = 0; i < count; ++i, terms += inner) {
      for_each_vector<double>(0, width, [&](int64_t j, auto lanes) {
        prefetch_line(terms + j, ahead);
        const auto narrow = load_raw<VecN<From, kLanes<double>>>(terms + j, lanes);
        store(sums + j, load(sums + j) + __builtin_convertvector(narrow, Vec<double>));
      });
    }
    for_each_vector<double>(0, width, [&](int64_t j, auto lanes) {
      store_raw(to + j, __builtin_convertvector(load(sums + j), VecN<To, kLanes<double>>), lanes);
    });
  }
};

bool is_summed(const Axis& axis) { return axis.from_stride == 0 && axis.size > 1; }

template <class From, class To>
void sum_axes(Axes axes, const From* from, To* to) {
  const auto summed = std::find_if(axes.rbegin(), axes.rend(), is_summed);
  const auto elements = [](auto first, auto last) {
    int64_t product = 1;
    for (; first != last; ++first) product *= first->size;
    return product;
  };
  const int64_t inner = elements(axes.rbegin(), summed);
  if (summed == axes.rend()) return Pass{1, 1, inner}(from, to);
  const Pass pass{elements(summed + 1, axes.rend()), summed->size, inner};
  summed->size = pass.runs;
  if (std::none_of(axes.begin(), axes.end(), is_summed)) return pass(from, to);
  const Buffer<double> partial(pass.outer * pass.runs * pass.inner);
  pass(from, partial.data());
  sum_axes<double>(axes, partial.data(), to);
}

}  // namespace

void run(const SumToShape& problem) {
  dispatch(ComputeTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    T* out = problem.out.as<T>().data;
    if (problem.axes.empty()) return static_cast<void>(std::fill_n(out, problem.out.item_size, 0));
    sum_axes(problem.axes, problem.x.as<T>().data, out);
  });
}

}  // namespace ms_ops::strided::MS_OPS_ISA
