#include "compiler/backends/generated/plan/product_planner.h"

#include "compiler/backends/costs.h"
#include "compiler/backends/generated/plan/product_cost.h"
#include "compiler/backends/generated/plan/reduction_plan.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

constexpr int kMaxAccumulators = 128;
constexpr int kMaxResidentBlocks = 4;
constexpr int kMaxStages = 8;
// A split has at least these, to be worth its partial sums.
constexpr int kMinStepsOfASplit = 2;

class ProductPlanner {
 public:
  ProductPlanner(const FusionView& view, const ProductDomain& domain,
                 const DeviceDescription& device)
      : domain_(domain), device_(device), cost_(view, domain, device) {}

  std::vector<EstimatedPlan> Run() && {
    if (cost_.is_too_long()) return {};
    if (device_.has_warpgroups() && IsNarrowFloat(domain_.operand_type()))
      TryTiles({.by_warpgroup = true});
    TryTiles({.by_warpgroup = false});
    return std::move(plans_);
  }

 private:
  void TryTiles(ProductPlan plan) {
    for (plan.warpgroups = 1; plan.warpgroups <= 2; ++plan.warpgroups) {
      for (plan.slabs = 1; plan.slabs <= 2; ++plan.slabs) {
        for (plan.columns = 16; plan.accumulators() <= kMaxAccumulators; plan.columns *= 2) {
          for (int resident = 1; resident <= kMaxResidentBlocks && Suits(plan); ++resident)
            TrySplits(plan, resident);
        }
      }
    }
  }

  bool Suits(const ProductPlan& plan) const {
    const bool is_oversized = (plan.rows() > kSlabRows && plan.rows() >= 2 * domain_.rows()) ||
                              (plan.Chunks(1) > 1 && plan.columns >= 2 * domain_.columns());
    // The copy engine would fetch whole lines for it.
    const bool wastes_lines =
        plan.by_warpgroup && !domain_.operand(1).depth_is_minor &&
        plan.columns < std::min<int64_t>(domain_.columns(), StepDepth(domain_));
    // Shuffles merge a row.
    const bool folds_across_warps = !domain_.folds().empty() && !domain_.groups_are_columns() &&
                                    plan.columns > kWarpSize * EpilogueLanes(domain_);
    return plan.Chunks(1) > 0 && plan.threads() <= device_.max_block_threads && !is_oversized &&
           !wastes_lines && !folds_across_warps;
  }

  void TrySplits(ProductPlan plan, int resident) {
    plan.blocks_per_multiprocessor = resident;
    const int64_t room = int64_t{resident} * device_.multiprocessors;
    const int64_t tiles = plan.Tiles(domain_);
    const int64_t steps = plan.Steps(domain_);
    if (tiles > INT32_MAX / (steps + kMaxStages) / 2) return;
    if (tiles > room - device_.multiprocessors) Complete(plan);
    const int64_t most = std::min(room / tiles, steps / kMinStepsOfASplit);
    if (most < 2 || !domain_.folds().empty()) return;
    plan.splits = static_cast<int>(CeilDiv(steps, CeilDiv(steps, most)));
    if (plan.Tiles(domain_) > room - device_.multiprocessors) Complete(plan);
  }

  // Chooses the blocks, the stages and the unrolling that the tile leaves room for.
  void Complete(ProductPlan plan) {
    const int resident = plan.blocks_per_multiprocessor;
    const int64_t tiles = plan.Tiles(domain_);
    // A block that folds columns must have the same ones in all its tiles.
    const bool keeps_columns = !domain_.folds().empty() && domain_.groups_are_columns();
    const int64_t team = keeps_columns ? plan.TileCounts(domain_).back() : 1;
    plan.blocks = std::min(tiles, int64_t{resident} * device_.multiprocessors / team * team);
    if (plan.blocks == 0 || resident * plan.threads() > device_.multiprocessor_threads) return;

    const int shared_bytes =
        static_cast<int>(device_.usable_shared_share * device_.multiprocessor_shared_bytes) /
            resident -
        device_.reserved_block_shared_bytes;
    const int64_t own_steps = CeilDiv(tiles, plan.blocks) * plan.Steps(domain_);
    plan.stages = static_cast<int>(std::min<int64_t>(kMaxStages, own_steps + 1));
    while (plan.stages >= 2 && plan.SharedBytes(domain_) > shared_bytes) --plan.stages;
    if (plan.stages < 2 || (keeps_columns && !HoldsFoldStates(plan))) return;

    const int registers = std::min(kMaxThreadRegisters, device_.multiprocessor_registers /
                                                            (resident * plan.threads()) / 8 * 8);
    plan.unrolled_passes = std::min(plan.Passes(domain_), cost_.epilogue_loads() ? 8 : 4);
    while (plan.unrolled_passes > 1 &&
           (cost_.Registers(plan) > registers ||
            plan.unrolled_passes * cost_.epilogue_instructions() > fitted::kLongestEpilogueCode))
      plan.unrolled_passes /= 2;
    if (cost_.Registers(plan) > registers) return;
    const fitted::TimeTerms terms = cost_.Estimate(plan);
    plans_.push_back({plan, TotalUs(terms, fitted::kProductWeights, device_), terms});
  }

  // After its last tile, a block merges its threads' states where its stages were.
  bool HoldsFoldStates(const ProductPlan& plan) const {
    int bytes = 0;
    for (const Fold& fold : domain_.folds()) {
      for (const Type type : StateTypes(fold)) bytes += ByteWidth(type);
    }
    return plan.threads() * EpilogueLanes(domain_) * bytes <=
           plan.stages * plan.StageBytes(domain_);
  }

  const ProductDomain& domain_;
  const DeviceDescription& device_;
  ProductCost cost_;
  std::vector<EstimatedPlan> plans_;
};

}  // namespace

std::vector<EstimatedPlan> PlanProduct(const FusionView& view, const ProductDomain& domain,
                                       const DeviceDescription& device) {
  return ProductPlanner(view, domain, device).Run();
}

}  // namespace fusor
