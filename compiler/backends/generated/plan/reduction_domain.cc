#include "compiler/backends/generated/plan/reduction_domain.h"

#include "absl/algorithm/container.h"
#include "compiler/backends/generated/plan/trace.h"
#include "compiler/index/access.h"
#include "compiler/passes/products/products.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// Each pass repeats the unrolled steps, so this bounds the code.
constexpr int kMaxPasses = 4;
// The taps of a 3x3 depthwise layer's weight gradient, and its bias.
constexpr int kMaxFoldsInPass = 10;
constexpr int64_t kMaxPoolTaps = 9;
// More would not fit in a chip's registers.
constexpr int64_t kMaxPreloadedElements = 1 << 24;

bool IsReduction(const Instruction* op) { return op->kind() == OpKind::kReduction; }

bool ReducesMinor(const Instruction* op) {
  const Dims& dims = op->operand(0)->dims();
  auto minor = std::ssize(dims) - 1;
  while (minor >= 0 && dims[minor] == 1) --minor;
  return minor < 0 || absl::c_linear_search(op->dimensions(), minor);
}

bool ShareState(const Instruction& a, const Instruction& b) {
  return a.opcode == b.opcode && a.operands == b.operands && a.callees == b.callees &&
         a.attributes == b.attributes;
}

// Whether the windows cover `dims` exactly once, and each lies within one group.
bool TilesGroups(const Instruction& pool, const Dims& dims, const Dims& kept_dimensions) {
  if (!pool.Is(Opcode::kReduceWindow) || pool.operand(0)->dims() != dims) return false;
  const auto& window = pool.get<Window>();
  for (size_t d = 0; d < dims.size(); ++d) {
    const int64_t size = window[d].size;
    if (window[d] != WindowDim{size, size} || dims[d] % size != 0) return false;
  }
  return Product(Pick(SizesOf(window), kept_dimensions)) == 1 &&
         Product(SizesOf(window)) <= kMaxPoolTaps;
}

}  // namespace

IndexExpr ResultOffset(const Instruction& op, const Index& element) {
  return Linearize(Pick(element, OtherDimensions(op.operand(0)->shape.rank(), op.dimensions())),
                   op.dims());
}

void AddToFolds(const Instruction* op, std::vector<Fold>& folds) {
  const auto fold =
      absl::c_find_if(folds, [&](const Fold& other) { return ShareState(*op, *other[0]); });
  (fold == folds.end() ? folds.emplace_back() : *fold).push_back(op);
}

Instructions RootsOf(const ReductionPass& pass) {
  Instructions roots = pass.outputs;
  for (const Fold& fold : pass.folds)
    absl::c_copy(FoldedOperands(*fold[0]), std::back_inserter(roots));
  for (const Instruction* fold : pass.column_folds) roots.push_back(fold->operand(0));
  return roots;
}

absl::StatusOr<ReductionDomain> ReductionDomain::Of(const FusionView& view) {
  ReductionDomain domain(view);
  absl::c_copy_if(view.body, std::back_inserter(domain.own_folds_), [&](const Instruction* op) {
    return IsReduction(op) && !domain.repeated_.contains(op);
  });
  domain.FindColumns(view);
  RETURN_IF_ERROR(domain.FindShape(view));
  RETURN_IF_ERROR(domain.CheckColumns(view));
  RETURN_IF_ERROR(domain.FindPasses(view));
  RETURN_IF_ERROR(domain.FindRepeatedRows(view));
  RETURN_IF_ERROR(domain.CheckIndexing(view));
  domain.ChooseKept(view);
  // The extra pass costs more than a launch, unless the loads of the later ones are behind it.
  if (domain.repeats_folds() && !domain.preloads())
    return InvalidArgument("the reductions differ in size");
  return domain;
}

bool ReductionDomain::Admits(const Dims& patch) const {
  if (minor_is_reduced_ || position_elements() > 1 || repeats_folds() ||
      patch.size() > reduced_dimensions_.size())
    return false;
  const Dims extents = Pick(dims_, reduced_dimensions_);
  return std::equal(patch.rbegin(), patch.rend(), extents.rbegin(),
                    [](int64_t size, int64_t extent) { return extent % size == 0; });
}

