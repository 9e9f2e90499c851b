// Attention by cuDNN, or by its stand-in, on arrays as models lay them out.

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "compiler/tuning/autotuner.h"
#include "runtime/random_arrays.h"
#include "support/status.h"
#include "tests/harness.h"
#include "tests/stand_in_libraries.h"
#include "tools/reference.h"

namespace fusor {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class AttentionTest : public DeviceTest {
 protected:
  void SetUp() override {
    dnn_ = DnnRoute::kCudnn;
    if (GetParam() != "host") return DeviceTest::SetUp();
    libraries_.emplace();
    device_ = StandInLibraries::OpenDevice();
  }

  // cuDNN rounds in other places than the module does, so each is measured against the same
  // formula in f32.
  absl::Status CheckAccuracy(const std::string& hlo) {
    ASSIGN_OR_RETURN(const Module narrow, ParseModule(hlo));
    ASSIGN_OR_RETURN(const Module wide, ParseModule(absl::StrReplaceAll(hlo, {{"bf16[", "f32["}})));
    std::vector<Shape> shapes;
    for (const Instruction* x : narrow.entry().Parameters()) shapes.push_back(x->shape);
    const Leaves arguments = RandomArrays(shapes);
    Leaves widened;
    for (const Literal& x : arguments) {
      Literal& copy = widened.emplace_back(x.shape().WithType(Type::kF32));
      for (int64_t i = 0; i < x.shape().count(); ++i) copy.Set(i, x.Get(i));
    }
    ASSIGN_OR_RETURN(const Leaves exact, EvaluateModule(wide, widened));
    ASSIGN_OR_RETURN(const Leaves written, EvaluateModule(narrow, arguments));
    ASSIGN_OR_RETURN(const Leaves actual, Run(hlo, arguments));
    for (size_t i = 0; i < exact.size(); ++i) {
      const double ratio = Distance(actual[i], exact[i]) / Distance(written[i], exact[i]);
      if (!(ratio <= 2)) return Internal("out", i, " has ", ratio, " times the module's error");
    }
    return absl::OkStatus();
  }

  std::string Thunks() const { return DescribeThunks(program_); }

  std::optional<StandInLibraries> libraries_;
};

// Both passes on the slices of one packed array. `extras` defines `operands`, which follow the
// others, and `options` are members of a JSON object.
std::string PackedStep(int length, std::string_view options, std::string_view extras = "",
                       std::string_view operands = "", std::string_view bias_gradient = "") {
  return ModuleWith(absl::Substitute(R"(
          packed = T[2,$0,128] parameter(0)
          dy_rows = T[2,$0,4,16] parameter(1)
          $2
          rows = T[2,$0,8,16] reshape(packed)
          heads = T[2,8,$0,16] transpose(rows), dimensions={0,2,1,3}
          q = T[2,4,$0,16] slice(heads), slice={[0:2], [0:4], [0:$0], [0:16]}
          k = T[2,2,$0,16] slice(heads), slice={[0:2], [4:8:2], [0:$0], [0:16]}
          v = T[2,2,$0,16] slice(heads), slice={[0:2], [5:8:2], [0:$0], [0:16]}
          dy = T[2,4,$0,16] transpose(dy_rows), dimensions={0,2,1,3}
          forward = (T[2,4,$0,16], f32[2,4,$0]) custom-call(q, k, v $3),
              custom_call_target="fusor.attention", backend_config={$1}
          y = T[2,4,$0,16] get-tuple-element(forward), index=0
          sums = f32[2,4,$0] get-tuple-element(forward), index=1
          backward = (T[2,4,$0,16], T[2,2,$0,16], T[2,2,$0,16] $4)
              custom-call(q, k, v, y, sums, dy $3),
              custom_call_target="fusor.attention_grad", backend_config={$1 $5}
          y_rows = T[2,$0,4,16] transpose(y), dimensions={0,2,1,3}
          ROOT both = (T[2,$0,4,16], (T[2,4,$0,16], T[2,2,$0,16], T[2,2,$0,16] $4))
              tuple(y_rows, backward))",
                                     length, options, extras, operands, bias_gradient,
                                     bias_gradient.empty() ? "" : R"(, "bias_gradient": true)"),
                    "bf16");
}

