// cross_entropy's kernels, with their math for both devices.
//
// A sample's loss is the sum over its classes of share * -log p. A share is the class's weight
// times its smoothed target. No array of the logits' size is made but their gradient.
#pragma once

#include "blocks/rows/exponentials.h"
#include "common/abi/call.h"

namespace ms_ops::cross_entropy {

/// A mean is over the samples that are not ignored, whatever their weights.
enum class Reduction { kNone, kMean, kSum };

/// What the input holds. On log p itself the loss is linear, which gives the higher derivatives.
/// With kNothing, every -log p is 1, so that the loss is the sum of the shares.
enum class Holds { kLogits, kLogs, kNothing };

inline constexpr Option kOptions[] = {
    Option::choice("reduction", "none mean sum"),
    Option::choice("holds", "logits logs nothing"),
    Option::flag("has_probabilities"),
};
inline constexpr Argument kSmoothing = Argument::number("label_smoothing"),
                          kIgnored = Argument::number("ignore_index"),
                          kWeight = Argument::optional("weight");

/// The classes of one vmap item's samples.
struct Labels {
  static constexpr int64_t kIsIgnored = -1, kOutOfRange = -2;

  /// One of the two, or neither if the target holds probabilities.
  const int32_t* narrow;
  const int64_t* wide;
  int64_t ignored, classes;

  MS_OPS_INLINE int64_t as_given(int64_t sample) const {
    return wide ? wide[sample] : narrow[sample];
  }
  /// Calls `body(class_of)` with a function that knows the labels' type, and so has no branch to
  /// keep a loop from being vectorised.
  template <class Body>
  MS_OPS_INLINE auto with_lookup(Body body) const {
    if (wide) return body([this](int64_t sample) { return class_for(wide[sample]); });
    if (narrow) return body([this](int64_t sample) { return class_for(narrow[sample]); });
    return body([](int64_t) { return int64_t{0}; });
  }
  MS_OPS_INLINE int64_t class_of(int64_t sample) const {
    return with_lookup([&](auto lookup) { return lookup(sample); });
  }

 private:
  MS_OPS_INLINE int64_t class_for(int64_t found) const {
    const int64_t checked =
        static_cast<uint64_t>(found) < static_cast<uint64_t>(classes) ? found : kOutOfRange;
    return found == ignored ? kIsIgnored : checked;
  }
};

template <class Element>
MS_OPS_INLINE const Element* item_of(const Input& operand, int64_t item) {
  return static_cast<const Element*>(operand.data) + operand.map(item) * operand.item_size;
}

/// The loss has the compute type.
struct CrossEntropy {
  static constexpr auto kSignature =
      Signature("cross_entropy", {"input", "target", kSmoothing, kIgnored, kWeight}, 1)
          .with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit CrossEntropy(const Call& call);

  MS_OPS_INLINE Labels labels(int64_t item) const {
    return {target.type == DType::kInt32 ? item_of<int32_t>(target, item) : nullptr,
            target.type == DType::kInt64 ? item_of<int64_t>(target, item) : nullptr,
            static_cast<int64_t>(clamp(*ignore_index[item], -0x1p63, 0x1.fffffffffffffp62)),
            samples.length};
  }

  Slices samples;
  Reduction reduction;
  Holds holds;
  bool has_probabilities;
  int64_t vmap_items;
  Input x, target, weight;
  Items<const double> smoothing, ignore_index;
  Output out;
};

struct CrossEntropyGrad : CrossEntropy {
  static constexpr auto kSignature =
      Signature("cross_entropy", {"input", "target", kSmoothing, kIgnored, "dout", kWeight}, 1)
          .with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit CrossEntropyGrad(const Call& call) : CrossEntropy(call), dout(call.input("dout")) {}

  Input dout;
};

/// The shares of the classes of a walker's samples.
template <class T, class Walker>
class Shares {
  using C = Compute<T>;
  using V = typename Walker::V;
  /// As wide as C, so that a vector of them can select among a vector of C.
  using Index = std::conditional_t<sizeof(C) == 4, int32_t, int64_t>;

 public:
  MS_OPS_INLINE Shares(const CrossEntropy& problem, int64_t item, const Walker& sample)
      : sample_(sample), classes_(problem.labels(item).with_lookup([&](auto class_of) {
          return sample.gather([&](int64_t number) { return Index(class_of(number)); });
        })),
        probabilities_(problem.has_probabilities ? item_of<T>(problem.target, item) : nullptr),
        weight_(problem.weight.data ? item_of<C>(problem.weight, item) : nullptr),
        kept_(1 - *problem.smoothing[item]), spread_(*problem.smoothing[item] / sample.length) {}

