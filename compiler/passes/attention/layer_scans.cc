#include "compiler/passes/attention/layer_scans.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/passes/attention/match.h"
#include "compiler/passes/expand/counted_loops.h"
#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;
using InstructionSet = absl::flat_hash_set<const Instruction*>;

// These keep a module quick to compile, which is what people scan for.
constexpr int64_t kMaxTrips = 128;
constexpr int64_t kMaxUnrolledInstructions = 100'000;

bool StacksWeights(const Computation& body) {
  return absl::c_any_of(AttentionMatch::FindAll(body, /*allows_stacks=*/true),
                        std::mem_fn(&AttentionMatch::is_stacked));
}

// With its loops and branches, which are compiled for each copy. It stops counting past `limit`.
int64_t CountInstructions(const Computation& computation, int64_t limit) {
  int64_t count = std::ssize(computation.instructions());
  for (const Instruction* op : computation.instructions()) {
    for (const Computation* callee : op->callees) {
      if (count <= limit && op->kind() == OpKind::kControlFlow)
        count += CountInstructions(*callee, limit - count);
    }
  }
  return count;
}

// Whether a product reads only what the loop never changes, as under a checkpoint. Unrolled, it
// would merge with the forward pass's, whose result would then be kept.
bool RepeatsProducts(const Computation& body) {
  InstructionSet carried;
  for (const Instruction* op : body.instructions()) {
    const bool is_carry = op->Is(kGetTupleElement) && op->operand(0)->Is(kParameter) &&
                          body.root()->operand(op->position()) != op && !op->shape.is_tuple() &&
                          IsFloat(op->type());
    if (is_carry || absl::c_any_of(op->operands, [&](auto* x) { return carried.contains(x); })) {
      carried.insert(op);
    } else if (op->Is(kDot) || op->Is(kConvolution)) {
      return true;
    }
  }
  return false;
}

// Where along its first dimension an op reads or writes one whole slice of a stack, if that is
// known.
std::optional<int64_t> SliceNumber(const Instruction& op) {
  if (!op.Is(kDynamicSlice) && !op.Is(kDynamicUpdateSlice)) return std::nullopt;
  const Shape& stack = op.operand(0)->shape;
  const Shape& slice = op.Is(kDynamicSlice) ? op.shape : op.operand(1)->shape;
  if (stack.rank() == 0 || stack.count() == 0 || slice.dim(0) != 1 ||
      slice.count() * stack.dim(0) != stack.count())
    return std::nullopt;
  const Instruction* start = op.operand(op.Is(kDynamicSlice) ? 1 : 2);
  const std::optional<Scalar> number = IsSigned(start->type()) ? AsSplat(*start) : std::nullopt;
  if (!number || stack.dim(0) > kMaxTrips) return std::nullopt;
  return std::clamp<int64_t>(number->integer, 0, stack.dim(0) - 1);
}

// Null for those that its last writes do not give.
Arrays SlicesOf(const Instruction* stack) {
  Arrays slices(stack->dims()[0]);
  for (int64_t left = std::ssize(slices);
       left > 0 && stack->Is(kDynamicUpdateSlice) && SliceNumber(*stack); --left) {
    Instruction*& slice = slices[*SliceNumber(*stack)];
    if (slice == nullptr) slice = stack->operand(1);
    stack = stack->operand(0);
  }
  return slices;
}

}  // namespace

absl::StatusOr<bool> UnrollLayerScans(Module& module) {
  InstructionSet stacks;
  int64_t instructions_left = kMaxUnrolledInstructions;
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (op.Is(kGetTupleElement) && op.operand(0)->Is(kTuple))
      return op.operand(0)->operand(op.position());
    const std::optional<int64_t> trips = op.Is(kWhile) ? CountTrips(op) : std::nullopt;
    if (!trips || *trips == 0 || *trips > kMaxTrips) return nullptr;
    const Computation& body = *op.callees[0];
    const bool is_forward = StacksWeights(body);
    const bool is_backward =
        absl::c_any_of(op.operand(0)->operands, [&](auto* x) { return stacks.contains(x); }) &&
        !RepeatsProducts(body);
    if (!is_forward && !is_backward) return nullptr;
    const int64_t instructions = *trips * CountInstructions(body, instructions_left);
    if (instructions > instructions_left) return nullptr;
    instructions_left -= instructions;
    Instruction* state = op.operand(0);
    for (int64_t trip = 0; trip < *trips; ++trip) state = b.Inline(body, {state});
    for (const Instruction* array : state->operands) {
      if (is_forward && array->Is(kDynamicUpdateSlice)) stacks.insert(array);
    }
    return state;
  });
}

absl::StatusOr<bool> DissolveStacks(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) -> Instruction* {
    const std::optional<int64_t> number = SliceNumber(op);
    if (!number) return nullptr;
    if (op.Is(kDynamicUpdateSlice)) {
      const Arrays slices = SlicesOf(&op);
      return absl::c_linear_search(slices, nullptr) ? nullptr : b.Concatenate(slices, 0);
    }
    Instruction* stack = op.operand(0);
    const bool is_of_slices =
        stack->Is(kConcatenate) && stack->dimensions()[0] == 0 &&
        absl::c_all_of(stack->operands, [](auto* x) { return x->dims()[0] == 1; });
    return is_of_slices ? stack->operand(*number) : b.SliceAlong(stack, 0, {*number, *number + 1});
  });
}

}  // namespace fusor
