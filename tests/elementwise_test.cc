// Every elementwise opcode on every type that it takes, over all pairs of edge values.

#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "ir/serialization/module_file.h"
#include "tests/harness.h"

namespace fusor {
namespace {

using ElementwiseTest = DeviceTest;

constexpr int kEdges = 12;

Scalar EdgeValue(Type type, int i) {
  const int bits = BitWidth(type);
  const int64_t lowest = INT64_MIN >> (64 - bits);
  const std::array<double, kEdges> reals = {0,    -0.0, 1,   -1,       0.5,       2.5,
                                            -3.5, 7,    300, INFINITY, -INFINITY, NAN};
  const std::array<int64_t, kEdges> integers = {0,   1,        -1,   2,      3,       -7,
                                                100, bits - 1, bits, lowest, ~lowest, -2};
  // Complex numbers stay finite, and off the branch cuts.
  const std::array<double, kEdges> parts = {0.25,  -0.5, 1,     -1,  2, -3,
                                            0.125, 7,    -0.01, 1.3, 4, -2.5};
  if (IsComplex(type)) return Scalar::Complex(parts[i], parts[(i + 5) % kEdges]);
  return {reals[i], integers[i]};
}

Leaves AllPairs(Type type) {
  Leaves pairs = {Literal({type, {kEdges * kEdges}}), Literal({type, {kEdges * kEdges}})};
  for (int i = 0; i < kEdges * kEdges; ++i) {
    pairs[0].Set(i, EdgeValue(type, i / kEdges));
    pairs[1].Set(i, EdgeValue(type, i % kEdges));
  }
  return pairs;
}

std::string ModuleOf(Type type, const std::vector<std::pair<std::string, std::string>>& results) {
  std::string body = "x = T[144] parameter(0)\ny = T[144] parameter(1)\n";
  std::vector<std::string> names;
  std::vector<std::string> shapes;
  for (const auto& [result_type, expression] : results) {
    names.push_back(absl::StrCat("r", names.size()));
    shapes.push_back(result_type + "[144]");
    absl::StrAppend(&body, names.back(), " = ", shapes.back(), " ", expression, "\n");
  }
  absl::StrAppend(&body, "ROOT all = (", absl::StrJoin(shapes, ", "), ") tuple(",
                  absl::StrJoin(names, ", "), ")");
  return ModuleWith(body, NameOf(type));
}

std::vector<std::pair<std::string, std::string>> EveryOperation(Type type) {
  std::vector<std::pair<std::string, std::string>> results;
  const auto add_if_valid = [&](std::string_view result_type, const std::string& expression) {
    const std::pair<std::string, std::string> result(result_type, expression);
    if (ParseModule(ModuleOf(type, {result})).ok()) results.push_back(result);
  };
  for (const OpcodeInfo& info : kOpcodes) {
    if (!IsElementwise(info.opcode)) continue;
    for (const char* operands : {"(x)", "(x, y)", "(y, x, y)"})
      add_if_valid("T", absl::StrCat(info.spelling, operands));
  }
  add_if_valid("pred", "is-finite(x)");
  for (const char* part : {"abs(x)", "real(x)", "imag(x)"})
    add_if_valid(NameOf(PartType(type)), part);
  add_if_valid("T", "reduce-precision(x), exponent_bits=3, mantissa_bits=1");
  for (const std::string_view direction : kDirectionNames)
    add_if_valid("pred", absl::StrCat("compare(x, y), direction=", direction));
  add_if_valid("pred", "compare(x, y), direction=LT, type=TOTALORDER");
  for (const TypeInfo& other : kTypes) add_if_valid(other.name, "convert(x)");
  return results;
}

// Each element is held to its own magnitude, since edge values have no common scale.
bool Close(Type type, Scalar got, Scalar want) {
  if (IsComplex(type) && std::isfinite(want.real)) {
    return std::hypot(got.real - want.real, got.imaginary - want.imaginary) <=
           (type == Type::kC64 ? 4e-6 : 1e-13) * std::hypot(want.real, want.imaginary);
  }
  if (!IsInexact(type)) return got.integer == want.integer;
  const double tolerance = type == Type::kF64   ? 1e-14
                           : type == Type::kF32 ? 1e-6
                           : type == Type::kF16 ? 1e-3
                                                : 8e-3;
  return got.real == want.real || (std::isnan(got.real) && std::isnan(want.real)) ||
         (std::isfinite(want.real) &&
          std::abs(got.real - want.real) <= tolerance * std::abs(want.real));
}

TEST_P(ElementwiseTest, EdgeValuesMatchTheEvaluator) {
  for (const TypeInfo& info : kTypes) {
    const Type type = info.type;
    const auto operations = EveryOperation(type);
    ASSERT_GE(operations.size(), 25);
    const std::string hlo = ModuleOf(type, operations);
    const Leaves pairs = AllPairs(type);
    ASSERT_OK_AND_ASSIGN(const Module module, ParseModule(hlo));
    ASSERT_OK_AND_ASSIGN(const Leaves expected, Evaluate(module.entry(), pairs));
    ASSERT_OK_AND_ASSIGN(const Leaves actual, Run(hlo, pairs));
    for (size_t k = 0; k < operations.size(); ++k) {
      for (int i = 0; i < kEdges * kEdges; ++i) {
        if (Close(actual[k].type(), actual[k].Get(i), expected[k].Get(i))) continue;
        ADD_FAILURE() << NameOf(type) << " " << operations[k].second << " to "
                      << operations[k].first << " of " << pairs[0].GetNumber(i) << ", "
                      << pairs[1].GetNumber(i) << " is " << actual[k].GetNumber(i) << ", expected "
                      << expected[k].GetNumber(i);
        break;
      }
    }
  }
}

TEST_P(ElementwiseTest, QuarterPowersKeepTheEdgeCasesOfPow) {
  const Literal x = AllPairs(Type::kF32)[1];
  for (const double exponent : {0.25, 0.5, 0.75, -0.25, -0.5, -0.75}) {
    ASSERT_OK_AND_ASSIGN(const Leaves actual, Run(ModuleWith(absl::Substitute(R"(
        x = T[144] parameter(0)
        e = T[] constant($0)
        es = T[144] broadcast(e), dimensions={}
        ROOT y = T[144] power(x, es))",
                                                                              exponent)),
                                                  {x}));
    for (int i = 0; i < kEdges; ++i) {
      EXPECT_TRUE(
          Close(Type::kF32, actual[0].Get(i), Scalar::Real(std::pow(x.GetNumber(i), exponent))))
          << x.GetNumber(i) << " ^ " << exponent << " is " << actual[0].GetNumber(i);
    }
  }
}

INSTANTIATE_FOR_DEVICES(ElementwiseTest);

}  // namespace
}  // namespace fusor
