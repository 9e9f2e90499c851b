// The evaluator is every other test's oracle, so its own answers here are worked out on paper.
#include "ir/evaluator/evaluator.h"

#include "absl/strings/str_join.h"
#include "ir/testing.h"
#include "ir/text/printer.h"

namespace fusor {
namespace {

// The result of `body`, which may use x = {{1, 2, 3}, {4, 5, 6}} and zero.
std::string ValueOf(std::string_view body) {
  const absl::StatusOr<Module> module = ParseModule(ModuleWith(absl::StrCat(
      "x = T[2,3] constant({{1, 2, 3}, {4, 5, 6}})\n zero = T[] constant(0)\n", body)));
  if (!module.ok()) return module.status().ToString();
  const absl::StatusOr<Leaves> leaves = Evaluate(module->entry(), {});
  if (!leaves.ok()) return leaves.status().ToString();
  return absl::StrJoin(*leaves, " ",
                       [](std::string* out, const Literal& leaf) { *out += ToString(leaf); });
}

TEST(EvaluatorTest, Movement) {
  EXPECT_EQ(ValueOf("y = T[3,2] transpose(x), dimensions={1,0}"), "{{1, 4}, {2, 5}, {3, 6}}");
  EXPECT_EQ(ValueOf("y = T[2,3] reverse(x), dimensions={1}"), "{{3, 2, 1}, {6, 5, 4}}");
  EXPECT_EQ(ValueOf("y = T[1,2] slice(x), slice={[1:2], [0:3:2]}"), "{{4, 6}}");
  EXPECT_EQ(ValueOf("y = T[2,4] pad(x, zero), padding=-1_1x-1_0_1"),
            "{{0, 5, 0, 6}, {0, 0, 0, 0}}");
}

TEST(EvaluatorTest, IntegerEdgeCases) {
  const std::string operands =
      "a = s8[4] constant({7, -128, -7, 1})\n b = s8[4] constant({0, -1, 2, 8})\n";
  EXPECT_EQ(ValueOf(operands + "y = s8[4] divide(a, b)"), "{-1, -128, -3, 0}");
  EXPECT_EQ(ValueOf(operands + "y = s8[4] remainder(a, b)"), "{7, 0, -1, 1}");
  EXPECT_EQ(ValueOf(operands + "y = s8[4] shift-left(a, b)"), "{7, 0, -28, 0}");
  EXPECT_EQ(ValueOf(operands + "y = s8[4] shift-right-arithmetic(a, b)"), "{7, -1, -2, 0}");
  EXPECT_EQ(ValueOf("a = T[4] constant({nan, 300, -1.9, -inf})\n y = s8[4] convert(a)"),
            "{0, 127, -1, -128}");
}

TEST(EvaluatorTest, Folds) {
  EXPECT_EQ(ValueOf("y = T[3] reduce(x, zero), dimensions={0}, to_apply=add"), "{5, 7, 9}");
  EXPECT_EQ(
      ValueOf("y = T[2,3] reduce-window(x, zero), window={size=1x3 pad=0_0x2_0}, to_apply=add"),
      "{{1, 3, 6}, {4, 9, 15}}");
  EXPECT_EQ(ValueOf(R"(dy = T[1,3] constant({{10, 20, 30}})
      y = T[2,3] select-and-scatter(x, dy, zero), window={size=2x2 pad=0_0x0_1}, select=ge, scatter=add)"),
            "{{0, 0, 0}, {0, 10, 50}}");
}

TEST(EvaluatorTest, BatchNormHasTheBiasedVariance) {
  EXPECT_EQ(ValueOf(R"(scale = T[3] constant({2, 4, 6})
      y = (T[2,3], T[3], T[3]) batch-norm-training(x, scale, scale), epsilon=6.75, feature_index=1)"),
            "{{1, 2, 3}, {3, 6, 9}} {2.5, 3.5, 4.5} {2.25, 2.25, 2.25}");
}

}  // namespace
}  // namespace fusor
