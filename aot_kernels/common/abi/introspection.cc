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
       << "\",\"arguments\":";
  write_list(json, signature.arguments, [&](const Argument& argument) {
    json << "{\"name\":\"" << argument.name << "\",\"fewest\":" << argument.fewest
         << ",\"most\":" << argument.most << ",\"is_written\":" << argument.is_written
         << ",\"is_number\":" << argument.is_number << ",\"given_if\":\""
         << (argument.condition ? concatenate(argument.condition, '=', argument.condition_value)
                                : "")
         << "\"}";
  });
  json << ",\"outputs\":" << signature.outputs << ",\"options\":";
  write_list(json, signature.options, [&](const Option& option) {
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

/// How many of the inputs that a header announces belong to each argument.
MS_OPS_EXPORT const char* ms_ops_bind(const char* name, int* ranks, int64_t** shapes) {
  return answer([&](std::ostream& json) {
    const Kernel& kernel = find_kernel(name);
    const Binding binding = kernel.bind(Shape(shapes[0], shapes[0] + ranks[0]));
    json << "\"counts\":";
    write_list(json, kernel.signature.arguments,
               [&](const Argument& argument) { json << binding.count(argument.name); });
  });
}

/// The types and shapes of the outputs, for `count` inputs that start with the header.
MS_OPS_EXPORT const char* ms_ops_infer(const char* name, int count, int* ranks, int64_t** shapes,
                                       const char** types) {
  return answer([&](std::ostream& json) {
    const Kernel& kernel = find_kernel(name);
    Types inputs;
    for (int index = 1; index < count; ++index) inputs.push_back(parse_type(types[index]));
    const RawCall raw{count, nullptr, ranks, shapes, types};
    require(count > 0, "the options are missing");
    const Shape header = raw.shape(0);
    json << "\"types\":";
    write_list(json, kernel.infer_types(inputs, &header),
               [&](DType type) { json << '"' << type << '"'; });
    json << ",\"shapes\":";
    write_list(json, kernel.infer_shapes(raw), [&](const Shape& shape) {
      write_list(json, shape, [&](int64_t size) { json << size; });
    });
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
