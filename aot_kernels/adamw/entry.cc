#include "common/entry.h"

#include "adamw/adamw.h"

namespace ms_ops::adamw {
namespace {

constexpr const char* kListNames[] = {"params", "gradients", "means", "squares", "largest_squares"};
constexpr const char* kSettingNames[] = {"lr",    "weight_decay", "beta1",
                                         "beta2", "eps",          "earlier_steps"};

int list_count(bool is_amsgrad) { return is_amsgrad ? kLists : kLargestSquares; }

}  // namespace

Types AdamW::check_types(const InputTypes& inputs, bool is_amsgrad) {
  inputs.require("params", FloatTypes{});
  const Types parameters = inputs.of("params");
  for (int list = kGradients; list < list_count(is_amsgrad); ++list) {
    const Types types = inputs.of(kListNames[list]);
    for (size_t i = 0; i < types.size(); ++i) {
      const bool may_be_wide = list == kGradients && types[i] == compute_type(parameters[i]);
      require<TypeError>(types[i] == parameters[i] || may_be_wide, kListNames[list], "[", i,
                         "] must have its parameter's type ", parameters[i], ", got ", types[i]);
    }
  }
  for (const char* name : kSettingNames) inputs.require(name, {DType::kFloat32, DType::kFloat64});
  return {inputs[0]};
}

Shapes AdamW::check_shapes(const Call& call, bool is_amsgrad) {
  for (int list = kGradients; list < list_count(is_amsgrad); ++list) {
    for (int i = 0; i < call.count("params"); ++i) {
      const Shape &wanted = call.shape("params", i), &given = call.shape(kListNames[list], i);
      require(agree(wanted, given), kListNames[list], "[", i, "] must have its parameter's shape ",
              wanted, ", got ", given);
    }
  }
  for (const char* name : kSettingNames) {
    require(agree(call.shape(name).elements(), 1), name, " must have one element, got shape ",
            call.shape(name));
  }
  return {Shape{0}};
}

AdamW::AdamW(const Call& call, bool is_amsgrad)
    : keeps_largest(is_amsgrad), stages(~(1u << kGradients)),
      settings{call.input("lr"),
               call.input("weight_decay"),
               call.input("beta1"),
               call.input("beta2"),
               call.input("eps"),
               call.input("earlier_steps"),
               call.option<bool>("maximize"),
               call.option<bool>("corrects_bias")} {
  for (int i = 0; i < call.count("params"); ++i) {
    Group group;
    for (int list = 0; list < kLists; ++list) {
      const Output tensor =
          call.written_input(kListNames[min(list, list_count(is_amsgrad) - 1)], i);
      group.data[list] = tensor.data;
      group.types[list] = tensor.type;
      group.size = tensor.item_size;
    }
    stages.add(group);
  }
}

}  // namespace ms_ops::adamw

MS_OPS_ENTRY_POINT(adamw, AdamW)
MS_OPS_ENTRY_POINT(adamw, AmsGradW)
