#include "compiler/backends/cusolver/cusolver_backend.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "compiler/backends/library_plan.h"
#include "compiler/passes/pass.h"
#include "ir/serialization/shape_proto.h"
#include "ops/matrices.h"
#include "ops/named_ops.h"
#include "runtime/libraries/cusolver/config.pb.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;
using Config = proto::CusolverCall;

// Up to this side the generated loops are short, and unlike the calls they can be recorded.
constexpr int64_t kLongestGeneratedSide = 16;
// The routines for batches of SVDs, and for single ones by rotations, go so far.
constexpr int64_t kLongestBatchedSvd = 32;
constexpr int64_t kLongestRotatedSvd = 1024;

// Stands for one op, on matrices as [batch, row, column] and in at least 32 bits.
class Claimer {
 public:
  Claimer(const Instruction& op, Builder& b) : op_(op), b_(b) {
    const Dims& dims = op.operand(0)->dims();
    batch_ = Product(absl::MakeSpan(dims).first(dims.size() - 2));
    rows_ = dims.end()[-2];
    columns_ = dims.back();
  }

  // Each returns null if the op is better generated.
  Instruction* Triangular() {
    if (!IsWorthACall(/*is_batched=*/true)) return nullptr;
    const auto& triangle = op_.get<Triangle>();
    config_.set_lower(triangle.lower);
    const auto meaning = [&](Builder& body, const Arrays& in) {
      return body.Emit({op_.opcode, {}, in, triangle});
    };
    if (op_.Is(kCholesky)) {
      const Term factor = Term{&b_, Call(Config::CHOLESKY, {Operand(0)}, meaning)[0]};
      const Term depth = Positions(factor, kRow) - Positions(factor, kColumn);
      return Restore(
          {UnlessFailed(Where(triangle.lower ? depth >= 0 : depth <= 0, factor, 0)).array});
    }
    config_.set_left_side(triangle.left_side);
    config_.set_unit_diagonal(triangle.unit_diagonal);
    config_.set_transposed(triangle.transposed);
    config_.set_conjugated(triangle.conjugated);
    return Restore(Call(Config::TRIANGULAR_SOLVE, {Operand(0), Operand(1)}, meaning));
  }

  Instruction* Factorization(const NamedOp& named) {
    if (named.name == "svd") return Svd();
    if (!IsWorthACall(named.name == "eigh" || (named.name == "lu" && rows_ == columns_ &&
                                               !IsComplex(op_.operand(0)->type()))))
      return nullptr;
    if (named.name == "eigh") return Eigh(named);
    const auto meaning = [&](Builder& body, const Arrays& in) {
      return CallOp(body, named.name, in).value();
    };
    if (named.name != "householder_product")
      return Restore(Call(named.name == "lu" ? Config::LU : Config::QR, {Operand(0)}, meaning));
    config_.set_reflections(static_cast<int32_t>(op_.operand(1)->dims().back()));
    return Restore(Call(Config::HOUSEHOLDER_PRODUCT, {Operand(0), Operand(1, 1)}, meaning));
  }

 private:
  // A call for each matrix has to beat one generated loop over them all. Both take a few
  // microseconds for each column, and the loop also passes over every element.
  bool IsWorthACall(bool is_batched) const {
    constexpr double kCallUs = 4;
    constexpr double kTripUs = 15;
    constexpr double kElementUs = 4e-6;
    const auto is_unfit = [](const Instruction* x) {
      return x->shape.count() == 0 || x->shape.count() > INT32_MAX;
    };
    if (std::min(rows_, columns_) <= kLongestGeneratedSide ||
        std::ranges::any_of(op_.operands, is_unfit))
      return false;
    const auto batch = static_cast<double>(batch_);
    return is_batched ||
           batch * kCallUs < kTripUs + batch * static_cast<double>(rows_ * columns_) * kElementUs;
  }

  Instruction* Operand(size_t i, int rank = 2) const {
    const Dims& dims = op_.operand(i)->dims();
    Instruction* x =
        b_.Reshape(op_.operand(i), Joined({batch_}, Dims(dims.end() - rank, dims.end())));
    return IsNarrowFloat(x->type()) ? b_.Convert(x, Type::kF32) : x;
  }

