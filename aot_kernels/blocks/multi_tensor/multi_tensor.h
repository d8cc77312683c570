// An element-wise update of lists of tensors, such as a model's averages and values, in one call.
#pragma once

#include <unordered_set>
#include <vector>

#include "common/core/dtype.h"

namespace ms_ops {

/// The tensors at one place of kLists lists. They have one size.
template <int kLists>
struct TensorGroup {
  void* data[kLists];
  int64_t size;
  DType types[kLists];
};

/// The groups of one stage may be updated together. A new stage starts where a group shares a
/// written tensor with an earlier one, so the result is that of updating the groups in their order.
template <int kLists>
class Stages {
 public:
  using Stage = std::vector<TensorGroup<kLists>>;

  /// Bit i of `written_lists` is set if the kernel writes list i.
  explicit Stages(unsigned written_lists) : written_lists_(written_lists) {}

  void add(const TensorGroup<kLists>& group) {
    if (group.size == 0) return;
    bool must_wait = stages_.empty();
    for (int list = 0; list < kLists; ++list) {
      must_wait |=
          written_.count(group.data[list]) || (writes(list) && read_.count(group.data[list]));
    }
    if (must_wait) {
      stages_.emplace_back();
      written_.clear();
      read_.clear();
    }
    for (int list = 0; list < kLists; ++list)
      (writes(list) ? written_ : read_).insert(group.data[list]);
    stages_.back().push_back(group);
  }

  bool writes(int list) const { return written_lists_ >> list & 1; }
  auto begin() const { return stages_.begin(); }
  auto end() const { return stages_.end(); }

 private:
  unsigned written_lists_;
  std::vector<Stage> stages_;
  /// By the last stage.
  std::unordered_set<const void*> written_, read_;
};

}  // namespace ms_ops
