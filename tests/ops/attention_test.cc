#include <cmath>

#include "tests/ops/op_harness.h"

namespace fusor {
namespace {

using enum Array::Kind;

class AttentionOpTest : public OpTest {
 protected:
  struct Problem {
    Array q;
    Array k;
    Array v;
    std::optional<Array> bias;
    OpOptions options;
    std::vector<Array> more;
    std::function<bool(int64_t batch, int64_t query, int64_t key)> sees = [](auto...) {
      return true;
    };

    OpUse Use(const std::string& name, const std::vector<Array>& middle = {}) const {
      OpUse use = {name, Joined(std::vector{q, k, v}, middle), options};
      if (bias) use.inputs.push_back(*bias);
      use.options["bias"] = bias.has_value();
      use.inputs = Joined(use.inputs, more);
      return use;
    }
  };

  static Problem Draw(int64_t heads, int64_t groups, int64_t queries, int64_t keys,
                      int64_t depth = 8) {
    return {Array::Random({2, heads, queries, depth}, kPlain),
            Array::Random({2, groups, keys, depth}, kPlain),
            Array::Random({2, groups, keys, depth}, kPlain)};
  }

  static double Term(const Problem& p, Point query, int64_t key) {
    const int64_t group = query[1] / (p.q.dims[1] / p.k.dims[1]);
    if (!p.sees(query[0], query[2], key)) return 0;
    double score = 0;
    for (int64_t d = 0; d < p.q.dims[3]; ++d)
      score += p.q.at({query[0], query[1], query[2], d}) * p.k.at({query[0], group, key, d});
    Dims place = {query[0], query[1], query[2], key};
    for (int d = 0; d < 4 && p.bias; ++d) place[d] %= p.bias->dims[d];
    return std::exp(score / std::sqrt(p.q.dims[3]) + (p.bias ? p.bias->at(place) : 0));
  }

  static std::vector<Array> Answers(const Problem& p) {
    const auto total = [&](Point query, auto factor) {
      double sum = 0;
      for (int64_t key = 0; key < p.k.dims[2]; ++key) sum += Term(p, query, key) * factor(key);
      return sum;
    };
    const auto one = [](int64_t) { return 1; };
    const auto mean = [&](Point at) {
      const int64_t group = at[1] / (p.q.dims[1] / p.k.dims[1]);
      const double sum = total(at, [&](int64_t key) { return p.v.at({at[0], group, key, at[3]}); });
      return total(at, one) > 0 ? sum / total(at, one) : 0;
    };
    const auto log_sum = [&](Point at) { return std::log(total(at, one)); };
    return {Array::Of(p.q.dims, mean, kPlain),
            Array::Of({p.q.dims[0], p.q.dims[1], p.q.dims[2]}, log_sum, kStatistics)};
  }

  // The forward pass is run in f64, so this holds for any dropout.
  void ExpectGradients(const Problem& p) {
    std::vector<Array> results = Answers(p);
    ASSERT_OK_AND_ASSIGN(const auto actual, Run(p.Use("attention"), results, Type::kF64, false));
    for (size_t r = 0; r < results.size(); ++r) {
      for (int64_t i = 0; double& value : results[r].values) value = actual[r].GetNumber(i++);
    }
    const Array dy = Array::Random(p.q.dims, kPlain);
    OpUse gradient = p.Use("attention_grad", {results[0], results[1], dy});
    std::vector<Array> like = {p.q, p.k, p.v};
    if (p.bias) {
      gradient.options["bias_gradient"] = true;
      like.push_back(*p.bias);
    }
    for (size_t i = 0; i < like.size(); ++i)
      ExpectDerivative(p.Use("attention"), results, i, dy, gradient, like, i);
  }

  void Expect(const Problem& p) { ExpectOp(p.Use("attention"), Answers(p), "cudnn attention"); }

  static Problem Padded(Problem p, const std::vector<double>& queries,
                        const std::vector<double>& keys) {
    p.options["padded"] = true;
    for (const auto& lengths : {queries, keys})
      p.more.push_back(
          Array::Of({2}, [&](Point at) { return lengths[at[0]]; }, kPlain).As(Type::kS32));
    p.sees = [=](int64_t batch, double query, double key) {
      return query < queries[batch] && key < keys[batch];
    };
    return p;
  }
};

TEST_P(AttentionOpTest, HeadsShareKeysInGroups) {
  Expect(Draw(4, 2, 5, 7));
  ExpectGradients(Draw(4, 2, 2, 3, 2));
}

TEST_P(AttentionOpTest, ACausalWindowEndsAtTheQuery) {
  Problem p = Draw(2, 2, 6, 9);
  p.options = {{"causal", true}};
  p.sees = [](int64_t, int64_t query, int64_t key) { return key <= query; };
  Expect(p);
  p.options["window"] = 3;
  p.sees = [](int64_t, int64_t query, int64_t key) { return key <= query && key > query - 3; };
  Expect(p);
}

TEST_P(AttentionOpTest, ABiasRepeatsAndMayHideAllKeys) {
  Problem p = Draw(2, 1, 3, 5);
  p.bias = Array::Random({1, 2, 3, 5}, kPlain);
  for (int64_t key = 0; key < 5; ++key) p.bias->at({0, 1, 2, key}) = -INFINITY;
  Expect(p);
  p = Draw(2, 1, 2, 3, 2);
  p.bias = Array::Random({2, 1, 1, 3}, kPlain);
  ExpectGradients(p);
}

TEST_P(AttentionOpTest, PaddingGivesZerosAndLengthsAreClamped) {
  Expect(Padded(Draw(2, 2, 4, 6), {3, 99}, {99, 2}));
  Expect(Padded(Draw(2, 2, 4, 6), {-1, 4}, {6, 0}));
  ExpectGradients(Padded(Draw(1, 1, 3, 3, 2), {2, 3}, {3, 1}));
}

TEST_P(AttentionOpTest, TheGradientDropsWhatTheForwardPassDid) {
  Problem p = Draw(2, 1, 3, 4, 2);
  p.options = {{"dropout", 0.4}};
  p.more = {Array::Of({}, [](Point) { return 12345; }, kPlain).As(Type::kS64)};
  ExpectGradients(p);
}

INSTANTIATE_FOR_ROUTES(AttentionOpTest);

}  // namespace
}  // namespace fusor
