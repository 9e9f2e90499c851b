// The passes for dots and convolutions, checked by the reference evaluator, which refuses a conv
// whose sizes a library would.

#include <numeric>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "compiler/fusion/product_groups.h"
#include "compiler/passes/expand/depthwise_expander.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/affine_folding.h"
#include "compiler/passes/products/canonical_convolutions.h"
#include "compiler/passes/products/canonical_dots.h"
#include "compiler/passes/products/layout_assignment.h"
#include "compiler/passes/products/narrow_convolutions.h"
#include "compiler/passes/products/shared_padding.h"
#include "compiler/passes/simplify/cse.h"
#include "compiler/passes/simplify/dce.h"
#include "compiler/passes/simplify/simplify.h"
#include "compiler/passes/simplify/transposes.h"
#include "ir/builder.h"
#include "ir/evaluator/evaluator.h"
#include "ir/serialization/module_file.h"
#include "ir/testing.h"
#include "ir/text/printer.h"
#include "runtime/random_arrays.h"

namespace fusor {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

// Small integers in f64 or f32, whose sums are exact in any order.
absl::StatusOr<Leaves> EvaluateOnIntegers(const Module& module) {
  Leaves arguments;
  for (const Instruction* parameter : module.entry().Parameters()) {
    const Literal integers = RandomArray(parameter->shape.WithType(Type::kS32), arguments.size());
    Literal& argument = arguments.emplace_back(parameter->shape);
    for (int64_t i = 0; i < argument.shape().count(); ++i)
      argument.Set(i, Scalar::Real(integers.GetNumber(i)));
  }
  return Evaluate(module.entry(), arguments);
}

bool Always(const Instruction&) { return true; }

const Instruction* FindProduct(const Module& module) {
  const auto& all = module.entry().instructions();
  const auto found = std::ranges::find(all, OpKind::kProduct, &Instruction::kind);
  return found == all.end() ? nullptr : *found;
}

Module RandomConvolution(std::mt19937& random, bool is_depthwise = false) {
  const auto between = [&](int low, int high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  const int spatial = static_cast<int>(between(1, 2));
  const Dims order = OtherDimensions(spatial + 2, {});
  Convolution conv{order, order, order};
  if (between(0, 1) == 0) conv.reversed = {0};
  (between(0, 2) == 0 ? conv.batch_groups : conv.feature_groups) = between(1, 3);
  const int64_t width = is_depthwise ? 1 : 2;
  Dims x = {width * conv.batch_groups, width * conv.feature_groups};
  Dims w = {(is_depthwise ? 1 : 3) * conv.batch_groups * conv.feature_groups, width};
  if (is_depthwise && conv.batch_groups > 1) x[1] = w[1] = 3;
  if (is_depthwise && conv.batch_groups == 1) x[0] = 3;
  for (int d = 0; d < spatial; ++d) {
    conv.window.push_back({between(1, 6), between(1, 2), between(-1, 6), between(-1, 6),
                           between(1, 2), between(1, 2)});
    x.push_back(between(3, 8));
    w.push_back(conv.window.back().size);
  }
  for (Dims* dimensions : {&conv.input, &conv.kernel, &conv.output})
    std::ranges::shuffle(*dimensions, random);
  x = Pick(x, InverseOrder(conv.input));
  w = Pick(w, InverseOrder(conv.kernel));
  const Type type = between(0, 1) == 0 ? Type::kF32 : Type::kF64;
  Module module("test");
  Computation& entry = module.AppendComputation("main");
  Builder b(module, entry);
  entry.set_root(b.Emit({Opcode::kConvolution,
                         {type, {}},
                         {b.Parameter(0, {type, x}), b.Parameter(1, {type, w})},
                         conv}));
  return module;
}

TEST(ProductsTest, EachOfAConvsThreeFormsGivesTheConvolution) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the test must repeat.
  std::map<Conv::Result, int> calls;
  for (int i = 0; i < 1500; ++i) {
    Module module = RandomConvolution(random);
    if (module.entry().root()->shape.count() == 0) continue;
    SCOPED_TRACE(ToString(module));
    ASSERT_OK_AND_ASSIGN(const Leaves expected, EvaluateOnIntegers(module));
    ASSERT_OK(CanonicalizeConvolutions(module, {}, Always));
    ASSERT_NE(FindProduct(module), nullptr);
    ++calls[FindProduct(module)->get<Conv>().result];
    ASSERT_OK_AND_ASSIGN(const Leaves actual, EvaluateOnIntegers(module));
    ASSERT_TRUE(actual == expected) << ToString(module);
  }
  EXPECT_THAT(calls, testing::AllOf(testing::SizeIs(3),
                                    testing::Each(testing::Pair(testing::_, testing::Gt(100)))));
}

TEST(ProductsTest, ADepthwiseConvolutionAndItsGradientsNeedNoLibrary) {
  std::mt19937 random(2);  // NOLINT(cert-msc51-cpp): the test must repeat.
  std::map<bool, int> expansions;
  for (int i = 0; i < 1500; ++i) {
    Module module = RandomConvolution(random, /*is_depthwise=*/true);
    const bool is_weight_gradient = module.entry().root()->get<Convolution>().batch_groups > 1;
    SCOPED_TRACE(ToString(module));
    ASSERT_OK_AND_ASSIGN(const Leaves expected, EvaluateOnIntegers(module));
    CompileOptions options;
    options.dnn = i % 2 == 0 ? DnnRoute::kAuto : DnnRoute::kGenerated;
    ASSERT_OK_AND_ASSIGN(const bool changed, ExpandDepthwiseConvolutions(module, options));
    expansions[is_weight_gradient] += changed ? 1 : 0;
    ASSERT_OK_AND_ASSIGN(const Leaves actual, EvaluateOnIntegers(module));
    ASSERT_TRUE(actual == expected) << ToString(module);
  }
  EXPECT_GT(std::min(expansions[false], expansions[true]), 100);
}

TEST(ProductsTest, ADotOfManyDimensionsBecomesOneOfMatrices) {
  ASSERT_OK_AND_ASSIGN(Module module, ParseModule(ModuleWith(R"(
      a = T[6,5,2,8,9] parameter(0)
      b = T[9,64,6,2] parameter(1)
      ROOT c = T[2,5,8,64] dot(a, b), lhs_batch_dims={2}, rhs_batch_dims={3},
          lhs_contracting_dims={4,0}, rhs_contracting_dims={0,2})")));
  ASSERT_OK_AND_ASSIGN(const Leaves expected, EvaluateOnIntegers(module));
  ASSERT_OK(CanonicalizeDots(module, {}, Always));
  ASSERT_NE(FindProduct(module), nullptr);
  ASSERT_OK_AND_ASSIGN(const Leaves actual, EvaluateOnIntegers(module));
  EXPECT_TRUE(actual == expected);
}

TEST(ProductsTest, Tf32IsOnlyForLargeDotsOfDefaultPrecision) {
  const auto uses_tf32 = [](int size, std::string_view precision, bool allow_tf32) {
    absl::StatusOr<Module> module = ParseModule(ModuleWith(absl::Substitute(R"(
        a = T[$0,$0] parameter(0)
        ROOT c = T[$0,$0] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0},
            operand_precision={$1,$1})",
                                                                            size, precision)));
    EXPECT_OK(CanonicalizeDots(module.value(), {.allow_tf32 = allow_tf32}, Always));
    return !FindProduct(*module)->get<Dot>().full_precision;
  };
  EXPECT_TRUE(uses_tf32(1024, "default", true));
  EXPECT_FALSE(uses_tf32(1024, "highest", true));
  EXPECT_FALSE(uses_tf32(1024, "default", false));
  EXPECT_FALSE(uses_tf32(96, "default", true));
}

absl::Status CleanUp(Module& module) {
  return Pipeline(module, {})
      .RunToFixedPoint(
          {{"simplify", Simplify}, {"cse", MergeCommonSubexpressions}, {"dce", RemoveDeadCode}});
}

// Makes the products canonical, runs `pass`, and checks that the results stay the same.
absl::StatusOr<std::string> TextAfter(const Pass& pass, const std::string& hlo) {
  ASSIGN_OR_RETURN(Module module, ParseModule(hlo));
  ASSIGN_OR_RETURN(const Leaves expected, EvaluateOnIntegers(module));
  RETURN_IF_ERROR(CanonicalizeConvolutions(module, {}, Always).status());
  RETURN_IF_ERROR(CanonicalizeDots(module, {}, Always).status());
  RETURN_IF_ERROR(CleanUp(module));
  RETURN_IF_ERROR(Pipeline(module, {}).Run({pass}));
  RETURN_IF_ERROR(CleanUp(module));
  ASSIGN_OR_RETURN(const Leaves actual, EvaluateOnIntegers(module));
  if (actual != expected) return Internal("the results changed in\n", ToString(module));
  return ToString(module);
}

// Some transposes, with conversions and reshapes that merge or split dimensions between them.
Instruction* Shuffled(Instruction* x, Builder& b, std::mt19937& random) {
  for (auto steps = random() % 4; steps-- > 0;) {
    Dims order = OtherDimensions(x->shape.rank(), {});
    std::ranges::shuffle(order, random);
    x = b.Convert(b.Transpose(x, order), random() % 3 == 0 ? Type::kF64 : Type::kF32);
    Dims dims = x->dims();
    const size_t d = random() % (dims.size() - 1);
    const int64_t factor = std::gcd(dims[d], static_cast<int64_t>(1 + random() % 6));
    dims[d] /= factor;
    dims[d + 1] *= factor;
    x = b.Reshape(x, dims);
  }
  return x;
}

TEST(ProductsTest, ADotAmongTransposesKeepsItsValue) {
  std::mt19937 random(3);  // NOLINT(cert-msc51-cpp): the test must repeat.
  for (int i = 0; i < 500; ++i) {
    Module module("test");
    Computation& entry = module.AppendComputation("main");
    Builder b(module, entry);
    Instruction* x = Shuffled(b.Parameter(0, {Type::kF32, {2, 3, 4}}), b, random);
    Instruction* w =
        b.Transpose(b.Parameter(1, {Type::kF32, {x->dims()[2], 6, x->dims()[0]}}), {2, 0, 1});
    const Dot dot = {{Dims{0}, Dims{0}}, {Dims{2}, Dims{1}}};
    entry.set_root(Shuffled(b.Emit({Opcode::kDot, x->shape, {x, w}, dot}), b, random));
    ASSERT_OK(b.status());
    ASSERT_OK(TextAfter({"merge", MergeSeparatedTransposes}, ToString(module))) << ToString(module);
  }
}

// The whole product would take the evaluator too long, so this checks where the zeros go.
TEST(ProductsTest, EachOddSideOfALargeDotIsPaddedInAllItsArrays) {
  ASSERT_OK_AND_ASSIGN(Module module, ParseModule(ModuleWith(R"(
      a = T[2051,2049] parameter(0)
      b = T[2053,2051] parameter(1)
      ROOT c = T[2049,2053] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={1})",
                                                             "bf16")));
  ASSERT_OK(CanonicalizeDots(module, {}, Always));
  ASSERT_OK(CleanUp(module));
  for (const char* line :
       {"padding=0_0x0_5x0_7", "padding=0_0x0_3x0_5", "bf16[1,2056,2056] matmul(",
        "slice={[0:1], [0:2049], [0:2056]}", "slice={[0:1], [0:2049], [0:2053]}"})
    EXPECT_THAT(ToString(module), HasSubstr(line));
}

