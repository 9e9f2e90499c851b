// Attention by cuDNN, or by its stand-in, on arrays as models lay them out.

#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "compiler/tuning/autotuner.h"
#include "tests/harness.h"
#include "tests/stand_in_libraries.h"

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
    ASSERT_OK(Check(PackedStep(21, options))) << options;
    EXPECT_THAT(Thunks(), AllOf(HasSubstr("2 thunk(s)"), HasSubstr("cudnn attention-gradient")));
  }
}

TEST_P(AttentionTest, ABiasIsNotCopiedForEachHead) {
  ASSERT_OK(Check(PackedStep(24, R"("bias": true)", R"(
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
      EXPECT_OK(Check(PackedStep(21, options, bias, ", bias"))) << dims << options;
      EXPECT_OK(Check(PackedStep(21, options, bias, ", bias", ", " + shape))) << dims << options;
      EXPECT_THAT(Thunks(), HasSubstr("cudnn attention-gradient"));
    }
  }
}

TEST_P(AttentionTest, PaddingIsZeroInEveryResult) {
  for (const char* lengths : {"{70, 3}", "{0, 500}"}) {
    EXPECT_OK(Check(PackedStep(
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

INSTANTIATE_FOR_DEVICES(AttentionTest);

}  // namespace
}  // namespace fusor
