#include "compiler/backends/generated/plan/product_domain.h"

#include "absl/algorithm/container.h"
#include "compiler/backends/generated/plan/trace.h"
#include "compiler/index/chunks.h"
#include "compiler/passes/products/products.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using Result = Conv::Result;

// A convolution's arrays, with the channels of one group.
struct ConvShapes {
  explicit ConvShapes(const Instruction& op) : conv(op.get<Conv>()) {
    std::tie(x, w, y) =
        std::tuple_cat(conv.InOrder(op.operand(0)->dims(), op.operand(1)->dims(), op.dims()));
    groups = x.back() / w.back();
    inputs = w.back();
    outputs = y.back() / groups;
  }

  static Dims Pixels(const Dims& image) { return {image.begin(), image.end() - 1}; }
  Dims TapsAnd(int64_t channels) const { return Joined(SizesOf(conv.window), {channels}); }

  const Conv& conv;
  Dims x;
  Dims w;
  Dims y;
  int64_t groups;
  int64_t inputs;
  int64_t outputs;
};

bool KeepsPlace(const Instruction& op) {
  return IsElementwise(op.opcode) || op.Is(Opcode::kReshape);
}

InstructionSet DependentsOf(const FusionView& view,
                            absl::FunctionRef<bool(const Instruction*)> is_source) {
  InstructionSet dependents;
  const auto depends = [&](const Instruction* op) { return dependents.contains(op); };
  for (const Instruction* op : view.body) {
    if (is_source(op) || absl::c_any_of(op->operands, depends)) dependents.insert(op);
  }
  return dependents;
}

}  // namespace

absl::StatusOr<ProductDomain> ProductDomain::Of(const FusionView& view) {
  if (absl::c_count_if(view.body, [](auto* op) { return op->kind() == OpKind::kProduct; }) != 1)
    return Unimplemented("a kernel has one product");
  ProductDomain domain;
  domain.product_ = view.FindProduct();
  domain.inputs_ = view.input_set;
  if (!IsNarrowFloat(domain.operand_type()) && !UsesTf32(domain.product()))
    return Unimplemented("tensor cores take 16-bit floats and TF32");
  RETURN_IF_ERROR(domain.FindMatrices(view));
  RETURN_IF_ERROR(domain.FindFolds(view));
  RETURN_IF_ERROR(domain.PlaceOutputs(view));
  RETURN_IF_ERROR(domain.CheckIndexing(view));
  domain.ChooseStaged(view);
  return domain;
}

absl::Status ProductDomain::FindMatrices(const FusionView& view) {
  const Instruction& op = *product_;
  // Of each operand, in memory.
  std::array<int64_t, 2> runs = {op.operand(0)->dims().back(), op.operand(1)->dims().back()};
  if (op.Is(Opcode::kMatmul)) {
    const auto& dot = op.get<Dot>();
    batch_ = op.dims()[0];
    depth_ = op.operand(0)->dims()[dot.contracting[0][0]];
    for (const int side : {0, 1})
      operands_[side] = {op.operand(side), op.dims()[1 + side], dot.contracting[side][0] == 2};
  } else {
    if (!op.get<Conv>().is_adaptable) return Unimplemented("the user asked for a library");
    const ConvShapes shapes(op);
    const auto& [conv, x, w, y, groups, inputs, outputs] = shapes;
    const int64_t taps = Product(SizesOf(conv.window));
    const int64_t pixels = Product(ConvShapes::Pixels(conv.result == Result::kX ? x : y));
    batch_ = groups;

    if (conv.result == Result::kY) {
      operands_ = {Operand{op.operand(0), pixels, true}, {op.operand(1), outputs, true}};
      depth_ = taps * inputs;
    } else if (conv.result == Result::kX) {
      operands_ = {Operand{op.operand(0), pixels, true}, {op.operand(1), inputs, false}};
      depth_ = taps * outputs;
    } else {
      operands_ = {Operand{op.operand(1), outputs, false}, {op.operand(0), taps * inputs, false}};
      depth_ = pixels;
    }
    runs = {conv.result == Result::kY ? inputs : outputs, inputs};
    const int sliding = conv.result == Result::kW ? 1 : 0;
    operands_[sliding].is_dense = groups == 1 && conv.window == Window(conv.window.size());
    operands_[1 - sliding].is_dense = groups == 1 && (conv.result != Result::kX || taps == 1);
  }
  for (const int side : {0, 1}) {
    Operand& operand = operands_[side];
    operand.is_aligned = runs[side] * ByteWidth(operand_type()) % kMaxChunkBytes == 0;
    if (const Instruction* source = view.BehindReshapes(operand.array); view.IsInput(source))
      operand.input = source;
    for (const Access& stream : StreamsAt(side, Index(operand.array->shape.rank())))
      operand.streams.push_back(stream.operand);
  }
  // Tiles and steps are counted in 32 bits.
  if (std::min(rows(), columns()) < 2 ||
      std::max({batch_ * rows(), columns(), depth_}) > INT32_MAX / 2)
    return Unimplemented("a side of the product is too short or too long");
  return absl::OkStatus();
}

