#include "adamw/adamw.h"

#include "blocks/multi_tensor/cpu/chunks.h"
#include "common/cpu/streaming.h"

namespace ms_ops::adamw::MS_OPS_ISA {
namespace {

/// G is the gradient's type. Arguments are copies, which the stores cannot be thought to change.
template <class T, class G>
void update(const Group group, int64_t begin, int64_t count, const Coefficients<Compute<T>> step,
            bool keeps_largest) {
  for_each_vector<T>(begin, begin + count, [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
    const auto fetch = [&](const auto* from) MS_OPS_LAMBDA {
      prefetch(from + i, kPrefetchBytes / 4);
      return load(from + i, lanes);
    };
    step.update(
        keeps_largest,
        [&](List list) MS_OPS_LAMBDA {
          return list == kGradients ? fetch(static_cast<const G*>(group.data[list]))
                                    : fetch(static_cast<const T*>(group.data[list]));
        },
        [&](List list, Vec<T> values)
            MS_OPS_LAMBDA { store(static_cast<T*>(group.data[list]) + i, values, lanes); });
  });
}

}  // namespace

void run(const AdamW& problem) {
  const Coefficients<double> step = problem.settings.coefficients();
  for_each_chunk(problem.stages, [&](const Group& group, int64_t begin, int64_t count) {
    dispatch(FloatTypes{}, group.types[kParameters], [&](auto tag) {
      using T = TypeOf<decltype(tag)>;
      const auto function =
          group.types[kGradients] == kTypeOf<T> ? update<T, T> : update<T, Compute<T>>;
      function(group, begin, count, step.as<Compute<T>>(), problem.keeps_largest);
    });
  });
}

void run(const AmsGradW& problem) { run(static_cast<const AdamW&>(problem)); }

}  // namespace ms_ops::adamw::MS_OPS_ISA
