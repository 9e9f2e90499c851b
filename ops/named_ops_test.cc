#include "ops/named_ops.h"

#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "ir/evaluator/evaluator.h"
#include "ir/serialization/module_file.h"
#include "ir/serialization/module_proto.h"
#include "ir/testing.h"
#include "ir/text/printer.h"
#include "ir/verifier.h"

namespace fusor {
namespace {

using enum Type;

absl::StatusOr<Module> ModuleCalling(std::string_view name, const std::vector<Shape>& operands,
                                     const OpOptions& options) {
  Module module("test");
  Computation& entry = module.AppendComputation("main");
  Builder b(module, entry);
  Arrays parameters;
  for (const Shape& shape : operands)
    parameters.push_back(b.Parameter(std::ssize(parameters), shape));
  ASSIGN_OR_RETURN(Instruction * result, CallOp(b, name, parameters, options));
  entry.set_root(result);
  return module;
}

TEST(NamedOpsTest, ACallSurvivesTextAndProto) {
  ASSERT_OK_AND_ASSIGN(const Module built,
                       ModuleCalling("pool", {{kF32, {1, 4, 1}}},
                                     {{"mode", "average"}, {"window", {2}}, {"ceil_mode", true}}));
  EXPECT_THAT(ToString(built),
              testing::HasSubstr(
                  R"(f32[1,2,1] custom-call(parameter), custom_call_target="fusor.pool", )"
                  R"(backend_config={"ceil_mode": true, "mode": "average", "window": [2]})"));
  for (const std::string& saved : {ToString(built), ToProto(built).SerializeAsString()}) {
    ASSERT_OK_AND_ASSIGN(Module module, ParseModule(saved));
    ASSERT_OK(ExpandNamedOps(module));
    ASSERT_OK_AND_ASSIGN(
        const Leaves results,
        Evaluate(module.entry(), {Literal::OfNumbers({kF32, {1, 4, 1}}, {1, 2, 5, 7})}));
    EXPECT_TRUE(results[0] == Literal::OfNumbers({kF32, {1, 2, 1}}, {1.5, 6}));
  }
}

TEST(NamedOpsTest, AModulesCallIsChecked) {
  const auto expand = [](std::string_view result, std::string_view config) -> absl::Status {
    ASSIGN_OR_RETURN(
        Module module,
        ParseModule(ModuleWith(absl::StrCat(
            "x = T[4] parameter(0)\n ROOT y = ", result,
            " custom-call(x), custom_call_target=\"fusor.activation\", backend_config=", config))));
    return ExpandNamedOps(module).status();
  };
  EXPECT_OK(expand("T[4]", R"("{\"mode\": \"relu\"}")"));
  EXPECT_OK(expand("(T[4])", R"({"mode": "r\u0065lu"})"));
  EXPECT_THAT(expand("T[5]", R"({"mode": "relu"})"),
              FailsWith("instruction y: activation: the result must be f32[4]; got f32[5]"));
  EXPECT_THAT(expand("T[4]", R"({"mode": })"),
              FailsWith("instruction y: backend_config: expected a JSON object"));
  EXPECT_THAT(expand("T[4]", R"({"mode": {}})"),
              FailsWith("mode must be a flag, a number, a word or a list of numbers"));
  EXPECT_THAT(expand("T[4]", R"({"mode": "relu)"), FailsWith("expected a closing quote"));
}

TEST(NamedOpsTest, ErrorsSayWhatWasExpectedAndWhatCame) {
  const Shape image(kF16, {2, 4, 6, 8});
  const Shape vector(kF16, {8});
  const std::vector<std::tuple<std::string_view, std::vector<Shape>, OpOptions, std::string_view>>
      cases = {
          {"poll", {image}, {}, "there is no op named 'poll', only activation, "},
          {"pool", {}, {}, "pool: it takes (x); got 0 operand(s)"},
          {"pool", {image}, {{"mode", "max"}}, "pool: it needs the option 'window'"},
          {"pool",
           {image},
           {{"mode", "max"}, {"window", 2}, {"strides", 2}},
           "no option 'strides' here, only ceil_mode, "},
          {"pool",
           {image},
           {{"mode", "max"}, {"window", {2, 2, 2}}},
           "window must be a list of 2 integer(s) from 1 to 2147483647; got [2,2,2]"},
          {"pool",
           {image},
           {{"mode", "max"}, {"window", 5}},
           "a window of 5 does not fit dimension 1 of f16[2,4,6,8]"},
          {"pool",
           {{kS32, {2, 4, 4}}},
           {},
           "pool: x must be f16, bf16, f32 or f64; got s32[2,4,4]"},
          {"pool_grad",
           {image, image},
           {{"mode", "max"}, {"window", 2}},
           "pool_grad: dy must be f16[2,2,3,8]; got f16[2,4,6,8]"},
          {"batch_norm_training",
           {image, vector, vector},
           {},
           "batch_norm_training: scale must be f32[8]; got f16[8]"},
          {"lrn",
           {image},
           {{"range", 1}, {"segment_size", 3}},
           "segment_size must be a divisor of the depth, 8; got 3"},
          {"convolution",
           {image, {kF16, {4, 3, 3, 8}}},
           {{"groups", 2}},
           "convolution: filter must be f16[4,3,3,4]; got f16[4,3,3,8]"},
          {"matmul",
           {{kF32, {2, 3}}, {kF32, {4, 5}}},
           {},
           "matmul: b must be f32[3,5]; got f32[4,5]"},
          {"depth_concatenate",
           {image, image, {kF16, {2, 5, 6, 1}}},
           {},
           "input 2 must be like input 0, f16[2,4,6,8], except in dimension 3; got f16[2,5,6,1]"},
          {"depth_to_space", {image}, {{"block", 3}}, "x must be of a depth that 9 divides"},
          {"xy_slice", {image}, {{"left", 7}}, "x must be at least 0 high and 7 wide"},
          {"quantize",
           {image},
           {{"range", {1, 1}}},
           "range must be in pairs of a min and a larger max; got [1,1]"},
          {"bias_add",
           {image, vector},
           {{"layout", "CHWN"}},
           "layout must be one of NHWC, NCHW; got \"CHWN\""},
      };
  for (const auto& [name, operands, options, message] : cases)
    EXPECT_THAT(ModuleCalling(name, operands, options), FailsWith(std::string(message)));
}

TEST(NamedOpsTest, OddCallsFailCleanlyOrExpandToAValidGraph) {
  std::minstd_rand random;  // NOLINT(cert-msc51-cpp): the test must repeat.
  const auto any = [&](const auto& choices) { return choices[random() % std::size(choices)]; };
  const std::vector<Shape> shapes = {{kF32, {2, 4, 4, 4}}, {kF32, {4, 1, 1, 4}},
                                     {kF32, {4}},          {kF32, {4, 4}},
                                     {kF32, {}},           {kF32, {2, 0, 4, 4}},
                                     {kF32, {0, 4, 4, 0}}, {kU8, {2, 4, 4, 4}},
                                     {kS8, {4, 4}},        {kF32, {1 << 20, 1 << 11, 1 << 11, 4}},
                                     Shape::Tuple({})};
  const std::vector<OpOption> values = {0,         1,         1,     2,    2,      4,         -1,
                                        0.5,       INT32_MAX, 1e300, true, {1, 2}, {4, 4, 4}, "max",
                                        "average", "relu_x",  "add", "x",  "NCHW", "u16"};
  const std::vector<std::string> options = absl::StrSplit(
      "mode window stride padding padding_high ceil_mode range segment_size wrap_around value "
      "dilation groups input_size filter_size "
      "depth_multiplier transpose_a block size left top replicate_x direction operation "
      "multipliers type feature_index layout",
      ' ');
  int valid = 0;
  for (const std::string_view name : OpNames()) {
    for (int trial = 0; trial < 1500; ++trial) {
      std::vector<Shape> operands(1 + random() % 3, any(shapes));
      for (Shape& shape : absl::MakeSpan(operands).subspan(1))
        shape = random() % 2 == 0 ? shapes[random() % 3] : any(shapes);
      // Keeps each change that the op does not object to by name.
      OpOptions given;
      for (int change = 0; change < 150; ++change) {
        OpOptions changed = given;
        const std::string option = any(options);
        if (change > 0) changed[option] = any(values);
        absl::StatusOr<Module> module = ModuleCalling(name, operands, changed);
        if (module.ok()) {
          ASSERT_OK(ExpandNamedOps(*module));
          ASSERT_OK(Verify(*module));
          ++valid;
        } else {
          ASSERT_TRUE(absl::IsInvalidArgument(module.status()) ||
                      absl::IsUnimplemented(module.status()))
              << module.status();
          ASSERT_THAT(module.status().message(), testing::StartsWith(name));
        }
        if (absl::StrContains(module.status().message(), "operand(s)")) break;
        if (module.ok() || absl::StrContains(module.status().message(), "needs the option"))
          given = changed;
      }
    }
  }
  EXPECT_GT(valid, 500);
}

}  // namespace
}  // namespace fusor
