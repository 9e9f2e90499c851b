#include "compiler/backends/generated/plan/loop_planner.h"

#include <limits>
#include <numeric>

#include "absl/algorithm/container.h"
#include "compiler/backends/costs.h"
#include "compiler/backends/generated/plan/loop_cost.h"
#include "compiler/backends/generated/plan/trace.h"
#include "compiler/index/chunks.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

constexpr double kInfeasible = std::numeric_limits<double>::infinity();
// Keeps a kernel's compile time to a few tenths of a second.
constexpr double kMaxCodeSize = 2000;

// The axis along which the largest input is contiguous, if that is not the last one.
std::optional<int> TransposedAxis(const FusionView& view, const LoopDomain& domain) {
  VariablePool variables;
  const Dims& extents = domain.outputs[0].extents;
  const Index index = NewIndex(extents, variables);
  Trace trace(view, variables, 1);
  trace.Visit(view.outputs[0], Reshape(index, extents, view.outputs[0]->dims()));
  std::optional<int> found;
  int64_t largest = view.outputs[0]->shape.count() / 4;
  for (const Trace::Read& load : trace.loads()) {
    const IndexExpr offset = Linearize(load.index, load.source->dims());
    for (const auto& [atom, factor] : offset.terms()) {
      const int axis = atom->variable - 1;
      if (std::abs(factor) == 1 && axis >= 0 && axis < domain.axes() - 1 &&
          load.source->shape.count() > largest) {
        found = axis;
        largest = load.source->shape.count();
      }
    }
  }
  return found;
}

// Coordinate descent: from a seed, improves one choice at a time.
class Search {
 public:
  Search(const FusionView& view, const LoopDomain& domain, const DeviceDescription& device)
      : view_(view), domain_(domain), device_(device) {}

  void Descend(LoopPlan seed) {
    best_ = std::move(seed);
    best_.stages_stores = ShouldStage(best_);
    best_cost_ = Cost(best_);
    for (double before = kInfeasible; best_cost_ < before;) {
      before = best_cost_;
      // With lanes, the last axis already has whole chunks, and the others have more to gain.
      const int axes = domain_.axes();
      for (int i = 0; i < axes; ++i) TryExtents((2 * axes - i - (best_.lanes > 1 ? 2 : 1)) % axes);
      TryEach(&LoopPlan::repeat, {1, 2, 4, 8});
    }
    TryEach(&LoopPlan::threads, {64, 256});
  }

  bool is_empty() const { return candidates_.empty(); }
  bool is_bound_by_issue() const {
    return !is_empty() && absl::c_all_of(candidates_, [](const EstimatedPlan& candidate) {
      return candidate.terms.issue > candidate.terms.memory;
    });
  }
  std::vector<EstimatedPlan> candidates() && { return std::move(candidates_); }

 private:
  void TryExtents(int axis) {
    int64_t extent = kMaxElements;
    for (const LoopDomain::Output& output : domain_.outputs)
      extent = std::min(extent, output.extents[axis]);
    int failures = 0;
    for (const int64_t size : {1, 2, 3, 4, 5, 6, 7, 8, 12, 16}) {
      const bool divides = extent % size == 0;
      // Sizes other than powers of two pay off only when they match a stride or divide the axis.
      const bool suits =
          divides || (extent >= 3 * size && (size == 3 || PowerOfTwoAtMost(size) == size));
      if (!suits || (axis == domain_.axes() - 1 && size % best_.lanes != 0)) continue;
      LoopPlan plan = best_;
      plan.tile[axis] = size;
      plan.repeat = 1;
      const bool grows = size > best_.tile[axis];
      if (!Try(plan) && grows && (++failures == 3 || costs_.back().second == kInfeasible)) return;
    }
  }

  void TryEach(int LoopPlan::* field, std::initializer_list<int> values) {
    for (const int value : values) {
      LoopPlan plan = best_;
      plan.*field = value;
      Try(plan);
    }
  }

