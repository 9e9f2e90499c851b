// Runs the emitters' kernels, under every kind of plan, against the reference evaluator.

#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "runtime/random_arrays.h"
#include "tests/harness.h"

namespace fusor {
namespace {

using testing::HasSubstr;
using testing::Not;
using KernelTest = DeviceTest;

// Training, its gradient and inference, with per-channel values of type `channel_type`.
std::string BatchNorms(const Dims& dims, int feature, std::string_view type,
                       std::string_view channel_type) {
  return ModuleWith(absl::Substitute(R"(
      x = $0 parameter(0)
      dy = $0 parameter(1)
      scale = $1 parameter(2)
      offset = $1 parameter(3)
      training = ($0, $1, $1) batch-norm-training(x, scale, offset), $2
      mean = $1 get-tuple-element(training), index=1
      variance = $1 get-tuple-element(training), index=2
      gradient = ($0, $1, $1) batch-norm-grad(x, scale, mean, variance, dy), $2
      inference = $0 batch-norm-inference(dy, scale, offset, offset, scale), $2
      ROOT all = (($0, $1, $1), ($0, $1, $1), $0) tuple(training, gradient, inference))",
                                     absl::StrCat("T[", absl::StrJoin(dims, ","), "]"),
                                     absl::StrCat(channel_type, "[", dims[feature], "]"),
                                     absl::StrCat("epsilon=0.001, feature_index=", feature)),
                    type);
}

std::string Training(std::string_view dims, int channels, int feature,
                     std::string_view type = "f32") {
  return ModuleWith(absl::Substitute(R"(
      x = T[$0] parameter(0)
      scale = f32[$1] parameter(1)
      ROOT y = (T[$0], f32[$1], f32[$1]) batch-norm-training(x, scale, scale), epsilon=1e-5, feature_index=$2)",
                                     dims, channels, feature),
                    type);
}

std::string MaxPoolAndGradient(std::string_view in, std::string_view out, std::string_view window,
                               std::string_view type) {
  return ModuleWith(absl::Substitute(R"(
      x = T[$0] parameter(0)
      dy = T[$1] parameter(1)
      lowest = T[] constant(-inf)
      zero = T[] constant(0)
      y = T[$1] reduce-window(x, lowest), window={$2}, to_apply=maximum
      dx = T[$0] select-and-scatter(x, dy, zero), window={$2}, select=ge, scatter=add
      ROOT both = (T[$1], T[$0]) tuple(y, dx))",
                                     in, out, window),
                    type);
}

TEST_P(KernelTest, CasesMatchTheEvaluator) {
  const auto cases = ReadCases();
  ASSERT_GE(cases.size(), 10);
  for (const auto& [path, hlo] : cases) {
    SCOPED_TRACE(path);
    CheckEveryKindOfPlan(hlo);
    if (hlo.find("Kernels: 1") != std::string::npos) EXPECT_EQ(program_.thunks_size(), 1);
  }
  EXPECT_THAT(kinds_run_, testing::IsSupersetOf({"loop", "loop lanes", "loop lanes tile",
                                                 "loop tile patch", "loop tile staged"}));
}

TEST_P(KernelTest, BatchNormRunsAtEveryScopeWithRaggedSizes) {
  CheckEveryKindOfPlan(Training("9,31,29,24", 24, 3, "bf16"));
  CheckEveryKindOfPlan(Training("11,5,2404", 5, 1));
  CheckEveryKindOfPlan(Training("13,7,7,7", 7, 1, "f16"));
  CheckEveryKindOfPlan(Training("37,3", 3, 1));
  const std::string kinds = absl::StrJoin(kinds_run_, "\n");
  for (const char* kind :
       {"column-reduction scope=block", "column-reduction scope=grid", "row-reduction scope=warp",
        "row-reduction scope=grid", "memory", "shared", "registers"}) {
    EXPECT_THAT(kinds, HasSubstr(kind));
  }
  if (device_->description().max_cluster_blocks > 1) EXPECT_THAT(kinds, HasSubstr("scope=cluster"));
  if (device_->description().is_host()) EXPECT_THAT(kinds, HasSubstr("waves"));
}

// The gradient of a norm, and that of the bias before it.
TEST_P(KernelTest, RowsAndColumnsAreReducedInOnePass) {
  for (const auto& [rows, columns, type] :
       {std::tuple(1203, 96, "bf16"), {611, 520, "f32"}, {2001, 7, "f16"}, {128, 128, "f64"}}) {
    CheckEveryKindOfPlan(ModuleWith(absl::Substitute(R"(
        x = T[$0,$1] parameter(0)
        dy = T[$0,$1] parameter(1)
        zero = T[] constant(0)
        start = T[] constant(3)
        product = T[$0,$1] multiply(x, dy)
        peak = T[$0] reduce(product, zero), dimensions={1}, to_apply=maximum
        peaks = T[$0,$1] broadcast(peak), dimensions={0}
        dx = T[$0,$1] subtract(dy, peaks)
        dscale = T[$1] reduce(product, start), dimensions={0}, to_apply=add
        dbias = T[$1] reduce(dx, zero), dimensions={0}, to_apply=add
        most = T[$1] reduce(x, zero), dimensions={0}, to_apply=maximum
        both = T[$1] multiply(dbias, most)
        ROOT all = (T[$0,$1], T[$1], T[$1]) tuple(dx, dscale, both))",
                                                     rows, columns),
                                    type));
  }
  const std::string kinds = absl::StrJoin(kinds_run_, "\n");
  for (const char* kind : {"column folds narrow", "column folds wide", "steps"})
    EXPECT_THAT(kinds, HasSubstr(kind));
}

