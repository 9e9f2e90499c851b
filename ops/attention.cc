#include "ops/attention.h"

#include <cmath>

#include "ops/random.h"

namespace fusor {
namespace {

using enum Opcode;
using enum Direction;

// The heads that share a key are seen as one, with that many times the queries.
class Expansion {
 public:
  Expansion(const Attention& attention, Builder& builder)
      : a_(attention),
        b_(builder),
        type_(a_.q->type()),
        scores_(AccumulatorType(type_), a_.ScoreDims()) {}

  Arrays Forward() {
    Instruction* scores = Scores();
    Instruction* highest = b_.Reduce(kMaximum, scores, {3});
    highest = Replaced(highest, -INFINITY, 0);
    Instruction* terms = b_.Unary(kExp, b_.Sub(scores, ForEachKey(highest)));
    Instruction* sums = b_.Sum(terms, {3});
    Instruction* weights = b_.Div(terms, ForEachKey(Replaced(sums, 0, 1)));
    return {b_.Convert(SumOverKeys(Dropped(weights), a_.v), type_),
            b_.Add(highest, b_.Unary(kLog, sums))};
  }

  Arrays Backward() {
    Instruction* offsets = ForEachKey(Replaced(a_.log_sum_exp, -INFINITY, 0));
    Instruction* weights = b_.Unary(kExp, b_.Sub(Scores(), offsets));
    Instruction* means = b_.Sum(b_.Mul(Wide(a_.y), Wide(a_.dy)), {3});
    Instruction* slopes =
        b_.Mul(weights, b_.Sub(Dropped(SumOverDepth(a_.dy, a_.v)), ForEachKey(means)));
    Arrays gradients = {b_.Scale(SumOverKeys(slopes, a_.k), a_.scale),
                        b_.Scale(SumOverQueries(slopes, a_.q), a_.scale),
                        SumOverQueries(Dropped(weights), a_.dy)};
    for (Instruction*& gradient : gradients) gradient = b_.Convert(gradient, type_);
    if (a_.wants_bias_gradient) gradients.push_back(a_.SumForBias(b_, slopes));
    return gradients;
  }

 private:
  Instruction* Wide(Instruction* x) { return b_.Convert(x, scores_.type()); }
  Instruction* ForEachKey(Instruction* x) { return b_.Broadcast(x, scores_.dims(), {0, 1, 2}); }

  // For a query that sees no key.
  Instruction* Replaced(Instruction* x, double from, double to) {
    return b_.Select(b_.Compare(kEq, x, b_.Splat(x->shape, from)), b_.Splat(x->shape, to), x);
  }

  Instruction* Scores() {
    Instruction* scores = b_.Scale(SumOverDepth(a_.q, a_.k), a_.scale);
    if (a_.bias != nullptr) scores = b_.Add(scores, Stretched(b_, Wide(a_.bias), scores_.dims()));
    Instruction* mask = a_.Mask(b_);
    return mask != nullptr ? b_.Select(mask, scores, b_.Splat(scores_, -INFINITY)) : scores;
  }

  Instruction* Dropped(Instruction* x) {
    if (a_.seed == nullptr) return x;
    Instruction* bits = b_.Convert(RandomBits(b_, a_.seed, scores_.dims()), Type::kU32);
    Instruction* is_kept = b_.Compare(kGe, bits, static_cast<int64_t>(a_.dropout * 0x1p32));
    return b_.Select(is_kept, b_.Scale(x, 1 / (1 - a_.dropout)), b_.Splat(scores_, 0));
  }

  Instruction* Grouped(Instruction* x) {
    const int64_t groups = a_.k->dims()[1];
    return b_.Reshape(
        b_.Convert(x, type_),
        {scores_.dim(0), groups, scores_.dim(1) / groups * scores_.dim(2), x->dims().back()});
  }

  Instruction* Multiply(Instruction* left, int64_t left_along, Instruction* right,
                        int64_t right_along) {
    const Dot dot = {
        {Dims{0, 1}, Dims{0, 1}}, {Dims{left_along}, Dims{right_along}}, a_.full_precision};
    return b_.Emit({kDot, {scores_.type(), {}}, {left, right}, dot});
  }

  Instruction* SumOverDepth(Instruction* by_query, Instruction* by_key) {
    return b_.Reshape(Multiply(Grouped(by_query), 3, by_key, 3), scores_.dims());
  }

  Instruction* SumOverKeys(Instruction* weights, Instruction* by_key) {
    return b_.Reshape(Multiply(Grouped(weights), 3, by_key, 2),
                      {scores_.dim(0), scores_.dim(1), scores_.dim(2), by_key->dims()[3]});
  }

  Instruction* SumOverQueries(Instruction* weights, Instruction* by_query) {
    return Multiply(Grouped(weights), 2, Grouped(by_query), 2);
  }

  const Attention& a_;
  Builder& b_;
  Type type_;
  Shape scores_;
};

}  // namespace

Dims Attention::ScoreDims() const {
  return {q->dims()[0], q->dims()[1], q->dims()[2], k->dims()[2]};
}

Arrays Attention::Expand(Builder& b) const {
  return is_gradient() ? Expansion(*this, b).Backward() : Expansion(*this, b).Forward();
}

Instruction* Attention::Mask(Builder& b) const {
  const Dims dims = ScoreDims();
  Instruction* mask = nullptr;
  const auto require = [&](Instruction* holds) {
    mask = mask != nullptr ? b.Binary(kAnd, mask, holds) : holds;
  };
  if (is_causal) {
    const Shape places(std::max(dims[2], dims[3]) <= INT32_MAX ? Type::kS32 : Type::kS64, dims);
    Instruction* age = b.Sub(b.Iota(places, 2), b.Iota(places, 3));
    require(b.Compare(kGe, age, b.Splat(places, 0)));
    if (window > 0) require(b.Compare(kLt, age, window));
  }
  if (key_lengths != nullptr) {
    require(IsWithinLengths(b, query_lengths, dims, 2));
    require(IsWithinLengths(b, key_lengths, dims, 3));
  }
  return mask;
}

Instruction* Attention::SumForBias(Builder& b, Instruction* score_gradients) const {
  Dims repeated;
  for (int d = 0; d < 4; ++d) {
    if (bias->dims()[d] != score_gradients->dims()[d]) repeated.push_back(d);
  }
  Instruction* sums = repeated.empty() ? score_gradients : b.Sum(score_gradients, repeated);
  return b.Convert(b.Reshape(sums, bias->dims()), bias->type());
}

Instruction* Stretched(Builder& b, Instruction* x, const Dims& dims) {
  Dims kept = OtherDimensions(x->shape.rank(), {});
  std::erase_if(kept, [&](int64_t d) { return x->dims()[d] != dims[d]; });
  return b.Broadcast(b.Reshape(x, Pick(dims, kept)), dims, kept);
}

Instruction* IsWithinLengths(Builder& b, Instruction* lengths, const Dims& dims,
                             int64_t dimension) {
  return b.Compare(kLt, b.Iota({Type::kS32, dims}, dimension), b.Broadcast(lengths, dims, {0}));
}

}  // namespace fusor
