#include "common/abi/binding.h"

#include <numeric>

#include "common/abi/header.h"

namespace ms_ops {

Binding::Binding(const Signature& signature, int64_t inputs, const Header* header)
    : signature_(signature) {
  const auto& arguments = signature.arguments;
  int fewest = 0, most = 0, lists = 0;
  for (int i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    if (argument.condition && !header) {
      require(inputs >= fewest, "the kernel takes at least ", fewest, " tensors, got ", inputs);
      return;
    }
    counts_[i] = argument.condition ? header->option(argument.condition) == argument.condition_value
                                    : argument.fewest;
    fewest += counts_[i];
    most += argument.condition ? counts_[i] : argument.most;
    lists += argument.is_list();
  }
  require(fewest <= inputs && inputs <= most, "the kernel takes ", fewest, " to ", most,
          " tensors, got ", inputs);

  // The inputs that are left go to the optional arguments in turn, or evenly to the lists.
  auto left = static_cast<int>(inputs - fewest);
  require(lists == 0 || left % lists == 0, "the lists of tensors must have one length");
  const int for_each_list = lists == 0 ? 0 : left / lists;
  left -= for_each_list * lists;
  for (int i = 0; i < arguments.size(); ++i) {
    if (arguments[i].is_list()) {
      counts_[i] += for_each_list;
    } else if (left > 0 && counts_[i] == 0 && !arguments[i].condition) {
      counts_[i] = 1;
      --left;
    }
  }
}

int Binding::find(std::string_view name) const {
  for (int i = 0; i < signature_.arguments.size(); ++i) {
    if (name == signature_.arguments[i].name) return i;
  }
  throw std::logic_error(concatenate("the signature has no argument ", name));
}

int Binding::index(std::string_view name, int member) const {
  const int position = find(name);
  require<std::logic_error>(member < counts_[position], "the call lacks ", name);
  return std::accumulate(counts_, counts_ + position, member);
}

int Binding::outputs() const {
  const char* list = signature_.list_with_outputs;
  return signature_.outputs + (list ? count(list) - 1 : 0);
}

Types InputTypes::of(std::string_view name) const {
  if (!has(name)) return {};
  const auto first = types_.begin() + index(name);
  return {first, first + count(name)};
}

}  // namespace ms_ops
