// Results that must be exact, though a faster way would be within any tolerance of them.

#include <bit>
#include <cmath>
#include <random>

#include "absl/strings/substitute.h"
#include "compiler/optimize.h"
#include "ir/text/printer.h"
#include "runtime/random_arrays.h"
#include "tests/harness.h"
#include "tools/reference.h"

namespace fusor {
namespace {

class NumericsTest : public DeviceTest {
 protected:
  // To the bit, but for which NaN it is.
  void ExpectExact(const std::string& hlo, const Leaves& arguments) {
    ASSERT_OK_AND_ASSIGN(const Module module, ParseModule(hlo));
    ASSERT_OK_AND_ASSIGN(const Leaves expected, EvaluateModule(module, arguments));
    ASSERT_OK_AND_ASSIGN(const Leaves actual, Run(hlo, arguments));
    for (int64_t i = 0; i < actual[0].shape().count(); ++i) {
      const double got = actual[0].GetNumber(i);
      const double want = expected[0].GetNumber(i);
      ASSERT_TRUE(std::isnan(want) ? std::isnan(got)
                                   : got == want && std::signbit(got) == std::signbit(want))
          << "element " << i << " of " << arguments[0].GetNumber(i) << " is " << got << ", not "
          << want << "\n"
          << hlo;
    }
  }
};

constexpr int64_t kCount = 4096;

// Any bits at all, after the edge values and some subnormals.
Literal AnyFloats(uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<double> numbers = {0, -0.0, INFINITY, -INFINITY, 0x1.fffffep127};
  while (numbers.size() < 256) numbers.push_back(std::ldexp(numbers.size(), -149));
  while (numbers.size() < kCount)
    numbers.push_back(std::bit_cast<float>(static_cast<uint32_t>(random())));
  return Literal::OfNumbers({Type::kF32, {kCount}}, numbers);
}

TEST_P(NumericsTest, AProductIsRoundedBeforeItIsAdded) {
  for (const Type type : {Type::kF32, Type::kF64}) {
    ExpectExact(ModuleWith(R"(
        x = T[256] parameter(0)
        y = T[256] parameter(1)
        z = T[256] parameter(2)
        product = T[256] multiply(x, y)
        ROOT sum = T[256] add(product, z))",
                           NameOf(type)),
                RandomArrays(std::vector(3, Shape(type, {256}))));
  }
}

TEST_P(NumericsTest, ASoftmaxOfScaledAndMaskedScoresIsUniform) {
  ExpectResults(ModuleWith(R"(
      x = bf16[1,64] parameter(0)
      wide = T[1,64] convert(x)
      scale = T[] constant(0.111803398)
      scales = T[1,64] broadcast(scale), dimensions={}
      scores = T[1,64] multiply(wide, scales)
      lowest = T[] constant(-inf)
      most = T[1] reduce(scores, lowest), dimensions={1}, to_apply=maximum
      mosts = T[1,64] broadcast(most), dimensions={0}
      shifted = T[1,64] subtract(scores, mosts)
      e = T[1,64] exponential(shifted)
      zero = T[] constant(0)
      sum = T[1] reduce(e, zero), dimensions={1}, to_apply=add
      sums = T[1,64] broadcast(sum), dimensions={0}
      ROOT y = T[1,64] divide(e, sums))"),
                {std::vector(64, -0x1.fep127)}, {std::vector(64, 1.0 / 64)});
}

TEST_P(NumericsTest, AQuotientIsCorrectlyRounded) {
  ExpectExact(
      ModuleWith(
          "x = T[4096] parameter(0)\ny = T[4096] parameter(1)\nROOT q = T[4096] divide(x, y)"),
      {AnyFloats(1), AnyFloats(2)});
  for (const double divisor : {3.0, 4.0, 6.0, 49.0, 25088.0, 2097150.0, 2097153.0, -9.0, 0.1}) {
    ExpectExact(ModuleWith(absl::Substitute(R"(
        x = T[4096] parameter(0)
        c = T[] constant($0)
        cs = T[4096] broadcast(c), dimensions={}
        ROOT q = T[4096] divide(x, cs))",
                                            FormatScalar(Type::kF64, Scalar::Real(divisor)))),
                {AnyFloats(3)});
  }
}

