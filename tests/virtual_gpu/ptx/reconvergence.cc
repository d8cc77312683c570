// Lanes that a branch splits meet again at its immediate post-dominator: the first instruction that
// every path from the branch to the kernel's end passes through. This is the iterative algorithm of
// Cooper, Harvey and Kennedy, on the reversed control-flow graph.

#include <utility>

#include "ptx/program.h"

namespace virtual_gpu::ptx {
namespace {

using Graph = std::vector<std::vector<int>>;

/// Node `code.size()` is the kernel's end.
Graph successors_of(const std::vector<Instruction>& code) {
  const int end = code.size();
  Graph successors(end + 1);
  for (int node = 0; node < end; ++node) {
    const Instruction& instruction = code[node];
    if (instruction.flow == Flow::kBranch) successors[node].push_back(instruction.target);
    // Nobody waits for lanes that return, so a guarded `ret` is no path of its own.
    if (instruction.flow == Flow::kReturn && instruction.guard < 0) successors[node].push_back(end);
    if (successors[node].empty() || instruction.guard >= 0) successors[node].push_back(node + 1);
  }
  return successors;
}

/// The nodes that reach the last one, in the post-order of a search backwards from it.
std::vector<int> backward_post_order(const Graph& successors) {
  Graph unvisited(successors.size());
  for (size_t node = 0; node < successors.size(); ++node) {
    for (int next : successors[node]) unvisited[next].push_back(node);
  }
  std::vector<int> order, path{static_cast<int>(successors.size()) - 1};
  std::vector<bool> seen(successors.size());
  while (!path.empty()) {
    std::vector<int>& predecessors = unvisited[path.back()];
    if (predecessors.empty()) {
      order.push_back(path.back());
      path.pop_back();
      continue;
    }
    if (!seen[predecessors.back()]) path.push_back(predecessors.back());
    seen[predecessors.back()] = true;
    predecessors.pop_back();
  }
  return order;
}

}  // namespace

void find_reconvergence_points(std::vector<Instruction>& code) {
  const Graph successors = successors_of(code);
  const std::vector<int> order = backward_post_order(successors);
  std::vector<int> position(successors.size()), dominator(successors.size(), -1);
  for (size_t i = 0; i < order.size(); ++i) position[order[i]] = i;
  dominator.back() = code.size();

  const auto nearest_common = [&](int a, int b) {
    while (a != b) {
      int& farther = position[a] < position[b] ? a : b;
      farther = dominator[farther];
    }
    return a;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (auto node = order.rbegin() + 1; node != order.rend(); ++node) {
      int found = -1;
      for (int next : successors[*node]) {
        if (dominator[next] >= 0) found = found < 0 ? next : nearest_common(found, next);
      }
      changed |= std::exchange(dominator[*node], found) != found;
    }
  }
  for (size_t node = 0; node < code.size(); ++node) code[node].reconvergence = dominator[node];
}

}  // namespace virtual_gpu::ptx
