// A first vectorised version: each task is a run of one channel, or a tile of whole rows.

#include <algorithm>

#include "bias_add/bias_add.h"
#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

constexpr int64_t kChunk = 8192;

/// Calls `element(item, offset, count, bias)` for every vector, and sums its results by channel.
template <class T, bool kSum, class Element>
void traverse(const BiasLayout& layout, const Input* bias, const Output* dbias, Element element) {
  using C = Compute<T>;
  using Wide = VecN<Total<C>, kLanes<T>>;
  const bool planes = layout.inner >= 64;
  const int64_t period = layout.period();
  const int64_t rows_per_task = ceil_div(kChunk, std::max<int64_t>(period, 1));
  const int64_t blocks = ceil_div(layout.outer, rows_per_task);
  const int64_t width = planes ? layout.channels : round_up(period, kLanes<T>);
  Buffer<Total<C>> partials(kSum ? layout.items * blocks * width : 0);
  parallel_for(
      layout.items * blocks, layout.items * layout.item_size() * sizeof(T),
      [&] { return Buffer<C>(width); },
      [&](int64_t task, Buffer<C>& pattern) {
        const int64_t item = task / blocks, first = task % blocks * rows_per_task;
        Total<C>* sums = partials.data() + (kSum ? task * width : 0);
        if (kSum) std::fill_n(sums, width, 0);
        for (int64_t i = 0; i < (planes ? width : period); ++i) {
          pattern[i] = bias ? bias->as<C>()[item][planes ? i : i / layout.inner] : 0;
        }
        for (int64_t row = first; row < std::min(first + rows_per_task, layout.outer); ++row) {
          if (planes) {
            for (int64_t channel = 0; channel < layout.channels; ++channel) {
              const int64_t start = row * period + channel * layout.inner;
              Wide sum{};
              for_each_vector<T>(start, start + layout.inner, [&](int64_t i, auto count) {
                sum += __builtin_convertvector(
                    element(item, i, count, splat<Vec<T>>(pattern[channel])), Wide);
              });
              for (int lane = 0; kSum && lane < kLanes<T>; ++lane) sums[channel] += sum[lane];
            }
          } else {
            for_each_vector<T>(0, period, [&](int64_t i, auto count) {
              const auto value = element(item, row * period + i, count, load(&pattern[i], count));
              for (int lane = 0; kSum && lane < kLanes<T>; ++lane) sums[i + lane] += value[lane];
            });
          }
        }
      });
  if (!kSum) return;
  const int64_t inner = planes ? 1 : layout.inner;
  for (int64_t item = 0; item < layout.items; ++item) {
    for (int64_t channel = 0; channel < layout.channels; ++channel) {
      Total<C> sum = 0;
      for (int64_t block = 0; block < blocks; ++block) {
        for (int64_t i = 0; i < inner; ++i) {
          sum += partials[(item * blocks + block) * width + channel * inner + i];
        }
      }
      dbias->as<C>()[item][channel] = static_cast<C>(sum);
    }
  }
}

}  // namespace

void run(const BiasAdd& problem) {
  dispatch_forward(problem, [&](auto tag, auto activation) {
    using T = TypeOf<decltype(tag)>;
    constexpr Activation kActivation = activation;
    const auto x = problem.x.as<T>();
    const auto out = problem.out.as<T>();
    traverse<T, false>(problem.layout, &problem.bias, nullptr,
                       [=](int64_t item, int64_t i, auto count, Vec<T> bias) {
                         const auto z = load(x[item] + i, count) + bias;
                         store(out[item] + i, activate<kActivation>(z), count);
                         return Vec<T>{};
                       });
  });
}

void run(const BiasAddGrad& problem) {
  dispatch(BiasAddTypes{}, problem.dout.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const auto dout = problem.dout.as<T>();
    traverse<T, true>(
        problem.layout, nullptr, &problem.dbias,
        [=](int64_t item, int64_t i, auto count, Vec<T>) { return load(dout[item] + i, count); });
  });
}

void run(const BiasActivationGrad& problem) {
  dispatch_activation(problem.x.type, problem.activation, [&](auto tag, auto activation) {
    using T = TypeOf<decltype(tag)>;
    constexpr Activation kActivation = activation;
    const auto x = problem.x.as<T>();
    const auto dout = problem.dout.as<T>();
    const auto dx = problem.dx.as<T>();
    traverse<T, true>(problem.layout, &problem.bias, &problem.dbias,
                      [=, order = problem.order](int64_t item, int64_t i, auto count, Vec<T> bias) {
                        const auto gradient = activation_gradient<kActivation>(
                            load(dout[item] + i, count), load(x[item] + i, count) + bias, order);
                        store(dx[item] + i, gradient, count);
                        return gradient;
                      });
  });
}

}  // namespace ms_ops::MS_OPS_ISA