TEST_P(NumericsTest, AWholeQuotientStaysWholeOnItsWayTo16Bits) {
  ExpectResults(ModuleWith(R"(
      x = T[4] parameter(0)
      y = T[4] parameter(1)
      q = T[4] divide(x, y)
      whole = T[4] floor(q)
      ROOT narrow = bf16[4] convert(whole))"),
                {{33, 41, 141, 21}, {33, 41, 47, 7}}, {{1, 1, 3, 3}});
}

TEST_P(NumericsTest, OnlyWhatIsRoundedOffIsApproximated) {
  const auto optimized = [&](std::string_view tail) {
    Module module = *ParseModule(ModuleWith(absl::StrCat(R"(
        x = T[64] parameter(0)
        e = T[64] exponential(x)
        q = T[64] divide(e, x)
        narrow = bf16[64] convert(q)
        )",
                                                         tail)));
    EXPECT_OK(Optimize(module, {device_->description()}));
    return ToString(module);
  };
  using testing::ContainsRegex;
  using testing::Not;
  const auto approximates = [](const std::string& opcode) {
    return ContainsRegex(opcode + "\\([^)]*\\), approximate");
  };
  EXPECT_THAT(optimized(""), AllOf(approximates("exponential"), approximates("divide")));
  EXPECT_THAT(optimized("sum = T[64] add(q, x)\nROOT y = f16[64] convert(sum)"),
              AllOf(approximates("exponential"), Not(approximates("divide"))));
  EXPECT_THAT(optimized("ROOT both = (bf16[64], T[64]) tuple(narrow, e)"),
              AllOf(Not(approximates("exponential")), approximates("divide")));
  const std::string logistic = R"(
      one = T[] constant(1)
      ones = T[64] broadcast(one), dimensions={}
      sum = T[64] add(ones, e)
      logistic = T[64] divide(ones, sum)
      silu = T[64] multiply(x, logistic)
      )";
  EXPECT_THAT(optimized(logistic), Not(approximates("divide")));
  EXPECT_THAT(optimized(logistic + "ROOT y = bf16[64] convert(silu)"), approximates("divide"));
}

TEST_P(NumericsTest, PaddingKeepsTheSignOfItsZero) {
  ExpectResults(ModuleWith(R"(
      x = T[2] parameter(0)
      positive = T[] constant(0)
      negative = T[] constant(-0)
      left = T[5] pad(x, positive), padding=1_1_1
      right = T[3] pad(x, negative), padding=0_1
      both = T[8] concatenate(left, right), dimensions={0}
      one = T[] constant(1)
      ones = T[8] broadcast(one), dimensions={}
      ROOT y = T[8] divide(ones, both))"),
                {{2, 4}}, {{INFINITY, 0.5, INFINITY, 0.25, INFINITY, 0.5, 0.25, -INFINITY}});
}

TEST_P(NumericsTest, ALogisticReachesTheSubnormals) {
  const double subnormal = 66 * 0x1p-133;  // The bf16 nearest to exp(-88).
  ExpectResults(ModuleWith(R"(
      x = T[6] parameter(0)
      one = T[] constant(1)
      ones = T[6] broadcast(one), dimensions={}
      negated = T[6] negate(x)
      e = T[6] exponential(negated)
      sum = T[6] add(ones, e)
      quotient = T[6] divide(ones, sum)
      logistic = T[6] logistic(x)
      spelled = bf16[6] convert(quotient)
      named = bf16[6] convert(logistic)
      ROOT both = (bf16[6], bf16[6]) tuple(spelled, named))"),
                {{-INFINITY, -88, 0, 88, INFINITY, NAN}},
                {{0, subnormal, 0.5, 1, 1, NAN}, {0, subnormal, 0.5, 1, 1, NAN}});
}

