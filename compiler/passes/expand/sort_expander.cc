#include "compiler/passes/expand/sort_expander.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/passes/expand/scalar_functions.h"
#include "compiler/passes/expand/sort_keys.h"
#include "compiler/passes/pass.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;
using enum Direction;

constexpr int kRegisterBits = SortPass::kRegisterBits;
// The tile of two warps.
constexpr int kSpreadBits = 3 * kRegisterBits;

// Whether `left` is to a comparator's first element what `right` is to its second.
bool Mirrors(const Instruction* left, const Instruction* right) {
  using Pair = std::pair<const Instruction*, const Instruction*>;
  absl::flat_hash_set<Pair> seen;
  for (std::vector<Pair> pending = {{left, right}}; !pending.empty();) {
    const auto [a, b] = pending.back();
    pending.pop_back();
    if (!seen.emplace(a, b).second) continue;
    if (a->opcode != b->opcode || a->shape != b->shape) return false;
    if (a->Is(kParameter) ? a->position() % 2 != 0 || b->position() != a->position() + 1
                          : a->attributes != b->attributes)
      return false;
    for (size_t i = 0; i < a->operands.size(); ++i)
      pending.emplace_back(a->operand(i), b->operand(i));
  }
  return true;
}

// Whether the comparator orders one number of each element, which fits in 32 bits.
bool ComparesSmallKeys(const Computation& comparator) {
  const Instruction& root = *comparator.root();
  if (!root.Is(kCompare) || FindNonScalarWork(comparator) != nullptr) return false;
  const Direction direction = root.get<Comparison>().direction;
  return direction != kEq && direction != kNe && ByteWidth(root.operand(0)->type()) <= 4 &&
         Mirrors(root.operand(0), root.operand(1));
}

// Sorts along the rows of arrays of rank 2.
class RowSorter {
 public:
  RowSorter(Builder& builder, const Computation& comparator, const Arrays& arrays,
            const DeviceDescription& device)
      : b_(builder),
        comparator_(comparator),
        arrays_(arrays),
        device_(device),
        rows_(arrays[0]->dims()[0]),
        length_(arrays[0]->dims()[1]),
        padded_(PowerOfTwoAtLeast(length_)),
        position_type_(padded_ <= INT32_MAX ? Type::kS32 : Type::kS64) {}

  // Equal integers cannot be told apart, so they need no positions to keep them in order.
  Instruction* SortedIntegers() {
    const Shape scalar(arrays_[0]->type(), {});
    const Direction direction = comparator_.root()->get<Comparison>().direction;
    const bool ascends = direction == kLt || direction == kLe;
    Instruction* last = b_.Splat(scalar, *IdentityOf(ascends ? kMinimum : kMaximum, scalar.type()));
    return Unpadded(RunNetwork({PadRows(arrays_[0], last)}, Order(scalar, ascends ? kLt : kGt))[0]);
  }

  // Where each element of the result comes from, within its row.
  Instruction* SortedPositions() {
    return Unpadded(position_type_ == Type::kS32 && ComparesSmallKeys(comparator_)
                        ? SortPacked()
                        : SortByComparator());
  }

 private:
  Instruction* PadRows(Instruction* x, Instruction* fill = nullptr) {
    return b_.Reshape(b_.PadAlong(x, 1, {0, padded_ - length_}, fill), {rows_ * padded_});
  }

  Instruction* Unpadded(Instruction* flat) {
    return b_.SliceAlong(b_.Reshape(flat, {rows_, padded_}), 1, {0, length_});
  }

  Computation* Order(const Shape& scalar, Direction direction) {
    return b_.Function("less", {scalar, scalar}, [&](Builder& b, const Arrays& x) {
      return b.Compare(direction, x[0], x[1]);
    });
  }

  // A key and a position make one u64, and the comparator runs once for each element.
  Instruction* SortPacked() {
    Arrays twice;
    for (Instruction* array : arrays_) twice.insert(twice.end(), 2, array);
    const Instruction& compare = *comparator_.root();
    Instruction* key = SpreadOverArrays(b_, comparator_, twice).at(compare.operand(0));
    key = b_.Binary(kShiftLeft,
                    b_.Convert(OrderedBits(b_, key, compare.get<Comparison>()), Type::kU64), 32);
    const Shape scalar(Type::kU64, {});
    Instruction* packed =
        PadRows(b_.Binary(kOr, key, b_.Iota(key->shape, 1)), b_.Splat(scalar, Scalar::Integer(-1)));
    return b_.Convert(RunNetwork({packed}, Order(scalar, kLt))[0], position_type_);
  }

