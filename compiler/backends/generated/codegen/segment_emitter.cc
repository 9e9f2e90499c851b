#include "compiler/backends/generated/codegen/segment_emitter.h"

#include "compiler/backends/generated/codegen/combiner.h"
#include "compiler/index/access.h"

namespace fusor {

Value EmitSegment(ElementalEmitter& elements, const Instruction& op, const Index& index) {
  KernelBuilder& b = elements.builder();
  IndexEmitter& indices = elements.indices();
  const Combiner combine(b, *op.callees[0]);
  const Value begin = elements.Evaluate(op.operand(1), {index[0]});
  const Value end = elements.Evaluate(op.operand(2), {index[0]});
  const auto exists = [&](Value row) { return b.Compare(Direction::kLt, row, end); };
  const int64_t rows = op.operand(0)->dims()[0];

  const Value empty = b.Splat(*combine.Identity(op.type()), UsesLane(index) ? indices.lanes() : 1);
  return b.While({empty, begin, exists(begin)}, [&](const Values& state) -> Values {
    Value total = state[0];
    Value row = state[1];
    Index source = index;
    for (int i = 0; i < RowsInFlight(op); ++i, row = b.Add(row, b.Integer(row.type, 1))) {
      // A row past the end of the array costs no load.
      source[0] = indices.Bind(b.Select(exists(row), row, b.Integer(row.type, rows)), {0, rows});
      const Value next = elements.Evaluate(op.operand(0), source);
      total = b.Select(exists(row), combine({total}, {next})[0], total);
    }
    return {total, row, exists(row)};
  })[0];
}

}  // namespace fusor
