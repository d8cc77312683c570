// Control flow, barriers and moves between registers, and the way to the other decoders.

#include "ptx/statement.h"

namespace virtual_gpu::ptx {
namespace {

/// The member mask of a warp operation must name the lanes that run it.
void check_members(const Warp& warp, int members, Mask lanes) {
  const Mask named = static_cast<Mask>(warp.registers[members][__builtin_ctz(lanes)]);
  if ((named & warp.alive) != lanes) throw Fault("a warp operation lacks a lane of its mask");
}

Step decode_barrier(Statement& statement, Instruction& instruction, std::string_view type) {
  if (statement.take("warp") && statement.take("sync")) {
    return [members = statement.scalar(0)](Warp& warp, Mask lanes) {
      check_members(warp, members, lanes);
      if (warp.memory->races) warp.memory->races->order_warp(warp.number, lanes);
    };
  }
  instruction.flow = Flow::kBarrier;
  if (statement.take("sync") && statement.operands.size() == 1) return [](Warp&, Mask) {};
  if (statement.take("red") && statement.take("or") && type == "pred") {
    instruction.vote_result = statement.scalar(0);
    return [predicate = statement.scalar(2)](Warp& warp, Mask lanes) {
      warp.vote = warp.lanes_where(predicate) & lanes;
    };
  }
  return nullptr;
}

/// shfl.sync.mode d|p, value, distance, bounds, members
Step decode_shuffle(Statement& statement) {
  const std::string_view mode = statement.take_any({"up", "bfly", "idx"});
  if (mode.empty() || !statement.take("sync")) return nullptr;
  return [is_up = mode == "up", is_indexed = mode == "idx", targets = statement.operands[0],
          value = statement.scalar(1), distance = statement.scalar(2), bounds = statement.scalar(3),
          members = statement.scalar(4)](Warp& warp, Mask lanes) {
    check_members(warp, members, lanes);
    Register results, in_range;
    for_each_lane(lanes, [&](int lane) {
      const int step = warp.registers[distance][lane] & 31;
      const int clamp = warp.registers[bounds][lane] & 31;
      const int segment = warp.registers[bounds][lane] >> 8 & 31;
      const int limit = (lane & segment) | (clamp & ~segment);
      const int wanted = is_up        ? lane - step
                         : is_indexed ? (lane & segment) | (step & ~segment)
                                      : lane ^ step;
      in_range[lane] = is_up ? wanted >= limit : wanted <= limit;
      const int source = in_range[lane] ? wanted : lane;
      // An inactive lane's value is undefined.
      results[lane] = lanes >> source & 1 ? warp.registers[value][source] : ~uint64_t{0};
    });
    warp.write(targets[0], results, lanes);
    if (targets.size() > 1) warp.write(targets[1], in_range, lanes);
  };
}

/// vote.sync.ballot d, predicate, members
Step decode_ballot(Statement& statement) {
  if (!statement.take("sync") || !statement.take("ballot")) return nullptr;
  return [target = statement.scalar(0), predicate = statement.scalar(1),
          members = statement.scalar(2)](Warp& warp, Mask lanes) {
    check_members(warp, members, lanes);
    Register votes;
    votes.fill(warp.lanes_where(predicate) & lanes);
    warp.write(target, votes, lanes);
  };
}

/// mov, which also packs `{low, high}` into one register and unpacks it.
Step decode_move(const Statement& statement, std::string_view type) {
  const std::vector<int>&targets = statement.operands.at(0), &sources = statement.operands.at(1);
  const size_t parts = std::max(targets.size(), sources.size());
  if (parts == 1) return lanewise<uint64_t, uint64_t>(statement, [](uint64_t a) { return a; });
  if (type != "b32" && type != "b64") return nullptr;
  const size_t bits = (type == "b32" ? 32 : 64) / parts;
  return [=](Warp& warp, Mask lanes) {
    Register whole{}, part;
    for (size_t i = 0; i < sources.size(); ++i) {
      const uint64_t used = sources.size() == 1 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1;
      const Register& source = warp.registers[sources[i]];
      for (int lane = 0; lane < kLanes; ++lane) whole[lane] |= (source[lane] & used) << i * bits;
    }
    for (size_t i = 0; i < targets.size(); ++i) {
      for (int lane = 0; lane < kLanes; ++lane) part[lane] = whole[lane] >> i * bits;
      warp.write(targets[i], part, lanes);
    }
  };
}

Step decode_step(Statement& statement, Instruction& instruction) {
  const std::string_view opcode = statement.opcode, type = statement.take_type();
  if (opcode == "bra" || opcode == "ret") {
    statement.take("uni");
    instruction.flow = opcode == "bra" ? Flow::kBranch : Flow::kReturn;
    return [](Warp&, Mask) {};
  }
  if (opcode == "bar") return decode_barrier(statement, instruction, type);
  if (opcode == "shfl") return decode_shuffle(statement);
  if (opcode == "vote") return decode_ballot(statement);
  if (opcode == "mov") return decode_move(statement, type);
  if (opcode == "selp") {
    return lanewise<uint64_t, uint64_t, uint64_t, bool>(
        statement, [](uint64_t a, uint64_t b, bool condition) { return condition ? a : b; });
  }
  if (opcode == "setp") return decode_comparison(statement, type);
  if (opcode == "cvt") return decode_conversion(statement, type, statement.take_type());
  if (opcode == "ld" || opcode == "st" || opcode == "atom" || opcode == "cvta") {
    return decode_memory(statement, type);
  }
  return type.substr(0, 1) == "f" ? decode_float(statement, type) : decode_integer(statement, type);
}

}  // namespace

void decode(Statement& statement, Instruction& instruction) {
  instruction.step = decode_step(statement, instruction);
  if (!instruction.step || !statement.modifiers.empty()) throw Fault("unknown instruction");
}

}  // namespace virtual_gpu::ptx