  Instruction* SortByComparator() {
    const auto users = UsersOf(comparator_);
    const Arrays parameters = comparator_.Parameters();
    const auto is_used = [&](const Instruction* x) {
      return !users.at(x).empty() || x == comparator_.root();
    };
    Dims keys;
    for (int64_t i = 0; i < std::ssize(arrays_); ++i) {
      if (is_used(parameters[2 * i]) || is_used(parameters[2 * i + 1])) keys.push_back(i);
    }
    Arrays carried;
    for (Instruction* key : Pick(arrays_, keys)) carried.push_back(PadRows(key));
    carried.push_back(
        b_.Reshape(b_.Iota({position_type_, {rows_, padded_}}, 1), {rows_ * padded_}));
    std::vector<Shape> pairs;
    for (const Instruction* array : carried) pairs.insert(pairs.end(), 2, {array->type(), {}});
    Computation* less = b_.Function(
        "less", pairs, [&](Builder& b, const Arrays& x) { return BreakTies(b, keys, x); });
    return RunNetwork(carried, less).back();
  }

  // A strict order on (keys..., position), in which padding comes last.
  Instruction* BreakTies(Builder& b, const Dims& keys, const Arrays& pairs) const {
    const auto precedes = [&](int first) {
      Arrays arguments;
      for (const Instruction* array : arrays_)
        arguments.insert(arguments.end(), 2, b.Splat({array->type(), {}}, 0));
      for (size_t i = 0; i < keys.size(); ++i) {
        arguments[2 * keys[i]] = pairs[2 * i + first];
        arguments[2 * keys[i] + 1] = pairs[2 * i + 1 - first];
      }
      return b.Inline(comparator_, arguments);
    };
    Instruction* left = pairs[pairs.size() - 2];
    Instruction* right = pairs.back();
    Instruction* forward = precedes(0);
    Instruction* differ = b.Binary(kXor, forward, precedes(1));
    Instruction* are_real = b.Compare(kLt, b.Binary(kMaximum, left, right), length_);
    return b.Select(b.Binary(kAnd, differ, are_real), forward, b.Compare(kLt, left, right));
  }

  // As many bits as one block can sort in shared memory, with room for a second block beside it.
  int TileBits(const Arrays& arrays, int row_bits) const {
    int64_t element_bytes = 0;
    for (const Instruction* array : arrays) element_bytes += ByteWidth(array->type());
    int bits = kRegisterBits;
    while (bits < row_bits && 1 << bits <= device_.max_block_threads &&
           element_bytes * (9 << bits) <= device_.multiprocessor_shared_bytes / 2) {
      bits += kRegisterBits;
    }
    return bits;
  }

  Arrays RunNetwork(Arrays arrays, Computation* less) {
    const int row_bits = std::countr_zero(static_cast<uint64_t>(padded_));
    const int tile = TileBits(arrays, row_bits);
    const auto run = [&](int first_level, int last_level, int low_bit, int bits) {
      arrays = b_.Unpack(b_.Emit({kSortPass,
                                  {},
                                  arrays,
                                  SortPass{row_bits, first_level, last_level, low_bit, bits},
                                  {less}}));
    };
    // If there are too few tiles to go round, the first levels run on smaller ones.
    const bool spreads =
        tile > kSpreadBits && (rows_ * padded_ >> tile) < device_.multiprocessors / 4;
    if (spreads) run(1, kSpreadBits, 0, kSpreadBits);
    run(spreads ? kSpreadBits + 1 : 1, std::min(tile, row_bits), 0, tile);
    for (int level = tile + 1; level <= row_bits; ++level) {
      for (int low = (level - 1) / kRegisterBits * kRegisterBits; low >= tile; low -= kRegisterBits)
        run(level, level, low, kRegisterBits);
      run(level, level, 0, tile);
    }
    return arrays;
  }

  Builder& b_;
  const Computation& comparator_;
  const Arrays& arrays_;
  const DeviceDescription& device_;
  int64_t rows_;
  int64_t length_;
  int64_t padded_;
  Type position_type_;
};

Arrays Sort(Builder& b, Arrays arrays, int64_t dimension, const Computation& comparator,
            const DeviceDescription& device) {
  const Shape shape = arrays[0]->shape;
  const int64_t length = shape.dim(dimension);
  if (shape.count() == 0 || length == 1) return arrays;
  const Dims order = Joined(OtherDimensions(shape.rank(), {dimension}), {dimension});
  for (Instruction*& array : arrays)
    array = b.Reshape(b.Transpose(array, order), {shape.count() / length, length});
  RowSorter sorter(b, comparator, arrays, device);
  Arrays sorted;
  if (arrays.size() == 1 && IsInteger(shape.type()) && ComparesSmallKeys(comparator) &&
      comparator.root()->operand(0)->Is(kParameter)) {
    sorted = {sorter.SortedIntegers()};
  } else {
    Instruction* positions = sorter.SortedPositions();
    for (Instruction* array : arrays) sorted.push_back(TakeFromRows(b, array, positions));
  }
  for (Instruction*& array : sorted)
    array = b.Untranspose(b.Reshape(array, Pick(shape.dims(), order)), order);
  return sorted;
}

}  // namespace

absl::StatusOr<bool> ExpandSorts(Module& module, const DeviceDescription& device) {
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (!op.Is(kSort)) return nullptr;
    return b.Pack(Sort(b, op.operands, op.dimensions()[0], *op.callees[0], device));
  });
}

}  // namespace fusor