ReductionDomain ReductionDomain::InPatches(const Dims& patch) const {
  ReductionDomain patched = *this;
  auto dimension = reduced_dimensions_.end() - std::ssize(patch);
  for (const int64_t size : patch) {
    patched.window_[*dimension] = size;
    patched.pooled_dims_[*dimension++] /= size;
    patched.positions_ /= size;
  }
  return patched;
}

int64_t ReductionDomain::position_elements() const { return Product(window_); }

bool ReductionDomain::IsPerElement(const Instruction& array) const {
  return array.shape.count() == Product(dims_);
}

void ReductionDomain::FindColumns(const FusionView& view) {
  if (absl::c_none_of(own_folds_, ReducesMinor)) return;
  const auto is_after_rows = [&](const Instruction* op) { return after_rows_.contains(op); };
  for (const Instruction* op : view.body) {
    const bool is_fold = absl::c_linear_search(own_folds_, op) && !ReducesMinor(op);
    if (is_fold) column_folds_.push_back(op);
    if (is_fold || absl::c_any_of(op->operands, is_after_rows)) after_rows_.insert(op);
  }
  absl::c_copy_if(view.outputs, std::back_inserter(column_outputs_), is_after_rows);
}

absl::Status ReductionDomain::CheckColumns(const FusionView& view) const {
  if (column_folds_.empty()) return absl::OkStatus();
  if (minor_run_ != positions_ || position_elements() > 1 || repeats_folds() ||
      column_folds_.size() > kMaxFoldsInPass)
    return InvalidArgument(column_folds_[0]->name, " reduces other groups");
  VariablePool variables;
  const IndexExpr row = variables.NewBelow(groups_);
  const IndexExpr column = variables.NewBelow(positions_);
  Trace trace(view, variables, 1);
  for (const Instruction* op : column_folds_) {
    const bool commutes =
        op->Is(Opcode::kReduce) &&
        IdentityOf(AsBinaryOpcode(*op->callees[0]).value_or(Opcode::kCall), op->type());
    if (!commutes || !IsPerElement(*op->operand(0)) || op->shape.count() != positions_ ||
        ResultOffset(*op, IndicesAt(*op->operand(0), row, column)[0]) != column)
      return InvalidArgument(op->name, " reduces other groups");
    trace.Visit(op->operand(1), {});
  }
  for (const Instruction* output : column_outputs_) {
    if (output->shape.count() != positions_)
      return InvalidArgument(output->name, " has to wait for every row");
    trace.Visit(output, Delinearize(column, output->dims()));
  }
  for (const Trace::Read& read : trace.reduction_reads()) {
    if (ReducesMinor(read.source) || Linearize(read.index, read.source->dims()) != column)
      return InvalidArgument(read.source->name, " is read from outside its own column");
  }
  return absl::OkStatus();
}

absl::Status ReductionDomain::FindShape(const FusionView& view) {
  const auto row_fold = absl::c_find_if(own_folds_, ReducesMinor);
  const Instruction& first = row_fold != own_folds_.end() ? **row_fold : *own_folds_[0];
  pooled_dims_ = dims_ = first.operand(0)->dims();
  const int rank = static_cast<int>(dims_.size());
  kept_dimensions_ = OtherDimensions(rank, first.dimensions());
  reduced_dimensions_ = OtherDimensions(rank, kept_dimensions_);
  groups_ = first.shape.count();
  window_.assign(rank, 1);

  for (const Instruction* output : view.outputs) {
    const int64_t count = output->shape.count();
    if (after_rows_.contains(output)) continue;
    if (count == groups_ || IsPerElement(*output) || count == Product(pooled_dims_)) continue;
    const auto pool = absl::c_find_if(view.body, [&](const Instruction* op) {
      return op->shape.count() == count && TilesGroups(*op, dims_, kept_dimensions_);
    });
    if (pool == view.body.end() || position_elements() > 1) {
      return InvalidArgument(output->name, " has no value for each group, element or pool window");
    }
    window_ = SizesOf((*pool)->get<Window>());
    pooled_dims_ = (*pool)->dims();
  }
  positions_ = Product(pooled_dims_) / groups_;

  bool started = false;
  for (int64_t d = rank; d-- > 0;) {
    if (dims_[d] == 1) continue;
    const bool is_reduced = absl::c_linear_search(reduced_dimensions_, d);
    if (started && is_reduced != minor_is_reduced_) break;
    started = true;
    minor_is_reduced_ = is_reduced;
    minor_run_ *= pooled_dims_[d];
    if (window_[d] > 1) break;
  }
  return absl::OkStatus();
}