TEST_P(NumericsTest, WhatIsSetAgainstOneStaysWithinItsLastPlaces) {
  std::vector<double> numbers = {INFINITY, -INFINITY, 0x1p127, -0x1p127, 1e-30};
  while (numbers.size() < kCount) numbers.push_back((std::ssize(numbers) - 2048) / 256.0);
  const Shape shape(Type::kF32, {kCount});
  for (const std::string_view name : {"erf", "tanh"}) {
    const auto module = [&](std::string_view operand) {
      return ModuleWith(absl::Substitute(R"(
          x = T[4096] parameter(0)
          exact = T[4096] parameter(1)
          one = T[] constant(1)
          ones = T[4096] broadcast(one), dimensions={}
          y = T[4096] $0(x)
          sum = T[4096] add(y, $1)
          error = T[4096] subtract(sum, exact)
          ROOT rounded = bf16[4096] convert(error))",
                                         name, operand));
    };
    for (const std::string_view operand : {"ones", "x"}) {
      Module optimized = *ParseModule(module(operand));
      ASSERT_OK(Optimize(optimized, {device_->description()}));
      EXPECT_EQ(ToString(optimized).find("approximate") != std::string::npos, operand == "ones");
    }
    std::vector<double> exact;
    for (const double x : numbers)
      exact.push_back(1 + (name == "erf" ? std::erf(x) : std::tanh(x)));
    Leaves arguments = {Literal::OfNumbers(shape, numbers), Literal::OfNumbers(shape, exact)};
    ASSERT_OK_AND_ASSIGN(Leaves errors, Run(module("ones"), arguments));
    for (int64_t i = 0; i < kCount; ++i)
      ASSERT_LE(std::abs(errors[0].GetNumber(i)), 3 * 0x1p-23) << name << " of " << numbers[i];
    numbers[4] = NAN;
    arguments[0] = Literal::OfNumbers(shape, numbers);
    numbers[4] = 1e-30;
    ASSERT_OK_AND_ASSIGN(errors, Run(module("ones"), arguments));
    EXPECT_TRUE(std::isnan(errors[0].GetNumber(4))) << name;
  }
}

TEST_P(NumericsTest, LogarithmsAndRootsOfPowersAreWhole) {
  const auto scaled = [](std::string_view lines, std::string_view constant, std::string_view type) {
    return ModuleWith(absl::Substitute(R"(
        x = T[4] parameter(0)
        c = T[] constant($0)
        cs = T[4] broadcast(c), dimensions={}
        $1)",
                                       constant, lines),
                      type);
  };
  for (const std::string_view type : {"f32", "f64"}) {
    const std::string over = "l = T[4] log(x)\nROOT y = T[4] divide(l, cs)";
    const std::string times = "l = T[4] log(x)\nROOT y = T[4] multiply(cs, l)";
    const std::vector<double> twos = {8192, 0x1p15, 0x1p29, 0x1p-26};
    const std::vector<double> whole = {13, 15, 29, -26};
    using Case = std::tuple<std::string, std::vector<double>, std::vector<double>>;
    for (const auto& [hlo, x, y] : std::vector<Case>{
             {scaled(over, "0.6931471805599453", type), twos, whole},
             {scaled(times, "1.4426950408889634", type), twos, whole},
             {scaled(over, "2.302585092994046", type), {10, 1e3, 1e6, 1e9}, {1, 3, 6, 9}},
             {scaled(over, "2.302585092994046", type), {1e-7, 1e-3, 1e15, 1e21}, {-7, -3, 15, 21}},
             {scaled("m = T[4] multiply(x, cs)\nROOT y = T[4] exponential(m)", "0.6931471805599453",
                     type),
              whole, twos},
             {scaled("ROOT y = T[4] power(x, cs)", "0.5", type),
              {9, 25, 49, 10201},
              {3, 5, 7, 101}}}) {
      const Shape shape(type == "f32" ? Type::kF32 : Type::kF64, {4});
      ASSERT_OK_AND_ASSIGN(const Leaves results, Run(hlo, {Literal::OfNumbers(shape, x)}));
      EXPECT_EQ(ToString(results[0]), ToString(Literal::OfNumbers(shape, y))) << hlo;
    }
  }
}

TEST_P(NumericsTest, ASelectedBfloatKeepsItsSign) {
  ExpectResults(ModuleWith(R"(
      x = T[3] parameter(0)
      zeros = T[3] constant({0, 0, 0})
      ones = T[3] constant({1, 1, 1})
      minus_ones = T[3] negate(ones)
      is_negative = pred[3] compare(x, zeros), direction=LT
      sign = T[3] select(is_negative, minus_ones, ones)
      size = T[3] multiply(sign, x)
      bits = u16[3] bitcast-convert(sign)
      top = u16[3] constant({15, 15, 15})
      sign_bit = u16[3] shift-right-logical(bits, top)
      ROOT both = (T[3], u16[3]) tuple(size, sign_bit))",
                           "bf16"),
                {{-3, 2, -40}}, {{3, 2, 40}, {1, 0, 1}});
}

