#include "compiler/passes/attention/match.h"

#include <map>

#include "absl/algorithm/container.h"
#include "compiler/passes/attention/softmax_algebra.h"

namespace fusor {
namespace {

using enum Opcode;
using Polynomial = SoftmaxPolynomial;
using Role = AttentionMatch::Role;

// Visits everything that depends on the softmax, up to the dots, and works out what each is.
class Follower {
 public:
  Follower(AttentionMatch& match, const Computation& computation,
           const InstructionMap<Arrays>& users, const InstructionMap<size_t>& positions,
           bool allows_stacks)
      : match_(match),
        scores_(match.scores),
        root_(computation.root()),
        users_(users),
        positions_(positions),
        allows_stacks_(allows_stacks) {}

  bool Run() && {
    if (!Record(scores_.terms.array, {scores_.terms.axes, Polynomial(Polynomial::kTerm)}))
      return false;
    while (!waiting_.empty()) {
      Instruction* op = waiting_.extract(waiting_.begin()).mapped();
      if (allows_stacks_ && op->Is(kDynamicUpdateSlice)) {
        match_.is_stacked |= op->operand(1)->shape.count() == scores_.terms.array->shape.count();
        continue;
      }
      const std::optional<Meaning> meaning = op->Is(kDot) ? std::nullopt : Derive(*op);
      if (!(meaning ? Record(op, *meaning) : op->Is(kDot) && TakeResult(op))) return false;
    }
    return match_.v.array != nullptr && absl::c_all_of(match_.results, [&](const auto& result) {
             const auto is_ready = [&](const Labelled& x) {
               return x.array != nullptr &&
                      positions_.at(x.array) < positions_.at(result.dot.array);
             };
             return is_ready(match_.v) && (result.role == Role::kY || is_ready(match_.dy));
           });
  }

 private:
  struct Meaning {
    Dims axes;
    Polynomial value;
  };

  bool Record(const Instruction* op, const Meaning& meaning) {
    meanings_.emplace(op, meaning);
    for (Instruction* user : users_.at(op)) waiting_[positions_.at(user)] = user;
    return op != root_ && !meaning.value.IsUnwieldy();
  }

  std::optional<Meaning> Derive(const Instruction& op) {
    if (op.shape.is_tuple() || !IsFloat(op.type())) return std::nullopt;
    if (IsElementwise(op.opcode)) return DeriveArithmetic(op);
    if (!meanings_.contains(op.operand(0))) return std::nullopt;
    const auto& [axes, value] = meanings_.at(op.operand(0));
    if (op.Is(kReduce)) {
      const bool sums_rows = AsBinaryOpcode(*op.callees[0]) == kAdd &&
                             IsSplatOf(op.operand(1), 0) &&
                             WithoutUnits(Pick(axes, op.dimensions())) == Dims{scores_.key_axis};
      const std::optional<Polynomial> sum = sums_rows ? value.RowSum() : std::nullopt;
      const Dims kept = OtherDimensions(op.operand(0)->shape.rank(), op.dimensions());
      return sum ? std::optional(Meaning{Pick(axes, kept), *sum}) : std::nullopt;
    }
    const std::optional<Dims> moved =
        op.Is(kBroadcast) ? AxesAfterBroadcast(op, axes) : AxesAfterMove(op, axes);
    return moved ? std::optional(Meaning{*moved, value}) : std::nullopt;
  }

  // It may only repeat a row's value for each key.
  std::optional<Dims> AxesAfterBroadcast(const Instruction& op, const Dims& before) const {
    Dims axes;
    for (const int64_t size : op.dims()) axes.push_back(size == 1 ? kUnitAxis : scores_.key_axis);
    for (size_t d = 0; d < before.size(); ++d) axes[op.dimensions()[d]] = before[d];
    const bool is_like_scores = Sorted(WithoutUnits(axes)) == scores_.terms.AxisSet() &&
                                op.shape.count() == scores_.terms.array->shape.count();
    return is_like_scores || op.shape.count() == op.operand(0)->shape.count() ? std::optional(axes)
                                                                              : std::nullopt;
  }

  std::optional<Meaning> DeriveArithmetic(const Instruction& op) {
    const auto known = absl::c_find_if(op.operands, [&](auto* x) { return meanings_.contains(x); });
    const Dims axes = meanings_.at(*known).axes;
    std::vector<Polynomial> x;
    for (Instruction* operand : absl::MakeSpan(op.operands).subspan(op.Is(kSelect) ? 1 : 0)) {
      const std::optional<Polynomial> value = ValueOf({operand, axes});
      if (!value) return std::nullopt;
      x.push_back(*value);
    }
    const Polynomial minus(-1.0);
    std::optional<Polynomial> value;
    if (op.Is(kConvert)) value = x[0];
    if (op.Is(kNegate)) value = minus * x[0];
    if (op.Is(kAdd)) value = x[0] + x[1];
    if (op.Is(kSubtract)) value = x[0] + minus * x[1];
    if (op.Is(kMultiply)) value = x[0] * x[1];
    if (op.Is(kDivide) && x[1].Inverse()) value = x[0] * *x[1].Inverse();
    if (op.Is(kSelect)) value = Masked(op, axes, x);
    return value ? std::optional(Meaning{axes, *value}) : std::nullopt;
  }