absl::Status ProductDomain::FindFolds(const FusionView& view) {
  constexpr size_t kMaxFolds = 4;
  VariablePool variables;
  const IndexExpr row = variables.NewBelow(rows());
  const IndexExpr column = variables.NewBelow(columns());
  for (const Instruction* op : view.body) {
    if (op->kind() != OpKind::kReduction) continue;
    const bool commutes =
        op->Is(Opcode::kMoments) ||
        IdentityOf(AsBinaryOpcode(*op->callees[0]).value_or(Opcode::kCall), op->type());
    if (!commutes || batch_ > 1 || op->operand(0)->shape.count() != product_->shape.count() ||
        columns() % (kMaxChunkBytes / 2) != 0)
      return Unimplemented(op->name, " cannot be folded tile by tile");
    const IndexExpr group = ResultOffset(*op, ResultAt(*op->operand(0), 0, row, column));
    if (folds_.empty()) groups_are_columns_ = group == column;
    if (group != (groups_are_columns_ ? column : row))
      return Unimplemented(op->name, " reduces other groups");
    AddToFolds(op, folds_);
  }
  return folds_.size() <= kMaxFolds ? absl::OkStatus()
                                    : Unimplemented("too many reductions at once");
}

absl::Status ProductDomain::PlaceOutputs(const FusionView& view) {
  const InstructionSet after_product = DependentsOf(view, [&](auto* op) { return op == product_; });
  const InstructionSet after_folds =
      DependentsOf(view, [](auto* op) { return op->kind() == OpKind::kReduction; });
  const auto is_input = [&](const Instruction* op) { return view.IsInput(op); };
  const auto is_folded = [&](const Instruction* op) { return after_folds.contains(op); };
  if (absl::c_any_of(product_->operands, is_folded))
    return Unimplemented("the product has to wait for a reduction");

  for (const Instruction* output : view.outputs) {
    const int64_t count = output->shape.count();
    const auto operand = absl::c_find_if(operands_, [&](const Operand& each) {
      return each.is_dense && each.input == nullptr && each.array->shape.count() == count &&
             absl::c_linear_search(FusionView::Of({each.array}, is_input).body, output);
    });
    if (operand != operands_.end()) {
      operand->outputs.push_back(output);
    } else if (!folds_.empty() && count == groups() &&
               (is_folded(output) || !after_product.contains(output))) {
      group_outputs_.push_back(output);
    } else if (count == product_->shape.count() && !is_folded(output)) {
      outputs_.push_back(output);
    } else {
      return Unimplemented(output->name, " has no value for each element or group of the product");
    }
  }
  return absl::OkStatus();
}

// A thread has only its own elements of the product, and later only its own group's results.
absl::Status ProductDomain::CheckIndexing(const FusionView& view) const {
  VariablePool variables;
  const Index place = NewIndex({batch_, rows(), columns()}, variables);
  const auto offset_in = [&](const Instruction& array) {
    return Linearize(ResultAt(array, place[0], place[1], place[2]), array.dims());
  };
  Trace elements(view, variables, 1);
  for (const Instruction* root : EpilogueRoots())
    elements.Visit(root, ResultAt(*root, place[0], place[1], place[2]));
  for (const Trace::Read& read : elements.reduction_reads()) {
    if (read.source != product_ || Linearize(read.index, product_->dims()) != offset_in(*product_))
      return Unimplemented(read.source->name, " is read from outside its own tile");
  }

  const IndexExpr group = variables.NewBelow(groups());
  Trace results(view, variables, 1);
  for (const Instruction* output : group_outputs_)
    results.Visit(output, Delinearize(group, output->dims()));
  for (const Trace::Read& read : results.reduction_reads()) {
    if (read.source == product_ || Linearize(read.index, read.source->dims()) != group)
      return Unimplemented(read.source->name, " is read from outside its own group");
  }
  const auto starts_elsewhere = [&](const Fold& fold) {
    Trace initial(view, variables, 1);
    if (fold[0]->Is(Opcode::kReduce)) initial.Visit(fold[0]->operand(1), {});
    return !initial.reduction_reads().empty();
  };
  if (absl::c_any_of(folds_, starts_elsewhere))
    return Unimplemented("a reduction starts from another's result");
  return elements.overflowed() || results.overflowed()
             ? Unimplemented("the kernel would be too long")
             : absl::OkStatus();
}

