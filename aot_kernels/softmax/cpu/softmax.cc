#include "softmax/softmax.h"

#include "blocks/rows/cpu/for_each_slice.h"

namespace ms_ops::softmax::MS_OPS_ISA {

void run(const Softmax& problem) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const Forward<T> work{problem};
    for_each_slice<T>(problem.vmap_items, problem.slices, {work.inputs, {}, work.outputs}, work);
  });
}

void run(const SoftmaxGrad& problem) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const Backward<T> work{problem};
    for_each_slice<T>(problem.vmap_items, problem.slices, {work.inputs, work.dout, work.outputs},
                      work);
  });
}

}  // namespace ms_ops::softmax::MS_OPS_ISA
