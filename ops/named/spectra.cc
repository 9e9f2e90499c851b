// Eigenvalues and singular values by Jacobi's method. Each round pairs up all the columns and
// rotates every pair, and a sweep of rounds brings each column together with each other.

#include <cmath>

#include "ops/householder.h"
#include "ops/matrices.h"

namespace fusor {
namespace {

using enum Opcode;

// Most matrices need about ten.
constexpr int kMaxSweeps = 60;

Term TakeEach(Term x, int64_t dimension, Term positions) {
  return x.With(x.b->TakeEach(x.array, dimension, positions.array));
}

// A round robin. Where the count is odd, one column is its own partner.
Term PartnersIn(Term round, int64_t count) {
  const Term own = round.With(round.b->Iota({Type::kS64, {count}}, 0));
  const int64_t rounds = count - 1 + count % 2;
  round = Spread(round, own, {});
  const Term partner = (round + rounds - own) % rounds;
  if (count % 2 == 1) return partner;
  return Where(own.Equals(rounds), round * (count / 2) % rounds,
               Where(partner.Equals(own), rounds, partner));
}

// Diagonalizes the Hermitian 2 x 2 matrix of each column and its partner.
class Rotations {
 public:
  // Both are [batch, column]: the elements on that matrix's diagonal, and those beside it.
  Rotations(Term diagonal, Term beside, Term partners) : partners_(partners) {
    const Term lead = Spread(partners - Positions(partners, 0), beside, {1});
    // Partners must agree to the last bit.
    beside = Where(lead > 0, beside, Where(lead < 0, TakeEach(beside, 1, partners).Conjugate(), 0));
    size_ = beside.Abs();
    const Term gap = (TakeEach(diagonal, 1, partners) - diagonal) * 0.5;
    const Term reach = gap.Abs() + (gap * gap + size_ * size_).Sqrt();
    const Term is_idle = size_ < 1e-100;
    const Term run =
        Where(is_idle, 1, Where(Where(gap.Equals(0), lead < 0, gap < 0), -reach, reach));
    const Term tangent = Scaled(beside, kDivide, run);
    cosine_ = (SquaredSize(tangent) + 1)(kRsqrt);
    sine_ = Scaled(tangent, kMultiply, cosine_);
  }

  // Of the elements that they remove.
  Term size() const { return size_; }

  // From the right for columns, or their adjoint from the left for rows.
  Term Apply(Term x, int64_t dimension) const {
    const Term sine = dimension == kColumn ? sine_.Conjugate() : sine_;
    return Scaled(x, kMultiply, Spread(cosine_, x, {kBatch, dimension})) -
           Spread(sine, x, {kBatch, dimension}) * TakeEach(x, dimension, partners_);
  }

 private:
  Term partners_;
  Term size_ = {};
  Term cosine_ = {};
  Term sine_ = {};
};

// What a round makes of the matrices, and how far each column was from being done.
struct Round {
  Rotations rotations;
  Term matrices;
  Term excess;
};

// Element (j, columns[j]) of square matrices.
Term OneOfEachRow(Term a, Term columns) {
  const int64_t n = SizeOf(a, kColumn);
  return TakeEach(a.With(a.b->Reshape(a.array, {SizeOf(a, kBatch), n * n})), 1,
                  Positions(columns, 0) * n + columns);
}

Term DiagonalOf(Term a) {
  return OneOfEachRow(a, a.With(a.b->Iota({Type::kS64, {SizeOf(a, kColumn)}}, 0))).Real();
}

Round RotateBothSides(Term a, Term partners) {
  const Rotations rotations(DiagonalOf(a), OneOfEachRow(a, partners), partners);
  const Term rows = Positions(a, kRow);
  const Term is_removed =
      rows.Equals(Spread(partners, a, {kColumn})) & rows(Direction::kNe, Positions(a, kColumn));
  return {rotations, Where(is_removed, 0, rotations.Apply(rotations.Apply(a, kColumn), kRow)),
          rotations.size()};
}

Round RotateColumns(Term a, Term partners) {
  const Term squares = Fold(kAdd, SquaredSize(a), {kRow});
  const Rotations rotations(
      squares, Fold(kAdd, a.Conjugate() * TakeEach(a, kColumn, partners), {kRow}), partners);
  const Term longer = squares.Max(TakeEach(squares, 1, partners)).Sqrt();
  return {rotations, rotations.Apply(a, kColumn), rotations.size() / longer.Max(1e-100)};
}

// Sweeps in f64, since each column meets thousands of rotations.
struct Jacobi {
  Jacobi(Term input, Round (*rotate)(Term, Term), bool wants_vectors) {
    Builder& b = *input.b;
    const int64_t n = SizeOf(input, kColumn);
    const Term wide = input.To(IsComplex(input.type()) ? Type::kC128 : Type::kF64);
    scale = ScaleOf(wide, {kRow, kColumn});
    const Term a = Scaled(wide, kDivide, Spread(scale, wide, {kBatch}));
    const Term tolerance = Fold(kAdd, SquaredSize(a), {kRow, kColumn}).Sqrt() *
                           (PartType(input.type()) == Type::kF64 ? 1e-15 : 1e-10);
    const auto sweep = [&](Builder& outer, Arrays state) {
      Instruction* none = outer.Splat({Type::kF64, {SizeOf(a, kBatch), n}}, 0);
      const Arrays end = outer.Repeat(
          n - 1 + n % 2, {state[0], state[1], none},
          [&](Builder& step, Instruction* counter, const Arrays& x) -> Arrays {
            const Round round = rotate({&step, x[0]}, PartnersIn({&step, counter}, n));
            return {round.matrices.array, round.rotations.Apply({&step, x[1]}, kColumn).array,
                    round.excess.Max(Term{&step, x[2]}).array};
          });
      const Term excess = Fold(kMaximum, {&outer, end[2]}, {1});
      const Term goes_on = Fold(kOr, excess > excess.With(state[2]), {kBatch});
      return Arrays{end[0], end[1], state[2], Where(goes_on, excess.With(state[3]) - 1, 0).array};
    };
    const Arrays end = b.While(
        {a.array, Identity(a, wants_vectors ? n : 0, n).array, tolerance.array,
         b.Splat({Type::kS32, {}}, kMaxSweeps)},
        [](Builder& test, const Arrays& state) {
          return test.Compare(Direction::kGt, state[3], int64_t{0});
        },
        sweep);
    matrices = a.With(end[0]);
    vectors = a.With(end[1]);
  }

