// GraphWriter's ops whose indexing is known at compile time.

#include "absl/algorithm/container.h"
#include "support/arithmetic.h"
#include "tests/random/graph_writer.h"

namespace fusor {

using enum Opcode;

Instruction* GraphWriter::Elementwise(Instruction* x) {
  if (OneIn(6)) return As(x, NumberType());
  if (OneIn(6)) return Bounded(b_.Unary(OneOf({kNegate, kAbs, kSign}), x), BoundOf(x));
  Instruction* y =
      OneIn(6) && x->shape.rank() > 0
          ? As(b_.Iota(x->shape.WithType(Type::kS32), Between(0, x->shape.rank() - 1)), x->type())
          : Like(x->shape);
  if (OneIn(5)) {
    Instruction* z = Like(x->shape);
    return Bounded(b_.Select(b_.Compare(static_cast<Direction>(Between(0, 5)), x, z), x, y),
                   std::max(BoundOf(x), BoundOf(y)));
  }
  if (IsInteger(x->type()) && OneIn(2)) {
    return b_.Binary(OneOf({kAnd, kOr, kXor, kDivide, kRemainder, kShiftLeft, kShiftRightArithmetic,
                            kShiftRightLogical}),
                     x, y);
  }
  const Opcode opcode = OneOf({kAdd, kSubtract, kMultiply, kMaximum, kMinimum});
  x = Summable(x, 2, opcode == kMultiply);
  y = Summable(y, 2, opcode == kMultiply);
  Instruction* result = OneIn(10)
                            ? b_.Emit({kMap, {}, {x, y}, {}, {b_.Function(opcode, x->type())}})
                            : b_.Binary(opcode, x, y);
  return Bounded(result, opcode == kMultiply ? BoundOf(x) * BoundOf(y) : BoundOf(x) + BoundOf(y));
}

Instruction* GraphWriter::Rearrange(Instruction* x) {
  const int rank = x->shape.rank();
  if (OneIn(4)) return Bounded(b_.Reverse(x, SomeDimensions(rank)), BoundOf(x));
  if (OneIn(2)) return Bounded(b_.Transpose(x, Shuffled(OtherDimensions(rank, {}))), BoundOf(x));
  Dims dims = {x->shape.count()};
  for (int i = 0; i < 4; ++i) {
    const int64_t factor = Between(1, 9);
    if (dims[0] % factor != 0) continue;
    dims[0] /= factor;
    dims.push_back(factor);
  }
  return Bounded(b_.Reshape(x, Shuffled(dims)), BoundOf(x));
}

Instruction* GraphWriter::Resize(Instruction* x) {
  const int rank = x->shape.rank();
  if (rank == 0 || (rank < 5 && OneIn(4))) {
    Dims dims = x->dims();
    const int64_t added = Between(0, rank);
    dims.insert(dims.begin() + added, Between(1, 8));
    return Bounded(b_.Broadcast(x, dims, OtherDimensions(rank + 1, {added})), BoundOf(x));
  }
  const int64_t d = Between(0, rank - 1);
  const int64_t length = x->dims()[d];
  if (OneIn(3)) {
    const int64_t start = Between(0, length / 2);
    return Bounded(
        b_.SliceAlong(x, d, {start, Between((start + length + 1) / 2, length), Between(1, 3)}),
        BoundOf(x));
  }
  if (OneIn(2)) {
    const int64_t trim = std::min<int64_t>(length / 2, 2);
    Instruction* fill = Like({x->type(), {}});
    return Bounded(
        b_.PadAlong(x, d, {Between(-trim, 4), Between(-trim, 4), OneOf({0, 0, 1, 2})}, fill),
        std::max(BoundOf(x), BoundOf(fill)));
  }
  Dims dims = x->dims();
  dims[d] = Between(0, 8);
  Instruction* y = Like({x->type(), dims});
  return Bounded(b_.Concatenate(OneIn(2) ? Arrays{x, y} : Arrays{y, x, y}, d),
                 std::max(BoundOf(x), BoundOf(y)));
}

Instruction* GraphWriter::Reduce(Instruction* x) {
  const Dims reduced = SomeDimensions(x->shape.rank());
  const int64_t terms = Product(Pick(x->dims(), reduced)) + 2;
  x = Summable(x, terms);
  const Opcode opcode = FoldOpcode();
  Instruction* result = b_.Emit(
      {kReduce, {}, {x, b_.Splat({x->type(), {}}, 0)}, reduced, {b_.Function(opcode, x->type())}});
  // As in a normalization, which goes on after its reduction.
  if (OneIn(2)) {
    if (OneIn(2)) arrays_.push_back(Bounded(result, terms * BoundOf(x)));
    result = b_.Sub(x, b_.Broadcast(result, x->dims(), OtherDimensions(x->shape.rank(), reduced)));
  }
  return Bounded(result, terms * BoundOf(x));
}

Instruction* GraphWriter::ArgMax(Instruction* x) {
  if (x->shape.rank() == 0) return nullptr;
  const int64_t d = Between(0, x->shape.rank() - 1);
  const Shape value(x->type(), {});
  const Shape position(Type::kS32, {});
  Computation* better =
      b_.Function("better", {value, position, value, position}, [](Builder& b, const Arrays& p) {
        Instruction* tie = b.Binary(kAnd, b.Compare(Direction::kEq, p[0], p[2]),
                                    b.Compare(Direction::kLt, p[1], p[3]));
        Instruction* keeps = b.Binary(kOr, b.Compare(Direction::kGt, p[0], p[2]), tie);
        return b.Tuple({b.Select(keeps, p[0], p[2]), b.Select(keeps, p[1], p[3])});
      });
  const Arrays operands = {x, b_.Iota(x->shape.WithType(Type::kS32), d), b_.Splat(value, 0),
                           b_.Splat(position, 0)};
  const Arrays best = b_.Unpack(b_.Emit({kReduce, {}, operands, Dims{d}, {better}}));
  if (OneIn(2)) arrays_.push_back(Bounded(best[0], BoundOf(x)));
  return best[1];
}

Instruction* GraphWriter::Pool(Instruction* x) {
  const bool is_gradient = OneIn(3);
  Window window(x->shape.rank());
  for (const int64_t d : SomeDimensions(x->shape.rank())) {
    window[d] = {Between(1, 3), Between(1, 3), Between(0, 2), Between(0, 2)};
    if (!is_gradient && OneIn(4)) (OneIn(2) ? window[d].dilation : window[d].base_dilation) = 2;
  }
  const int64_t terms = Product(SizesOf(window));
  x = Summable(x, terms);
  const Shape scalar(x->type(), {});
  Instruction* zero = b_.Splat(scalar, 0);
  Instruction* pooled =
      b_.Emit({kReduceWindow, {}, {x, zero}, window, {b_.Function(FoldOpcode(), x->type())}});
  Bounded(pooled, terms * BoundOf(x));
  if (!is_gradient) return pooled;
  if (OneIn(2)) arrays_.push_back(pooled);
  Instruction* dy = Summable(Like(pooled->shape), terms);
  Computation* keeps = b_.Function("keeps", {scalar, scalar}, [](Builder& b, const Arrays& p) {
    return b.Compare(Direction::kGe, p[0], p[1]);
  });
  return Bounded(
      b_.Emit(
          {kSelectAndScatter, {}, {x, dy, zero}, window, {keeps, b_.Function(kAdd, x->type())}}),
      terms * BoundOf(dy));
}

Instruction* GraphWriter::LongWindow(Instruction* x) {
  if (x->shape.rank() == 0) return nullptr;
  const int64_t d = absl::c_max_element(x->dims()) - x->dims().begin();
  const int64_t size = OneIn(2) ? std::max<int64_t>(x->dims()[d], 1) : Between(60, 150);
  if (x->shape.count() * size > 100 * kMaxElements) return nullptr;
  Window window(x->shape.rank());
  const int64_t low = OneOf<int64_t>({0, size - 1, size / 2});
  window[d] = {size, OneOf({1, 1, 1, 2}), low, size - 1 - low};
  x = Summable(x, size + 1);
  const Arrays operands = {x, b_.Splat({x->type(), {}}, Scalar{1, 1})};
  return Bounded(
      b_.Emit({kReduceWindow, {}, operands, window, {b_.Function(FoldOpcode(), x->type())}}),
      size * BoundOf(x) + 1);
}

Instruction* GraphWriter::Multiply(Instruction* x) {
  Dot dot;
  for (const int64_t d : Shuffled(SomeDimensions(x->shape.rank())))
    (OneIn(3) ? dot.batch : dot.contracting)[0].push_back(d);
  Dims sizes = Pick(x->dims(), Joined(dot.batch[0], dot.contracting[0]));
  if (!OneIn(4)) sizes.push_back(OneOf({1, 3, 8, 96}));
  const int64_t terms = Product(Pick(x->dims(), dot.contracting[0]));
  if (Product(sizes) > 4 * kMaxElements || sizes.size() > 5) return nullptr;
  const Dims places = Shuffled(OtherDimensions(static_cast<int>(sizes.size()), {}));
  Dims dims(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) dims[places[i]] = sizes[i];
  const auto contracting = places.begin() + std::ssize(dot.batch[0]);
  dot.batch[1] = {places.begin(), contracting};
  dot.contracting[1] = {contracting, contracting + std::ssize(dot.contracting[0])};
  x = Summable(x, terms, /*as_factor=*/true);
  Instruction* y = Summable(Like({x->type(), dims}), terms, /*as_factor=*/true);
  return Bounded(b_.Emit({kDot, x->shape, {x, y}, dot}),
                 IsFloat(x->type()) ? terms * BoundOf(x) * BoundOf(y) : 0);
}

Instruction* GraphWriter::Convolve(Instruction* x) {
  const int rank = x->shape.rank();
  if (rank < 2 || x->shape.count() > kMaxElements) return nullptr;
  const Dims all = OtherDimensions(rank, {});
  Convolution conv{Shuffled(all), Shuffled(all), Shuffled(all), Window(rank - 2),
                   SomeDimensions(rank - 2)};
  const Dims input = Pick(x->dims(), conv.input);
  const int64_t groups = Between(1, 4);
  if (input[1] % groups == 0 && !OneIn(3)) {
    conv.feature_groups = groups;
  } else if (input[0] % groups == 0) {
    conv.batch_groups = groups;
  }
  Dims kernel = {conv.feature_groups * conv.batch_groups * Between(1, 3),
                 input[1] / conv.feature_groups};
  for (WindowDim& dim : conv.window) {
    const int64_t trim = input[kernel.size()] > 2 ? -1 : 0;
    dim = {OneOf({1, 2, 3, 3, 5}), OneOf({1, 1, 2}), Between(trim, 3),
           Between(trim, 3),       OneOf({1, 1, 2}), OneOf({1, 1, 2})};
    kernel.push_back(dim.size);
  }
  const int64_t terms = Product(absl::MakeSpan(kernel).subspan(1));
  if (Product(kernel) > kMaxElements || Product(SizesOf(conv.window)) > 27) return nullptr;
  x = Summable(x, terms, /*as_factor=*/true);
  Instruction* w = Summable(Like({x->type(), kernel}), terms, /*as_factor=*/true);
  return Bounded(b_.Emit({kConvolution, x->shape, {x, b_.Untranspose(w, conv.kernel)}, conv}),
                 IsFloat(x->type()) ? terms * BoundOf(x) * BoundOf(w) : 0);
}

}  // namespace fusor
