#include "compiler/backends/generated/codegen/elemental_emitter.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "compiler/backends/generated/codegen/segment_emitter.h"
#include "compiler/backends/generated/codegen/window_emitter.h"
#include "compiler/index/access.h"

namespace fusor {
namespace {

// A load outside its array gives zeros, which is all that most padding is.
bool IsPaddedByItsLoad(const Instruction& op, const Access& inside) {
  if (!op.Is(Opcode::kPad) || inside.operand != op.operand(0) || !IsSplatOf(op.operand(1), 0) ||
      (IsFloat(op.type()) && std::signbit(AsSplat(*op.operand(1))->real)))
    return false;
  const Guard loaded = InBounds(inside.index, inside.operand->dims());
  return absl::c_all_of(inside.guard.conditions(), [&](const IndexExpr& condition) {
    return absl::c_linear_search(loaded.conditions(), condition);
  });
}

}  // namespace

ElementalEmitter::ElementalEmitter(IndexEmitter& indices, const FusionView& view,
                                   absl::Span<const int> arguments)
    : indices_(indices), b_(indices.builder()), view_(view) {
  int next = 0;
  for (const Instruction* array : Joined(view.inputs, view.outputs)) {
    buffers_[array] = b_.Argument(arguments.empty() ? next : arguments[next]);
    ++next;
  }
}

Value ElementalEmitter::Evaluate(const Instruction* op, const Index& index) {
  if (const auto known = results_.find(op); known != results_.end()) {
    const Value result = known->second;
    if (lone_lane_) return b_.Lanes(result, *lone_lane_ % result.lanes, 1);
    return UsesLane(index) ? result : b_.Lanes(result, 0, 1);
  }
  return indices_.Cached(values_, {op, index}, index, [&] { return Compute(*op, index); });
}

Value ElementalEmitter::Compute(const Instruction& op, const Index& index) {
  if (view_.IsInput(&op)) return Load(op, index);
  if (op.Is(Opcode::kConstant)) return b_.Constant(op.type(), op.get<Literal>().Get(0));
  if (op.Is(Opcode::kIota)) return b_.Convert(indices_.Emit(index[op.dimensions()[0]]), op.type());
  if (op.kind() == OpKind::kWindow) return EmitWindow(*this, op, index);
  if (ScattersLanes(op, index)) {
    Values lanes;
    for (int lane = 0; lane < indices_.lanes(); ++lane) {
      lone_lane_ = lane;
      lanes.push_back(Evaluate(&op, AtLane(index, lane)));
    }
    lone_lane_.reset();
    return b_.Concatenate(lanes);
  }
  if (op.kind() == OpKind::kLookup) return LookUp(op, index);
  if (op.kind() == OpKind::kSegments) return EmitSegment(*this, op, index);

  const std::vector<Access> accesses = OperandAccesses(op, index);
  if (view_.IsInput(accesses[0].operand) && IsPaddedByItsLoad(op, accesses[0]))
    return Load(*accesses[0].operand, accesses[0].index);
  Values operands;
  for (const Access& access : accesses) operands.push_back(Evaluate(access.operand, access.index));
  if (IsElementwise(op.opcode) && operands.size() == op.operands.size())
    return EmitElementwise(b_, op, operands);
  Value chosen = operands.back();
  for (size_t i = accesses.size() - 1; i-- > 0;)
    chosen = b_.Select(indices_.Emit(accesses[i].guard), operands[i], chosen);
  return chosen;
}

Value ElementalEmitter::LookUp(const Instruction& op, const Index& index) {
  Lookup lookup = LookupAt(op, index);
  for (const Lookup::Start& start : lookup.starts) {
    lookup.base[start.dimension] = lookup.base[start.dimension] + ClampedStart(start);
  }
  return Evaluate(op.operand(0), lookup.base);
}

// Elements with the same start get the same variable, and so share their loads.
IndexExpr ElementalEmitter::ClampedStart(const Lookup::Start& start) {
  const Access& access = start.access;
  return indices_.Cached(starts_, {access.operand, access.index, start.last}, access.index, [&] {
    Value value = Evaluate(access.operand, access.index);
    const bool is_wide = ByteWidth(value.type) == 8 || start.last > INT32_MAX;
    value = b_.Convert(value, IntegerOfWidth(is_wide ? 8 : 4, IsSigned(value.type)));
    value = b_.Binary(Opcode::kMaximum, value, b_.Integer(value.type, 0));
    return indices_.Bind(b_.Binary(Opcode::kMinimum, value, b_.Integer(value.type, start.last)),
                         {0, start.last});
  });
}

Value ElementalEmitter::Load(const Instruction& input, const Index& index) {
  const CachePolicy policy =
      input.shape.count() > load_policy_.second ? load_policy_.first : CachePolicy::kNormal;
  Values parts;
  for (const auto& [chunk, first, count] : PlanLoad(input.shape, index, indices_.lanes())) {
    Index dependencies = chunk.guard.conditions();
    dependencies.push_back(chunk.start);
    const Value loaded = indices_.Cached(chunks_, {&input, chunk}, dependencies, [&] {
      if (chunk.guard.never()) return b_.Splat(b_.Number(input.type(), 0), chunk.count);
      const Pointer address = indices_.Address(buffers_.at(&input), input.type(), chunk.start);
      return b_.LoadGlobal(address, input.type(), chunk.count, indices_.Emit(chunk.guard), policy);
    });
    parts.push_back(b_.Lanes(loaded, first, count));
  }
  return b_.Concatenate(parts);
}

void ElementalEmitter::Output(const Instruction* output, const Index& index, const Guard& guard) {
  const Value value = Evaluate(output, index);
  const int lanes = UsesLane(index) ? indices_.lanes() : 1;
  StoreQueue& queue = stores_[output];
  AppendElements(output->shape, index, lanes, guard, queue.elements);
  for (int lane = 0; lane < lanes; ++lane)
    queue.values.push_back(b_.Lanes(value, lane % value.lanes, 1));
}

void ElementalEmitter::StoreRun(const Instruction* output, const IndexExpr& offset, Value values) {
  const Pointer address = indices_.Address(buffers_.at(output), output->type(), offset);
  b_.StoreGlobal(address, values, indices_.Emit(InBounds({offset}, {output->shape.count()})),
                 CachePolicy::kNormal);
}

void ElementalEmitter::FlushStores(CachePolicy policy) {
  for (const Instruction* output : view_.outputs) {
    const StoreQueue queue = std::exchange(stores_[output], {});
    auto next = queue.values.begin();
    for (const Chunk& chunk : MergeStores(output->type(), queue.elements)) {
      const Value value = b_.Concatenate({next, next + chunk.count});
      next += chunk.count;
      const Pointer address = indices_.Address(buffers_.at(output), output->type(), chunk.start);
      b_.StoreGlobal(address, value, indices_.Emit(chunk.guard), policy);
    }
  }
}

}  // namespace fusor
