#include "ir/serialization/module_proto.h"
#include "ir/testing.h"
#include "ir/text/printer.h"

namespace fusor {
namespace {

// Printing, through text and through a proto, gives back each line of `body`.
void ExpectRoundTrip(const std::string& body) {
  ASSERT_OK_AND_ASSIGN(const Module module, ParseModule(ModuleWith(body)));
  const std::string text = ToString(module);
  EXPECT_THAT(text, testing::HasSubstr(body));
  for (const std::string& bytes : {text, ToProto(module).SerializeAsString()}) {
    ASSERT_OK_AND_ASSIGN(const Module again, ParseModule(bytes));
    EXPECT_EQ(ToString(again), text);
  }
}

TEST(TextTest, AttributesSurviveTextAndProtos) {
  ExpectRoundTrip(R"(
  x = f32[4,6] parameter(0)
  s = f32[] constant(-0.0)
  i = s32[4,6] iota(), iota_dimension=1
  c = pred[4,6] compare(x, x), direction=LT, type=TOTALORDER
  p = f32[9,5] pad(x, s), padding=1_1_1x0_-1
  l = f32[2,2] slice(x), slice={[1:3], [0:6:3]}
  r = f32[4,6] reduce-precision(x), exponent_bits=5, mantissa_bits=0
  v = f32[6] reduce(x, s), dimensions={0}, to_apply=add
  n = f32[4,6] batch-norm-inference(x, v, v, v, v), epsilon=1e-05, feature_index=1
  w = f32[4,2] reduce-window(x, s), window={size=2x3 stride=2x1 pad=1_0x0_0 lhs_dilate=2x1 rhs_dilate=1x2}, to_apply=maximum
  ROOT g = f32[4,6] select-and-scatter(x, l, s), window={size=2x3 stride=2x3}, select=ge, scatter=add
)");
}

TEST(TextTest, LiteralsSurviveTextAndProtos) {
  ExpectRoundTrip(R"(
  a = pred[2] constant({true, false})
  b = s8[2,1] constant({{-128}, {127}})
  c = u64[] constant(18446744073709551615)
  d = bf16[3] constant({1.5, -inf, nan})
  e = f64[] constant(0.1)
  ROOT f = f16[2,0] constant({{}, {}})
)");
}

TEST(TextTest, ReadsTheLongStyle) {
  ASSERT_OK_AND_ASSIGN(const Module module, ParseModule(R"(
HloModule jit_f, entry_computation_layout={(f32[2,3]{1,0})->f32[3,2]{0,1}}

FileNames
1 "a}.py"

StackFrames
1 {file_location_id=1 parent_frame_id=1}

ENTRY %main.1 (x.1: f32[2,3]) -> f32[3,2] {
  %x.1 = f32[2,3]{1,0} parameter(0), metadata={op_name="x, \"y\"" stack_frame_id=1}
  ROOT %t = f32[3,2]{0,1} transpose(f32[2,3]{1,0} %x.1), dimensions={1,0}
  %unused = f32[] constant(1)
})"));
  EXPECT_EQ(ToString(*module.entry().root()), "t = f32[3,2] transpose(x.1), dimensions={1,0}");
}

TEST(TextTest, ALiteralInAProtoFollowsItsLayout) {
  ASSERT_OK_AND_ASSIGN(const Module stored,
                       ParseModule(ModuleWith("c = s32[2,3] constant({{1, 4, 2}, {5, 3, 6}})")));
  proto::HloModuleProto wire = ToProto(stored);
  proto::LiteralProto& literal =
      *wire.mutable_computations()->rbegin()->mutable_instructions(0)->mutable_literal();
  literal.mutable_shape()->mutable_layout()->mutable_minor_to_major()->SwapElements(0, 1);
  ASSERT_OK_AND_ASSIGN(const Module module, FromProto(wire));
  EXPECT_EQ(ToString(module.entry().root()->get<Literal>()), "{{1, 2, 3}, {4, 5, 6}}");
}

TEST(TextTest, AHashPicksATuplesElement) {
  const std::string tuple = "p = (s32[], (T[2], T[3])) parameter(0)\n";
  ASSERT_OK_AND_ASSIGN(const Module module,
                       ParseModule(ModuleWith(tuple + "ROOT y = T[3] negate(%p#1#1)")));
  const Instruction& element = *module.entry().root()->operand(0);
  EXPECT_EQ(element.position(), 1);
  EXPECT_EQ(element.operand(0)->shape.ToString(), "(f32[2], f32[3])");
  EXPECT_THAT(ParseModule(ModuleWith(tuple + "y = T[3] negate(p#2)")),
              FailsWith("the operand has no element 2"));
}

TEST(TextTest, CallsMayNotNestOrMultiplyWithoutBound) {
  const auto chain = [](int depth, std::string_view second_operand) {
    std::string text = "HloModule chain\nf0 {\n ROOT x = f32[] parameter(0)\n}\n";
    for (int i = 1; i <= depth; ++i) {
      absl::StrAppend(&text, "f", i, " {\n x = f32[] parameter(0)\n a = f32[] call(x), to_apply=f",
                      i - 1, "\n b = f32[] ", second_operand,
                      second_operand == "call(a)" ? absl::StrCat(", to_apply=f", i - 1) : "",
                      "\n}\n");
    }
    return ParseModule(text);
  };
  EXPECT_OK(chain(256, "negate(a)"));
  EXPECT_THAT(chain(257, "negate(a)"), FailsWith("computation f257: calls nest over 256 deep"));
  EXPECT_THAT(chain(30, "call(a)"), FailsWith("over 2^21 instructions"));
}

TEST(TextTest, ErrorsPointAtTheirPlace) {
  EXPECT_THAT(ParseModule("HloModule m\nmain {\n  x = u8[] constant(256)\n}"),
              FailsWith("line 3, column 21: '256' is not a value of u8\n"
                        "    x = u8[] constant(256)\n"
                        "                      ^"));
  EXPECT_THAT(ParseModule(ModuleWith("x = T[20] constant({...})")),
              FailsWith("print_large_constants"));
  EXPECT_THAT(ParseModule("HloModule m\nmain { /* to do\n  x = u8[] constant(1)\n}"),
              FailsWith("line 2, column 8: this comment has no end"));
}

absl::StatusOr<Module> ParseRoot(const std::string& root) {
  return ParseModule(ModuleWith("x = T[2,2] parameter(0)\nROOT y = " + root));
}

TEST(TextTest, AnAttributeIsSkippedOnlyIfXlaWritesItAndItChangesNothing) {
  const std::string top = "(T[2,1], s32[2,1]) topk(x), k=1, ";
  const std::string product = R"(T[2,2] custom-call(x, x), custom_call_target="fusor.matmul", )";
  EXPECT_THAT(ParseRoot(top + "smallest=true"),
              FailsWith("no attribute smallest, only k, largest"));
  EXPECT_THAT(ParseRoot("T[2,2] negate(x), dimensions={0}"), FailsWith("no attribute dimensions"));
  EXPECT_THAT(ParseRoot("T[2,2,2,2] dot(x, x), sparsity=L.1@2:4"),
              FailsWith("no attribute sparsity"));
  EXPECT_THAT(ParseRoot(product + "backend_config={}, transpose_b=true"),
              FailsWith(R"(backend_config={"transpose_b")"));
  EXPECT_THAT(ParseRoot("T[2,2] rng(x), distribution=rng_normal"),
              FailsWith("opcode rng is not supported"));
  EXPECT_OK(ParseRoot(top + "is_stable=true, frontend_attributes={a=1}"));
  EXPECT_OK(ParseRoot(product + "api_version=API_VERSION_TYPED_FFI, sharding={replicated}"));
  EXPECT_THAT(ParseModule("HloModule m, input_alias={}\nmain { x = f32[] parameter(0) }"),
              FailsWith("a module has no attribute input_alias"));
  EXPECT_THAT(ParseModule("computations { instructions {\n sharding {} smallest: true } }"),
              FailsWith(R"(no field named "smallest")"));
}

TEST(TextTest, BothSpellingsOfTheTotalOrderAreRead) {
  for (const std::string spelling : {"order=TOTAL", "type=TOTALORDER"}) {
    ASSERT_OK_AND_ASSIGN(const Module module,
                         ParseRoot("pred[2,2] compare(x, x), direction=LT, " + spelling));
    EXPECT_TRUE(module.entry().root()->get<Comparison>().total_order);
  }
  EXPECT_THAT(ParseRoot("pred[2,2] compare(x, x), direction=LT, type=TOTAL"),
              FailsWith("got 'TOTAL'"));
}

TEST(TextTest, AShapeThatIsRepeatedMustBeRight) {
  EXPECT_THAT(ParseRoot("T[2,2] negate(s32[7] x)"),
              FailsWith("the operand is f32[2,2], not s32[7]"));
  const std::string body = " { x = f32[2]{0} parameter(0) }";
  EXPECT_THAT(ParseModule("HloModule m\nmain (x: f32[3]) -> f32[2]" + body),
              FailsWith("line 2, column 10: parameter x is f32[2], not f32[3]"));
  EXPECT_THAT(
      ParseModule("HloModule m, entry_computation_layout={(f32[2])->f16[2]}\nENTRY e" + body),
      FailsWith("the root of e is f32[2], not f16[2]"));
}

TEST(TextTest, ACollectiveOfAllDevicesIsRefusedIfThereAreSeveral) {
  const std::string text = ModuleWith(
      "x = T[2] parameter(0)\nROOT y = T[2] all-reduce(x), replica_groups={}, to_apply=add");
  EXPECT_OK(ParseModule(text));
  EXPECT_THAT(ParseModule(absl::StrReplaceAll(text, {{"test", "test, replica_count=2"}})),
              FailsWith("spans several devices"));
}

TEST(TextTest, TheEndOfACStringIsNoPartOfTheText) {
  EXPECT_OK(ParseModule(ModuleWith("x = T[2] parameter(0)") + '\0'));
}

}  // namespace
}  // namespace fusor