TEST_P(KernelTest, OddRowsOfAPaddedArrayAreReadAsVectors) {
  const std::string hlo = ModuleWith(R"(
      padded = bf16[37,1208] parameter(0)
      rows = bf16[37,1201] slice(padded), slice={[0:37], [0:1201]}
      x = T[37,1201] convert(rows)
      zero = T[] constant(0)
      count = T[] constant(1201)
      sum = T[37] reduce(x, zero), dimensions={1}, to_apply=add
      counts = T[37] broadcast(count), dimensions={}
      mean = T[37] divide(sum, counts)
      means = T[37,1201] broadcast(mean), dimensions={0}
      centered = T[37,1201] subtract(x, means)
      squares = T[37,1201] multiply(centered, centered)
      spread = T[37] reduce(squares, zero), dimensions={1}, to_apply=add
      peak = T[37] reduce(centered, zero), dimensions={1}, to_apply=maximum
      ROOT both = (T[37], T[37]) tuple(spread, peak))");
  CheckEveryKindOfPlan(hlo);
  EXPECT_THAT(program_.kernels(0).plan(), HasSubstr("lanes=8"));
}

TEST_P(KernelTest, BatchNormOpcodesOnBothRoutes) {
  for (const DnnRoute route : {DnnRoute::kGenerated, DnnRoute::kCudnn}) {
    if (route == DnnRoute::kCudnn && device_->description().is_host()) continue;
    dnn_ = route;
    for (const auto& [type, channel_type] : {std::pair("f32", "f32"),
                                             {"f64", "f64"},
                                             {"f16", "f32"},
                                             {"f16", "f16"},
                                             {"bf16", "f32"}}) {
      for (const auto& [dims, feature] :
           {std::pair<Dims, int>({5, 9, 7, 16}, 3), {{5, 6, 9, 7}, 1}, {{6, 50}, 0}}) {
        const std::string hlo = BatchNorms(dims, feature, type, channel_type);
        EXPECT_OK(Check(hlo)) << hlo;
        const std::string thunks = DescribeThunks(program_);
        for (const char* call : {"cudnn batch-norm-training", "cudnn batch-norm-gradient",
                                 "cudnn batch-norm-inference"}) {
          EXPECT_EQ(thunks.find(call) != std::string::npos, route == DnnRoute::kCudnn)
              << thunks << hlo;
        }
      }
    }
  }
}

TEST_P(KernelTest, BatchNormFarFromZeroOnBothRoutes) {
  for (const auto& [dims, feature] : {std::pair<Dims, int>({8, 4, 16}, 1), {{8, 16, 4}, 2}}) {
    // Each channel is 10000 plus or minus 1, so its mean is exact.
    Literal x(Shape(Type::kF32, dims));
    for (int i = 0; i < 512; ++i) x.Set(i, Scalar::Real(i < 256 ? 10001 : 9999));
    const Literal scale = RandomArray({Type::kF32, {4}}, 1);
    const Literal mean = Literal::OfNumbers(scale.shape(), {1e4, 1e4, 1e4, 1e4});
    const std::string shape = x.shape().ToString();
    for (const DnnRoute route : {DnnRoute::kGenerated, DnnRoute::kCudnn}) {
      if (route == DnnRoute::kCudnn && device_->description().is_host()) continue;
      dnn_ = route;
      for (const char* op : {"($0, T[4], T[4]) batch-norm-training(x, s, s)",
                             "$0 batch-norm-inference(x, s, s, m, s)",
                             "($0, T[4], T[4]) batch-norm-grad(x, s, m, s, dy)"}) {
        const std::string body = absl::StrCat(
            "x = $0 parameter(0)\n s = T[4] parameter(1)\n m = T[4] parameter(2)\n",
            "dy = $0 parameter(3)\n ROOT y = ", op, ", epsilon=1e-5, feature_index=", feature);
        EXPECT_OK(Check(ModuleWith(absl::StrReplaceAll(body, {{"$0", shape}})),
                        {x, scale, mean, RandomArray(x.shape(), 2)}))
            << body << DescribeThunks(program_);
      }
    }
  }
}

