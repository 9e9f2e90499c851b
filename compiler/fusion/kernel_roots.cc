#include "compiler/fusion/kernel_roots.h"

#include <map>
#include <ranges>

#include "absl/algorithm/container.h"
#include "compiler/backends/costs.h"
#include "compiler/index/access.h"
#include "compiler/passes/products/products.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

// These bound the code that one element of a kernel expands to.
constexpr size_t kMaxIndicesOfOne = 64;
constexpr int kMaxKernelElements = 800;
constexpr int kMaxRepeatedInstructions = 64;
constexpr size_t kMaxRepeatedInputs = 16;

// The bytes that a conversion or a padding adds to its operand.
int64_t Growth(const Instruction& op) {
  if (op.Is(Opcode::kPad))
    return std::max<int64_t>(op.shape.bytes() - op.operand(0)->shape.bytes(), 0);
  return op.Is(Opcode::kConvert) ? op.shape.bytes() - op.operand(0)->shape.bytes() : 0;
}

bool ScattersNeighbours(const Instruction& op) {
  const int64_t last = op.shape.rank() - 1;
  if (op.Is(Opcode::kTranspose)) return op.dimensions().back() != last;
  return op.Is(Opcode::kGather) && !absl::c_linear_search(op.get<Indexing>().window, last);
}

// If so, the padded array is the one to store.
bool IsOnlyPadded(const Instruction* op, const InstructionMap<std::vector<Instruction*>>& users) {
  return absl::c_all_of(users.at(op), [&](const Instruction* user) {
    return user->Is(Opcode::kPad) ||
           (user->Is(Opcode::kReshape) && !users.at(user).empty() && IsOnlyPadded(user, users));
  });
}

// As each layer of a decoder does to its residual. The inner sum is for the product's bias.
bool AddsAProductWithOneRow(const Instruction& op, int inner_sums = 1) {
  return op.Is(Opcode::kAdd) && absl::c_any_of(op.operands, [&](const Instruction* term) {
           while (term->Is(Opcode::kConvert) || term->Is(Opcode::kReshape)) term = term->operand(0);
           return MultipliesAVector(*term) ||
                  (inner_sums > 0 && AddsAProductWithOneRow(*term, inner_sums - 1));
         });
}

// What it takes to compute an instruction from arrays that are surely in memory.
struct Recipe {
  InstructionSet inputs;
  double cost = 0;  // For one element.
  int length = 0;
  // Whether neighbouring elements come from places far apart.
  bool is_scattered = false;
  bool folds_segments = false;
};

// How one kernel uses an instruction.
struct Use {
  absl::flat_hash_set<Index> indices;
  // Evaluations at one index, over the whole launch.
  double repeats = 0;
};

class RootChooser {
 public:
  RootChooser(const Computation& computation, const DeviceDescription& device,
              InstructionMap<std::string_view> known = {})
      : computation_(computation), device_(device), roots_(std::move(known)) {}

  InstructionMap<std::string_view> Choose() && {
    roots_.emplace(computation_.root(), "it is a result");
    const auto users = UsersOf(computation_);
    for (const Instruction* op : computation_.instructions()) {
      for (const Instruction* operand : op->operands) {
        if (!IsFusible(*op)) {
          roots_.emplace(operand, op == computation_.root() && op->Is(Opcode::kTuple)
                                      ? "it is a result"
                                      : "a library call or control flow reads it");
        }
        // A library's view of an array that others use too is a second name, not a second copy.
        if (op->Is(Opcode::kFusion) && operand->Is(Opcode::kReshape) &&
            users.at(operand->operand(0)).size() > 1)
          roots_.emplace(operand->operand(0), "a library call reads it under another shape");
      }
      if (op->kind() == OpKind::kReduction) roots_.emplace(op, "it is a reduction");
      if (RunsAlone(*op)) roots_.emplace(op, "a scatter or a sort is a kernel by itself");
      if (op->Is(Opcode::kScatterRuns)) StoreTargets(*op);
      if (op->Is(Opcode::kSegmentReduce)) StoreBounds(*op);
    }
    for (const Instruction* op : computation_.instructions()) {
      recipes_[op] = RecipeFor(*op);
      // If long work must be stored somewhere, it takes the fewest bytes where it is rounded.
      if (Growth(*op) < 0 && recipes_[op].length > kMaxRepeatedInstructions / 2 &&
          !IsOnlyPadded(op, users))
        roots_.emplace(op, "it rounds the result of long work");
      if (op->Is(Opcode::kScatterRuns)) StoreWhatReadsTarget(*op);
      if (op->Is(Opcode::kSegmentReduce)) StoreScatteredRows(*op->operand(0));
      if (IsLargeTranspose(*op) && recipes_[op].folds_segments)
        roots_.emplace(op->operand(0), "neighbouring threads would fold different segments");
    }
    // Users first, so that each decision knows every kernel that would repeat the instruction.
    for (const Instruction* op : computation_.instructions() | std::views::reverse) {
      if (IsFusible(*op)) Place(*op);
    }
    absl::erase_if(roots_, [](const auto& root) {
      return !IsFusible(*root.first) || root.first->Is(Opcode::kConstant);
    });
    return std::move(roots_);
  }