  template <class At>
  MS_OPS_INLINE V operator()(At at) const {
    const V share = probabilities_ ? sample_.read(probabilities_, at) * kept_ + spread_
                    : sample_.positions(at) == classes_ ? splat<V>(kept_ + spread_)
                                                        : splat<V>(spread_);
    if (!weight_) return share;
    // The gradient by the probabilities passes logs in their place, which may be -inf.
    const V weight = sample_.read_along(weight_, at);
    return weight == 0 ? weight : share * weight;
  }

  /// Whether a sample's own class has a share of 1, and the others none.
  MS_OPS_INLINE bool is_one_hot() const { return !probabilities_ && !weight_ && spread_ == 0; }
  template <class At>
  MS_OPS_INLINE V only_own(At at, V value) const {
    return sample_.positions(at) == classes_ ? value : V{};
  }

  /// 0 for a sample that is ignored, and NaN for one whose class is out of range.
  template <class Value>
  MS_OPS_INLINE Value checked(Value value) const {
    return classes_ >= 0                           ? value
           : classes_ == Index{Labels::kIsIgnored} ? Value{}
                                                   : splat<Value>(NAN);
  }

 private:
  const Walker& sample_;
  decltype(std::declval<Walker>().gather(std::declval<Index (*)(int64_t)>())) classes_;
  const T* probabilities_;
  const C* weight_;
  C kept_, spread_;
};

/// Writes each sample's loss into an array (vmap items, samples).
template <class T>
struct Losses {
  CrossEntropy problem;
  Compute<T>* losses;
  Items<const T> inputs = problem.x.as<T>();

  template <class Walker>
  MS_OPS_INLINE void operator()(int64_t item, const Walker& sample) const {
    using V = typename Walker::V;
    const Shares<T, Walker> shares(problem, item, sample);
    // A class with no share adds nothing, even if its logit is -inf.
    const auto times = [](V share, V surprise) { return share == 0 ? share : share * surprise; };
    const T* x = inputs[item];
    typename Walker::Value loss;
    if (problem.holds == Holds::kLogits && shares.is_one_hot()) {
      const Exponentials powers(sample, x);
      const auto sums = sample.template sums<2>([&](auto at) MS_OPS_LAMBDA {
        return several(powers.compute_once(at), shares.only_own(at, powers.gap(at)));
      });
      loss = sums.of[1] + logarithm(sums.of[0]);
    } else if (problem.holds == Holds::kLogits) {
      const Exponentials powers(sample, x);
      const auto sums = sample.template sums<3>([&](auto at) MS_OPS_LAMBDA {
        const V share = shares(at);
        return several(powers.compute_once(at), share, times(share, powers.gap(at)));
      });
      loss = sums.of[2] + sums.of[1] * logarithm(sums.of[0]);
    } else {
      loss = sample.sum([&](auto at) MS_OPS_LAMBDA {
        return problem.holds == Holds::kLogs ? times(shares(at), -sample.read(x, at)) : shares(at);
      });
    }
    Compute<T>* out = losses + item * problem.samples.count();
    sample.scatter(shares.checked(loss),
                   [&](int64_t number, Compute<T> own) { out[number] = own; });
  }
};

template <class T>
struct Gradients {
  CrossEntropyGrad problem;
  /// By vmap item, what the sum of the losses was divided by.
  const double* divisors;
  Items<const T> inputs = problem.x.as<T>();
  Items<const Compute<T>> dout = problem.dout.as<Compute<T>>();
  Items<T> outputs = problem.out.as<T>();

  template <class Walker>
  MS_OPS_INLINE void operator()(int64_t item, const Walker& sample) const {
    const Shares<T, Walker> shares(problem, item, sample);
    const Compute<T>* dy = dout[item];
    const auto dloss = problem.reduction == Reduction::kNone
                           ? sample.gather([&](int64_t number) { return dy[number]; })
                           : splat<typename Walker::Value>(Compute<T>(*dy / divisors[item]));
    T* dx = outputs[item];
    const auto write = [&](auto at, typename Walker::V slope) {
      sample.write(dx, at, shares.checked(slope * dloss));
    };
    if (problem.holds != Holds::kLogits) {
      return sample.for_each([&](auto at) MS_OPS_LAMBDA { write(at, -shares(at)); });
    }
    const Exponentials powers(sample, inputs[item]);
    const auto sums = sample.template sums<2>([&](auto at) MS_OPS_LAMBDA {
      sample.prefetch_next(dx, at);
      return several(powers.compute(at), shares(at));
    });
    const auto factor = sums.of[1] / sums.of[0];
    sample.for_each([&](auto at)
                        MS_OPS_LAMBDA { write(at, powers.recall(at) * factor - shares(at)); });
  }
};

}  // namespace ms_ops::cross_entropy
