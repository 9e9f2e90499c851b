#include "compiler/backends/generated/codegen/product_folds.h"

#include "compiler/backends/generated/codegen/combiner.h"
#include "compiler/backends/generated/plan/reduction_plan.h"
#include "runtime/device_description.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

// Gives each of `count` adjacent threads the total of their states.
Values MergeNeighbours(KernelBuilder& b, const Accumulators& folds, Values state, int count) {
  for (int distance = 1; distance < count; distance *= 2) {
    Values other;
    for (const Value& value : state) other.push_back(b.ShuffleXor(value, distance));
    state = folds.Merge(state, other);
  }
  return state;
}

}  // namespace

ProductFolds::ProductFolds(const ProductKernel& kernel, BumpAllocator& scratch)
    : k_(kernel), b_(kernel.b) {
  const int64_t across = k_.plan.TileCounts(k_.domain).back();
  parts_ = k_.domain.groups_are_columns() ? k_.plan.blocks / across : across;
  for (const Fold& fold : k_.domain.folds()) {
    for (const Type type : StateTypes(fold))
      partials_.push_back(scratch.Allocate(b_, type, k_.domain.groups() * parts_));
  }
}

Values ProductFolds::Empty() const {
  if (!k_.domain.groups_are_columns()) return {};
  Stretch stretch(k_, 1);
  return Accumulators(k_.domain.folds(), stretch.elements).Empty(EpilogueLanes(k_.domain));
}

Values ProductFolds::Add(Stretch& stretch, const Values& state, const Stretch::Tile& tile,
                         const IndexExpr& row, const IndexExpr& column) const {
  if (partials_.empty()) return state;
  const Accumulators folds(k_.domain.folds(), stretch.elements);
  const auto added_to = [&](const Values& before) {
    return folds.Add(before, [&](const Instruction& array) {
      return std::vector<Index>{k_.domain.ResultAt(array, 0, row, column + stretch.lane)};
    });
  };
  if (k_.domain.groups_are_columns())
    return SelectAll(b_, stretch.indices.Emit(InBounds({row}, {k_.domain.rows()})), added_to(state),
                     state);

  const int lanes = EpilogueLanes(k_.domain);
  const Values empty = folds.Empty(lanes);
  const Values chunk = SelectAll(
      b_, stretch.indices.Emit(InBounds({column}, {k_.domain.columns()})), added_to(empty), empty);
  const int width = k_.plan.columns / lanes;
  Write(stretch, MergeNeighbours(b_, folds, folds.MergeLanes(chunk, lanes), width), row,
        tile.place[1], InBounds({stretch.thread % width}, {1}));
  return state;
}

void ProductFolds::Write(Stretch& stretch, const Values& state, const IndexExpr& group,
                         const IndexExpr& part, Guard guard) const {
  guard.RequireBelow(group, k_.domain.groups());
  for (size_t i = 0; i < state.size(); ++i) {
    b_.StoreGlobal(stretch.indices.Address(partials_[i], state[i].type, group * parts_ + part),
                   state[i], stretch.indices.Emit(guard), CachePolicy::kNormal);
  }
}

void ProductFolds::WriteColumns(const Values& state) const {
  if (state.empty()) return;
  const int lanes = EpilogueLanes(k_.domain);
  const int threads = k_.plan.threads();
  const int columns = k_.plan.columns;
  Stretch stretch(k_, 1);
  BumpAllocator shared(k_.shared);
  std::vector<Pointer> arrays;
  b_.BlockBarrier();
  for (const Value& value : state) {
    arrays.push_back(shared.Allocate(b_, value.type, int64_t{threads} * lanes));
    b_.StoreShared(stretch.indices.Address(arrays.back(), value.type, stretch.thread * lanes),
                   b_.Splat(value, lanes));
  }
  b_.BlockBarrier();

  // A narrow tile has several threads for each column.
  const int helpers = std::max(threads / columns, 1);
  const Accumulators folds(k_.domain.folds(), stretch.elements);
  const int64_t across = k_.plan.TileCounts(k_.domain).back();
  const IndexExpr block = stretch.indices.Bind(b_.BlockId(), {0, k_.plan.blocks - 1});
  for (int first = 0; first < columns; first += threads) {
    const IndexExpr column = stretch.thread / helpers + first;
    Values total;
    for (int row = 0; row < k_.plan.RowsOfPass(k_.domain); row += helpers) {
      Values part;
      for (size_t i = 0; i < state.size(); ++i) {
        const IndexExpr offset = (stretch.thread % helpers + row) * columns + column;
        part.push_back(b_.LoadShared(stretch.indices.Address(arrays[i], state[i].type, offset),
                                     state[i].type, 1));
      }
      total = total.empty() ? part : folds.Merge(total, part);
    }
    Write(stretch, MergeNeighbours(b_, folds, total, helpers), block % across * columns + column,
          block / across, InBounds({stretch.thread % helpers}, {1}));
  }
}

void ProductFolds::Finish() const {
  const int helpers = static_cast<int>(std::min<int64_t>(PowerOfTwoAtLeast(parts_), kWarpSize));
  const int64_t at_once = k_.plan.blocks * k_.plan.threads() / helpers;
  const int64_t rounds = CeilDiv(k_.domain.groups(), at_once);
  b_.Loop(rounds, {}, [&](Value round, const Values&) {
    Stretch stretch(k_, 1);
    IndexEmitter& indices = stretch.indices;
    const Accumulators folds(k_.domain.folds(), stretch.elements);
    // Neighbouring groups go to different blocks, which then all have loads in flight.
    const IndexExpr group = indices.Name(indices.Bind(round, {0, rounds - 1}) * at_once +
                                         stretch.thread / helpers * k_.plan.blocks +
                                         indices.Bind(b_.BlockId(), {0, k_.plan.blocks - 1}));
    const Values empty = folds.Empty(1);
    std::vector<Values> parts;
    for (int64_t first = 0; first < parts_; first += helpers) {
      const IndexExpr part = stretch.thread % helpers + first;
      const Condition exists = indices.Emit(InBounds({group, part}, {k_.domain.groups(), parts_}));
      Values loaded;
      for (size_t i = 0; i < empty.size(); ++i) {
        loaded.push_back(
            b_.LoadGlobal(indices.Address(partials_[i], empty[i].type, group * parts_ + part),
                          empty[i].type, 1, exists, CachePolicy::kCoherent));
      }
      parts.push_back(SelectAll(b_, exists, loaded, empty));
    }
    for (size_t half = PowerOfTwoAtLeast(std::ssize(parts)) / 2; half > 0; half /= 2) {
      for (size_t i = half; i < parts.size(); ++i)
        parts[i - half] = folds.Merge(parts[i - half], parts[i]);
      parts.resize(half);
    }
    folds.Finish(MergeNeighbours(b_, folds, parts[0], helpers));
    const Guard stores = InBounds({group, stretch.thread % helpers}, {k_.domain.groups(), 1});
    for (const Instruction* output : k_.domain.group_outputs())
      stretch.elements.Output(output, Delinearize(group, output->dims()), stores);
    stretch.elements.FlushStores();
    return Values{};
  });
}

}  // namespace fusor
