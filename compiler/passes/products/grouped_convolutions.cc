#include "compiler/passes/products/grouped_convolutions.h"

#include "compiler/passes/pass.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

// A wider group fills the tensor cores by itself.
constexpr int64_t kWidestGroup = 64;

// Gives each of the groups along one dimension this many channels, by padding or by trimming.
Instruction* Regrouped(Builder& b, Instruction* x, int64_t dimension, int64_t groups,
                       int64_t width) {
  Dims dims = x->dims();
  const int64_t present = dims[dimension] / groups;
  Dims split = dims;
  split[dimension] = groups;
  split.insert(split.begin() + dimension + 1, present);
  x = b.Reshape(x, split);
  dims[dimension] = groups * width;
  return b.Reshape(width > present ? b.PadAlong(x, dimension + 1, {0, width - present})
                                   : b.SliceAlong(x, dimension + 1, {0, width}),
                   dims);
}

Instruction* Widen(Instruction& op, Builder& b) {
  if (!op.Is(Opcode::kConv) || !op.get<Conv>().is_adaptable || !IsNarrowFloat(op.type()))
    return nullptr;
  const auto& conv = op.get<Conv>();
  const auto [x, w, y] = conv.InOrder(op.operand(0)->dims(), op.operand(1)->dims(), op.dims());
  const int64_t groups = x.back() / w.back();
  const int64_t inputs = w.back();
  const int64_t outputs = y.back() / groups;
  const int64_t width = PowerOfTwoAtLeast(std::max(inputs, outputs));
  if (groups == 1 || width > kWidestGroup || std::min(inputs, outputs) == width ||
      2 * std::min(inputs, outputs) <= width)
    return nullptr;

  // `role` is the array's place among x, w and y.
  const int64_t last = op.shape.rank() - 1;
  const auto resized = [&](Instruction* array, int role, int64_t in, int64_t out) {
    if (role != 1) return Regrouped(b, array, last, groups, role == 0 ? in : out);
    return Regrouped(b, Regrouped(b, array, 0, groups, out), last, 1, in);
  };
  const std::array places = conv.InOrder(0, 1, 2);
  const auto role_of = [&](int place) {
    return static_cast<int>(absl::c_find(places, place) - places.begin());
  };
  Instruction wide = op;
  for (const int i : {0, 1}) wide.operands[i] = resized(op.operand(i), role_of(i), width, width);
  Dims dims = op.dims();
  dims.back() = role_of(2) == 1 ? width : groups * width;
  if (role_of(2) == 1) dims[0] = groups * width;
  wide.shape = {op.type(), dims};
  return resized(b.Emit(std::move(wide)), role_of(2), inputs, outputs);
}

}  // namespace

absl::StatusOr<bool> WidenConvolutionGroups(Module& module) {
  return RewriteScheduled(module, Widen);
}

}  // namespace fusor