 private:
  // Sorted keys are stored too, since every thread compares several.
  void StoreTargets(const Instruction& scatter) {
    const auto keys = scatter.operands.begin() + std::ssize(scatter.operands) / 2;
    std::for_each(
        scatter.operands.begin(), scatter.get<ScatterRuns>().unique ? keys : keys + 1,
        [&](const Instruction* op) { roots_.emplace(op, "a scatter works on it in memory"); });
  }

  // The bounds of several loops come from one search, and then from one load.
  void StoreSearches(const Instruction* op) {
    if (op->Is(Opcode::kSelect)) {
      roots_.emplace(op, "it bounds the segments of many threads");
    } else if (IsElementwise(op->opcode)) {
      for (const Instruction* operand : op->operands) StoreSearches(operand);
    }
  }

  void StoreBounds(const Instruction& segments) {
    for (const int bound : {1, 2}) StoreSearches(segments.operand(bound));
    if (segments.operand(0)->Is(Opcode::kSegmentReduce))
      roots_.emplace(segments.operand(0), "one thread would have to fold all of a long segment");
  }

  // Rows are fetched in the order of their keys, so only a row's own elements can share a sector.
  void StoreScatteredRows(const Instruction& rows) {
    if (rows.Is(Opcode::kGather) && recipes_[rows.operand(0)].is_scattered)
      roots_.emplace(rows.operand(0), "its rows are fetched one by one, and lie across memory");
  }

  // A kernel that read the target at other places could not update it in place.
  void StoreWhatReadsTarget(const Instruction& scatter) {
    const Instruction* target = scatter.operand(scatter.component.value_or(0));
    const Instruction* source = target->Is(Opcode::kReshape) ? target->operand(0) : target;
    for (const Instruction* operand : scatter.operands) {
      const InstructionSet& inputs = recipes_[operand].inputs;
      if (inputs.contains(target) || inputs.contains(source))
        roots_.emplace(operand, "it reads what a scatter then overwrites");
    }
  }

  Recipe RecipeFor(const Instruction& op) {
    if (!IsFusible(op) || op.kind() == OpKind::kReduction) return {};
    Recipe recipe{.cost = InstructionCost(op), .length = 1, .is_scattered = ScattersNeighbours(op)};
    recipe.folds_segments = op.Is(Opcode::kSegmentReduce);
    const double taps =
        op.kind() == OpKind::kWindow ? static_cast<double>(Product(FoldExtents(op))) : 1;
    for (const Instruction* operand : op.operands) {
      const Recipe& part = recipes_[operand];
      recipe.folds_segments |= part.folds_segments && !roots_.contains(operand);
      const bool is_too_long =
          part.length > kMaxRepeatedInstructions || part.inputs.size() > kMaxRepeatedInputs;
      if (!IsFusible(*operand) || roots_.contains(operand) || is_too_long) {
        recipe.inputs.insert(operand);
        continue;
      }
      recipe.inputs.insert(part.inputs.begin(), part.inputs.end());
      recipe.length += part.length;
      if (op.Is(Opcode::kBroadcast)) continue;
      recipe.cost += taps * part.cost;
      recipe.is_scattered |= part.is_scattered;
    }
    return recipe;
  }

  // Empty if it is better computed again.
  std::string_view WhyStore(const Instruction& op, const std::map<int, Use>& uses) const {
    if (op.kind() == OpKind::kLeaf || (op.Is(Opcode::kBroadcast) && op.dimensions().empty()))
      return "";
    double evaluations = 0;
    // How many times over the kernels would read its inputs. One that needs a part reads only that.
    double reads = 0;
    bool is_broadcast = false;
    for (const auto& [kernel, use] : uses) {
      const size_t taps =
          op.kind() == OpKind::kWindow ? Product(FoldExtents(op)) : op.operands.size();
      if (kernel_elements_[kernel] + use.indices.size() * std::min(taps, kMaxIndicesOfOne) >
          kMaxKernelElements)
        return "its reader's code would grow too long";
      if (use.indices.size() > kMaxIndicesOfOne ||
          absl::c_any_of(use.indices,
                         [&](const Index& index) { return IsTangled(index, op.shape); }))
        return "it is read at too many or too tangled indices";
      const double own = use.repeats * static_cast<double>(use.indices.size());
      evaluations += own;
      is_broadcast |= use.repeats >= 2 * static_cast<double>(op.shape.count());
      reads += std::min(own / static_cast<double>(op.shape.count()), 1.0);
    }
    if (Growth(op) > 0) return "";  // Its operand is the better one to store.
    const Recipe& recipe = recipes_.at(&op);
    if (uses.size() > 1 &&
        (recipe.length > kMaxRepeatedInstructions || recipe.inputs.size() > kMaxRepeatedInputs))
      return "several kernels read it, and it is long work";
    // Such kernels wait for each array that they read, however small.
    if (uses.size() > 1 && AddsAProductWithOneRow(op))
      return "several kernels read it, and a product can store it in place of its own result";

    double input_bytes = 0;
    for (const Instruction* input : recipe.inputs)
      input_bytes += static_cast<double>(input->shape.bytes());
    const double repeated = std::max(evaluations - static_cast<double>(op.shape.count()), 0.0);
    const double cost =
        recipe.cost + (recipe.is_scattered && is_broadcast ? fitted::kScatteredInstructions : 0);
    const double recompute_us =
        (reads - 1) * input_bytes / device_.bytes_per_us +
        (cost > fitted::kFreeInstructions ? IssueUs(repeated * cost, device_) : 0);
    const double store_us = device_.launch_us + (reads + 1) *
                                                    static_cast<double>(op.shape.bytes()) /
                                                    device_.bytes_per_us;
    return recompute_us > store_us ? "computing it for each reader would take longer" : "";
  }

