// Attention a tile of scores at a time, as in FlashAttention (Dao et al., 2022). The backward pass
// works each tile out again. Sums over tiles are in float64, so they do not drift with the length.

#include "attention/cpu/head.h"
#include "blocks/rows/online_softmax.h"
#include "common/cpu/float_mode.h"

namespace ms_ops::attention::MS_OPS_ISA {
namespace {

/// A tile's scores stay in the L2 cache.
constexpr int64_t kKeysInTile = 256;

/// More queries share the packing of a tile's keys. Fewer waste less along a causal mask's
/// diagonal.
Partition query_blocks(const Problem& problem) {
  return {max<int64_t>(problem.queries.length, 1), problem.is_causal ? 72 : 144, kTileRows};
}

Partition key_blocks(const Problem& problem) {
  return {max<int64_t>(problem.keys.length, 1), kKeysInTile, 16};
}

/// Rows of sums over tiles.
template <class T>
class Totals {
 public:
  Totals(int64_t rows, int64_t width) : width_(width), sums_(rows * width) {}

  void clear(int64_t rows) { std::fill_n(sums_.data(), rows * width_, 0); }
  /// Multiplies a row by `kept` first.
  void add(int64_t row, const T* terms, double kept = 1) {
    double* sums = &sums_[row * width_];
    for_each_vector<double>(0, width_, [&](int64_t i, auto lanes) {
      const auto wide = __builtin_convertvector(load_raw<Narrow>(terms + i, lanes), Vec<double>);
      store(sums + i, load(sums + i, lanes) * kept + wide, lanes);
    });
  }
  void add_rows(Range rows, const T* terms) {
    for (int64_t i = 0; i < rows.size; ++i) add(rows.begin + i, terms + i * width_);
  }
  void write(int64_t row, T* to, double factor = 1) const {
    for_each_vector<double>(0, width_, [&](int64_t i, auto lanes) {
      store_raw(to + i,
                __builtin_convertvector(load(&sums_[row * width_ + i], lanes) * factor, Narrow),
                lanes);
    });
  }

 private:
  using Narrow = VecN<T, kLanes<double>>;
  int64_t width_;
  Buffer<double> sums_;
};

/// A task is a block of one head's queries.
template <class T>
class Forward {
 public:
  explicit Forward(const Attention& problem) : problem_(problem) {}

  MS_OPS_FLATTEN void operator()(const Head<T>& head, Range queries) {
    const FlushSubnormals flush;
    std::fill_n(states_.data(), queries.size, OnlineSoftmax<T>{});
    totals_.clear(queries.size);
    for (int64_t block = 0; problem_.keys.length > 0 && block < keys_.parts; ++block) {
      const Range keys = head.visible(queries, keys_[block]);
      if (keys.size > 0) add_tile(head, queries, keys);
    }
    const Heads layout = problem_.queries.with_width(width_);
    T* out =
        problem_.out.as<T>()[head.item] + layout.offset(head.sample, head.number, queries.begin);
    T* statistics = problem_.statistics.as<T>()[head.item] +
                    2 * (head.matrix() * layout.length + queries.begin);
    for (int64_t i = 0; i < queries.size; ++i) {
      totals_.write(i, out + i * layout.row_stride(), states_[i].inverse_sum());
      statistics[2 * i] = states_[i].shift();
      statistics[2 * i + 1] = states_[i].inverse_sum();
    }
  }

 private:
  void add_tile(const Head<T>& head, Range queries, Range keys) {
    T* const tile = tile_.data();
    head.scores(multiply_, queries, keys, tile, keys_.step, [&](int64_t i, const Row<T>& row) {
      kept_[i] = states_[i].admit(row.largest([&](auto at) { return row.read(tile, at); }));
      const T shift = states_[i].shift();
      states_[i].sum += row.sum([&](auto at) {
        const auto power = exp_minus(shift - row.read(tile, at));
        row.write(tile, at, power);
        return power;
      });
    });
    const MatrixView<T> values = head.by_key(problem_.value, width_).from(keys.begin, 0);
    multiply_(queries.size, width_, keys.size, {tile, keys_.step}, transposed(values),
              mixed_.data(), width_);
    for (int64_t i = 0; i < queries.size; ++i) totals_.add(i, &mixed_[i * width_], kept_[i]);
  }

  const Attention& problem_;
  Partition keys_ = key_blocks(problem_);
  int64_t rows_ = query_blocks(problem_).step, width_ = problem_.value_width;
  Products<T> multiply_{max(problem_.keys.width, kKeysInTile)};
  Buffer<T> tile_{rows_ * keys_.step}, mixed_{rows_ * width_};
  Buffer<OnlineSoftmax<T>> states_{rows_};
  Buffer<double> kept_{rows_};
  Totals<T> totals_{rows_, width_};
};

/// A task is one key head, with the query heads that share it. No two tasks add to one gradient.
template <class T>
class Backward {
 public:
  explicit Backward(const AttentionGrad& problem) : problem_(problem) {}