  Instruction* Restore(Arrays results) const {
    for (size_t i = 0; const Shape& wanted : op_.shape.Leaves()) {
      results[i] = b_.Reshape(b_.Convert(results[i], wanted.type()), wanted.dims());
      ++i;
    }
    return op_.shape.is_tuple() ? b_.Tuple(results) : results[0];
  }

  static Instruction* ToLibrary(Builder& b, Instruction* x) {
    return Interleave(b, x->shape.rank() == 3 ? b.Transpose(x, {kBatch, kColumn, kRow}) : x);
  }

  static Instruction* FromLibrary(Builder& b, Instruction* x, const Shape& shape) {
    if (shape.rank() != 3) return Deinterleave(b, x, shape);
    const Dims order = {kBatch, kColumn, kRow};
    return b.Transpose(Deinterleave(b, x, {shape.type(), Pick(shape.dims(), order)}), order);
  }

  // `meaning` gives the same results from the same operands.
  Arrays Call(Config::Routine routine, const Arrays& operands, Builder::Branch meaning) {
    const Instruction& written = *operands[routine == Config::TRIANGULAR_SOLVE ? 1 : 0];
    config_.set_routine(routine);
    config_.set_type(ToProto(written.type()));
    config_.set_batch(static_cast<int32_t>(batch_));
    config_.set_rows(static_cast<int32_t>(written.dims()[kRow]));
    config_.set_columns(static_cast<int32_t>(written.dims()[kColumn]));
    const LibraryCall call = {"cusolver", config_.SerializeAsString(),
                              "cusolver " + absl::AsciiStrToLower(Config::Routine_Name(routine))};
    Arrays inputs;
    for (Instruction* operand : operands) inputs.push_back(ToLibrary(b_, operand));
    std::vector<Shape> shapes;
    Arrays results =
        b_.Unpack(EmitLibraryCall(b_, call, op_.name, inputs, [&](Builder& body, Arrays in) {
          for (size_t i = 0; i < in.size(); ++i)
            in[i] = FromLibrary(body, in[i], operands[i]->shape);
          const Arrays meant = body.Unpack(meaning(body, in));
          Arrays outputs;
          for (Instruction* result : meant) {
            shapes.push_back(result->shape);
            outputs.push_back(ToLibrary(body, result));
          }
          Instruction* failures =
              routine == Config::CHOLESKY
                  ? Fold(kOr, Term{&body, meant[0]}.IsNan(), {kRow, kColumn}).To(Type::kS32).array
                  : body.Splat({Type::kS32, {batch_}}, 0);
          return body.Tuple(Joined(outputs, {failures}));
        }));
    failures_ = results.back();
    results.pop_back();
    for (size_t i = 0; i < results.size(); ++i) results[i] = FromLibrary(b_, results[i], shapes[i]);
    return results;
  }

  Term UnlessFailed(Term result) const {
    return Where(Spread(result.With(failures_).Equals(0), result, {kBatch}), result, NAN);
  }

  // The iterations could overflow, and might never end on a NaN. So they get matrices near 1, or
  // zeros. The first result is the values.
  Arrays CallOnTameMatrices(Config::Routine routine, Term a, Builder::Branch meaning) {
    const Term scale = ScaleOf(a, {kRow, kColumn});
    const Term tame = Where(Spread(scale(kIsFinite), a, {kBatch}),
                            Scaled(a, kDivide, Spread(scale, a, {kBatch})), 0);
    Arrays results = Call(routine, {tame.array}, meaning);
    results[0] = (a.With(results[0]) * Spread(scale, a.With(results[0]), {kBatch})).array;
    for (Instruction*& result : results)
      result = UnlessFailed(NanUnlessFinite(a.With(result), scale)).array;
    return results;
  }

  Instruction* Eigh(const NamedOp& named) {
    const auto upper = named.options.find("upper");
    Term a = {&b_, Operand(0)};
    if (upper != named.options.end() && std::get<bool>(upper->second.value)) a = Adjoint(a);
    config_.set_lower(true);
    return Restore(CallOnTameMatrices(
        Config::EIGH, FromLowerTriangle(a),
        [](Builder& body, const Arrays& in) { return CallOp(body, "eigh", in).value(); }));
  }

