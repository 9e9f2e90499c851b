#include "compiler/passes/expand/scatter_expander.h"

#include "absl/algorithm/container.h"
#include "compiler/index/access.h"
#include "compiler/passes/expand/segments.h"
#include "compiler/passes/pass.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;
using enum Direction;

// Windows of a target, one for each element of the `starts`, which have the shape `rows`.
struct Windows {
  Windows(const Shape& target, Dims sizes, const Shape& rows)
      : target(target), sizes(std::move(sizes)), starts(target.rank()), rows(rows) {}

  int64_t LastStart(int64_t d) const { return target.dim(d) - sizes[d]; }

  Shape target;
  Dims sizes;
  // For each dimension of the target; null for 0.
  Arrays starts;
  Shape rows;
};

// A type that holds twice every offset in the target, and every value of `index` that could be one.
Type KeyType(const Shape& target, Type index) {
  return target.count() <= INT32_MAX / 2 && ByteWidth(index) <= 4 ? Type::kS32 : Type::kS64;
}

// Fills in the strides of `runs`. Returns the keys, and the dimensions that the updates should
// have.
std::pair<Instruction*, Dims> Describe(Builder& b, const Windows& windows, ScatterRuns& runs) {
  const Dims strides = RowMajorStrides(windows.target.dims());
  Dims moving;
  Dims dims = {windows.rows.count()};
  runs.key_stride = windows.target.count();
  for (int d = 0; d < windows.target.rank(); ++d) {
    if (windows.starts[d] != nullptr && windows.LastStart(d) > 0) {
      moving.push_back(d);
      runs.key_stride = strides[d];
    }
    if (windows.sizes[d] == 1) continue;
    if (runs.window_strides.empty() ||
        runs.window_strides.back() != strides[d] * windows.sizes[d]) {
      dims.push_back(1);
      runs.window_strides.push_back(0);
    }
    dims.back() *= windows.sizes[d];
    runs.window_strides.back() = strides[d];
  }
  Instruction* keys = b.Splat(windows.rows, 0);
  for (const int64_t d : moving)
    keys = b.Add(keys, b.Binary(kMultiply, windows.starts[d], strides[d] / runs.key_stride));
  return {keys, dims};
}

Instruction* EmitRuns(Builder& b, const Arrays& targets, Instruction* keys, const Arrays& updates,
                      const ScatterRuns& runs, Computation* combine) {
  Arrays operands;
  for (Instruction* target : targets)
    operands.push_back(b.Reshape(target, {target->shape.count()}));
  operands.push_back(keys);
  operands = Joined(operands, updates);
  Arrays results;
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    results.push_back(
        b.Reshape(b.Emit({kScatterRuns, {}, operands, runs, {combine}, i}), targets[i]->dims()));
  }
  return b.Pack(results);
}

Instruction* ExpandUpdateSlice(const Instruction& op, Builder& b) {
  Instruction* update = op.operand(1);
  if (update->shape.count() == 0) return op.operand(0);
  if (update->shape == op.shape) return update;
  Windows windows(op.shape, update->dims(), {KeyType(op.shape, Type::kS32), {}});
  for (int d = 0; d < op.shape.rank(); ++d) {
    Instruction* start = op.operand(d + 2);
    start = b.Binary(kMaximum, b.Convert(start, IntegerOfWidth(8, IsSigned(start->type()))),
                     int64_t{0});
    windows.starts[d] =
        b.Convert(b.Binary(kMinimum, start, windows.LastStart(d)), windows.rows.type());
  }
  ScatterRuns runs{.unique = true};
  const auto [key, dims] = Describe(b, windows, runs);
  const Shape scalar(op.type(), {});
  Computation* replace =
      b.Function("replace", {scalar, scalar}, [](Builder&, const Arrays& x) { return x[1]; });
  return EmitRuns(b, {op.operand(0)}, b.Reshape(key, {1}), {b.Reshape(update, dims)}, runs,
                  replace);
}

class ScatterExpander {
 public:
  ScatterExpander(const Instruction& op, Builder& builder)
      : op_(op),
        b_(builder),
        indexing_(op.get<Indexing>()),
        targets_(op.operands.begin(), op.operands.begin() + std::ssize(op.operands) / 2),
        indices_(op.operand(targets_.size())),
        updates_(op.operands.end() - std::ssize(targets_), op.operands.end()) {}

