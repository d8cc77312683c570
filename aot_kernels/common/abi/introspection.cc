// What ms_ops/_abi/library.py asks of a kernel library. Answers are JSON, valid until the thread's
// next question, and no exception leaves these functions.

#include <algorithm>
#include <iomanip>

#include "common/abi/kernel.h"
#include "common/core/paths.h"

namespace ms_ops {
namespace {

template <class Range, class Write>
void write_list(std::ostream& json, const Range& range, Write write) {
  json << '[';
  const char* separator = "";
  for (const auto& element : range) {
    json << std::exchange(separator, ",");
    write(element);
  }
  json << ']';
}

template <class Write>
const char* answer(Write write) {
  thread_local std::string text;
  const auto failure = [](const char* kind, const std::exception& error) {
    return concatenate("{\"error\":\"", kind, "\",\"message\":", std::quoted(error.what()), '}');
  };
  try {
    std::ostringstream json;
    write(json);
    text = concatenate('{', json.str(), '}');
  } catch (const TypeError& error) {
    text = failure("TypeError", error);
  } catch (const ValueError& error) {
    text = failure("ValueError", error);
  } catch (const std::exception& error) {
    text = failure("RuntimeError", error);
  }
  return text.c_str();
}

const Kernel& find_kernel(std::string_view name) {
  for (const Kernel* kernel : Kernel::all()) {
    if (name == kernel->name) return *kernel;
  }
  throw ValueError(concatenate("the library has no kernel ", name));
}

void describe(std::ostream& json, const Kernel& kernel) {
  const Signature& signature = kernel.signature;
  json << "{\"name\":\"" << kernel.name << "\",\"display_name\":\"" << signature.display_name
       << "\",\"extra_inputs\":" << signature.extra_inputs << ",\"outputs\":" << signature.outputs
       << ",\"most_written\":" << signature.most_written << ",\"options\":";
  const std::vector<Option> options(signature.options, signature.options + signature.option_count);
  write_list(json, options, [&](const Option& option) {
    json << "{\"name\":\"" << option.name << "\",\"largest\":" << option.largest
         << ",\"choices\":\"" << (option.choices ? option.choices : "") << "\"}";
  });
  json << '}';
}

}  // namespace

MS_OPS_EXPORT const char* ms_ops_describe() {
  return answer([](std::ostream& json) {
    json << "\"version\":\"" MS_OPS_VERSION "\",\"format_version\":" << kFormatVersion
         << ",\"has_scratch_output\":" << std::boolalpha << kHasScratchOutput << ",\"types\":";
    write_list(json, kTypeNames, [&](const char* name) { json << std::quoted(name); });
    json << ",\"kernels\":";
    write_list(json, Kernel::all(), [&](const Kernel* kernel) { describe(json, *kernel); });
  });
}

/// The types and shapes of the outputs, for `count` inputs that start with the options.
MS_OPS_EXPORT const char* ms_ops_infer(const char* name, int count, int* ranks, int64_t** shapes,
                                       const char** types) {
  return answer([&](std::ostream& json) {
    const Kernel& kernel = find_kernel(name);
    Types inputs;
    for (int index = 1; index < count; ++index) inputs.push_back(parse_type(types[index]));
    json << "\"types\":";
    write_list(json, kernel.infer_types(inputs), [&](DType type) { json << '"' << type << '"'; });
    json << ",\"shapes\":";
    write_list(
        json, kernel.infer_shapes({count, nullptr, ranks, shapes, types}),
        [&](const Shape& shape) { write_list(json, shape, [&](int64_t size) { json << size; }); });
  });
}

/// As in common/core/paths.h.
MS_OPS_EXPORT void ms_ops_start_watching_paths(const char* forced) { start_watching_paths(forced); }

MS_OPS_EXPORT const char* ms_ops_stop_watching_paths() {
  return answer([](std::ostream& json) {
    const PathLog log = stop_watching_paths();
    const auto write_name = [&](const std::string& name) { json << std::quoted(name); };
    json << "\"taken\":";
    write_list(json, log.taken, write_name);
    json << ",\"passed_over\":";
    write_list(json, log.passed_over, write_name);
  });
}

/// Calls an entry point as MindSpore would.
MS_OPS_EXPORT const char* ms_ops_run(const char* name, int count, void** data, int* ranks,
                                     int64_t** shapes, const char** types, void* stream) {
  return answer([&](std::ostream&) {
    find_kernel(name).entry_point(count, data, ranks, shapes, types, stream, nullptr);
  });
}

}  // namespace ms_ops
