// Pairs each pass with the traversal that suits the layout.

#include <algorithm>

#include "bias_add/cpu_planes.h"
#include "bias_add/cpu_rows.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

/// Short planes go by rows, where their boundaries cost nothing, but each column of a tile costs
/// about as much as two more rows.
bool goes_by_planes(const BiasLayout& layout) {
  return layout.inner >= 256 || (layout.inner >= 32 && layout.outer < 8);
}

template <class Pass, class Problem>
void traverse(const Problem& problem, const Output& dbias = {}) {
  const BiasLayout& layout = problem.layout;
  auto* sums = dbias.as<Compute<typename Pass::Element>>().data;
  if (layout.item_size() == 0) {
    if constexpr (Pass::kSums) std::fill_n(sums, layout.items * layout.channels, 0);
  } else if (goes_by_planes(layout)) {
    traverse_planes<Pass>(problem, sums);
  } else {
    traverse_rows<Pass>(problem, sums);
  }
}

}  // namespace

void run(const BiasAdd& problem) {
  dispatch_forward(problem, [&](auto tag, auto activation) {
    traverse<Forward<TypeOf<decltype(tag)>, decltype(activation)::value>>(problem);
  });
}

void run(const BiasAddGrad& problem) {
  dispatch_addable(problem.dout.type, [&](auto tag) {
    traverse<PlainBackward<TypeOf<decltype(tag)>>>(problem, problem.dbias);
  });
}

void run(const BiasActivationGrad& problem) {
  dispatch_activation(problem.x.type, problem.activation, [&](auto tag, auto activation) {
    using Pass = ActivationBackward<TypeOf<decltype(tag)>, decltype(activation)::value>;
    traverse<Pass>(problem, problem.dbias);
  });
}

}  // namespace ms_ops::MS_OPS_ISA