TEST_P(NumericsTest, ABfloatIsRoundedOnce) {
  ExpectExact(ModuleWith("x = T[4096] parameter(0)\nROOT y = bf16[4096] convert(x)"),
              {AnyFloats(4)});
  ExpectResults(ModuleWith("x = f64[4] parameter(0)\nROOT y = bf16[4] convert(x)"),
                {{0x1.01p0, 0x1.0100000001p0, -0x1.02ffffffffp0, 1e300}},
                {{1, 0x1.02p0, -0x1.02p0, INFINITY}});
}

TEST_P(NumericsTest, ArgmaxGivesTheFirstNan) {
  constexpr std::string_view kArgmax = R"(
      argmax {
        a = T[] parameter(0)
        i = s32[] parameter(1)
        b = T[] parameter(2)
        j = s32[] parameter(3)
        above = pred[] compare(a, b), direction=GT
        is_nan = pred[] compare(a, a), direction=NE
        wins = pred[] or(above, is_nan)
        equal = pred[] compare(a, b), direction=EQ
        earlier = pred[] compare(i, j), direction=LT
        wins_tie = pred[] and(equal, earlier)
        keeps = pred[] or(wins, wins_tie)
        best = T[] select(wins, a, b)
        position = s32[] select(keeps, i, j)
        ROOT both = (T[], s32[]) tuple(best, position)
      })";
  for (const int count : {8, 1000, 40'000}) {
    for (const int first : {1, count / 2 + 1}) {
      std::vector<double> x(count, 1);
      for (int i = first; i < count; i += 1 + i % 3) x[i] = NAN;
      ExpectResults(ModuleWith(absl::Substitute(R"(
          x = T[$0] parameter(0)
          positions = s32[$0] iota(), iota_dimension=0
          lowest = T[] constant(-inf)
          zero = s32[] constant(0)
          both = (T[], s32[]) reduce(x, positions, lowest, zero), dimensions={0}, to_apply=argmax
          ROOT y = s32[] get-tuple-element(both), index=1)",
                                                count),
                               "f32", kArgmax),
                    {x}, {{static_cast<double>(first)}});
    }
  }
}

TEST_P(NumericsTest, AProductWithAConvertedPredIsASelect) {
  ExpectResults(ModuleWith(R"(
      x = T[2,2] parameter(0)
      keeps = pred[2] parameter(1)
      whole = s32[2] convert(keeps)
      mask = T[2] convert(whole)
      masks = T[2,2] broadcast(mask), dimensions={0}
      masked = T[2,2] call(masks, x), to_apply=times
      zero = T[] constant(0)
      one = T[] constant(1)
      zeros = T[2,2] broadcast(zero), dimensions={}
      ones = T[2,2] broadcast(one), dimensions={}
      all_keeps = pred[2,2] broadcast(keeps), dimensions={0}
      numbers = T[2,2] select(all_keeps, ones, zeros)
      product = T[2,2] multiply(x, numbers)
      ROOT both = (T[2,2], T[2,2]) tuple(masked, product))",
                           "f32", R"(
      times {
        a = T[2,2] parameter(0)
        b = T[2,2] parameter(1)
        ROOT c = T[2,2] multiply(a, b)
      })"),
                {{NAN, INFINITY, 3, NAN}, {0, 1}}, {{0, 0, 3, NAN}, {NAN, NAN, 3, NAN}});
}

TEST_P(NumericsTest, ABatchNormInF64KeepsItsEpsilon) {
  const Literal one = Literal::OfNumbers({Type::kF64, {1}}, {1});
  const Literal zero = Literal::OfNumbers({Type::kF64, {1}}, {0});
  ASSERT_OK_AND_ASSIGN(const Leaves y, Run(ModuleWith(R"(
      one = T[1] parameter(0)
      zero = T[1] parameter(1)
      x = T[1,1] reshape(one)
      ROOT y = T[1,1] custom-call(x, one, zero, zero, zero),
          custom_call_target="fusor.batch_norm_inference", backend_config={"epsilon": 0.1})",
                                                      "f64"),
                                           {one, zero}));
  EXPECT_DOUBLE_EQ(y[0].GetNumber(0), std::sqrt(10.0));
}

INSTANTIATE_FOR_DEVICES(NumericsTest);

}  // namespace
}  // namespace fusor
