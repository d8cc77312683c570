// Loads, stores and atomics. Every access is checked for alignment, bounds and races.

#include <cstring>

#include "ptx/float.h"
#include "ptx/statement.h"

namespace virtual_gpu::ptx {
namespace {

enum class Space { kGeneric, kGlobal, kShared, kParameter };

/// Where shared memory lies among the generic addresses: above any that the host can map.
constexpr uint64_t kSharedWindow = uint64_t{1} << 60;

Space take_space(Statement& statement) {
  if (statement.take("global")) return Space::kGlobal;
  if (statement.take("shared")) return Space::kShared;
  return statement.take("param") ? Space::kParameter : Space::kGeneric;
}

/// The operand `[base + offset]`, and how it is accessed.
struct Address {
  Space space;
  int base;
  int64_t offset;
  size_t bytes;
  Access access;

  std::byte* resolve(const Warp& warp, int lane) const {
    Memory& memory = *warp.memory;
    const uint64_t address = warp.registers[base][lane] + offset;
    if (address & (bytes - 1)) throw Fault("a misaligned address");
    if (space == Space::kParameter) return in_parameters(memory, address);
    const int thread = warp.number * kLanes + lane;
    return is_shared(address) ? in_shared(memory, thread, address)
                              : in_global(memory, thread, address);
  }

  /// A warp's lanes are taken to access one space.
  void count(const Warp& warp, Mask lanes) const {
    Counters* counters = warp.memory->counters;
    if (!counters || space == Space::kParameter) return;
    Register addresses = warp.registers[base];
    for (uint64_t& address : addresses) address += offset;
    if (!is_shared(addresses[__builtin_ctz(lanes)])) {
      return counters->count_global(access, addresses, lanes, bytes);
    }
    for (uint64_t& address : addresses) address = static_cast<uint32_t>(address);
    counters->count_shared(access, addresses, lanes, bytes);
  }

  bool is_shared(uint64_t address) const {
    return space == Space::kShared || (space == Space::kGeneric && address >= kSharedWindow);
  }

  std::byte* in_parameters(Memory& memory, uint32_t address) const {
    if (address + bytes > memory.parameters.size()) throw Fault("an access outside the parameters");
    return &memory.parameters[address];
  }

  std::byte* in_shared(Memory& memory, int thread, uint32_t address) const {
    const uint32_t number = address >> kSharedOffsetBits,
                   place = address % (1 << kSharedOffsetBits);
    const Variable array =
        number < memory.shared_arrays.size() ? memory.shared_arrays[number] : Variable{};
    if (place < array.offset || place + bytes > array.offset + array.bytes) {
      throw Fault("an access outside its array in shared memory");
    }
    if (memory.races) memory.races->access_shared(access, thread, place, bytes);
    return &memory.shared[place];
  }

  std::byte* in_global(Memory& memory, int thread, uint64_t address) const {
    const bool writes = access != Access::kLoad;
    Region& tensor = memory.recent_tensor;
    if (!tensor.holds(address, bytes) || (writes && !tensor.writable)) {
      tensor = memory.permissions.tensor_at(address, bytes, writes);
    }
    if (memory.races && tensor.writable)
      memory.races->access_global(access, thread, address, bytes);
    return tensor.storage + (address - tensor.begin);
  }
};

template <class T>
T load(const std::byte* from) {
  T value;
  memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(std::byte* to, T value) {
  memcpy(to, &value, sizeof value);
}

template <class T>
Step decode_transfer(Statement& statement) {
  const bool writes = statement.opcode == "st";
  const std::vector<int> values = statement.operands.at(writes ? 1 : 0);
  statement.take("v" + std::to_string(values.size()));
  // The read-only cache. Reading what the same kernel writes through it is not checked.
  statement.take("nc");
  const Address address{take_space(statement), statement.scalar(writes ? 0 : 1), statement.offset,
                        sizeof(T) * values.size(), writes ? Access::kStore : Access::kLoad};
  return [=](Warp& warp, Mask lanes) {
    address.count(warp, lanes);
    for_each_lane(lanes, [&](int lane) {
      std::byte* element = address.resolve(warp, lane);
      for (int index : values) {
        uint64_t& value = warp.registers[index][lane];
        if (writes) {
          store(element, from_register<T>(value));
        } else {
          value = to_register(load<T>(element));
        }
        element += sizeof(T);
      }
    });
  };
}

/// atom.operation old, [address], value; where `old` and `value` may be vectors
template <class T>
Step decode_atomic(Statement& statement) {
  const std::vector<int> olds = statement.operands.at(0), values = statement.operands.at(2);
  statement.take("v" + std::to_string(values.size()));
  const Address address{take_space(statement), statement.scalar(1), statement.offset,
                        sizeof(T) * values.size(), Access::kAtomic};
  const auto atomic = [&](auto update) -> Step {
    return [=](Warp& warp, Mask lanes) {
      address.count(warp, lanes);
      for (const unsigned lane : warp.memory->lane_order) {
        if (!(lanes >> lane & 1)) continue;
        std::byte* element = address.resolve(warp, lane);
        for (size_t i = 0; i < values.size(); ++i, element += sizeof(T)) {
          const T before = load<T>(element);
          store<T>(element, update(before, from_register<T>(warp.registers[values[i]][lane])));
          warp.registers[olds.at(i)][lane] = to_register(before);
        }
      }
    };
  };
  if constexpr (std::is_same_v<T, float>) {
    if (!statement.take("add")) return nullptr;
    return atomic([](T a, T b) {
      return canonical(flush_subnormal(flush_subnormal(a) + flush_subnormal(b)));
    });
  } else if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4) {
    if (statement.take("add")) return atomic(std::plus<T>{});
    if constexpr (std::is_integral_v<T>) {
      if (statement.take("exch")) return atomic([](T, T b) { return b; });
      if (statement.take("or")) return atomic(std::bit_or<T>{});
      if (statement.take("max")) return atomic([](T a, T b) { return std::max(a, b); });
    }
  }
  return nullptr;
}

/// cvta: from a space's address to a generic one, or with `.to` back.
Step decode_address_conversion(Statement& statement) {
  const Space space = take_space(statement);
  if (space != Space::kGlobal && space != Space::kShared) return nullptr;
  const uint64_t window = space == Space::kShared ? kSharedWindow : 0;
  const uint64_t change = statement.take("to") ? -window : window;
  return lanewise<uint64_t, uint64_t>(statement,
                                      [=](uint64_t address) { return address + change; });
}

}  // namespace

Step decode_memory(Statement& statement, std::string_view type) {
  if (statement.opcode == "cvta") return decode_address_conversion(statement);
  return with_type(type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    return statement.opcode == "atom" ? decode_atomic<T>(statement) : decode_transfer<T>(statement);
  });
}

}  // namespace virtual_gpu::ptx