  Instruction* Expand() && {
    if (targets_[0]->shape.count() == 0 || updates_[0]->shape.count() == 0)
      return b_.Pack(targets_);
    const Shape& target = targets_[0]->shape;
    const Shape& side_by_side = updates_[0]->shape;
    Dims order = OtherDimensions(side_by_side.rank(), indexing_.window);
    Windows windows(target, Dims(target.rank(), 1),
                    {KeyType(target, indices_->type()), Pick(side_by_side.dims(), order)});
    const Dims kept = indexing_.KeptDimensions(target.rank());
    for (size_t i = 0; i < kept.size(); ++i)
      windows.sizes[kept[i]] = side_by_side.dim(indexing_.window[i]);
    Instruction* is_inside = FindStarts(windows);

    ScatterRuns runs{.unique = indexing_.unique ||
                               windows.rows.count() ==
                                   Product(Pick(target.dims(), indexing_.operand_batch))};
    for (size_t i = 0; i < kept.size() && !runs.unique; ++i) {
      if (windows.starts[kept[i]] == nullptr || windows.sizes[kept[i]] == 1 ||
          windows.LastStart(kept[i]) == 0)
        continue;
      SplitIntoRows(windows, kept[i]);
      order.push_back(indexing_.window[i]);
    }
    order = Joined(order, OtherDimensions(side_by_side.rank(), order));

    auto [keys, dims] = Describe(b_, windows, runs);
    for (Instruction*& update : updates_) update = b_.Reshape(b_.Transpose(update, order), dims);
    const auto drop_outside = [&](Instruction* places) {
      places = b_.Select(Extend(is_inside, windows.rows), places, b_.Splat(windows.rows, -1));
      return b_.Convert(places, KeyType(target, Type::kS32));
    };
    if (runs.unique) {
      keys = b_.Reshape(drop_outside(keys), {dims[0]});
      return EmitRuns(b_, targets_, keys, updates_, runs, op_.callees[0]);
    }

    if (const std::optional<Dims> moving = DenseDimensions(windows)) {
      Dims batch;
      Dims indexed;
      for (const int64_t d : *moving) (IsBatch(d) ? batch : indexed).push_back(d);
      keys = drop_outside(Linearized(windows, indexed));
      const int64_t places = Product(Pick(target.dims(), indexed));
      return GatherSums(SortUpdates(keys, places, batch), Joined(batch, indexed));
    }
    // Only a batch at the front of the target has its places to itself, one after another.
    Dims batch;
    while (IsBatch(std::ssize(batch))) batch.push_back(std::ssize(batch));
    const int64_t batches = Product(Pick(target.dims(), batch));
    const int64_t places = target.count() / runs.key_stride / batches;
    if (batches > 1) keys = b_.Sub(keys, b_.Binary(kMultiply, Linearized(windows, batch), places));
    const SortedRows sorted = SortUpdates(drop_outside(keys), places, batch);
    keys = sorted.Places();
    if (sorted.longest_run() > kSegmentChunk) runs.unique = ShortenRuns(sorted, keys);
    return EmitRuns(b_, targets_, keys, updates_, runs, op_.callees[0]);
  }

 private:
  // The opcode that the updates fold by, if they may do so in any grouping.
  std::optional<Opcode> AssociativeOpcode() const {
    const std::optional<Opcode> opcode = AsBinaryOpcode(*op_.callees[0]);
    return opcode && IdentityOf(*opcode, targets_[0]->type()) ? opcode : std::nullopt;
  }

  // The dimensions that the windows move along, if it pays for each place in the target to fetch
  // its own updates: most places have some, or each has to be filled anyway.
  std::optional<Dims> DenseDimensions(const Windows& windows) const {
    constexpr int64_t kMostPlacesForEachRow = 4;
    // A search among the keys costs about as much as storing this many elements.
    constexpr int64_t kWideWindow = 64;
    Dims moving;
    for (int d = 0; d < windows.target.rank(); ++d) {
      if (windows.LastStart(d) == 0) continue;
      if (windows.sizes[d] > 1 || windows.starts[d] == nullptr) return std::nullopt;
      moving.push_back(d);
    }
    const int64_t width = Product(windows.sizes);
    const bool pays =
        windows.target.count() / width <= kMostPlacesForEachRow * windows.rows.count() ||
        (AsSplat(*targets_[0]) && width >= kWideWindow);
    return pays && AssociativeOpcode() ? std::optional(moving) : std::nullopt;
  }

  Instruction* Linearized(const Windows& windows, const Dims& dimensions) {
    Instruction* place = b_.Splat(windows.rows, 0);
    for (const int64_t d : dimensions)
      place = b_.Add(b_.Binary(kMultiply, place, windows.target.dim(d)), windows.starts[d]);
    return place;
  }

  // Nothing is written in place, so the result fuses with what reads it.
  Instruction* GatherSums(const SortedRows& sorted, const Dims& moving) {
    Instruction* target = targets_[0];
    const Dims order = Joined(moving, OtherDimensions(target->shape.rank(), moving));
    const auto as_target = [&](Instruction* x) {
      return b_.Untranspose(b_.Reshape(x, Pick(target->dims(), order)), order);
    };
    Instruction* sums = as_target(sorted.FoldAtPlaces(*AssociativeOpcode(), updates_[0]));
    sums = b_.Binary(*AssociativeOpcode(), b_.Convert(target, sums->type()), sums);
    return b_.Convert(sums, target->type());
  }