TEST(ProductsTest, ChannelsFirstActivationsAreTransposedOnlyAtTheEnds) {
  ASSERT_OK_AND_ASSIGN(const std::string text, TextAfter({"layouts", AssignLayouts}, ModuleWith(R"(
      x = T[2,16,12,10] parameter(0)
      w = T[16,3,3,16] parameter(1)
      v = T[16,3,3,32] parameter(2)
      bias = T[16] parameter(3)
      zero = T[] constant(0)
      a = T[2,16,12,10] convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_o01i->bf01
      sums = T[16] reduce(a, zero), dimensions={0,2,3}, to_apply=maximum
      biases = T[2,16,12,10] broadcast(sums), dimensions={1}
      b = T[2,16,12,10] subtract(a, biases)
      pooled = T[2,16,11,8] reduce-window(b, zero), window={size=1x1x2x3}, to_apply=add
      spread = T[2,16,12,10] select-and-scatter(b, pooled, zero), window={size=1x1x2x3}, select=ge, scatter=add
      flipped = T[2,16,12,10] reverse(a), dimensions={3}
      both = T[2,32,12,10] concatenate(spread, flipped), dimensions={1}
      cut = T[2,32,11,10] slice(both), slice={[0:2], [0:32], [1:12], [0:10]}
      padded = T[2,32,11,12] pad(cut, zero), padding=0_0x0_0x0_0x2_0
      ROOT y = T[2,16,9,10] convolution(padded, v), window={size=3x3}, dim_labels=bf01_o01i->bf01)")));
  EXPECT_EQ(std::vector<std::string>(absl::StrSplit(text, " transpose(")).size() - 1, 2) << text;
}

TEST(ProductsTest, AFirstLayerAndItsWeightGradientGetWholeGroupsOfChannels) {
  ASSERT_OK_AND_ASSIGN(const std::string text,
                       TextAfter({"widen", WidenNarrowConvolutions}, ModuleWith(R"(
      x = T[2,21,19,3] parameter(0)
      w = T[32,3,5,3] parameter(1)
      dy = T[2,11,10,32] parameter(2)
      y = T[2,11,10,32] convolution(x, w), window={size=3x5 stride=2x2 pad=1_1x2_2}, dim_labels=b01f_o01i->b01f
      dw = T[32,3,5,3] convolution(x, dy), window={size=11x10 pad=1_1x2_2 rhs_dilate=2x2}, dim_labels=f01b_i01o->f01b
      ROOT both = (T[2,11,10,32], T[32,3,5,3]) tuple(y, dw))",
                                                                                "bf16")));
  EXPECT_THAT(text, HasSubstr("bf16[2,21,10,16]"));
  EXPECT_THAT(text, HasSubstr("bf16[32,3,1,16] conv("));
  EXPECT_THAT(text, HasSubstr("window={size=3x1 stride=2x1 pad=1_1x0_0}"));
}

// The last op of each library call.
absl::StatusOr<std::vector<std::string>> EndsOfCalls(const std::string& hlo) {
  ASSIGN_OR_RETURN(const std::string text, TextAfter({"fold", FoldAffineSteps}, hlo));
  ASSIGN_OR_RETURN(const Module module, ParseModule(text));
  std::vector<std::string> ends;
  for (const Group& group : GroupProducts(module.entry(), {}))
    ends.push_back(ToString(*group.view.outputs[0]));
  return ends;
}

TEST(ProductsTest, ScalesGoIntoTheWeightsAndTheRestJoinsTheProduct) {
  const std::string hlo = ModuleWith(R"(
      x = T[1,24,24,32] parameter(0)
      w = T[32,1,1,32] parameter(1)
      v = T[32,32] parameter(2)
      s = T[1,32] parameter(3)
      zero = T[] constant(0)
      zeros = T[1,24,24,32] broadcast(zero), dimensions={}
      each = T[1,24,24,32] broadcast(s), dimensions={0,3}
      a = T[1,24,24,32] convolution(x, w), window={size=1x1}, dim_labels=b01f_o01i->b01f
      four = T[] constant(4)
      fours = T[1,24,24,32] broadcast(four), dimensions={}
      centered = T[1,24,24,32] subtract(a, each)
      scaled = T[1,24,24,32] multiply(fours, centered)
      shifted = T[1,24,24,32] add(scaled, each)
      b = T[1,24,24,32] dot(shifted, v), lhs_contracting_dims={3}, rhs_contracting_dims={1}
      doubled = T[1,24,24,32] multiply(b, fours)
      sum = T[1,24,24,32] add(x, doubled)
      ROOT y = T[1,24,24,32] maximum(zeros, sum))");
  ASSERT_OK_AND_ASSIGN(const auto ends, EndsOfCalls(hlo));
  EXPECT_THAT(ends,
              ElementsAre(ContainsRegex("24,24,32. add"), ContainsRegex("24,24,32. maximum")));
}

TEST(ProductsTest, OnlyAConstantOrAnInnerBatchNormScalesTheWeights) {
  const auto scales_weights = [](std::string_view scale, std::string_view root) {
    const std::string hlo = ModuleWith(absl::Substitute(R"(
        x = T[128,64] parameter(0)
        v = T[64] parameter(1)
        w = T[64,64] parameter(2)
        zero = T[] constant(0)
        four = T[] constant(4)
        zeros = T[64] broadcast(zero), dimensions={}
        fours = T[64] broadcast(four), dimensions={}
        variance = T[64] multiply(v, zeros)
        shifted = T[64] add(variance, fours)
        inverse = T[64] rsqrt(shifted)
        s = T[64] $0
        each = T[128,64] broadcast(s), dimensions={1}
        a = T[128,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        scaled = T[128,64] multiply(a, each)
        biased = T[128,64] add(scaled, each)
        ROOT y = T[128,64] $1)",
                                                        scale, root));
    const absl::StatusOr<std::string> text = TextAfter({"fold", FoldAffineSteps}, hlo);
    EXPECT_OK(text.status());
    return !absl::StrContains(text.value_or(""), "scaled =");
  };
  const std::string layer = "dot(biased, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}";
  EXPECT_TRUE(scales_weights("copy(fours)", layer));
  EXPECT_TRUE(scales_weights("multiply(v, inverse)", layer));
  EXPECT_FALSE(scales_weights("multiply(v, inverse)", "copy(biased)"));
  EXPECT_FALSE(scales_weights("copy(v)", layer));
  EXPECT_FALSE(scales_weights("copy(inverse)", "copy(biased)"));
}

TEST(ProductsTest, WideSumsAreRoundedInTheCallAfterAnExactBias) {
  const auto ends = [](std::string_view bias_type) {
    return EndsOfCalls(ModuleWith(absl::Substitute(R"(
        x = T[64,64] parameter(0)
        bias = $0[64] parameter(1)
        wide = f32[64] convert(bias)
        each = f32[64,64] broadcast(wide), dimensions={1}
        a = f32[64,64] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        sum = f32[64,64] add(a, each)
        rounded = T[64,64] convert(sum)
        ROOT y = T[64,64] tanh(rounded))",
                                                   bias_type),
                                  "bf16"));
  };
  ASSERT_OK_AND_ASSIGN(const auto exact, ends("bf16"));
  EXPECT_THAT(exact, ElementsAre(ContainsRegex("bf16.64,64. convert")));
  ASSERT_OK_AND_ASSIGN(const auto wider, ends("f32"));
  EXPECT_THAT(wider, ElementsAre(HasSubstr("f32[1,64,64] matmul")));
}

