#include "compiler/backends/generated/plan/reduction_planner.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "compiler/backends/costs.h"
#include "compiler/backends/fitted.h"
#include "compiler/backends/generated/plan/reduction_cost.h"
#include "compiler/index/chunks.h"
#include "support/arithmetic.h"
#include "support/parallel.h"

namespace fusor {
namespace {

// Keeps a kernel's compile time to a few tenths of a second.
constexpr double kMaxUnrolledInstructions = 2000;
// Each lane of a patch holds a window's weights.
constexpr int kMostPatchLanes = 4;
// A window of 2x2, or the gradient of a pool whose windows overlap.
constexpr int kFewestReadsToShare = 4;

class Planner {
 public:
  Planner(const FusionView& view, const ReductionDomain& domain, const Dims& patch,
          const DeviceDescription& device)
      : view_(view), domain_(domain.InPatches(patch)), patch_(patch), device_(device) {}

  // `scalar` is for one element.
  std::vector<EstimatedPlan> Plan(const StepProfile& scalar) && {
    const int vector = std::min(kMaxChunkBytes / scalar.narrowest_element_bytes, 8);
    int widest = static_cast<int>(std::gcd<int64_t>(vector, domain_.minor_run()));
    if (widest < vector && HasPaddedRows(scalar, vector)) widest = vector;
    if (!patch_.empty()) widest = std::min(widest, kMostPatchLanes);
    while (!AddBlockShapes(widest) && patch_.empty() && widest > 1) widest /= 2;
    if (!patch_.empty() && widest == kMostPatchLanes) AddBlockShapes(widest / 2);
    // Half as many lanes need half the registers for per-group values, and suit f32 arrays.
    if (widest == 8 && (!domain_.minor_is_reduced() || HasColumnFolds() || MovesWideElements()))
      AddBlockShapes(widest / 2);
    if (domain_.preloads()) KeepThoseThatOverlap();
    return std::move(candidates_);
  }

 private:
  bool HasColumnFolds() const { return !domain_.column_folds().empty(); }

  // A kernel loads its matrix while the one before it runs, if each takes only half of the chip.
  // Timing one of them alone would not show that.
  void KeepThoseThatOverlap() {
    const auto overlaps = [&](const EstimatedPlan& candidate) {
      const auto& plan = std::get<ReductionPlan>(candidate.plan);
      return plan.register_steps == plan.Steps(domain_) &&
             2 * plan.Blocks(domain_) <= device_.multiprocessors * plan.blocks_per_multiprocessor;
    };
    if (absl::c_any_of(candidates_, overlaps)) std::erase_if(candidates_, std::not_fn(overlaps));
  }

  bool MovesWideElements() const {
    return absl::c_any_of(Joined(view_.inputs, view_.outputs), [&](const Instruction* array) {
      return ByteWidth(array->type()) > 2 &&
             array->shape.count() >= domain_.groups() * domain_.positions();
    });
  }

  // Whether odd rows start on whole vectors all the same. Only their last vector is then ragged.
  bool HasPaddedRows(const StepProfile& scalar, int lanes) const {
    const auto stores = [](const ReductionPass& pass) { return !pass.outputs.empty(); };
    if (!domain_.minor_is_reduced() || domain_.minor_run() != domain_.positions() ||
        domain_.positions() <= kWarpSize * lanes || HasColumnFolds() ||
        absl::c_any_of(domain_.passes(), stores))
      return false;
    const std::optional<StepProfile> vector = StepProfile::Of(view_, domain_, lanes);
    return vector && vector->first_pass_loads <= scalar.first_pass_loads;
  }

