// MindSpore's kernels for activations, losses and optimisers.
#pragma once

#include "builtins/support.h"

using namespace virtual_gpu;

template <class T>
cudaError CalReLUGrad(int count, T* dy, T* y, T* out, Stream stream) {
  enter(stream, dy, y, out);
  return generate(out, count, [&](size_t i) { return Real(y[i]) > 0 ? dy[i] : T(0); });
}

template <class T>
cudaError Gelu(size_t count, const T* in, T* out, Stream stream, unsigned) {
  enter(stream, in, out);
  return generate(out, count, [&](size_t i) {
    const Real x = in[i];
    return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  });
}

/// The softmax at element `index` of an array (outer, length, inner).
template <class T>
Real softmax_at(const T* logits, size_t index, size_t length, size_t inner) {
  const T* first = logits + index / inner / length * length * inner + index % inner;
  Real sum = 0;
  for (size_t i = 0; i < length; ++i) sum += std::exp(Real(first[i * inner]) - logits[index]);
  return 1 / sum;
}

template <class T, bool kLog>
cudaError Softmax(T* in, T* out, size_t length, size_t outer, size_t inner, size_t, Stream stream) {
  enter(stream, in, out);
  return generate(out, outer * length * inner, [&](size_t i) {
    const Real share = softmax_at(in, i, length, inner);
    return kLog ? std::log(share) : share;
  });
}

template <class T, class I>
cudaError CrossEntropyWithSparse(const T* shares, const I* labels, size_t batch, size_t classes,
                                 T* loss, Stream stream) {
  enter(stream, shares, labels, loss);
  Real sum = 0;
  for (size_t i = 0; i < batch; ++i) sum -= std::log(Real(shares[i * classes + labels[i]]));
  return answer(loss, sum / batch);
}

template <class T, class I>
cudaError CrossEntropyGradWithSparse(const T* shares, const I* labels, size_t batch, size_t classes,
                                     T* out, Stream stream) {
  enter(stream, shares, labels, out);
  return generate(out, batch * classes, [&](size_t i) {
    return (Real(shares[i]) - (size_t(labels[i / classes]) == i % classes)) / batch;
  });
}

template <class T, class S, class G>
cudaError MomentumUpdateVariable(size_t count, T* weight, T* velocity, const S* rate,
                                 const G* gradient, const S* momentum, bool nesterov,
                                 Stream stream) {
  enter(stream, weight, velocity, rate, gradient, momentum);
  return generate(weight, count, [&](size_t i) {
    const auto accumulated = [&] { return Real(*momentum) * velocity[i] + gradient[i]; };
    velocity[i] = accumulated();
    return weight[i] - (nesterov ? accumulated() : Real(velocity[i])) * *rate;
  });
}

template <class T>
cudaError SGD(int count, T dampening, T decay, bool nesterov, const T* rate, const T* momentum,
              const T* gradient, T* weight, T* velocity, T* is_first_step, Stream stream) {
  enter(stream, rate, momentum, gradient, weight, velocity, is_first_step);
  return generate(weight, count, [&](size_t i) {
    Real step = gradient[i] + Real(decay) * weight[i];
    if (*momentum > 0) {
      velocity[i] = is_first_step[i] > 0 ? step : velocity[i] * *momentum + (1 - dampening) * step;
      is_first_step[i] = 0;
      step = nesterov ? step + velocity[i] * *momentum : Real(velocity[i]);
    }
    return weight[i] - *rate * step;
  });
}

template <class T>
cudaError ApplyAdam(size_t count, long, const T* gradient, const T* beta1_power,
                    const T* beta2_power, const T* rate, const T* beta1, const T* beta2,
                    const T* epsilon, T* weight, T* mean, T* mean_square, bool, Stream stream) {
  enter(stream, gradient, beta1_power, beta2_power, rate, beta1, beta2, epsilon, weight, mean,
        mean_square);
  const Real scale = *rate * std::sqrt(1 - Real(*beta2_power)) / (1 - *beta1_power);
  return generate(weight, count, [&](size_t i) {
    mean[i] = mean[i] + (gradient[i] - mean[i]) * (1 - *beta1);
    mean_square[i] = mean_square[i] + (gradient[i] * gradient[i] - mean_square[i]) * (1 - *beta2);
    return weight[i] - scale * mean[i] / (std::sqrt(Real(mean_square[i])) + *epsilon);
  });
}