absl::Status ReductionDomain::FindPasses(const FusionView& view) {
  const auto pass_at = [&](int level) -> ReductionPass& {
    if (level >= std::ssize(passes_)) passes_.resize(level + 1);
    return passes_[level];
  };
  for (const Instruction* op : view.body) {
    int level = 0;
    for (const Instruction* operand : op->operands) level = std::max(level, level_[operand]);
    level_[op] = level + (IsReduction(op) ? 1 : 0);
    if (!IsReduction(op)) continue;
    if (absl::c_any_of(op->operands, [&](const Instruction* x) { return after_rows_.contains(x); }))
      return InvalidArgument(op->name, " has to wait for every row");
    if (after_rows_.contains(op)) {
      pass_at(level).column_folds.push_back(op);
      continue;
    }
    if (repeated_.contains(op) ? position_elements() > 1 : op->shape.count() != groups_)
      return InvalidArgument(op->name, " reduces other groups");
    std::vector<Fold>& folds = pass_at(level).folds;
    AddToFolds(op, folds);
    if (folds.size() > kMaxFoldsInPass) return InvalidArgument("too many reductions at once");
  }
  for (const Instruction* output : view.outputs) {
    if (after_rows_.contains(output)) continue;
    (output->shape.count() == groups_ ? group_outputs_ : pass_at(level_[output]).outputs)
        .push_back(output);
  }
  if (passes_.size() > kMaxPasses) return InvalidArgument("too many passes");
  return absl::OkStatus();
}

// Visits what the outputs and the fusion's own folds read.
void ReductionDomain::VisitGroup(Trace& trace, const IndexExpr& group,
                                 const IndexExpr& position) const {
  for (const Instruction* output : group_outputs_)
    trace.Visit(output, Delinearize(group, output->dims()));
  for (ReductionPass pass : passes_) {
    std::erase_if(pass.folds, [&](const Fold& fold) { return repeated_.contains(fold[0]); });
    for (const Instruction* root : RootsOf(pass)) {
      for (const Index& index : IndicesAt(*root, group, position)) trace.Visit(root, index);
    }
  }
}

absl::Status ReductionDomain::FindRepeatedRows(const FusionView& view) {
  if (repeated_.empty()) return absl::OkStatus();
  VariablePool variables;
  const IndexExpr group = variables.NewBelow(groups_);
  const IndexExpr position = variables.NewBelow(positions_);
  Trace trace(view, variables, 1);
  VisitGroup(trace, group, position);
  return repeated_.FindRows(trace, group, position);
}

// A thread knows only its own group's results, so every use must be of exactly those.
absl::Status ReductionDomain::CheckIndexing(const FusionView& view) const {
  VariablePool variables;
  const IndexExpr group = variables.NewBelow(groups_);
  const IndexExpr position = variables.NewBelow(positions_);
  const auto own_result = [&](const Instruction& op) {
    return repeated_.contains(&op) ? repeated_.RowOf(op, group) : group;
  };
  Trace trace(view, variables, 1);
  VisitGroup(trace, group, position);
  for (const ReductionPass& pass : passes_) {
    for (const Fold& fold : pass.folds) {
      const Instruction& op = *fold[0];
      const Index element = IndicesAt(*op.operand(0), group, position)[0];
      for (const Instruction* component : fold) {
        if (ResultOffset(op, element) != own_result(*component))
          return InvalidArgument(op.name, " reduces other groups");
      }
      for (size_t i = 0; i < op.operands.size(); ++i)
        trace.Visit(op.operand(i), i < FoldedOperands(op).size() ? element : Index());
    }
  }
  if (trace.overflowed()) return InvalidArgument("the kernel would be too long");
  for (const Trace::Read& read : trace.reduction_reads()) {
    if (Linearize(read.index, read.source->dims()) != own_result(*read.source)) {
      return InvalidArgument(read.source->name, " is read from outside its own group");
    }
  }
  return absl::OkStatus();
}