  // A thread that stores several chunks side by side would fill only part of each sector at a time.
  bool ShouldStage(const LoopPlan& plan) const {
    int64_t widest = 0;
    int64_t block_bytes = 0;
    for (const Instruction* output : view_.outputs) {
      const int64_t bytes = Product(plan.tile) * ByteWidth(output->type());
      widest = std::max(widest, bytes / std::gcd<int64_t>(bytes, kMaxChunkBytes));
      block_bytes += bytes * plan.threads * plan.repeat;
    }
    return widest > 1 && plan.TilesAreRuns(domain_) &&
           block_bytes <= device_.multiprocessor_shared_bytes / 2;
  }

  // Returns whether the plan is the new best. A near tie goes to the simpler, earlier one.
  bool Try(LoopPlan plan) {
    plan.stages_stores = ShouldStage(plan);
    const double cost = Cost(plan);
    if (cost >= 0.998 * best_cost_) return false;
    best_ = plan;
    best_cost_ = cost;
    return true;
  }

  double Cost(const LoopPlan& plan) {
    const auto known =
        absl::c_find_if(costs_, [&](const auto& entry) { return entry.first == plan; });
    if (known != costs_.end()) return known->second;
    const std::optional<LoopCost> cost = EstimateLoop(view_, domain_, plan, device_);
    const bool is_smallest = Product(plan.tile) * plan.repeat == 1;
    if (!cost || (cost->code_size > kMaxCodeSize && !is_smallest)) {
      return costs_.emplace_back(plan, kInfeasible).second;
    }
    candidates_.push_back({plan, TotalUs(cost->terms, fitted::kLoopWeights, device_), cost->terms});
    return costs_.emplace_back(plan, candidates_.back().estimated_us).second;
  }

  const FusionView& view_;
  const LoopDomain& domain_;
  const DeviceDescription& device_;
  std::vector<std::pair<LoopPlan, double>> costs_;
  std::vector<EstimatedPlan> candidates_;
  LoopPlan best_;
  double best_cost_ = kInfeasible;
};

}  // namespace

std::vector<EstimatedPlan> PlanLoop(const FusionView& view, const LoopDomain& domain,
                                    const DeviceDescription& device) {
  int64_t vector = 1;
  for (const Instructions* arrays : {&view.inputs, &view.outputs}) {
    for (const Instruction* array : *arrays) {
      vector = std::max<int64_t>(vector, kMaxChunkBytes / ByteWidth(array->type()));
    }
  }
  const bool has_loops = absl::c_any_of(
      view.body, [](const Instruction* op) { return op->kind() == OpKind::kSegments; });
  int64_t lanes = vector;
  for (const LoopDomain::Output& output : domain.outputs)
    lanes = std::gcd(lanes, output.extents.back());

  Search search(view, domain, device);
  const int last = domain.axes() - 1;
  const LoopPlan scalar{.tile = Dims(domain.axes(), 1)};
  // Fewer lanes leave registers for a tile whose elements share more work.
  for (int64_t width = lanes; width > 1 && (width * 2 >= lanes || search.is_bound_by_issue());
       width /= 2) {
    LoopPlan plan = scalar;
    plan.tile[last] = plan.lanes = static_cast<int>(width);
    search.Descend(plan);
  }
  // Scalars would each have a loop of their own.
  if (!has_loops || lanes == 1 || search.is_empty()) search.Descend(scalar);

  if (const std::optional<int> axis = TransposedAxis(view, domain)) {
    const Dims& extents = domain.outputs[0].extents;
    LoopPlan plan = scalar;
    plan.tile[last] = extents[last] <= 4 ? extents[last] : lanes;
    plan.tile[*axis] = extents[*axis] <= 4 ? extents[*axis] : std::gcd(vector, extents[*axis]);
    search.Descend(plan);
    // A warp covers a patch, so that it reads whole sectors along one axis and writes them along
    // the other.
    for (const int64_t across : {4, 8}) {
      plan.patch = {{last, across}, {*axis, 64 / across}, {last, 2}};
      search.Descend(plan);
    }
  }
  return std::move(search).candidates();
}

}  // namespace fusor
