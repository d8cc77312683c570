// Which of a call's inputs belong to which argument of its signature.
#pragma once

#include <string_view>

#include "common/abi/signature.h"
#include "common/core/dtype.h"

namespace ms_ops {

class Header;

class Binding {
 public:
  /// Throws a ValueError unless the signature takes that many inputs. MindSpore's type inference
  /// has no header. Without one, a `given_if` argument and all later ones count as absent.
  Binding(const Signature& signature, int64_t inputs, const Header* header);

  /// How many tensors the argument has.
  int count(std::string_view name) const { return counts_[find(name)]; }
  bool has(std::string_view name) const { return count(name) > 0; }
  /// The number, among all the inputs, of the argument's tensor or of a member of its list.
  int index(std::string_view name, int member = 0) const;
  int outputs() const;

 private:
  int find(std::string_view name) const;

  const Signature& signature_;
  int counts_[Signature::kMaxArguments] = {};
};

/// What a type rule is given.
class InputTypes : public Binding {
 public:
  InputTypes(const Binding& binding, Types types) : Binding(binding), types_(std::move(types)) {}

  DType operator[](int input) const { return types_.at(input); }
  DType operator[](std::string_view name) const { return types_.at(index(name)); }
  /// The types of all the argument's tensors.
  Types of(std::string_view name) const;
  /// Throws a TypeError unless each of the argument's tensors, if it has any, is among `allowed`.
  template <class Allowed = Types>
  void require(const char* name, const Allowed& allowed) const {
    for (DType type : of(name)) require_type(name, type, allowed);
  }

 private:
  Types types_;
};

}  // namespace ms_ops
