#include "ptx/counters.h"

#include <algorithm>

#include "ptx/warp.h"

namespace virtual_gpu::ptx {
namespace {

constexpr size_t kSectorBytes = 32, kBanks = 32, kBankBytes = 4;

/// The distinct values of `address / unit`, over all the bytes that the lanes access.
std::vector<uint64_t> units_touched(const Register& addresses, Mask lanes, size_t bytes,
                                    size_t unit) {
  std::vector<uint64_t> units;
  for_each_lane(lanes, [&](int lane) {
    for (size_t byte = 0; byte < bytes; byte += unit)
      units.push_back((addresses[lane] + byte) / unit);
  });
  std::sort(units.begin(), units.end());
  units.erase(std::unique(units.begin(), units.end()), units.end());
  return units;
}

}  // namespace

void Counters::count_global(Access access, const Register& addresses, Mask lanes, size_t bytes) {
  Traffic& traffic = global_[static_cast<int>(access)];
  traffic.accesses += __builtin_popcount(lanes);
  traffic.bytes += __builtin_popcount(lanes) * bytes;
  traffic.sectors += units_touched(addresses, lanes, bytes, kSectorBytes).size();
}

void Counters::count_shared(Access access, const Register& addresses, Mask lanes, size_t bytes) {
  if (access == Access::kAtomic) {
    shared_atomics_ += __builtin_popcount(lanes);
    return;
  }
  // The banks serve 128 bytes in a cycle, so wide accesses go by halves or quarters of the warp.
  // Each such phase takes as many cycles as its busiest bank has distinct words.
  const int per_phase = kBanks * kBankBytes / std::max(bytes, kBankBytes);
  for (int first = 0; first < kLanes; first += per_phase) {
    const Mask phase = lanes & kAllLanes >> (kLanes - per_phase) << first;
    if (phase == 0) continue;
    int words_in_bank[kBanks] = {};
    for (uint64_t word : units_touched(addresses, phase, bytes, kBankBytes)) {
      ++words_in_bank[word % kBanks];
    }
    shared_cycles_ += *std::max_element(words_in_bank, words_in_bank + kBanks);
    ++ideal_shared_cycles_;
  }
}

std::string Counters::as_json(double scale) const {
  std::string json;
  const auto add = [&](const std::string& name, int64_t count) {
    json += ms_ops::concatenate(json.empty() ? "\"" : ",\"", name, "\":", int64_t(count * scale));
  };
  add("instructions", instructions_);
  const Traffic* traffic = global_;
  for (const std::string access : {"load", "store", "atomic"}) {
    add(access + "s", traffic->accesses);
    add(access + "_bytes", traffic->bytes);
    add(access + "_sector_bytes", traffic++->sectors * kSectorBytes);
  }
  add("shared_cycles", shared_cycles_);
  add("ideal_shared_cycles", ideal_shared_cycles_);
  add("shared_atomics", shared_atomics_);
  return json;
}

}  // namespace virtual_gpu::ptx
