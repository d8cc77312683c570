// Pairs each pass with the traversal that suits the layout.

#include <algorithm>

#include "bias_add/cpu/planes.h"
#include "bias_add/cpu/rows.h"

namespace ms_ops::bias_add::MS_OPS_ISA {
namespace {

enum class Traversal { kRows, kPlanes };

/// Short planes use the `rows` traversal, where plane boundaries cost nothing. But setting up a
/// column of a tile costs about as much as two more rows, and a boundary is cheap where no sum ends
/// at it. So a small batch and the forward pass switch to `planes` at a shorter plane length.
Traversal choose_traversal(const BiasLayout& layout, int lanes, bool sums_by_channel) {
  constexpr int64_t kLongPlane = 256, kShortestPlane = 32, kSmallBatch = 8;
  const int64_t long_plane =
      sums_by_channel && layout.outer >= kSmallBatch ? kLongPlane : kShortestPlane;
  return choose_path(layout.inner >= long_plane ? Traversal::kPlanes : Traversal::kRows,
                     {{"rows"}, {"planes", layout.inner >= lanes}});
}

template <class Pass, class Problem>
void traverse(const Problem& problem, const Output& dbias = {}) {
  const BiasLayout& layout = problem.layout;
  auto* sums = dbias.as<Compute<typename Pass::Element>>().data;
  if (layout.item_size() == 0) {
    if constexpr (Pass::kSumsByChannel) std::fill_n(sums, layout.vmap_items * layout.channels, 0);
    return;
  }
  const Traversal traversal =
      choose_traversal(layout, kLanes<typename Pass::Element>, Pass::kSumsByChannel);
  const auto run_pass = [&](bool bypass_cache) {
    traversal == Traversal::kPlanes ? traverse_planes<Pass>(problem, sums, bypass_cache)
                                    : traverse_rows<Pass>(problem, sums, bypass_cache);
  };
  Pass::kWritesElements ? choose_stores(Pass::bytes(layout), run_pass) : run_pass(false);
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

}  // namespace ms_ops::bias_add::MS_OPS_ISA
