#include "blocks/rows/cuda/walker.cuh"
#include "softmax/softmax.h"

namespace ms_ops::softmax::cuda {

void run(const Softmax& problem, Stream& stream) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_slice<Compute<T>>(stream, problem.vmap_items, problem.slices,
                               InPasses<Forward<T>>{problem});
  });
}

void run(const SoftmaxGrad& problem, Stream& stream) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_slice<Compute<T>>(stream, problem.vmap_items, problem.slices,
                               InPasses<Backward<T>>{problem});
  });
}

}  // namespace ms_ops::softmax::cuda