  // Leaves one update for each place, if the function allows that, and drops the others' keys.
  bool ShortenRuns(const SortedRows& sorted, Instruction*& keys) {
    Instruction* dropped = b_.Splat(keys->shape, -1);
    const auto differs_from = [&](int64_t offset) {
      Instruction* none = b_.Splat({keys->type(), {}}, -1);
      return b_.Compare(kNe, keys, b_.PadAlong(keys, 0, {-offset, offset}, none));
    };
    const Instruction& result = *op_.callees[0]->root();
    if (result.Is(kParameter) && result.position() == 1) {
      keys = b_.Select(differs_from(1), keys, dropped);
      return true;
    }
    if (!AssociativeOpcode()) return false;
    Instruction* leads = differs_from(-1);
    updates_[0] = sorted.FoldRuns(*AssociativeOpcode(), updates_[0], leads);
    keys = b_.Select(leads, keys, dropped);
    return true;
  }

  // Repeats `x` along the trailing dimensions that it lacks.
  Instruction* Extend(Instruction* x, const Shape& rows) {
    return b_.Broadcast(x, rows.dims(), OtherDimensions(x->shape.rank(), {}));
  }

  // Returns which windows lie wholly inside the target.
  Instruction* FindStarts(Windows& windows) {
    const int64_t vector = indexing_.vector_dimension;
    for (const int64_t d : indexing_.operand_batch)
      windows.starts[d] = b_.Iota(windows.rows, RowsAlong(d));
    Instruction* is_inside = b_.Splat(windows.rows.WithType(Type::kPred), 1);
    for (int64_t i = 0; i < std::ssize(indexing_.indexed); ++i) {
      const int64_t d = indexing_.indexed[i];
      Instruction* start =
          vector < indices_->shape.rank() ? b_.SliceAlong(indices_, vector, {i, i + 1}) : indices_;
      windows.starts[d] = b_.Convert(b_.Reshape(start, windows.rows.dims()), windows.rows.type());
      // Seen as unsigned, a negative start is too large.
      start = b_.Convert(windows.starts[d], IntegerOfWidth(ByteWidth(windows.rows.type()), false));
      is_inside = b_.Binary(kAnd, is_inside, b_.Compare(kLe, start, windows.LastStart(d)));
    }
    return is_inside;
  }

  // Windows that slide along `d` can partly overlap. Their slices across it coincide or are apart.
  void SplitIntoRows(Windows& windows, int64_t d) {
    windows.rows = {windows.rows.type(),
                    Joined(windows.rows.dims(), {std::exchange(windows.sizes[d], 1)})};
    for (Instruction*& start : windows.starts) {
      if (start != nullptr) start = Extend(start, windows.rows);
    }
    windows.starts[d] = b_.Add(windows.starts[d], b_.Iota(windows.rows, windows.rows.rank() - 1));
  }

  bool IsBatch(int64_t d) const { return absl::c_linear_search(indexing_.operand_batch, d); }

  // The dimension of the rows that runs along a batch dimension of the target.
  int64_t RowsAlong(int64_t batch) const {
    const int64_t d = indexing_.index_batch[absl::c_find(indexing_.operand_batch, batch) -
                                            indexing_.operand_batch.begin()];
    return d > indexing_.vector_dimension ? d - 1 : d;
  }

  // Updates for different positions along `batch` cannot meet, so each such set is sorted by
  // itself, which is far less work. The keys count places from the set's first one.
  SortedRows SortUpdates(Instruction* keys, int64_t places, const Dims& batch) {
    Dims order;
    for (const int64_t d : batch) order.push_back(RowsAlong(d));
    const int64_t batches = Product(Pick(keys->dims(), order));
    order = Joined(order, OtherDimensions(keys->shape.rank(), order));
    const Dims each = {batches, keys->shape.count() / batches};
    const SortedRows sorted(b_, b_.Reshape(b_.Transpose(keys, order), each), places);
    for (Instruction*& update : updates_) {
      if (!absl::c_is_sorted(order)) {
        const Dims dims = update->dims();
        update = b_.Reshape(update, Joined(keys->dims(), {update->shape.count() / dims[0]}));
        update = b_.Reshape(b_.Transpose(update, Joined(order, {std::ssize(order)})), dims);
      }
      update = sorted.Sorted(update);
    }
    return sorted;
  }

  const Instruction& op_;
  Builder& b_;
  const Indexing& indexing_;
  Arrays targets_;
  Instruction* indices_;
  Arrays updates_;
};

}  // namespace

absl::StatusOr<bool> ExpandScatters(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) -> Instruction* {
    if (op.Is(kDynamicUpdateSlice)) return ExpandUpdateSlice(op, b);
    return op.Is(kScatter) ? ScatterExpander(op, b).Expand() : nullptr;
  });
}

}  // namespace fusor
