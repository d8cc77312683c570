// Chooses who searches each slice, by its length: a thread, some lanes, a warp, a block or many
// blocks.

#include <algorithm>

#include "selection/cuda/search.cuh"

namespace ms_ops::selection::cuda {
namespace {

constexpr int64_t kMaxBlockLength = 64 << 10;
/// Where the slices are too few to fill the card. Up to here, one block is done before the many
/// launches of many blocks would be.
constexpr int64_t kMaxBlockLengthForFew = 16 << 10;
/// A sort takes about as many instructions as this many selections.
constexpr int64_t kMostSelectedStatistics = 5;

Team choose_team(const Selection& problem) {
  const Layout& layout = problem.layout;
  const int64_t length = layout.length();
  const int64_t bytes = staged_bytes(length, element_bytes(problem.x.type));
  // The bins of a block take kilobytes, which no short slice is worth.
  const bool is_long = length > kMaxLanesLength;
  const bool can_sort = is_long && length <= INT32_MAX && problem.statistics.count > 1;
  const std::initializer_list<Path> paths = {
      {"thread", length <= kMaxThreadLength},
      {"lanes", length <= kMaxLanesLength && layout.positions.count == 1},
      {"warp", length > kMaxThreadLength && kWarpsPerBlock * bytes <= kMaxStagedBytes},
      {"staged_block", is_long && bytes <= kMaxStagedBytes},
      {"block", is_long && length <= kMaxBlockLength},
      {"many_blocks", is_long},
      {"sorted", can_sort}};
  const Path* smallest =
      std::find_if(paths.begin(), paths.end(), [](const Path& path) { return path.can_run; });
  const bool leaves_card_idle =
      layout.results.size < kMultiprocessors && length > kMaxBlockLengthForFew;
  const Team selecting =
      leaves_card_idle ? Team::kManyBlocks : static_cast<Team>(smallest - paths.begin());
  const bool sorting_pays = can_sort && problem.statistics.count > kMostSelectedStatistics;
  return choose_path(sorting_pays ? Team::kSorted : selecting, paths);
}

/// A block that takes one column would use one element of each sector that it reads. Smaller teams
/// share a block with their neighbours.
bool choose_transposed(const Layout& layout, Team team) {
  const int64_t tiles =
      ceil_div(layout.results.size, kWarpSize) * ceil_div(layout.length(), kWarpSize);
  const bool can_run = !layout.in_rows() && team >= Team::kStagedBlock && tiles <= INT32_MAX;
  return choose_path(can_run, {{"in_place"}, {"transposed", can_run}});
}

void run_selection(const Selection& problem, Stream& stream) {
  if (problem.layout.results.size == 0 || problem.statistics.count == 0) return;
  const Team team = choose_team(problem);
  if (team == Team::kThread) return search_by_thread(problem, stream);
  if (team == Team::kLanes) return search_by_lanes(problem, stream);
  const bool transposes = choose_transposed(problem.layout, team);
  const Selection searched = transposes ? copied_into_rows(problem, stream) : problem;
  team == Team::kSorted ? search_by_sorting(searched, stream)
                        : search_by_radix(searched, team, stream);
}

}  // namespace

void run(const Median& problem, Stream& stream) { run_selection(problem, stream); }
void run(const KthValue& problem, Stream& stream) { run_selection(problem, stream); }
void run(const Quantile& problem, Stream& stream) { run_selection(problem, stream); }

}  // namespace ms_ops::selection::cuda
