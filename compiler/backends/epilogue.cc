#include "compiler/backends/epilogue.h"

#include "compiler/passes/products/products.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

// The input that it is, under another shape, or null.
const Instruction* InputBehind(const FusionView& view, const Instruction* array) {
  array = view.BehindReshapes(array);
  return view.IsInput(array) ? array : nullptr;
}

class Matcher {
 public:
  Matcher(const FusionView& view, const Instruction* product)
      : view_(view),
        type_(product->operand(0)->type()),
        epilogue_{
            product,
            {InputBehind(view, product->operand(0)), InputBehind(view, product->operand(1))}} {}

  absl::StatusOr<Epilogue> Match() && {
    if (absl::c_linear_search(epilogue_.operands, nullptr))
      return Unimplemented("it does not start with a product");
    const Instruction* last = epilogue_.product;
    for (const Instruction* op : view_.body) {
      const auto uses = std::ranges::count(op->operands, last);
      if (uses == 0) continue;
      if (uses > 1 || !TakesEpilogue(*epilogue_.product) || !Extend(*op, last))
        return Unimplemented("no epilogue has ", op->name);
      last = op;
    }
    // A matmul by itself may keep its f32 sums.
    const bool may_be_wide = epilogue_.product->Is(kMatmul) && epilogue_.IsEmpty();
    if (view_.outputs != Instructions{last} || (last->type() != type_ && !may_be_wide))
      return Unimplemented("an epilogue has one result, of its operands' type");
    return epilogue_;
  }

 private:
  bool Extend(const Instruction& op, const Instruction* last) {
    if (op.Is(kReshape)) return op.shape.rank() > 0 && op.dims().back() == last->dims().back();
    if (op.Is(kConvert)) return op.type() == Type::kF32 || op.type() == type_;
    if (epilogue_.relu || !(op.Is(kAdd) || op.Is(kMaximum))) return false;
    Instruction* other = op.operand(op.operand(0) == last ? 1 : 0);
    if (op.Is(kMaximum)) return epilogue_.relu = AsSplat(*other) && AsSplat(*other)->real == 0;
    if (view_.IsInput(other) || !other->Is(kBroadcast)) return Bind(epilogue_.residual, other);
    return IsAlongLastDimension(*other) && other->operand(0)->shape.count() == op.dims().back() &&
           Bind(epilogue_.bias, other->operand(0));
  }

  bool Bind(const Instruction*& part, Instruction* values) const {
    if (part != nullptr) return false;
    part = InputBehind(view_, values);
    if (part == nullptr) part = InputBehind(view_, Unwidened(values));
    return part != nullptr && part->type() == type_;
  }

  const FusionView& view_;
  Type type_;
  Epilogue epilogue_;
};

}  // namespace

absl::StatusOr<Epilogue> Epilogue::Match(const FusionView& view) {
  const Instruction* product = view.FindProduct();
  if (product == nullptr) return Unimplemented("it has no product");
  return Matcher(view, product).Match();
}

Instructions Epilogue::Inputs() const {
  Instructions inputs = {operands[0], operands[1], bias, residual};
  std::erase(inputs, nullptr);
  return inputs;
}

std::string Epilogue::ToString() const {
  return absl::StrCat(bias != nullptr ? " + bias" : "", residual != nullptr ? " + residual" : "",
                      relu ? " + relu" : "");
}

}  // namespace fusor