// If the values in `available` can be kept. Only elementwise work and reshapes read a thread's own
// elements; behind anything else, memory is read again.
Instructions ReductionDomain::ElementsReadBy(absl::Span<const ReductionPass> passes,
                                             const FusionView& view,
                                             const InstructionSet& available) const {
  Instructions needed;
  InstructionSet seen;
  const auto visit = [&](const auto& self, const Instruction* op) -> void {
    if (!seen.insert(op).second || Spreads(op) || IsReduction(op)) return;
    const bool reads_own = IsElementwise(op->opcode) || op->Is(Opcode::kReshape) ||
                           op->Is(Opcode::kBroadcast) ||
                           (position_elements() > 1 && TilesGroups(*op, dims_, kept_dimensions_));
    const bool keepable = IsPerElement(*op) && !(level_.contains(op) && level_.at(op) > 0) &&
                          op->kind() != OpKind::kLeaf;
    if (IsPerElement(*op) && (available.contains(op) || (keepable && !reads_own))) {
      needed.push_back(op);
    } else if (reads_own && !view.IsInput(op)) {
      for (const Instruction* operand : op->operands) self(self, operand);
    }
  };
  for (const ReductionPass& pass : passes) {
    for (const Instruction* root : RootsOf(pass)) visit(visit, root);
  }
  return needed;
}

void ReductionDomain::ChooseKept(const FusionView& view) {
  InstructionSet available = view.input_set;
  preloads_ = Product(dims_) <= kMaxPreloadedElements && column_folds_.empty() &&
              absl::c_all_of(own_folds_, [&](const Instruction* op) {
                return MultipliesAVector(*op) && !view.IsInput(op->operand(0));
              });
  if (preloads_) {
    kept_ = ElementsReadBy(passes_, view, available);
    return;
  }
  // A value that the first pass does not compute anyway, such as a residual, is read when needed.
  const FusionView first_pass =
      FusionView::Of(RootsOf(passes_[0]), [&](const Instruction* op) { return view.IsInput(op); });
  InstructionSet computed = first_pass.input_set;
  computed.insert(first_pass.body.begin(), first_pass.body.end());
  const auto choose = [&] {
    Instructions chosen = ElementsReadBy(absl::MakeSpan(passes_).subspan(1), view, available);
    std::erase_if(chosen, [&](const Instruction* op) { return !computed.contains(op); });
    return chosen;
  };
  const auto bytes = [](const Instructions& values) {
    int total = 0;
    for (const Instruction* value : values) total += ByteWidth(value->type());
    return total;
  };

  kept_ = choose();
  for (const Instruction* op : first_pass.body) {
    if (!IsElementwise(op->opcode) || !IsPerElement(*op)) continue;
    available.insert(op);
    if (Instructions candidate = choose(); bytes(candidate) <= bytes(kept_)) {
      kept_ = std::move(candidate);
    } else {
      available.erase(op);
    }
  }
}

std::vector<Index> ReductionDomain::IndicesAt(const Instruction& array, const IndexExpr& group,
                                              const IndexExpr& position) const {
  if (const std::optional<Index> element = repeated_.ElementAt(array, group, position))
    return {*element};
  const Index pooled = FoldedElement(pooled_dims_, reduced_dimensions_, group, position);
  if (!IsPerElement(array)) return {Reshape(pooled, pooled_dims_, array.dims())};
  std::vector<Index> indices;
  ForEachPoint(window_, [&](absl::Span<const int64_t> tap) {
    Index element;
    for (size_t d = 0; d < dims_.size(); ++d) element.push_back(pooled[d] * window_[d] + tap[d]);
    indices.push_back(Reshape(element, dims_, array.dims()));
  });
  return indices;
}

}  // namespace fusor