  // The input is scale * matrices * vectors*, or for both sides scale * vectors * matrices *
  // vectors*.
  Term scale = {};
  Term matrices = {};
  Term vectors = {};
};

struct Sorted {
  Sorted(Term keys, Direction direction) {
    Builder& b = *keys.b;
    const Shape key(keys.type(), {});
    const Shape position(Type::kS64, {});
    Computation* precedes =
        b.Function("precedes", {key, key, position, position}, [&](Builder& in, const Arrays& x) {
          return in.Emit({kCompare, {}, {x[0], x[1]}, Comparison{direction, true}});
        });
    Instruction* both =
        b.Emit({kSort, {}, {keys.array, Positions(keys, 1).array}, Dims{1}, {precedes}});
    values = keys.With(b.Element(both, 0));
    order = keys.With(b.Element(both, 1));
  }

  Term ColumnsOf(Term x) const {
    const Indexing indexing = {.window = {kRow},
                               .collapsed = {kColumn},
                               .indexed = {kColumn},
                               .vector_dimension = 2,
                               .operand_batch = {kBatch},
                               .index_batch = {kBatch},
                               .sizes = {1, SizeOf(x, kRow), 1}};
    return x.With(x.b->Emit({kGather, {}, {x.array, order.array}, indexing}));
  }

  Term values = {};
  Term order = {};
};

Term NoValues(Term a) {
  const int64_t count = std::min(SizeOf(a, kRow), SizeOf(a, kColumn));
  return a.With(a.b->Splat({PartType(a.type()), {SizeOf(a, kBatch), count}}, 0));
}

absl::StatusOr<Arrays> Eigh(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"a"}));
  ASSIGN_OR_RETURN(const MatrixOperand operand, MatrixOperand::Of(call, 0));
  if (operand.rows() != operand.columns()) return call.Mismatch(0, "square");
  Term a = operand.widened();
  if (call.Flag("upper")) a = Adjoint(a);
  if (a.array->shape.count() == 0) return Arrays{operand.Restore(NoValues(a)), operand.Restore(a)};
  const auto [scale, diagonalized, vectors] = Jacobi(FromLowerTriangle(a), RotateBothSides, true);
  const Sorted sorted(DiagonalOf(diagonalized), Direction::kLt);
  return Arrays{operand.Restore(
                    NanUnlessFinite(sorted.values * Spread(scale, sorted.values, {kBatch}), scale)),
                operand.Restore(NanUnlessFinite(sorted.ColumnsOf(vectors), scale))};
}

// Dividing orthogonal columns by their lengths would fail for those that are zero.
Term Orthonormalize(Term a, int64_t columns) {
  const Reflections reflections = Triangularize(a);
  const int64_t n = SizeOf(a, kColumn);
  const Term lengths = DiagonalOf(a.With(a.b->SliceAlong(reflections.packed.array, kRow, {0, n})));
  const Term is_flipped = a.With(a.b->PadAlong((lengths < 0).array, 1, {0, columns - n}));
  const Term q = MultiplyOut(reflections, columns);
  return Where(Spread(is_flipped, q, {kBatch, kColumn}), -q, q);
}

absl::StatusOr<Arrays> Svd(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"a"}));
  ASSIGN_OR_RETURN(const MatrixOperand operand, MatrixOperand::Of(call, 0));
  const std::string_view wanted = call.Choice("vectors", {"reduced", "full", "none"}, true);
  const bool is_wide = operand.rows() < operand.columns();
  const Term a = is_wide ? Adjoint(operand.widened()) : operand.widened();
  const int64_t n = operand.diagonal();
  const int64_t columns = wanted == "full" ? SizeOf(a, kRow) : n;
  Term values = NoValues(a);
  Term left = Identity(a, SizeOf(a, kRow), columns);
  Term right = Identity(a, n, n);
  if (a.array->shape.count() > 0) {
    const auto [scale, orthogonal, vectors] = Jacobi(a, RotateColumns, wanted != "none");
    const Sorted sorted(Fold(kAdd, SquaredSize(orthogonal), {kRow}).Sqrt(), Direction::kGt);
    values = NanUnlessFinite(sorted.values * Spread(scale, sorted.values, {kBatch}), scale);
    left = NanUnlessFinite(Orthonormalize(sorted.ColumnsOf(orthogonal), columns), scale);
    right = NanUnlessFinite(sorted.ColumnsOf(vectors), scale);
  }
  if (wanted == "none") return Arrays{operand.Restore(values)};
  if (is_wide) std::swap(left, right);
  return Arrays{operand.Restore(values), operand.Restore(left), operand.Restore(Adjoint(right))};
}

const OpRegistration kEigh("eigh", Eigh);
const OpRegistration kSvd("svd", Svd);

}  // namespace
}  // namespace fusor
