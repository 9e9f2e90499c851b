#include "compiler/passes/expand/summed_products.h"

#include "absl/algorithm/container.h"
#include "compiler/passes/expand/counted_loops.h"
#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;
using Users = InstructionMap<Arrays>;

// A shorter loop saves too few launches to pay for the product after it.
constexpr int64_t kMinTrips = 4;

// An element of a loop's state, to which each trip only adds a product.
struct Sum {
  int64_t position;
  const Instruction* dot;
  // The transposes and reshapes between the two, from the product on.
  std::vector<const Instruction*> moves;
};

std::optional<Sum> MatchSum(const Instruction& total, const Instruction& root, const Users& users) {
  const Instruction* next = root.operand(total.position());
  if (!next->Is(kAdd) || !IsFloat(next->type()) || users.at(&total).size() != 1 ||
      users.at(next).size() != 1 || absl::c_count(root.operands, next) != 1 ||
      absl::c_count(next->operands, &total) != 1)
    return std::nullopt;
  Sum sum = {total.position(), next->operand(next->operand(0) == &total ? 1 : 0)};
  for (; users.at(sum.dot).size() == 1; sum.dot = sum.dot->operand(0)) {
    if (sum.dot->Is(kDot)) return sum;
    if (sum.dot->Is(kTranspose) || sum.dot->Is(kReshape)) {
      sum.moves.insert(sum.moves.begin(), sum.dot);
    } else if (!sum.dot->Is(kConvert) || sum.dot->type() != Type::kF32 ||
               !IsNarrowFloat(sum.dot->operand(0)->type())) {
      break;
    }
  }
  return std::nullopt;
}

class LoopRewriter {
 public:
  LoopRewriter(const Instruction& loop, int64_t trips)
      : body_(*loop.callees[0]), start_(loop.operand(0)->operands), trips_(trips) {
    // The stacks may at most double what the loop holds.
    for (const Shape& leaf : loop.shape.Leaves()) bytes_left_ += leaf.bytes();
    const Users users = UsersOf(body_);
    const Arrays& elements = users.at(body_.Parameters()[0]);
    if (!absl::c_all_of(elements, [](auto* op) { return op->Is(kGetTupleElement); })) return;
    std::vector<int> reads(start_.size());
    for (const Instruction* element : elements) ++reads[element->position()];
    for (const Instruction* element : elements) {
      if (reads[element->position()] > 1) continue;
      if (const std::optional<Sum> sum = MatchSum(*element, *body_.root(), users)) Consider(*sum);
    }
  }

  Instruction* Rewrite(Builder& b) const {
    if (sums_.empty()) return nullptr;
    Dims summed;
    for (const Sum& sum : sums_) summed.push_back(sum.position);
    const Dims others = OtherDimensions(static_cast<int>(start_.size()), summed);
    Arrays state = Pick(start_, others);
    for (const Instruction* x : stacked_)
      state.push_back(b.Splat({x->type(), Joined({trips_}, x->dims())}, 0));
    state = b.Repeat(trips_, state, [&](Builder& inner, Instruction* trip, const Arrays& before) {
      return Step(inner, trip, before, others);
    });
    Arrays results = start_;
    for (size_t i = 0; i < others.size(); ++i) results[others[i]] = state[i];
    for (const Sum& sum : sums_) {
      Instruction*& total = results[sum.position];
      total = b.Add(total, Multiply(b, sum, absl::MakeSpan(state).last(stacked_.size())));
    }
    return b.Tuple(results);
  }

 private:
  void Consider(const Sum& sum) {
    int64_t trip_bytes = 0;
    Arrays fresh;
    for (Instruction* operand : sum.dot->operands) {
      if (absl::c_linear_search(Joined(stacked_, fresh), operand)) continue;
      trip_bytes += fresh.emplace_back(operand)->shape.bytes();
    }
    if (trip_bytes > start_[sum.position]->shape.bytes() || trip_bytes > bytes_left_ / trips_ ||
        sum.dot->operand(0)->shape.rank() >= kMaxRank ||
        sum.dot->operand(1)->shape.rank() >= kMaxRank)
      return;
    bytes_left_ -= trip_bytes * trips_;
    stacked_ = Joined(stacked_, fresh);
    sums_.push_back(sum);
  }

  Arrays Step(Builder& b, Instruction* trip, const Arrays& before, const Dims& others) const {
    Arrays whole(start_.size());
    for (size_t i = 0; i < others.size(); ++i) whole[others[i]] = before[i];
    // Only dead code reads these.
    for (const Sum& sum : sums_) whole[sum.position] = b.Splat(start_[sum.position]->shape, 0);
    InstructionMap<Instruction*> copies;
    for (const Instruction* op : body_.instructions()) {
      Arrays operands;
      for (const Instruction* operand : op->operands) operands.push_back(copies.at(operand));
      copies[op] = op->Is(kParameter) ? b.Tuple(whole) : b.Clone(*op, operands);
    }
    Arrays after = Pick(copies.at(body_.root())->operands, others);
    for (const Instruction* x : stacked_)
      after.push_back(b.Put(before[after.size()], 0, trip, copies.at(x)));
    return after;
  }

  Instruction* Multiply(Builder& b, const Sum& sum, absl::Span<Instruction* const> stacks) const {
    Instruction dot = *sum.dot;
    auto& roles = std::get<Dot>(dot.attributes);
    for (const int side : {0, 1}) {
      dot.operands[side] = stacks[absl::c_find(stacked_, dot.operand(side)) - stacked_.begin()];
      for (int64_t& d : roles.batch[side]) ++d;
      for (int64_t& d : roles.contracting[side]) ++d;
      roles.contracting[side].insert(roles.contracting[side].begin(), 0);
    }
    dot.shape = {start_[sum.position]->type(), dot.dims()};
    Instruction* product = b.Emit(std::move(dot));
    for (const Instruction* move : sum.moves) {
      product = move->Is(kTranspose) ? b.Transpose(product, move->dimensions())
                                     : b.Reshape(product, move->dims());
    }
    return product;
  }

  const Computation& body_;
  const Arrays& start_;
  int64_t trips_;
  int64_t bytes_left_ = 0;
  std::vector<Sum> sums_;
  // The products' operands, each once.
  Arrays stacked_;
};

}  // namespace

absl::StatusOr<bool> MoveSummedProductsOutOfLoops(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) -> Instruction* {
    const std::optional<int64_t> trips = op.Is(kWhile) ? CountTrips(op) : std::nullopt;
    return trips >= kMinTrips ? LoopRewriter(op, *trips).Rewrite(b) : nullptr;
  });
}

}  // namespace fusor
