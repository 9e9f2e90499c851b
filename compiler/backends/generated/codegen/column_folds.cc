#include "compiler/backends/generated/codegen/column_folds.h"

#include "runtime/device_description.h"
#include "support/arithmetic.h"

namespace fusor {

ColumnFolds::ColumnFolds(ElementalEmitter& elements, const ReductionDomain& domain,
                         const ReductionPlan& plan, const ThreadPlace& place)
    : elements_(elements),
      indices_(elements.indices()),
      b_(elements.builder()),
      domain_(domain),
      plan_(plan),
      place_(place),
      folds_(domain.column_folds()) {
  for (const Instruction* fold : folds_) combiners_.emplace_back(b_, *fold->callees[0]);
  for (size_t i = 0; i < plan.Steps(domain) * folds_.size(); ++i)
    state.push_back(b_.Splat(Identity(i % folds_.size()), plan.lanes));
}

Value ColumnFolds::Identity(size_t fold) const {
  return *combiners_[fold].Identity(AccumulatorType(folds_[fold]->type()));
}

void ColumnFolds::Add(const ReductionPass& pass, int64_t step, const IndexExpr& row,
                      const IndexExpr& column) {
  for (const Instruction* op : pass.column_folds) {
    const size_t fold = absl::c_find(folds_, op) - folds_.begin();
    const Value element =
        elements_.Evaluate(op->operand(0), domain_.IndicesAt(*op->operand(0), row, column)[0]);
    Value& total = state[step * folds_.size() + fold];
    total = b_.Select(indices_.Emit(InBounds({row}, {domain_.groups()})),
                      combiners_[fold]({total}, {element})[0], total);
  }
}

void ColumnFolds::Finish(BumpAllocator& shared, BumpAllocator& scratch, Pointer barrier) {
  if (folds_.empty()) return;
  const int64_t blocks = plan_.Blocks(domain_);
  staging_ = shared.Allocate(b_, Type::kU8, plan_.ColumnBytes(domain_));
  std::vector<Pointer> totals;
  for (size_t fold = 0; fold < folds_.size(); ++fold) {
    totals.push_back(scratch.Allocate(b_, Identity(fold).type, blocks * domain_.positions()));
    WriteTotals(fold, totals.back());
  }
  WaitForTeam(indices_, barrier, place_.thread, place_.team, blocks);

  const int width = plan_.ColumnWidth(domain_);
  indices_.For(CeilDiv(domain_.positions(), blocks * width), {},
               [&](const IndexExpr& round, const Values&) {
                 const IndexExpr first = (round * blocks + place_.team) * width;
                 FinishColumns(totals, indices_.Name(first + place_.thread % width), width);
                 return Values{};
               });
}

Values ColumnFolds::MergeInBlock(size_t fold, Value value, int width) {
  const Combiner& combine = combiners_[fold];
  for (int distance = width; distance < kWarpSize; distance *= 2)
    value = combine({value}, {b_.ShuffleXor(value, distance)})[0];

  const int part_threads = std::max(width, kWarpSize);
  const int columns = width * value.lanes;
  const IndexExpr member = place_.thread % part_threads;
  const Pointer slot = indices_.Address(
      staging_, value.type, place_.thread / part_threads * columns + member * value.lanes);
  b_.If(indices_.Emit(InBounds({member}, {width})), [&] { b_.StoreShared(slot, value); });
  b_.BlockBarrier();
  Values totals;
  for (int first = 0; first < columns; first += plan_.threads()) {
    Value& total = totals.emplace_back(Identity(fold));
    for (int64_t part = 0; part < plan_.threads() / part_threads; ++part) {
      const IndexExpr offset = (place_.thread + first) % columns + part * columns;
      const Pointer address = indices_.Address(staging_, value.type, offset);
      total = combine({total}, {b_.LoadShared(address, value.type, 1)})[0];
    }
  }
  b_.BlockBarrier();
  return totals;
}

void ColumnFolds::WriteTotals(size_t fold, Pointer totals) {
  const int64_t step_columns = int64_t{plan_.position_threads} * plan_.lanes;
  for (int64_t step = 0; step < plan_.Steps(domain_); ++step) {
    IndexExpr within = place_.thread;
    for (const Value& total :
         MergeInBlock(fold, state[step * folds_.size() + fold], plan_.position_threads)) {
      const IndexExpr column = within + step * step_columns;
      const Guard exists = InBounds({within, column}, {step_columns, domain_.positions()});
      b_.StoreGlobal(
          indices_.Address(totals, total.type, place_.team * domain_.positions() + column), total,
          indices_.Emit(exists), CachePolicy::kNormal);
      within = within + plan_.threads();
    }
  }
}

void ColumnFolds::FinishColumns(const std::vector<Pointer>& totals, const IndexExpr& column,
                                int width) {
  const int64_t blocks = plan_.Blocks(domain_);
  const int64_t helpers = plan_.threads() / width;
  const int64_t trips = CeilDiv(blocks, helpers * kColumnTotalsInFlight);
  const int64_t batch = CeilDiv(blocks, helpers * trips);
  Values sums;
  for (size_t fold = 0; fold < folds_.size(); ++fold) sums.push_back(Identity(fold));
  sums = indices_.For(trips, sums, [&](const IndexExpr& trip, Values carried) {
    // All the loads come first, so that they are in flight together.
    Values loaded;
    for (int64_t i = 0; i < batch; ++i) {
      const IndexExpr block = (trip * batch + i) * helpers + place_.thread / width;
      const Condition exists =
          indices_.Emit(InBounds({block, column}, {blocks, domain_.positions()}));
      for (size_t fold = 0; fold < folds_.size(); ++fold) {
        const Type type = sums[fold].type;
        const Pointer address =
            indices_.Address(totals[fold], type, block * domain_.positions() + column);
        loaded.push_back(b_.Select(exists,
                                   b_.LoadGlobal(address, type, 1, exists, CachePolicy::kCoherent),
                                   Identity(fold)));
      }
    }
    for (size_t i = 0; i < loaded.size(); ++i) {
      const size_t fold = i % folds_.size();
      carried[fold] = combiners_[fold]({carried[fold]}, {loaded[i]})[0];
    }
    return carried;
  });

  for (size_t fold = 0; fold < folds_.size(); ++fold) {
    const Instruction* op = folds_[fold];
    const Value initial = b_.Convert(elements_.Evaluate(op->operand(1), {}), sums[fold].type);
    const Value total = combiners_[fold]({initial}, MergeInBlock(fold, sums[fold], width))[0];
    elements_.ProvideResult(op, b_.Convert(total, op->type()));
  }
  const Guard stores = InBounds({place_.thread, column}, {width, domain_.positions()});
  for (const Instruction* output : domain_.column_outputs())
    elements_.Output(output, Delinearize(column, output->dims()), stores);
  elements_.FlushStores();
}

}  // namespace fusor