// Sums in f32 are often rounded right after their bias. That much is done where the sums lie.
void ProductDomain::ChooseStaged(const FusionView& view) {
  constexpr int kMaxSteps = 4;
  staged_ = product_;
  const Instruction* last = product_;
  for (int i = 0; i < kMaxSteps && !IsNarrowFloat(last->type()); ++i) {
    Instructions users;
    absl::c_copy_if(view.body, std::back_inserter(users), [&](const Instruction* op) {
      return absl::c_linear_search(op->operands, last);
    });
    const auto is_at_hand = [&](const Instruction* op) {
      return op == last || (op->Is(Opcode::kBroadcast) && !view.IsInput(op));
    };
    if (users.size() != 1 || absl::c_linear_search(view.outputs, last) || !KeepsPlace(*users[0]) ||
        !absl::c_all_of(users[0]->operands, is_at_hand))
      return;
    last = users[0];
  }
  if (IsNarrowFloat(last->type())) staged_ = last;
}

Instructions ProductDomain::EpilogueRoots() const { return RootsOf({folds_, outputs_}); }

Access ProductDomain::OperandAt(int side, const IndexExpr& batch, const IndexExpr& along,
                                const IndexExpr& depth) const {
  const Operand& operand = operands_[side];
  const Dims& dims = operand.array->dims();
  Access access;
  if (!operand.is_dense) {
    access = ConvOperandAt(side, batch, along, depth);
    access.guard.Require(InBounds(access.index, dims));
  } else if (operand.depth_is_minor) {
    access.index = Reshape({batch, along, depth}, {batch_, operand.extent, depth_}, dims);
  } else {
    access.index = Reshape({batch, depth, along}, {batch_, depth_, operand.extent}, dims);
  }
  access.operand = operand.array;
  access.guard.Require(InBounds({along, depth}, {operand.extent, depth_}));
  return access;
}

Access ProductDomain::ConvOperandAt(int side, const IndexExpr& group, const IndexExpr& along,
                                    const IndexExpr& depth) const {
  const ConvShapes shapes(*product_);
  const auto& [conv, x, w, y, groups, inputs, outputs] = shapes;
  if (conv.result == Result::kW && side == 0) {
    return {nullptr, Joined(Delinearize(depth, ConvShapes::Pixels(y)), {group * outputs + along})};
  }
  const bool is_x = conv.result == Result::kX;
  Index tap = Delinearize(conv.result == Result::kW ? along : depth,
                          shapes.TapsAnd(is_x ? outputs : inputs));
  if (conv.result != Result::kW && side == 1) {
    const IndexExpr output = is_x ? std::exchange(tap.back(), along) : along;
    return {nullptr, Joined({group * outputs + output}, tap)};
  }

  // The image that the window slides over.
  Access access = {nullptr, Delinearize(conv.result == Result::kW ? depth : along,
                                        ConvShapes::Pixels(is_x ? x : y))};
  for (size_t d = 0; d < conv.window.size(); ++d) {
    const WindowDim& dim = conv.window[d];
    IndexExpr& position = access.index[d + 1];
    const IndexExpr shift = tap[d] * dim.dilation - dim.low;
    if (is_x) access.guard.RequireMultiple(position - shift, dim.stride);
    position = is_x ? (position - shift) / dim.stride : position * dim.stride + shift;
  }
  access.index.push_back(group * (is_x ? outputs : inputs) + tap.back());
  return access;
}

std::vector<Access> ProductDomain::StreamsAt(int side, const Index& index) const {
  constexpr size_t kMaxStreams = 4;
  std::vector<Access> streams;
  InstructionSet seen;
  const auto visit = [&](const auto& self, const Access& access) -> void {
    const Instruction& op = *access.operand;
    if (!seen.insert(&op).second) return;
    if (inputs_.contains(&op)) {
      if (streams.size() < kMaxStreams) streams.push_back(access);
    } else if (KeepsPlace(op)) {
      for (const Access& operand : OperandAccesses(op, access.index)) {
        if (operand.operand->shape.count() == op.shape.count()) self(self, operand);
      }
    }
  };
  if (operands_[side].is_aligned) visit(visit, {operands_[side].array, index});
  return streams;
}

Index ProductDomain::ResultAt(const Instruction& array, const IndexExpr& batch,
                              const IndexExpr& row, const IndexExpr& column) const {
  // The groups of an image lie side by side, in its channels.
  const bool is_image = product_->Is(Opcode::kConv) && product_->get<Conv>().result != Result::kW;
  return is_image ? Reshape({row, batch, column}, {rows(), batch_, columns()}, array.dims())
                  : Reshape({batch, row, column}, {batch_, rows(), columns()}, array.dims());
}

}  // namespace fusor