TEST_P(AttentionTest, PackedArraysAreReadAndWrittenAsTheyLie) {
  for (const char* options : {"", R"("causal": true)", R"("causal": true, "window": 9)"}) {
    ASSERT_OK(CheckAccuracy(PackedStep(21, options))) << options;
    EXPECT_THAT(Thunks(), AllOf(HasSubstr("2 thunk(s)"), HasSubstr("cudnn attention-gradient")));
  }
}

TEST_P(AttentionTest, ABiasIsNotCopiedForEachHead) {
  ASSERT_OK(CheckAccuracy(PackedStep(24, R"("bias": true)", R"(
      mask = T[2,24,24] parameter(2)
      bias = T[2,4,24,24] broadcast(mask), dimensions={0,2,3})",
                                     ", bias")));
  EXPECT_THAT(Thunks(), HasSubstr("2 thunk(s)"));
}

TEST_P(AttentionTest, ABiasOfAnyShapeHasAGradient) {
  for (const char* dims : {"2,4,21,21", "1,4,21,21", "2,1,1,21"}) {
    const std::string shape = absl::StrCat("T[", dims, "]");
    const std::string bias = "bias = " + shape + " parameter(2)";
    for (const char* options : {R"("bias": true)", R"("bias": true, "causal": true)"}) {
      EXPECT_OK(CheckAccuracy(PackedStep(21, options, bias, ", bias"))) << dims << options;
      EXPECT_OK(CheckAccuracy(PackedStep(21, options, bias, ", bias", ", " + shape)))
          << dims << options;
      EXPECT_THAT(Thunks(), HasSubstr("cudnn attention-gradient"));
    }
  }
}

TEST_P(AttentionTest, PaddingIsZeroInEveryResult) {
  for (const char* lengths : {"{70, 3}", "{0, 500}"}) {
    EXPECT_OK(CheckAccuracy(PackedStep(
        140, R"("padded": true)",
        absl::StrCat("n = s32[2] constant(", lengths, ")\n", "m = s32[2] constant({131, 17})"),
        ", n, m")));
  }
}

TEST_P(AttentionTest, WithNoKernelOnlyDropoutIsAnError) {
  if (!libraries_) GTEST_SKIP() << "cuDNN has the kernels";
  libraries_->has_kernels = false;
  const auto compile = [&](const std::string& hlo, DnnRoute dnn) {
    Module module = *ParseModule(hlo);
    Autotuner tuner(*device_, 0, nullptr);
    return Compile(module, {device_->description(), dnn}, tuner);
  };
  const std::string dropping = PackedStep(8, R"("dropout": 0.5)", "s = s64[] constant(7)", ", s");
  EXPECT_THAT(compile(dropping, dnn_).status().message(), HasSubstr("has no kernel"));
  EXPECT_OK(compile(dropping, DnnRoute::kGenerated));
  ASSERT_OK_AND_ASSIGN(program_, compile(PackedStep(8, ""), dnn_));
  EXPECT_THAT(Thunks(), Not(HasSubstr("cudnn attention")));
}

// JAX wrote these, and each one's first line says how many calls it should have.
TEST_P(AttentionTest, SpelledOutItIsFoundAndAboutAsAccurate) {
  for (const auto& [path, hlo] : ReadCases("tests/attention")) {
    EXPECT_OK(CheckAccuracy(hlo)) << path;
    const std::vector<std::string> pieces = absl::StrSplit(Thunks(), "cudnn attention");
    EXPECT_THAT(hlo.substr(0, hlo.find('\n')),
                testing::EndsWith(absl::StrCat("Calls: ", pieces.size() - 1)))
        << path;
  }
}