  Instruction* Svd() {
    const int64_t height = std::max(rows_, columns_);
    const bool is_batched = batch_ > 1 && height <= kLongestBatchedSvd;
    if (!IsWorthACall(is_batched)) return nullptr;
    const bool is_wide = rows_ < columns_;
    const bool by_rotations = height <= kLongestRotatedSvd;
    const std::vector<Shape> wanted = op_.shape.Leaves();
    const int64_t vectors = wanted.size() == 1 ? 0
                            : is_wide          ? wanted[2].dims().end()[-2]
                                               : wanted[1].dims().back();
    // The batched routine always gives all vectors.
    config_.set_vector_columns(static_cast<int32_t>(is_batched ? height : vectors));
    const Term a = {&b_, Operand(0)};
    Arrays results = CallOnTameMatrices(
        by_rotations ? Config::SVD_BY_ROTATIONS : Config::SVD, is_wide ? Adjoint(a) : a,
        [&](Builder& body, const Arrays& in) {
          const int32_t columns = config_.vector_columns();
          Arrays factors = body.Unpack(CallOp(body, "svd", in,
                                              {{"vectors", columns == 0        ? "none"
                                                           : columns == height ? "full"
                                                                               : "reduced"}})
                                           .value());
          if (columns > 0 && by_rotations) factors[2] = Adjoint({&body, factors[2]}).array;
          return body.Pack(factors);
        });
    if (vectors == 0) return Restore({results[0]});
    Term left = a.With(b_.SliceAlong(results[1], kColumn, {0, vectors}));
    Term right = by_rotations ? a.With(results[2]) : Adjoint(a.With(results[2]));
    if (is_wide) std::swap(left, right);
    return Restore({results[0], left.array, Adjoint(right).array});
  }

  const Instruction& op_;
  Builder& b_;
  int64_t batch_;
  int64_t rows_;
  int64_t columns_;
  Config config_;
  // Of the last call.
  Instruction* failures_ = nullptr;
};

class CusolverOffers : public Backend {
 public:
  absl::StatusOr<std::vector<Candidate>> Offer(const FusionView& view,
                                               const CompileOptions& options) const override {
    return OfferClaimedCall("cusolver", view, options.device);
  }

  std::optional<std::pair<int, int>> Overwrite(const LibraryCall& call) const override {
    Config config;
    if (call.library != "cusolver" || !config.ParseFromString(call.config)) return std::nullopt;
    const Config::Routine routine = config.routine();
    if (routine == Config::SVD || routine == Config::SVD_BY_ROTATIONS) return std::nullopt;
    return std::pair(routine == Config::EIGH ? 1 : 0, routine == Config::TRIANGULAR_SOLVE ? 1 : 0);
  }

  absl::StatusOr<bool> ClaimNamedOps(Module& module, const CompileOptions& options) const override {
    constexpr std::array<std::string_view, 5> kNames = {"eigh", "householder_product", "lu", "qr",
                                                        "svd"};
    if (!options.allows_claims()) return false;
    return RewriteAll(module, [&](Instruction& op, Builder& b) -> Instruction* {
      const auto* named = std::get_if<NamedOp>(&op.attributes);
      if (named == nullptr || std::ranges::find(kNames, named->name) == kNames.end())
        return nullptr;
      // A malformed call is left to be reported.
      const absl::StatusOr<Shape> shape = ShapeOfOp(named->name, op.operands, named->options);
      return shape.ok() && shape->Leaves() == op.shape.Leaves()
                 ? Claimer(op, b).Factorization(*named)
                 : nullptr;
    });
  }

  absl::StatusOr<bool> ClaimBeforeLowering(Module& module,
                                           const CompileOptions& options) const override {
    if (!options.allows_claims()) return false;
    return RewriteScheduled(module, [](Instruction& op, Builder& b) {
      return std::holds_alternative<Triangle>(op.attributes) ? Claimer(op, b).Triangular()
                                                             : nullptr;
    });
  }
};

}  // namespace

const Backend& CusolverBackend() {
  static const auto* const kBackend = new CusolverOffers;
  return *kBackend;
}

}  // namespace fusor