  MS_OPS_FLATTEN void operator()(int64_t task) {
    const FlushSubnormals flush;
    const int64_t group = problem_.group(), length = problem_.queries.length;
    const int64_t key_head = task % problem_.keys.count,
                  sample = task / problem_.keys.count % problem_.samples;
    const int64_t item = task / problem_.keys.count / problem_.samples;
    dquery_.clear(group * length);
    for (int64_t member = 0; member < group; ++member)
      find_means({problem_, task * group + member}, member);
    for (int64_t block = 0; problem_.keys.length > 0 && block < keys_.parts; ++block) {
      const Range all = keys_[block];
      dkey_.clear(all.size);
      dvalue_.clear(all.size);
      for (int64_t piece = 0; length > 0 && piece < group * queries_.parts; ++piece) {
        const int64_t member = piece / queries_.parts;
        const Head<T> head(problem_, task * group + member);
        const Range queries = queries_[piece % queries_.parts], keys = head.visible(queries, all);
        if (keys.size > 0) add_tile(head, member * length, queries, keys);
      }
      const Heads keys = problem_.keys, values = keys.with_width(value_width_);
      for (int64_t i = 0; i < all.size; ++i) {
        dkey_.write(i, problem_.dkey.as<T>()[item] + keys.offset(sample, key_head, all.begin + i));
        dvalue_.write(
            i, problem_.dvalue.as<T>()[item] + values.offset(sample, key_head, all.begin + i));
      }
    }
    for (int64_t row = 0; row < group * length; ++row) {
      const int64_t offset =
          problem_.queries.offset(sample, key_head * group + row / length, row % length);
      dquery_.write(row, problem_.out.as<T>()[item] + offset);
    }
  }

 private:
  /// Softmax's gradient takes from each weight's gradient their mean under the weights, which is
  /// dout . result.
  void find_means(const Head<T>& head, int64_t member) {
    const MatrixView<T> result = head.by_query(problem_.result, value_width_);
    const T* dout = head.by_query(problem_.dout, value_width_).data;
    for (int64_t i = 0; i < problem_.queries.length; ++i) {
      const Row<T> row{i, i * result.row_stride, value_width_};
      means_[member * problem_.queries.length + i] =
          row.sum([&](auto at) { return row.read(result.data, at) * row.read(dout, at); });
    }
  }

  /// `first_row` is the head's among those of the group.
  void add_tile(const Head<T>& head, int64_t first_row, Range queries, Range keys) {
    const MatrixView<T> query = head.by_query(problem_.query, width_).from(queries.begin, 0);
    const MatrixView<T> dout = head.by_query(problem_.dout, value_width_).from(queries.begin, 0);
    const MatrixView<T> key = head.by_key(problem_.key, width_).from(keys.begin, 0);
    const MatrixView<T> value = head.by_key(problem_.value, value_width_).from(keys.begin, 0);
    const T* statistics = problem_.statistics.as<T>()[head.item] +
                          2 * (head.matrix() * problem_.queries.length + queries.begin);
    T *const weights = weights_.data(), *const dscores = dscores_.data(),
             *const terms = terms_.data();
    const int64_t stride = keys_.step;
    multiply_(queries.size, keys.size, value_width_, dout, value, dscores, stride);
    head.scores(multiply_, queries, keys, weights, stride, [&](int64_t i, const Row<T>& row) {
      const T shift = statistics[2 * i], inverse_sum = statistics[2 * i + 1];
      const T mean = means_[first_row + queries.begin + i];
      row.for_each([&](auto at) {
        const auto weight = exp_minus(shift - row.read(weights, at)) * inverse_sum;
        row.write(weights, at, weight);
        row.write(dscores, at, weight * (row.read(dscores, at) - mean));
      });
    });
    const T scale = problem_.scale_for(head.item, width_);
    multiply_(keys.size, value_width_, queries.size, {weights, 1, stride}, transposed(dout), terms,
              value_width_);
    dvalue_.add_rows({0, keys.size}, terms);
    multiply_(keys.size, width_, queries.size, {dscores, 1, stride}, transposed(query), terms,
              width_, scale);
    dkey_.add_rows({0, keys.size}, terms);
    multiply_(queries.size, width_, keys.size, {dscores, stride}, transposed(key), terms, width_,
              scale);
    dquery_.add_rows({first_row + queries.begin, queries.size}, terms);
  }

  const AttentionGrad& problem_;
  Partition queries_ = query_blocks(problem_), keys_ = key_blocks(problem_);
  int64_t width_ = problem_.keys.width, value_width_ = problem_.value_width;
  int64_t group_rows_ = problem_.group() * problem_.queries.length;
  Products<T> multiply_{max(max(width_, value_width_), kKeysInTile)};
  Buffer<T> weights_{queries_.step * keys_.step}, dscores_{queries_.step * keys_.step};
  Buffer<T> terms_{max(queries_.step, keys_.step) * max(width_, value_width_)}, means_{group_rows_};
  Totals<T> dquery_{group_rows_, width_}, dkey_{keys_.step, width_},
      dvalue_{keys_.step, value_width_};
};

}  // namespace

void run(const Attention& problem) {
  if (problem.queries.length == 0) return;
  const Partition blocks = query_blocks(problem);
  const int64_t heads = problem.vmap_items * problem.samples * problem.queries.count;
  dispatch(ComputeTypes{}, problem.query.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    parallel_for(
        heads * blocks.parts, cost_of_products(problem, 2), [&] { return Forward<T>(problem); },
        [&](int64_t task, Forward<T>& attend) {
          attend({problem, task / blocks.parts}, blocks[task % blocks.parts]);
        });
  });
}

void run(const AttentionGrad& problem) {
  dispatch(ComputeTypes{}, problem.query.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    parallel_for(
        problem.vmap_items * problem.samples * problem.keys.count, cost_of_products(problem, 5),
        [&] { return Backward<T>(problem); }, [&](int64_t task, Backward<T>& work) { work(task); });
  });
}

}  // namespace ms_ops::attention::MS_OPS_ISA