TEST(ProductsTest, AnEpilogueStopsWhereTheFormulaDiffers) {
  for (const std::string_view step : {"subtract(each, a)", "add(a, rows)", "maximum(a, each)",
                                      "add(a, a)", "divide(a, twos)", "subtract(a, x)"}) {
    ASSERT_OK_AND_ASSIGN(const auto ends, EndsOfCalls(ModuleWith(absl::StrCat(R"(
        x = T[64,64] parameter(0)
        s = T[64] parameter(1)
        two = T[] constant(2)
        twos = T[64,64] broadcast(two), dimensions={}
        each = T[64,64] broadcast(s), dimensions={1}
        rows = T[64,64] broadcast(s), dimensions={0}
        a = T[64,64] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        ROOT y = T[64,64] )",
                                                                              step))));
    EXPECT_THAT(ends, ElementsAre(HasSubstr(" matmul("))) << step;
  }
}

TEST(SharedPaddingTest, OtherReadersTakeTheirPartOfThePaddedOperand) {
  ASSERT_OK_AND_ASSIGN(Module module, ParseModule(ModuleWith(R"(
      x = T[3,5] parameter(0)
      w = T[1,8,2] parameter(1)
      zero = T[] constant(0)
      square = T[3,5] multiply(x, x)
      sums = T[5] reduce(square, zero), dimensions={0}, to_apply=add
      rows = T[1,3,5] reshape(square)
      padded = T[1,3,8] pad(rows, zero), padding=0_0x0_0x0_3
      y = T[1,3,2] dot(padded, w), lhs_batch_dims={0}, rhs_batch_dims={0},
          lhs_contracting_dims={2}, rhs_contracting_dims={1}
      ROOT both = (T[5], T[1,3,2]) tuple(sums, y))")));
  ASSERT_OK_AND_ASSIGN(const Leaves before, EvaluateOnIntegers(module));
  const Arrays& results = module.entry().root()->operands;
  results[1]->opcode = Opcode::kMatmul;
  ASSERT_OK(SharePaddedOperands(module));
  // Through a reshape and a slice.
  EXPECT_EQ(results[0]->operand(0)->operand(0)->operand(0), results[1]->operand(0));
  EXPECT_EQ(*EvaluateOnIntegers(module), before);
}

}  // namespace
}  // namespace fusor
