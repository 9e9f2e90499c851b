// GraphWriter's ops whose indexing, or whose control flow, depends on the data.

#include "absl/algorithm/container.h"
#include "support/arithmetic.h"
#include "tests/random/graph_writer.h"

namespace fusor {

using enum Opcode;

Instruction* GraphWriter::SliceAtRunTime(Instruction* x) {
  Dims sizes = x->dims();
  for (const int64_t d : SomeDimensions(x->shape.rank()))
    sizes[d] = Between(std::min<int64_t>(sizes[d], 1), sizes[d]);
  Instruction* slice =
      Bounded(b_.Emit({kDynamicSlice, {}, Joined({x}, Starts(x->dims())), sizes}), BoundOf(x));
  if (OneIn(2)) return slice;
  Instruction* update = OneIn(2) ? slice : Like(slice->shape);
  return Bounded(b_.Emit({kDynamicUpdateSlice, {}, Joined({x, update}, Starts(x->dims()))}),
                 std::max(BoundOf(x), BoundOf(update)));
}

Instruction* GraphWriter::GatherOrScatter(Instruction* x) {
  const int rank = x->shape.rank();
  if (x->shape.count() == 0) return nullptr;
  Indexing indexing{.sizes = Dims(rank, 1)};
  Dims rows(Between(0, 2));
  for (int64_t& dim : rows) dim = OneOf({1, 2, 3, 8, 21});
  int64_t last = 0;
  for (int d = 0; d < rank; ++d) {
    if (OneIn(5)) {
      indexing.operand_batch.push_back(d);
      indexing.index_batch.push_back(std::ssize(rows));
      rows.push_back(x->dims()[d]);
      continue;
    }
    if (OneIn(3)) {
      indexing.collapsed.push_back(d);
    } else {
      indexing.sizes[d] = OneIn(2) ? x->dims()[d] : Between(1, x->dims()[d]);
    }
    if (OneIn(indexing.sizes[d] == x->dims()[d] ? 8 : 1)) indexing.indexed.push_back(d);
    last = std::max(last, x->dims()[d] - indexing.sizes[d]);
  }
  if (Product(rows) * Product(indexing.sizes) > 4 * kMaxElements) return nullptr;
  indexing.indexed = Shuffled(indexing.indexed);
  const size_t kept = indexing.KeptDimensions(rank).size();
  indexing.window = Shuffled(OtherDimensions(static_cast<int>(rows.size() + kept), {}));
  indexing.window.resize(kept);
  absl::c_sort(indexing.window);

  const int64_t terms = Product(rows) + 1;
  indexing.vector_dimension = Between(0, std::ssize(rows));
  for (int64_t& d : indexing.index_batch) d += d >= indexing.vector_dimension ? 1 : 0;
  if (indexing.vector_dimension < std::ssize(rows) || indexing.indexed.size() != 1 || OneIn(2)) {
    rows.insert(rows.begin() + indexing.vector_dimension, std::ssize(indexing.indexed));
  }
  Dims shared = indexing.index_batch;
  std::erase_if(shared, [&](int64_t) { return OneIn(2); });
  const Dims varying = OtherDimensions(static_cast<int>(rows.size()), shared);
  Instruction* indices =
      b_.Broadcast(Indices(Pick(rows, varying), Between(0, last)), rows, varying);
  x = Summable(x, terms);
  Instruction* gathered = Bounded(b_.Emit({kGather, {}, {x, indices}, indexing}), BoundOf(x));
  if (OneIn(2)) return gathered;

  Instruction* updates = Summable(OneIn(3) ? gathered : Like(gathered->shape), terms);
  indexing.sizes.clear();
  // Subtraction shows whether updates keep their side, and replacement whether they keep their
  // order.
  const Shape scalar(x->type(), {});
  Computation* combine = OneIn(4) ? b_.Function("replace", {scalar, scalar},
                                                [](Builder&, const Arrays& p) { return p[1]; })
                                  : b_.Function(OneOf({kAdd, kSubtract, kMaximum}), x->type());
  return Bounded(b_.Emit({kScatter, {}, {x, indices, updates}, indexing, {combine}}),
                 terms * std::max(BoundOf(x), BoundOf(updates)));
}

Instruction* GraphWriter::Sort(Instruction* x) {
  if (x->shape.rank() == 0 || x->shape.count() > kMaxElements) return nullptr;
  Arrays results;
  Arrays arrays = {x};
  if (OneIn(4)) {
    // The total order tells -0 from +0, which a maximum need not.
    const TopK top = {Between(0, x->dims().back()), OneIn(2)};
    results = b_.Unpack(b_.Emit({kTopK, {}, {b_.Binary(kAdd, x, int64_t{0})}, top}));
  } else {
    if (OneIn(2)) arrays.push_back(Like(x->shape.WithType(NumberType())));
    std::vector<Shape> pairs;
    for (const Instruction* array : arrays) pairs.insert(pairs.end(), 2, {array->type(), {}});
    const Direction direction = OneOf({Direction::kLt, Direction::kGt});
    const bool has_two_keys = arrays.size() == 2 && OneIn(2);
    Computation* order = b_.Function("order", pairs, [&](Builder& b, const Arrays& p) {
      Instruction* first = b.Compare(direction, p[0], p[1]);
      if (!has_two_keys) return first;
      return b.Select(b.Compare(Direction::kEq, p[0], p[1]), b.Compare(Direction::kLt, p[2], p[3]),
                      first);
    });
    results =
        b_.Unpack(b_.Emit({kSort, {}, arrays, Dims{Between(0, x->shape.rank() - 1)}, {order}}));
  }
  if (results.size() == 2) arrays_.push_back(Bounded(results[1], BoundOf(arrays.back())));
  return Bounded(results[0], BoundOf(x));
}

Arrays GraphWriter::Nest(Builder& inner, const Arrays& arguments,
                         const std::vector<Shape>& results) {
  GraphWriter writer(inner, random_, depth_ + 1);
  for (Instruction* argument : arguments)
    writer.arrays_.push_back(writer.Bounded(argument, kSmall));
  Arrays arrays;
  for (const Shape& shape : results) {
    // Often an argument itself, or one that is updated: those are what a loop keeps in place.
    const auto same = absl::c_find_if(arguments, [&](const Instruction* argument) {
      return argument->shape == shape && !OneIn(4);
    });
    Instruction* result = same != arguments.end() && OneIn(2) ? *same : nullptr;
    if (result != nullptr && !OneIn(3))
      result = OneIn(2) ? writer.SliceAtRunTime(result) : writer.GatherOrScatter(result);
    if (result == nullptr || result->shape != shape) {
      writer.Grow(Between(0, 2));
      result = writer.Like(shape);
    }
    arrays.push_back(writer.arrays_.emplace_back(writer.Within(result, kSmall)));
  }
  return arrays;
}

Instruction* GraphWriter::Loop(Instruction* x) {
  if (depth_ == 2) return nullptr;
  Arrays state = {Within(x, kSmall)};
  for (int64_t i = Between(0, 2); i > 0; --i)
    state.push_back(Within(OneIn(2) ? Like(x->shape) : Any(), kSmall));
  std::vector<Shape> shapes;
  for (const Instruction* array : state) shapes.push_back(array->shape);
  const Shape counter(Type::kS32, {});
  state.push_back(OneIn(2) ? b_.Splat(counter, Scalar::Integer(Between(0, 4)))
                           : b_.Binary(kAnd, Like(counter), 3));
  Instruction* start = b_.Tuple(state);

  Computation* body = b_.Function("body", {start->shape}, [&](Builder& b, const Arrays& p) {
    const Arrays before = b.Unpack(p[0]);
    Arrays after = Nest(b, before, shapes);
    after.push_back(b.Binary(kAdd, before.back(), 1));
    return b.Tuple(after);
  });
  Computation* condition =
      b_.Function("condition", {start->shape}, [](Builder& b, const Arrays& p) {
        return b.Compare(Direction::kLt, b.Unpack(p[0]).back(), 3);
      });
  for (Instruction* array :
       Shuffled(b_.Unpack(b_.Emit({kWhile, {}, {start}, {}, {body, condition}}))))
    arrays_.push_back(Bounded(array, kSmall));
  return nullptr;
}

Instruction* GraphWriter::Branch(Instruction* x) {
  if (depth_ == 2) return nullptr;
  const int64_t branches = Between(1, 3);
  Instruction* index = b_.Convert(Indices({}, branches - 1), Type::kS32);
  Instruction conditional{
      kConditional, {}, {branches == 2 ? b_.Compare(Direction::kLt, index, 1) : index}};
  const std::vector<Shape> results =
      OneIn(2) ? std::vector{x->shape} : std::vector{Any()->shape, x->shape};
  for (int64_t i = 0; i < branches; ++i) {
    Instruction* operand = b_.Pack(OneIn(2) ? Arrays{Within(x, kSmall)}
                                            : Arrays{Within(Any(), kSmall), Within(x, kSmall)});
    conditional.operands.push_back(operand);
    conditional.callees.push_back(b_.Function(
        "branch", {operand->shape},
        [&](Builder& b, const Arrays& p) { return b.Pack(Nest(b, b.Unpack(p[0]), results)); }));
  }
  for (Instruction* array : b_.Unpack(b_.Emit(conditional)))
    arrays_.push_back(Bounded(array, kSmall));
  return nullptr;
}

}  // namespace fusor
