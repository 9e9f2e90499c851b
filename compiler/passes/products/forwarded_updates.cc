#include "compiler/passes/products/forwarded_updates.h"

#include <optional>

#include "absl/algorithm/container.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/products.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

// With more, a launch is nothing beside the product.
constexpr int64_t kMaxElements = 1 << 22;

// An update that replaces the elements at one position along some dimensions.
struct RowUpdate {
  Instruction* row;
  Dims dimensions;
};

std::optional<RowUpdate> AsRowUpdate(const Instruction& op) {
  RowUpdate update;
  if (op.Is(kDynamicUpdateSlice)) {
    update.row = op.operand(1);
    for (int d = 0; d < op.shape.rank(); ++d) {
      if (update.row->shape.dim(d) == 1) update.dimensions.push_back(d);
    }
  } else if (op.Is(kScatter) && op.operands.size() == 3) {
    const auto& indexing = op.get<Indexing>();
    const Instruction& result = *op.callees[0]->root();
    if (!result.Is(kParameter) || result.position() != 1 || !indexing.operand_batch.empty() ||
        indexing.indexed.empty() || op.operand(1)->shape.count() != std::ssize(indexing.indexed))
      return std::nullopt;
    update = {op.operand(2), indexing.indexed};
    const Dims kept = indexing.KeptDimensions(op.shape.rank());
    for (size_t i = 0; i < kept.size(); ++i) {
      if (absl::c_linear_search(update.dimensions, kept[i]) &&
          update.row->shape.dim(indexing.window[i]) != 1)
        return std::nullopt;
    }
  } else {
    return std::nullopt;
  }
  const bool spans_the_rest =
      update.row->shape.count() * Product(Pick(op.dims(), update.dimensions)) == op.shape.count();
  return spans_the_rest ? std::optional(update) : std::nullopt;
}

// As an s32. An update-slice clamps its start, and a scatter drops what lies outside.
Instruction* PositionOf(const Instruction& op, const RowUpdate& update, int64_t i, Builder& b) {
  const int64_t d = update.dimensions[i];
  const bool clamps = op.Is(kDynamicUpdateSlice);
  Instruction* start = op.operand(clamps ? d + 2 : 1);
  if (!clamps) start = b.SliceAlong(b.Reshape(start, {start->shape.count()}), 0, {i, i + 1});
  const bool is_signed = IsSigned(start->type());
  start = b.Convert(b.Reshape(start, {}), IntegerOfWidth(8, is_signed));
  if (is_signed) start = b.Binary(kMaximum, start, int64_t{clamps ? 0 : -1});
  return b.Convert(b.Binary(kMinimum, start, op.shape.dim(d) - (clamps ? 1 : 0)), Type::kS32);
}

Instruction* AsSelect(const Instruction& op, const RowUpdate& update, Builder& b) {
  Instruction* is_new = b.Splat(op.shape.WithType(Type::kPred), 1);
  for (int64_t i = 0; i < std::ssize(update.dimensions); ++i) {
    const int64_t d = update.dimensions[i];
    const Dims length = {op.shape.dim(d)};
    Instruction* is_there = b.Compare(Direction::kEq, b.Iota({Type::kS32, length}, 0),
                                      b.Broadcast(PositionOf(op, update, i, b), length, {}));
    is_there = b.Broadcast(is_there, op.dims(), {d});
    is_new = i == 0 ? is_there : b.Binary(kAnd, is_new, is_there);
  }
  const Dims rest = OtherDimensions(op.shape.rank(), update.dimensions);
  Instruction* row = b.Reshape(update.row, Pick(op.dims(), rest));
  return b.Select(is_new, b.Broadcast(row, op.dims(), rest), op.operand(0));
}

// Whether `reader` takes `array` to nothing but a product with a vector, which is never a
// library's.
bool OnlyMultipliesAVector(const Instruction* array, const Instruction* reader,
                           const InstructionMap<Arrays>& users) {
  while ((reader->Is(kReshape) || reader->Is(kTranspose) || reader->Is(kConvert)) &&
         users.at(reader).size() == 1)
    array = std::exchange(reader, users.at(reader)[0]);
  if (!reader->Is(kDot)) return false;
  const Matrices other(*reader, reader->operand(0) == array ? 1 : 0);
  return other.array != array && other.Size(other.free) == 1;
}

// For each reader in a loop's body, the update that it should select from.
void FindReaders(const Computation& body, InstructionMap<Instruction*>& update_before) {
  const auto users = UsersOf(body);
  for (Instruction* op : body.instructions()) {
    if (!AsRowUpdate(*op) || op->shape.count() == 0 || op->shape.count() > kMaxElements) continue;
    // Another reader might need the update first, and the product would then need a copy.
    Arrays readers = users.at(op);
    std::erase(readers, body.root());
    if (readers.size() == 1 && OnlyMultipliesAVector(op, readers[0], users))
      update_before[readers[0]] = op;
  }
}

}  // namespace

absl::StatusOr<bool> ForwardUpdatesToProducts(Module& module) {
  InstructionMap<Instruction*> update_before;
  for (const Computation* computation : module.ScheduledComputations()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->Is(kWhile)) FindReaders(*op->callees[0], update_before);
    }
  }
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    const auto found = update_before.find(&op);
    if (found == update_before.end()) return nullptr;
    Instruction* update = found->second;
    Arrays operands = op.operands;
    absl::c_replace(operands, update, AsSelect(*update, *AsRowUpdate(*update), b));
    return b.Clone(op, operands);
  });
}

}  // namespace fusor
