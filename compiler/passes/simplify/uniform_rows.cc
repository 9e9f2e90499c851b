#include "compiler/passes/simplify/uniform_rows.h"

#include "absl/algorithm/container.h"
#include "compiler/index/access.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/simplify/variation.h"

namespace fusor {
namespace {

using enum Opcode;

// Whether each element is its own position along the dimension.
bool CountsAlong(const Instruction* array, int64_t dimension) {
  if (!IsInteger(array->type()) || ByteWidth(array->type()) < 4) return false;
  VariablePool variables;
  Index index = NewIndex(array->dims(), variables);
  const IndexExpr position = index[dimension];
  for (; array->kind() == OpKind::kMovement && array->operands.size() == 1;
       array = array->operand(0))
    index = OperandAccesses(*array, index)[0].index;
  return array->Is(kIota) && index[array->dimensions()[0]] == position;
}

class OneHotSum {
 public:
  OneHotSum(const Instruction& sum, Builder& builder, Variation& variation)
      : sum_(sum), b_(builder), variation_(variation), dimension_(sum.dimensions()[0]) {}

  Instruction* Solve() && {
    Instruction* rows = sum_.operand(0);
    if (!Match(rows) || label_ == nullptr) return nullptr;
    const Type wide = AccumulatorType(sum_.type());
    const int64_t length = rows->shape.dim(dimension_);
    Instruction* label =
        b_.Convert(FirstOfEachRow(label_), IntegerOfWidth(ByteWidth(label_->type()), false));
    Instruction* hot = b_.Convert(ValueWhere(rows, true), wide);
    Instruction* cold = b_.Convert(ValueWhere(rows, false), wide);
    Instruction* total = b_.Add(b_.Select(b_.Compare(Direction::kLt, label, length), hot, cold),
                                b_.Scale(cold, static_cast<double>(length - 1)));
    Instruction* initial = b_.Broadcast(b_.Convert(sum_.operand(1), wide), sum_.dims(), {});
    return b_.Convert(b_.Add(initial, total), sum_.type());
  }

 private:
  bool Varies(const Instruction* array) {
    return array->shape.rank() > 0 && variation_.Varies(*array, dimension_);
  }

  // Whether the array varies through nothing but one comparison with a label.
  bool Match(const Instruction* array) {
    constexpr int kMaxSteps = 32;
    if (!Varies(array) || array == is_hot_) return true;
    if (++steps_ > kMaxSteps || !IsElementwise(array->opcode)) return false;
    if (array->Is(kCompare) && array->get<Comparison>().direction == Direction::kEq) {
      for (const int side : {0, 1}) {
        if (is_hot_ != nullptr || !CountsAlong(array->operand(side), dimension_) ||
            Varies(array->operand(1 - side)))
          continue;
        is_hot_ = array;
        label_ = array->operand(1 - side);
        return true;
      }
    }
    return absl::c_all_of(array->operands, [&](const Instruction* x) { return Match(x); });
  }

  Instruction* FirstOfEachRow(Instruction* array) {
    if (array->shape.rank() == 0) return array;
    return b_.Reshape(b_.SliceAlong(array, dimension_, {0, 1}), sum_.dims());
  }

  Instruction* ValueWhere(Instruction* array, bool is_hot) {
    if (array == is_hot_) return b_.Splat(sum_.shape.WithType(Type::kPred), is_hot ? 1 : 0);
    if (!Varies(array)) return FirstOfEachRow(array);
    Instruction step = *array;
    step.shape = sum_.shape.WithType(array->type());
    for (Instruction*& operand : step.operands) operand = ValueWhere(operand, is_hot);
    return b_.Clone(step, step.operands);
  }

  const Instruction& sum_;
  Builder& b_;
  Variation& variation_;
  int64_t dimension_;
  const Instruction* is_hot_ = nullptr;
  Instruction* label_ = nullptr;
  int steps_ = 0;
};

bool SumsLongRows(const Instruction& op) {
  constexpr int64_t kShortestRow = 64;
  if (!op.Is(kReduce) || op.operands.size() != 2 || op.dimensions().size() != 1) return false;
  const int64_t length = op.operand(0)->shape.dim(op.dimensions()[0]);
  return IsFloat(op.type()) && AsBinaryOpcode(*op.callees[0]) == kAdd && op.shape.count() > 0 &&
         length >= kShortestRow && length <= INT32_MAX;
}

Instruction* FoldRepeatsOnce(const Instruction& op, Builder& b, Variation& variation) {
  if (!op.Is(kReduce) || op.operands.size() != 2) return nullptr;
  const std::optional<Opcode> fold = AsBinaryOpcode(*op.callees[0]);
  if (fold != kAnd && fold != kOr && fold != kMinimum && fold != kMaximum) return nullptr;
  Instruction* rows = op.operand(0);
  for (const int64_t d : op.dimensions()) {
    if (rows->shape.dim(d) > 1 && !variation.Varies(*op.operand(0), d))
      rows = b.SliceAlong(rows, d, {0, 1});
  }
  return rows == op.operand(0) ? nullptr : b.Clone(op, {rows, op.operand(1)});
}

}  // namespace

absl::StatusOr<bool> ShortenUniformRows(Module& module) {
  Variation variation;
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) {
    return SumsLongRows(op) ? OneHotSum(op, b, variation).Solve()
                            : FoldRepeatsOnce(op, b, variation);
  });
}

}  // namespace fusor
