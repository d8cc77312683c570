#include "common/abi/header.h"

#include <algorithm>
#include <iterator>

#include "common/core/operand.h"

namespace ms_ops {
namespace {

enum Field { kZero, kVersion, kVmapAxes, kInputs, kDataType, kFirstOption };

}  // namespace

Header::Header(const Signature& signature, Shape fields)
    : signature_(signature), fields_(std::move(fields)) {
  require(fields_.rank() >= kFirstOption && fields_[kZero] == 0 && fields_.is_known(),
          "the first tensor must carry the options, got shape ", fields_);
  require(fields_[kVersion] == kFormatVersion, "the graph has format version ", fields_[kVersion],
          " and this library reads version ", kFormatVersion, "; upgrade ms_ops");
  const int64_t depth = fields_[kVmapAxes] & ~kAddsAxis;
  require(depth <= kMaxVmapAxes, "vmap may be nested at most ", kMaxVmapAxes, " deep, got ", depth);
  require(fields_[kDataType] < static_cast<int64_t>(std::size(kTypeNames)), "unknown type code ",
          fields_[kDataType]);

  // An older graph has fewer options than the signature, and a newer one may have more.
  const int known = kFirstOption + signature.options.size();
  require(std::all_of(fields_.begin() + min(known, fields_.rank()), fields_.end(),
                      [](int64_t value) { return value == 0; }),
          "the graph sets an option that this library lacks; upgrade ms_ops");
  fields_.resize(known);
  for (int index = 0; index < signature.options.size(); ++index) {
    const Option& declared = signature.options[index];
    const int64_t value = fields_[kFirstOption + index];
    require(value <= declared.largest, declared.name, " must be at most ", declared.largest,
            ", got ", value);
    if (std::string_view(declared.name) == kResultMask) unwanted_ = value;
  }
}

int Header::vmap_axes() const { return static_cast<int>(fields_[kVmapAxes] & ~kAddsAxis); }

bool Header::adds_axis() const { return fields_[kVmapAxes] & kAddsAxis; }

int64_t Header::inputs() const { return fields_[kInputs]; }

DType Header::data_type() const { return static_cast<DType>(fields_[kDataType]); }

int64_t Header::option(std::string_view name) const {
  for (int index = 0; index < signature_.options.size(); ++index) {
    if (name == signature_.options[index].name) return fields_[kFirstOption + index];
  }
  throw std::logic_error(concatenate("the signature has no option ", name));
}

}  // namespace ms_ops