  // A mask's gradient changes nothing if it only zeroes what is zero already.
  std::optional<Polynomial> Masked(const Instruction& select, const Dims& axes,
                                   const std::vector<Polynomial>& choices) const {
    if (select.operand(0)->shape.rank() == 0) return std::nullopt;
    const std::optional<Band> band = scores_.BandOf({select.operand(0), axes});
    if (!band || band->low > scores_.visible.low || band->high < scores_.visible.high)
      return std::nullopt;
    const int kept = band->inside != 0 ? 0 : 1;
    const bool is_needless =
        choices[kept].VanishesWithTerm() && IsSplatOf(select.operand(2 - kept), 0);
    return is_needless ? std::optional(choices[kept]) : std::nullopt;
  }

  std::optional<Polynomial> ValueOf(const Labelled& x) {
    if (const auto known = meanings_.find(x.array); known != meanings_.end())
      return known->second.axes == x.axes ? std::optional(known->second.value) : std::nullopt;
    if (const std::optional<Scalar> number = AsSplat(*x.array)) return Polynomial(number->real);
    // Anything else must be the gradient of the weights: dy times the values.
    const auto factors = x.Origin(IsWidening).Factors();
    if (!factors) return std::nullopt;
    const int keyed = absl::c_linear_search((*factors)[0].axes, scores_.key_axis) ? 0 : 1;
    const bool is_slope = Bind(match_.v, (*factors)[keyed], scores_.k) &&
                          Bind(match_.dy, (*factors)[1 - keyed], scores_.q);
    return is_slope ? std::optional(Polynomial(Polynomial::kSlope)) : std::nullopt;
  }

  // Whether `x` has the axes and type of `like`, and is what `slot` holds from now on.
  static bool Bind(Labelled& slot, const Labelled& x, const Labelled& like) {
    const Labelled origin = x.Origin(IsWidening);
    if (slot.array == nullptr) slot = origin;
    return slot == origin && origin.AxisSet() == like.AxisSet() &&
           origin.array->type() == like.array->type();
  }

  // The named op's results have 16 bits, so a wider one must not be kept.
  bool IsRoundedNext(const Instruction* op) const {
    if (op->type() == scores_.q.array->type()) return true;
    return op != root_ && absl::c_all_of(users_.at(op), [&](const Instruction* user) {
             return (user->Is(kTranspose) || user->Is(kReshape) || user->Is(kConvert)) &&
                    IsFloat(user->type()) && IsRoundedNext(user);
           });
  }

  bool TakeResult(Instruction* op) {
    const int own = meanings_.contains(op->operand(0)) ? 0 : 1;
    if (meanings_.contains(op->operand(1 - own)) || !IsRoundedNext(op)) return false;
    const auto& [axes, value] = meanings_.at(op->operand(own));
    const auto& dot = op->get<Dot>();
    Labelled other = {op->operand(1 - own)};
    for (const int64_t size : other.array->dims())
      other.axes.push_back(size == 1 ? kUnitAxis : kDepthAxis);
    for (const auto* pairs : {&dot.batch, &dot.contracting}) {
      for (size_t i = 0; i < (*pairs)[0].size(); ++i)
        other.axes[(*pairs)[1 - own][i]] = axes[(*pairs)[own][i]];
    }
    Labelled result = {op, Pick(axes, dot.batch[own])};
    for (const int side : {0, 1}) {
      const Dims& all = side == own ? axes : other.axes;
      const Dims paired = Joined(dot.batch[side], dot.contracting[side]);
      result.axes =
          Joined(result.axes, Pick(all, OtherDimensions(static_cast<int>(all.size()), paired)));
    }

    const bool sums_keys = result.AxisSet() == scores_.q.AxisSet();
    if (!sums_keys && result.AxisSet() != scores_.k.AxisSet()) return false;
    Labelled source = sums_keys ? scores_.k : scores_.q;
    if (const std::optional<double> factor = value.RatioTo(Polynomial::Weights())) {
      match_.results.push_back({result, sums_keys ? Role::kY : Role::kDv, *factor});
      return Bind(sums_keys ? match_.v : match_.dy, other, source);
    }
    const std::optional<double> factor = value.RatioTo(Polynomial::ScoreGradients());
    if (!factor) return false;
    match_.results.push_back({result, sums_keys ? Role::kDq : Role::kDk, *factor / scores_.scale});
    return Bind(source, other, source);
  }

  AttentionMatch& match_;
  const Scores& scores_;
  const Instruction* root_;
  const InstructionMap<Arrays>& users_;
  const InstructionMap<size_t>& positions_;
  bool allows_stacks_;
  InstructionMap<Meaning> meanings_;
  // By position, so that an instruction comes after all its operands.
  std::map<size_t, Instruction*> waiting_;
};

bool FitsTheOp(const AttentionMatch& match) {
  // Without its factor, a result might leave the small range of an f16.
  const auto is_in_range = [&](const AttentionMatch::Result& result) {
    return match.v.array->type() != Type::kF16 || !result.IsScaled();
  };
  return absl::c_all_of(match.results, is_in_range) &&
         (match.dy.array == nullptr || match.dy.Size(kDepthAxis) == match.v.Size(kDepthAxis));
}

}  // namespace

std::vector<AttentionMatch> AttentionMatch::FindAll(const Computation& computation,
                                                    bool allows_stacks) {
  const InstructionMap<Arrays> users = UsersOf(computation);
  InstructionMap<size_t> positions;
  for (const Instruction* op : computation.instructions()) positions.emplace(op, positions.size());
  std::vector<AttentionMatch> matches;
  for (Instruction* op : computation.instructions()) {
    std::optional<Scores> scores = Scores::Of(op);
    if (!scores || !scores->ResolveMasks()) continue;
    AttentionMatch match = {*std::move(scores)};
    if (Follower(match, computation, users, positions, allows_stacks).Run() && FitsTheOp(match))
      matches.push_back(std::move(match));
  }
  return matches;
}

}  // namespace fusor