// Forward, under a constant mask in which a query sees these keys.
std::string UnderMask(absl::FunctionRef<bool(int query, int key)> sees) {
  std::vector<std::string> rows(128);
  for (int i = 0; i < 128 * 128; ++i)
    absl::StrAppend(&rows[i / 128], i % 128 > 0 ? "," : "", sees(i % 128, i / 128) ? 1 : 0);
  return ModuleWith(absl::Substitute(R"(
      q = bf16[128,8] parameter(0)
      k = bf16[128,8] parameter(1)
      v = bf16[128,8] parameter(2)
      by_key = pred[128,128] constant({{$0}})
      mask = pred[128,128] transpose(by_key), dimensions={1,0}
      lowest = T[] constant(-inf)
      zero = T[] constant(0)
      fill = T[128,128] broadcast(lowest), dimensions={}
      product = T[128,128] dot(q, k), lhs_contracting_dims={1}, rhs_contracting_dims={1}
      scores = T[128,128] select(mask, product, fill)
      highest = T[128] reduce(scores, lowest), dimensions={1}, to_apply=maximum
      highests = T[128,128] broadcast(highest), dimensions={0}
      shifted = T[128,128] subtract(scores, highests)
      terms = T[128,128] exponential(shifted)
      sum = T[128] reduce(terms, zero), dimensions={1}, to_apply=add
      sums = T[128,128] broadcast(sum), dimensions={0}
      weights = T[128,128] divide(terms, sums)
      narrow = bf16[128,128] convert(weights)
      ROOT y = bf16[128,8] dot(narrow, v), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
                                     absl::StrJoin(rows, "},{")));
}

TEST_P(AttentionTest, AConstantMaskMustBeABand) {
  for (const int window : {2, 30, 128}) {
    const auto sees = [&](int query, int key) { return key <= query && query - key < window; };
    EXPECT_OK(CheckAccuracy(UnderMask(sees)));
    EXPECT_THAT(Thunks(), HasSubstr("cudnn attention"));
    EXPECT_OK(
        CheckAccuracy(UnderMask([&](int i, int j) { return sees(i, j) || (i == 90 && j == 99); })));
    EXPECT_THAT(Thunks(), Not(HasSubstr("cudnn attention")));
  }
}

TEST_P(AttentionTest, AFormulaStaysWhereRoundingTheResultWouldShow) {
  const std::string causal = UnderMask([](int query, int key) { return key <= query; });
  const std::string truncated = absl::StrReplaceAll(
      causal,
      {{"ROOT y = bf16[", "y = f32["}, {"rhs_contracting_dims={0}", R"(rhs_contracting_dims={0}
                    whole = s32[128,8] convert(y)
                    ROOT rounded = bf16[128,8] convert(whole))"}});
  const std::string magnified = absl::StrReplaceAll(
      causal, {{"bf16[", "f16["}, {"narrow = bf16[128,128] convert(weights)", R"(
                    factor = f32[] constant(1000)
                    factors = f32[128,128] broadcast(factor), dimensions={}
                    large = f32[128,128] multiply(weights, factors)
                    narrow = f16[128,128] convert(large))"}});
  for (const std::string& hlo : {truncated, magnified}) {
    EXPECT_OK(Check(hlo));
    EXPECT_THAT(Thunks(), Not(HasSubstr("cudnn attention")));
  }
}

TEST_P(AttentionTest, AScanIsUnrolledOnlyForAnAttentionThatFuses) {
  const std::string causal = ReadCases("tests/attention").at("tests/attention/scan.hlo");
  ASSERT_OK(CheckAccuracy(causal));
  EXPECT_THAT(Thunks(), Not(HasSubstr("repeat 2 times")));
  ASSERT_OK(CheckAccuracy(absl::StrReplaceAll(causal, {{"direction=GE", "direction=GT"}})));
  EXPECT_THAT(Thunks(), HasSubstr("repeat 2 times"));
}

INSTANTIATE_FOR_DEVICES(AttentionTest);

}  // namespace
}  // namespace fusor