TEST_P(KernelTest, VarianceDoesNotCancel) {
  // Half of each channel is 10000.5 and half 9999.5, so the variance is 1/4.
  Literal x(Shape(Type::kF32, {4096, 4}));
  for (int i = 0; i < 4096 * 4; ++i) x.Set(i, Scalar::Real(i / 4 % 2 == 0 ? 10000.5 : 9999.5));
  const Literal scale = Literal::OfNumbers({Type::kF32, {4}}, {1, 1, 1, 1});
  ASSERT_OK_AND_ASSIGN(const Leaves results, Run(Training("4096,4", 4, 1), {x, scale}));
  EXPECT_EQ(results[1].GetNumber(3), 10000);
  EXPECT_NEAR(results[2].GetNumber(3), 0.25, 1e-6);

  // An outlier as the first element, which the kernel samples, does no harm.
  Literal with_outlier = RandomArray(x.shape(), 1);
  with_outlier.Set(0, Scalar::Real(300));
  EXPECT_OK(Check(Training("4096,4", 4, 1), {with_outlier, scale}));
}

TEST_P(KernelTest, AnInfiniteElementMakesTheVarianceNan) {
  for (const int place : {0, 1, 150, 299}) {
    Literal x = Literal::OfNumbers({Type::kF32, {300, 1}}, std::vector<double>(300, 1));
    x.Set(place, Scalar::Real(INFINITY));
    ASSERT_OK_AND_ASSIGN(
        const Leaves results,
        Run(Training("300,1", 1, 1), {x, Literal::OfNumbers({Type::kF32, {1}}, {1})}));
    EXPECT_TRUE(std::isnan(results[2].GetNumber(0))) << place;
  }
}

// With long sides, the factors of the index would pass 64 bits before it nests deeply.
TEST_P(KernelTest, ALongChainOfShufflesCompiles) {
  for (const auto& [rows, columns, steps] :
       {std::tuple(6, 35, 40), {3, 50021, 6}, {50021, 3, 6}, {499, 503, 6}}) {
    std::string body = absl::StrCat("x0 = T[", rows * columns, "] parameter(0)\n");
    for (int i = 0; i < steps; ++i) {
      absl::SubstituteAndAppend(&body, R"(
          a$0 = T[$2,$3] reshape(x$0)
          b$0 = T[$3,$2] transpose(a$0), dimensions={1,0}
          x$1 = T[$4] reshape(b$0))",
                                i, i + 1, rows, columns, rows * columns);
    }
    EXPECT_OK(Check(ModuleWith(body))) << rows << " x " << columns;
  }
}

TEST_P(KernelTest, MaxPoolGradients) {
  for (const char* type : {"f16", "bf16", "f64"}) {
    CheckEveryKindOfPlan(MaxPoolAndGradient(
        "2,11,14,8", "2,6,7,8", "size=1x3x3x1 stride=1x2x2x1 pad=0_0x1_1x1_1x0_0", type));
  }
  CheckEveryKindOfPlan(MaxPoolAndGradient("3,10,16", "3,5,8", "size=1x2x2 stride=1x2x2", "f16"));
  CheckEveryKindOfPlan(MaxPoolAndGradient("13,9", "4,4", "size=2x3 stride=4x3 pad=0_1x3_0", "f32"));
  EXPECT_OK(Check(MaxPoolAndGradient("12,13", "6,6", "size=9x8 pad=1_1x0_0", "f32")));
}

TEST_P(KernelTest, FirstMaximumWinsAndPaddingNever) {
  for (const Type type : {Type::kF16, Type::kF32}) {
    const Literal x =
        Literal::OfNumbers({type, {3, 2}}, {-INFINITY, 5, -INFINITY, 7, -INFINITY, 7});
    const Literal dy = Literal::OfNumbers({type, {2, 2}}, {1, 2, 3, 4});
    ASSERT_OK_AND_ASSIGN(
        const Leaves results,
        Run(MaxPoolAndGradient("3,2", "2,2", "size=2x1 stride=2x1 pad=1_0x0_0", NameOf(type)),
            {x, dy}));
    EXPECT_EQ(results[1], Literal::OfNumbers({type, {3, 2}}, {1, 2, 3, 4, 0, 0}));
  }
}

TEST_P(KernelTest, ResultsThatNeedNoKernelAreCopied) {
  EXPECT_OK(Check(ModuleWith(R"(
      pair = (T[3], s32[0]) parameter(0)
      x = T[3] get-tuple-element(pair), index=0
      none = s32[0] get-tuple-element(pair), index=1
      doubled = T[3] add(x, x)
      table = T[2] constant({1, 2})
      one = T[] constant(1)
      ROOT all = (T[3], T[3], T[3], T[2], T[], s32[0]) tuple(doubled, x, doubled, table, one, none))")));
  EXPECT_THAT(DescribeThunks(program_), HasSubstr("5 thunk(s), 0 arena bytes"));
}

TEST_P(KernelTest, FoldsOfNothingGiveTheInitialValue) {
  EXPECT_OK(Check(ModuleWith(R"(
      x = T[0,4] parameter(0)
      three = T[] constant(3)
      sum = T[4] reduce(x, three), dimensions={0}, to_apply=add
      padded = T[2,4] pad(x, three), padding=1_1x0_0
      ROOT both = (T[4], T[2,4]) tuple(sum, padded))")));
  EXPECT_THAT(DescribeThunks(program_), Not(HasSubstr("reduction")));
}

INSTANTIATE_FOR_DEVICES(KernelTest);

}  // namespace
}  // namespace fusor
