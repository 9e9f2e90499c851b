// What the passes, fusion and buffer assignment make of small modules.
#include "compiler/optimize.h"

#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "compiler/backends/fusion_view.h"
#include "compiler/buffers/buffer_assignment.h"
#include "ir/testing.h"
#include "ir/text/printer.h"

namespace fusor {
namespace {

using testing::HasSubstr;
using testing::Not;

absl::StatusOr<Module> Optimized(std::string_view body, DnnRoute dnn = DnnRoute::kAuto,
                                 std::string_view type = "f32") {
  ASSIGN_OR_RETURN(Module module, ParseModule(ModuleWith(body, type)));
  RETURN_IF_ERROR(Optimize(module, {.dnn = dnn}));
  return module;
}

int Count(const Module& module, Opcode opcode) {
  int count = 0;
  for (const Computation* computation : module.computations()) {
    for (const Instruction* op : computation->instructions()) count += op->Is(opcode) ? 1 : 0;
  }
  return count;
}

int CountCalls(const Module& module, std::string_view description) {
  const std::string mark = absl::StrCat("library_call=\"", description, "\"");
  return static_cast<int>(std::vector<std::string>(absl::StrSplit(ToString(module), mark)).size()) -
         1;
}

int CountKernels(const Module& module) {
  return static_cast<int>(
      std::ranges::count_if(module.entry().instructions(), [](auto* op) { return IsKernel(*op); }));
}

int64_t ArenaBytes(const Module& module) {
  const AliasAnalysis analysis(module);
  std::string constants;
  return AssignBuffers(module.entry(), analysis, std::vector<StepNeeds>(analysis.steps.size()),
                       constants)
      .arena_bytes;
}

TEST(OptimizeTest, InlinesFoldsMergesAndDropsDeadCode) {
  ASSERT_OK_AND_ASSIGN(const Module module, Optimized(R"(
      x = T[] parameter(0)
      two = T[] constant(2)
      four = T[] call(two, two), to_apply=add
      a = T[] multiply(x, four)
      b = T[] multiply(x, four)
      dead = T[] sine(x)
      ROOT y = T[] subtract(a, b))"));
  EXPECT_THAT(ToString(module), HasSubstr("constant(4)"));
  EXPECT_EQ(Count(module, Opcode::kMultiply), 1);
  EXPECT_EQ(
      Count(module, Opcode::kCall) + Count(module, Opcode::kAdd) + Count(module, Opcode::kSin), 0);
}

TEST(OptimizeTest, OnlyATrueVarianceBecomesOnePass) {
  for (const auto& [divisor, moments] : {std::pair(64, 2), {63, 0}}) {
    ASSERT_OK_AND_ASSIGN(const Module module,
                         Optimized(absl::StrCat("n = T[] constant(", divisor, R"()
        x = T[64,8] parameter(0)
        zero = T[] constant(0)
        sum = T[8] reduce(x, zero), dimensions={0}, to_apply=add
        ns = T[8] broadcast(n), dimensions={}
        mean = T[8] divide(sum, ns)
        means = T[64,8] broadcast(mean), dimensions={1}
        centered = T[64,8] subtract(x, means)
        squares = T[64,8] multiply(centered, centered)
        total = T[8] reduce(squares, zero), dimensions={0}, to_apply=add
        ROOT both = (T[8], T[8]) tuple(mean, total))")));
    EXPECT_EQ(Count(module, Opcode::kMoments), moments);
    EXPECT_EQ(CountKernels(module), 1);
  }
}

TEST(OptimizeTest, WhatCudnnCannotTakeIsGenerated) {
  ASSERT_OK_AND_ASSIGN(const Module module, Optimized(R"(
      x = T[1,4] parameter(0)
      s = T[4] parameter(1)
      ROOT y = (T[1,4], T[4], T[4]) batch-norm-training(x, s, s), epsilon=1, feature_index=1)",
                                                      DnnRoute::kCudnn));
  EXPECT_THAT(ToString(module), Not(HasSubstr("cudnn")));
  EXPECT_THAT(ToString(module), HasSubstr("// y: not cuDNN: its variance of one value is NaN"));
}

TEST(OptimizeTest, PlainPoolsGoToCudnnWithAFallback) {
  ASSERT_OK_AND_ASSIGN(const Module module, Optimized(R"(
      x = T[2,3,8,8] parameter(0)
      lowest = T[] constant(-inf)
      zero = T[] constant(0)
      y = T[2,3,4,4] reduce-window(x, lowest), window={size=1x1x2x2 stride=1x1x2x2}, to_apply=maximum
      dx = T[2,3,8,8] select-and-scatter(x, y, zero), window={size=1x1x2x2 stride=1x1x2x2},
          select=ge, scatter=add
      ROOT z = T[2,3,4,4] reduce-window(dx, zero),
          window={size=1x1x3x3 stride=1x1x2x2 pad=0_0x0_0x0_1x0_1}, to_apply=add)",
                                                      DnnRoute::kCudnn));
  EXPECT_EQ(CountCalls(module, "cudnn max-pool-gradient"), 1);
  EXPECT_EQ(Count(module, Opcode::kConditional), 2);
  EXPECT_THAT(module.notes(), testing::ElementsAre("z: not cuDNN: the padding is uneven"));
}

TEST(OptimizeTest, CudnnsGradientGetsTheInverseDeviationThatTrainingSaved) {
  for (const bool is_inverse : {false, true}) {
    ASSERT_OK_AND_ASSIGN(const Module module,
                         Optimized(absl::StrCat(R"(
        x = T[8,4] parameter(0)
        s = f32[4] parameter(1)
        forward = (T[8,4], f32[4], f32[4], f32[4]) custom-call(x, s, s),
            custom_call_target="fusor.batch_norm_training"
        y = T[8,4] get-tuple-element(forward), index=0
        mean = f32[4] get-tuple-element(forward), index=1
        spread = f32[4] get-tuple-element(forward), index=)",
                                                is_inverse ? 3 : 2, R"(
        ROOT backward = (T[8,4], f32[4], f32[4]) custom-call(x, y, s, mean, spread),
            custom_call_target="fusor.batch_norm_grad",
            backend_config={"from_inverse_deviation": )",
                                                is_inverse ? "true}" : "false}"),
                                   DnnRoute::kCudnn, "f16"));
    EXPECT_EQ(CountCalls(module, "cudnn batch-norm-gradient"), 1);
    EXPECT_EQ(CountKernels(module), 0) << ToString(module);
  }
}

TEST(OptimizeTest, AProductThatIsTooLargeToGenerateIsNamed) {
  const absl::StatusOr<Module> module = Optimized(R"(
      a = T[32768,32768] parameter(0)
      ROOT square = T[32768,32768] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
                                                  DnnRoute::kAuto, "s8");
  EXPECT_THAT(module, FailsWith("instruction square is too large to compile"));
  EXPECT_TRUE(absl::IsUnimplemented(module.status()));
}

TEST(OptimizeTest, AChainOfStepsReusesTwoBuffers) {
  std::string body = "x0 = T[16,64] parameter(0)\n s = f32[64] parameter(1)\n";
  for (int i = 0; i < 6; ++i) {
    absl::StrAppend(&body, "x", i + 1, " = T[16,64] batch-norm-inference(x", i,
                    ", s, s, s, s), epsilon=1, feature_index=1\n");
  }
  ASSERT_OK_AND_ASSIGN(const Module module, Optimized(body, DnnRoute::kCudnn, "f16"));
  EXPECT_EQ(CountCalls(module, "cudnn batch-norm-inference"), 6);
  EXPECT_EQ(ArenaBytes(module), 2 * 16 * 64 * 2);
}

TEST(OptimizeTest, AStepThatFreesMemoryRunsEarly) {
  // Like weight gradients, the products come last, and each keeps one large array alive.
  std::string body = "x0 = T[512,64] parameter(0)\n w = T[64,64] parameter(1)\n";
  std::string late;
  for (int i = 1; i <= 6; ++i) {
    absl::SubstituteAndAppend(&body,
                              "x$0 = T[512,64] dot(x$1, w), lhs_contracting_dims={1}, "
                              "rhs_contracting_dims={0}\n",
                              i, i - 1);
    absl::SubstituteAndAppend(&late,
                              "g$0 = T[64,64] dot(x$0, x$0), lhs_contracting_dims={0}, "
                              "rhs_contracting_dims={0}\n",
                              i);
  }
  ASSERT_OK_AND_ASSIGN(const Module module, Optimized(body + late + R"(
      ROOT all = (T[64,64], T[64,64], T[64,64], T[64,64], T[64,64], T[64,64])
          tuple(g6, g5, g4, g3, g2, g1))"));
  EXPECT_EQ(ArenaBytes(module), 2 * 512 * 64 * 4);
}

TEST(OptimizeTest, ALargeCopyOfAnArgumentIsMadeAgainAfterThePeak) {
  ASSERT_OK_AND_ASSIGN(const Module module, Optimized(R"(
      narrow = s8[262144,64] parameter(0)
      w = T[64,64] parameter(1)
      x = T[262144,64] convert(narrow)
      small = T[64,64] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}
      v = T[262144,64] parameter(2)
      a = T[262144,64] dot(v, small), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      b = T[262144,64] dot(a, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      c = T[64,64] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0}
      ROOT y = T[262144,64] dot(x, c), lhs_contracting_dims={1}, rhs_contracting_dims={0})"));
  EXPECT_EQ(CountKernels(module), 2);
  EXPECT_LT(ArenaBytes(module), (2 * 64 + 1) << 20);
}

TEST(OptimizeTest, WorkBetweenTransposedArgumentsAndResultsIsDoneInTheirOrder) {
  ASSERT_OK_AND_ASSIGN(const Module module, Optimized(R"(
      stored = T[8,6,6,16] parameter(0)
      s = T[16] parameter(1)
      x = T[8,16,6,6] transpose(stored), dimensions={0,3,1,2}
      norm = (T[8,16,6,6], T[16], T[16]) batch-norm-training(x, s, s), epsilon=1, feature_index=1
      y = T[8,16,6,6] get-tuple-element(norm), index=0
      ROOT back = T[8,6,6,16] transpose(y), dimensions={0,2,3,1})"));
  EXPECT_EQ(Count(module, Opcode::kTranspose), 0) << ToString(module);
}

TEST(OptimizeTest, AnArrayThatALibraryReshapesIsStoredOnce) {
  ASSERT_OK_AND_ASSIGN(const Module module, Optimized(R"(
      x = T[8,64,64] parameter(0)
      w = T[64,64] parameter(1)
      y = T[8,64,64] tanh(x)
      z = T[8,64,64] dot(y, w), lhs_contracting_dims={2}, rhs_contracting_dims={0}
      ROOT both = (T[8,64,64], T[8,64,64]) tuple(y, z))"));
  EXPECT_EQ(ArenaBytes(module), 0) << ToString(module);
}

}  // namespace
}  // namespace fusor
