#include "compiler/index/index.h"

#include <random>

#include "compiler/index/chunks.h"
#include "support/arithmetic.h"
#include "support/testing.h"

namespace fusor {
namespace {

TEST(IndexTest, SplittingAndJoiningCancels) {
  VariablePool variables;
  const IndexExpr x = variables.NewBelow(360);
  EXPECT_EQ(Linearize(Delinearize(x, {3, 4, 5, 6}), {3, 4, 5, 6}), x);
  EXPECT_EQ((x * 8 + VariablePool::Lane(8)) / 8, x);
  EXPECT_TRUE(InBounds({x / 6}, {60}).always());
  EXPECT_TRUE(InBounds({x + 360}, {360}).never());
}

TEST(IndexTest, SimplifiedExpressionsKeepTheirValuesAndRanges) {
  std::mt19937 random(1);
  const auto draw = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int round = 0; round < 20000; ++round) {
    VariablePool variables;
    Dims values = {0};
    std::vector<std::pair<IndexExpr, int64_t>> known;
    for (int i = 0; i < 3; ++i) {
      const Range range = {draw(-3, 0), draw(1, 40)};
      known.emplace_back(variables.New(range), values.emplace_back(draw(range.min, range.max)));
    }
    const auto evaluate = [&](const IndexExpr& expr) {
      return expr.Evaluate([&](int variable) { return values[variable]; });
    };
    for (int step = 0; step < 8; ++step) {
      const auto [a, a_value] = known[draw(0, std::ssize(known) - 1)];
      const auto [b, b_value] = known[draw(0, std::ssize(known) - 1)];
      const int64_t n = draw(1, 12);
      const int64_t m = draw(-12, 12);
      const std::array<std::pair<IndexExpr, int64_t>, 4> choices = {
          {{a / n, FloorDiv(a_value, n)},
           {a % n, FloorMod(a_value, n)},
           {a * m + b, a_value * m + b_value},
           {a + m, a_value + m}}};
      const auto& [expr, value] = known.emplace_back(choices[draw(0, 3)]);
      ASSERT_EQ(evaluate(expr), value) << expr.ToString();
      ASSERT_LE(expr.range().min, value) << expr.ToString();
      ASSERT_GE(expr.range().max, value) << expr.ToString();
      Guard guard;
      guard.RequireNonNegative(expr);
      const auto holds = [&](const IndexExpr& condition) { return evaluate(condition) >= 0; };
      ASSERT_EQ(std::ranges::all_of(guard.conditions(), holds), value >= 0) << expr.ToString();
    }
  }
}

TEST(IndexTest, LoadsAreAsWideAsAlignmentAllows) {
  VariablePool variables;
  const Index index = {variables.NewBelow(5), VariablePool::Lane(8)};
  EXPECT_EQ(PlanLoad({Type::kF16, {5, 8}}, index, 8).size(), 1);
  EXPECT_EQ(PlanLoad({Type::kF32, {5, 8}}, index, 8).size(), 2);
  EXPECT_EQ(PlanLoad({Type::kF16, {5, 9}}, index, 8).size(), 8);
}

}  // namespace
}  // namespace fusor