  // Returns false if a step with these lanes would be too long.
  bool AddBlockShapes(int lanes) {
    const std::optional<StepProfile> step = StepProfile::Of(view_, domain_, lanes);
    if (!step || (!patch_.empty() && step->instructions > kMaxUnrolledInstructions)) return false;
    step_ = *step;
    ReductionPlan plan{.lanes = lanes, .patch = patch_};
    const int64_t group_vectors = domain_.groups() / plan.group_lanes(domain_);
    const int64_t position_vectors = domain_.positions() / plan.position_lanes(domain_);
    // Short runs of a group, as in NHWC group norm, coalesce only across groups.
    plan.groups_adjacent =
        !domain_.minor_is_reduced() ||
        (domain_.minor_run() / lanes <= 4 && domain_.minor_run() < domain_.positions());
    const int fewest = std::min(128, device_.max_block_threads / 4);
    for (int threads = fewest; threads <= device_.max_block_threads; threads *= 2) {
      for (plan.group_threads = 1; plan.group_threads <= threads; plan.group_threads *= 2) {
        plan.position_threads = threads / plan.group_threads;
        const bool spare_groups = plan.group_threads >= 2 * group_vectors;
        const bool spare_positions = plan.position_threads >= 2 * position_vectors;
        if (threads == fewest ? spare_groups && !spare_positions && plan.group_threads > 1
                              : spare_groups || spare_positions) {
          continue;
        }
        for (int resident = device_.multiprocessor_threads / (HasColumnFolds() ? 8 : 4);
             resident <= device_.multiprocessor_threads; resident *= 2) {
          plan.blocks_per_multiprocessor = resident / threads;
          if (resident >= threads) AddScopes(plan);
        }
      }
    }
    return true;
  }

  void AddScopes(ReductionPlan plan) {
    const int64_t slots = int64_t{device_.multiprocessors} * plan.blocks_per_multiprocessor;
    const int64_t tiles = plan.Tiles(domain_);
    if (HasColumnFolds()) {
      plan.waves = static_cast<int>(std::min<int64_t>(CeilDiv(tiles, slots), INT32_MAX));
      if (plan.Blocks(domain_) <= slots) Add(plan);
      return;
    }
    Add(plan);
    const int64_t unsplit_steps = plan.Steps(domain_);
    plan.scope = Scope::kCluster;
    for (plan.splits = 2;
         plan.splits <= std::min<int64_t>(device_.max_cluster_blocks, unsplit_steps);
         plan.splits *= 2) {
      Add(plan);
    }
    // A result that all groups share would be computed ahead of the loop over waves.
    if (domain_.repeats_folds()) return;
    // One wave, and then the fewest waves that keep everything on the chip.
    plan.scope = Scope::kGrid;
    for (int64_t wave_tiles = std::min(tiles, slots / 2); wave_tiles > 0; --wave_tiles) {
      plan.waves = static_cast<int>(std::min<int64_t>(CeilDiv(tiles, wave_tiles), 1 << 20));
      plan.splits = static_cast<int>(std::min(slots / wave_tiles, unsplit_steps));
      if (plan.splits < 2 || CeilDiv(tiles, plan.waves) > wave_tiles || !Fill(plan)) return;
      const bool fits = plan.register_steps + plan.shared_steps == plan.Steps(domain_);
      if (plan.waves == 1 || fits) Add(plan);
      if (fits || domain_.kept().empty()) return;
    }
  }