  void Place(const Instruction& op) {
    std::map<int, Use> uses = std::move(uses_[&op]);
    const std::string_view reason = roots_.contains(&op) ? roots_.at(&op) : WhyStore(op, uses);
    if (!reason.empty()) {
      roots_.emplace(&op, reason);
      const Shape& domain = op.kind() == OpKind::kReduction ? op.operand(0)->shape
                            : RunsAlone(op)                 ? op.operands.back()->shape
                                                            : op.shape;
      uses = {{static_cast<int>(kernel_elements_.size()),
               {{NewIndex(domain.dims(), variables_)}, static_cast<double>(domain.count())}}};
      kernel_elements_.push_back(0);
    }
    for (const auto& [kernel, use] : uses) {
      const auto record = [&](const Access& access, int64_t trips) {
        Use& operand = uses_[access.operand][kernel];
        if (operand.indices.insert(access.index).second) ++kernel_elements_[kernel];
        operand.repeats = std::max(operand.repeats, use.repeats * static_cast<double>(trips));
      };
      for (const Index& index : use.indices) ForEachAccess(op, index, variables_, record);
    }
  }

  const Computation& computation_;
  const DeviceDescription& device_;
  VariablePool variables_;
  InstructionMap<std::string_view> roots_;
  InstructionMap<Recipe> recipes_;
  InstructionMap<std::map<int, Use>> uses_;
  std::vector<int> kernel_elements_;
};

}  // namespace

bool IsFusible(const Instruction& op) {
  if (op.Is(Opcode::kConstant)) return op.shape.rank() == 0;
  using enum OpKind;
  return IsElementwise(op.opcode) || op.Is(Opcode::kIota) || RunsAlone(op) ||
         absl::c_linear_search(std::array{kMovement, kLookup, kWindow, kSegments, kReduction},
                               op.kind());
}

bool IsLargeTranspose(const Instruction& op) {
  constexpr int64_t kLarge = 1 << 20;
  return op.Is(Opcode::kTranspose) && ScattersNeighbours(op) && op.shape.count() >= kLarge;
}

bool IsTangled(const Index& index, const Shape& array) {
  constexpr int kMaxNestedDivisions = 5;
  const int64_t most = (int64_t{1} << 60) / std::max<int64_t>(array.count(), 1);
  bool is_tangled = false;
  const auto look_at = [&](const IndexExpr& expr) {
    for (const auto& [atom, factor] : expr.terms())
      is_tangled |= atom->depth > kMaxNestedDivisions || factor > most || factor < -most;
  };
  for (const IndexExpr& expr : index) {
    look_at(expr);
    if (!is_tangled)
      expr.ForEachAtom([&](const IndexExpr::Atom& atom) { look_at(atom.numerator); });
  }
  return is_tangled;
}

bool RunsAlone(const Instruction& op) {
  return op.Is(Opcode::kScatterRuns) || op.Is(Opcode::kSortPass);
}

InstructionMap<std::string_view> ChooseKernelRoots(const Computation& computation,
                                                   const DeviceDescription& device) {
  // Users are decided first, so each is priced as if nothing before it were stored. Behind a pool
  // or a chain of concatenations that makes all work look long, and a second round knows better.
  InstructionMap<std::string_view> roots = RootChooser(computation, device).Choose();
  InstructionMap<std::string_view> known;
  for (const auto& [root, reason] : roots) {
    if (root->Is(Opcode::kConcatenate) || root->kind() == OpKind::kWindow) known[root] = reason;
  }
  return known.empty() ? roots : RootChooser(computation, device, std::move(known)).Choose();
}

}  // namespace fusor