  // Spends the thread's registers and shared memory. Returns false if the plan cannot run.
  bool Fill(ReductionPlan& plan) const {
    const int64_t exchange_bytes = plan.ExchangeBytes(domain_);
    if (exchange_bytes > 0 && plan.tile_groups(domain_) > plan.threads()) return false;
    const int64_t shared_bytes =
        std::lround(device_.multiprocessor_shared_bytes * device_.usable_shared_share) /
            plan.blocks_per_multiprocessor -
        device_.reserved_block_shared_bytes - exchange_bytes - plan.ColumnBytes(domain_);
    const int64_t steps = plan.Steps(domain_);
    const int64_t spare = plan.MostRegisters(device_) - fitted::kWorkingRegisters -
                          plan.PatchRegisters() - step_.group_registers -
                          steps * step_.column_registers;
    const bool roomiest = plan.resident_threads() * 4 <= device_.multiprocessor_threads;
    if (shared_bytes < 0 || (spare < 0 && !roomiest)) return false;

    const auto code_limit =
        static_cast<int64_t>(kMaxUnrolledInstructions / (step_.instructions + 1));
    const auto load_words =
        static_cast<int64_t>(std::max({step_.first_pass_bytes / 4, step_.first_pass_loads, 1.0}));
    const int kept_bytes = KeptBytes(domain_, plan.lanes);
    plan.register_steps = plan.shared_steps = 0;
    if (kept_bytes > 0) {
      const int64_t kept_words =
          std::max<int64_t>(CeilDiv(kept_bytes, 4), std::ssize(domain_.kept()));
      // What later passes load afresh needs room beside the kept steps.
      const auto late_words = static_cast<int64_t>(step_.late_bytes);
      const int64_t room =
          (spare - late_words - 2 * std::max<int64_t>(load_words - kept_words, 0)) / kept_words;
      plan.register_steps =
          static_cast<int>(std::clamp<int64_t>(std::min(room, code_limit), 0, steps));
      plan.shared_steps = static_cast<int>(
          std::min(steps - plan.register_steps, shared_bytes / kept_bytes / plan.threads()));
    }
    if (HasColumnFolds()) {
      // Each step has its own states, so none may be in a loop.
      if (kept_bytes == 0 && spare >= 0)
        plan.register_steps = static_cast<int>(std::min(steps, code_limit));
      return plan.register_steps == steps;
    }
    const int64_t most = load_words >= 4 ? 8 : 16;
    const int64_t unroll = std::min({(spare + 8) / load_words, code_limit / 2, most});
    // Equal batches leave no straggler that waits for memory alone.
    const int64_t looped = std::max<int64_t>(
        plan.shared_steps > 0 ? plan.shared_steps : steps - plan.register_steps, 1);
    plan.unroll = static_cast<int>(CeilDiv(looped, CeilDiv(looped, std::max<int64_t>(unroll, 1))));
    if (plan.register_steps + plan.shared_steps + 2 * unroll < steps)
      plan.unroll = static_cast<int>(std::max<int64_t>(unroll, 1));
    return true;
  }

  void Add(ReductionPlan plan) {
    if (!Fill(plan)) return;
    const fitted::TimeTerms terms = EstimateReduction(view_, domain_, step_, plan, device_);
    candidates_.push_back({plan, TotalUs(terms, fitted::kReductionWeights, device_), terms});
  }

  const FusionView& view_;
  const ReductionDomain domain_;
  const Dims patch_;
  const DeviceDescription& device_;
  StepProfile step_;
  std::vector<EstimatedPlan> candidates_;
};

}  // namespace

std::vector<EstimatedPlan> PlanReduction(const FusionView& view, const ReductionDomain& domain,
                                         const DeviceDescription& device) {
  const std::optional<StepProfile> scalar = StepProfile::Of(view, domain, 1);
  if (!scalar) return {};
  std::vector<Dims> patches = {{}};
  for (const Dims& patch : std::initializer_list<Dims>{{2}, {2, 2}, {2, 4}, {7}}) {
    if (scalar->most_reads_of_an_array >= kFewestReadsToShare && domain.Admits(patch))
      patches.push_back(patch);
  }
  std::vector<std::vector<EstimatedPlan>> by_patch(patches.size());
  ParallelFor(std::ssize(patches), [&](int64_t i) {
    by_patch[i] = Planner(view, domain, patches[i], device).Plan(*scalar);
  });
  std::vector<EstimatedPlan> plans;
  for (const std::vector<EstimatedPlan>& some : by_patch) plans = Joined(std::move(plans), some);
  return plans;
}

}  // namespace fusor
