// How the tuner chooses among the backends' offers, with stand-ins for the libraries.

#include <cmath>
#include <random>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/substitute.h"
#include "compiler/passes/simplify/dce.h"
#include "compiler/thunks/thunk_printer.h"
#include "compiler/tuning/autotuner.h"
#include "ir/builder.h"
#include "ir/text/printer.h"
#include "runtime/executable.h"
#include "runtime/random_arrays.h"
#include "tests/harness.h"
#include "tests/stand_in_libraries.h"
#include "tools/compare.h"
#include "tools/reference.h"

namespace fusor {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Far longer than anything here takes by itself.
constexpr int kSlowMs = 400;

// The host's times are far above any estimate, so each step would race its expansion.
class TunerWithoutFallbacks : public Autotuner {
 public:
  using Autotuner::Autotuner;

  void Narrow(absl::Span<Choice> choices) override {
    for (Choice& choice : choices) choice.fallbacks.clear();
    Autotuner::Narrow(choices);
  }
};

class LibraryTest : public testing::Test {
 protected:
  // Compiles the module, checks it against the reference evaluator, and returns its thunks.
  template <typename Chooser = Autotuner>
  absl::StatusOr<std::string> Thunks(const std::string& hlo, int candidates,
                                     DnnRoute dnn = DnnRoute::kAuto) {
    ASSIGN_OR_RETURN(const Module original, ParseModule(hlo));
    ASSIGN_OR_RETURN(Module module, ParseModule(hlo));
    Chooser tuner(*device_, candidates, &log_);
    ASSIGN_OR_RETURN(program_, Compile(module, {device_->description(), dnn}, tuner));
    ASSIGN_OR_RETURN(Executable executable, Executable::Load(*device_, program_));
    const Leaves arguments = RandomArrays(executable.argument_shapes());
    ASSIGN_OR_RETURN(const Leaves expected, EvaluateModule(original, arguments));
    ASSIGN_OR_RETURN(const Leaves actual, executable.Run(arguments));
    RETURN_IF_ERROR(At(DescribeThunks(program_), CompareArrays(actual, expected)));
    return DescribeThunks(program_);
  }

  int rank() const { return program_.thunks(0).library().rank(); }

  StandInLibraries libraries_;
  std::unique_ptr<Device> device_ = StandInLibraries::OpenDevice();
  std::ostringstream log_;
  proto::Executable program_;
};

std::string Layer() {
  return ModuleWith(R"(
      residual = T[4,16,64] parameter(0)
      bias = T[64] parameter(1)
      w = T[64,64] parameter(2)
      x = T[4,16,64] parameter(3)
      zero = T[] constant(0)
      zeros = T[4,16,64] broadcast(zero), dimensions={}
      biases = T[4,16,64] broadcast(bias), dimensions={2}
      product = T[4,16,64] dot(x, w), lhs_contracting_dims={2}, rhs_contracting_dims={1}
      sum = T[4,16,64] add(residual, product)
      biased = T[4,16,64] add(sum, biases)
      ROOT y = T[4,16,64] maximum(biased, zeros))");
}

TEST_F(LibraryTest, AnEpilogueIsTakenOnlyIfItMeasuresFaster) {
  libraries_.delay = [](bool has_epilogue, int rank) {
    return has_epilogue && rank == 1 ? 0 : kSlowMs;
  };
  ASSERT_OK_AND_ASSIGN(const std::string fused, Thunks<TunerWithoutFallbacks>(Layer(), 4));
  EXPECT_THAT(fused, AllOf(HasSubstr("1 thunk(s)"), HasSubstr("matmul + bias + residual + relu")));
  EXPECT_EQ(rank(), 1);
  libraries_.delay = [](bool has_epilogue, int) { return has_epilogue ? kSlowMs : 0; };
  ASSERT_OK_AND_ASSIGN(const std::string apart, Thunks<TunerWithoutFallbacks>(Layer(), 4));
  EXPECT_THAT(apart, AllOf(HasSubstr("cublas matmul\n"), HasSubstr("kernel product")));
}

TEST_F(LibraryTest, AReluThatLosesNansIsPassedOver) {
  libraries_.relu_loses_nan = true;
  libraries_.delay = [](bool has_epilogue, int rank) {
    return has_epilogue ? rank * kSlowMs / 4 : kSlowMs;
  };
  ASSERT_OK_AND_ASSIGN(const std::string second, Thunks<TunerWithoutFallbacks>(Layer(), 4));
  EXPECT_THAT(second, HasSubstr("+ relu"));
  EXPECT_EQ(rank(), 1);
  // With only the first kernel to try, and with no trial at all.
  for (const int candidates : {2, 0}) {
    ASSERT_OK_AND_ASSIGN(const std::string thunks,
                         Thunks<TunerWithoutFallbacks>(Layer(), candidates));
    EXPECT_THAT(thunks, Not(HasSubstr("+ relu")));
  }
}

TEST_F(LibraryTest, AGeneratedProductBeatsASlowLibraryUnlessThatWasAskedFor) {
  libraries_.delay = [](bool, int) { return 2 * kSlowMs; };
  const std::string hlo = ModuleWith(R"(
      x = T[1,32,32,8] parameter(0)
      w = T[8,2,2,8] parameter(1)
      ROOT y = T[1,32,32,8] convolution(x, w), window={size=2x2 pad=1_1x1_1 rhs_dilate=2x2},
          dim_labels=b01f_o01i->b01f)");
  ASSERT_OK_AND_ASSIGN(const std::string free, Thunks(hlo, 2));
  EXPECT_THAT(free,
              AllOf(HasSubstr("from primitives: that measured faster"), Not(HasSubstr("cudnn"))));
  ASSERT_OK_AND_ASSIGN(const std::string asked, Thunks(hlo, 2, DnnRoute::kCudnn));
  EXPECT_THAT(asked, HasSubstr("cudnn convolution"));
}

TEST_F(LibraryTest, TheSearchWidensIfTheFirstKernelsAreFarOff) {
  libraries_.delay = [](bool, int rank) { return rank == 2 ? 0 : kSlowMs; };
  ASSERT_OK(Thunks<TunerWithoutFallbacks>(ModuleWith(R"(
      x = T[64,64] parameter(0)
      ROOT y = T[64,64] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0})"),
                                          4));
  EXPECT_EQ(rank(), 2);
}

class UnfoldingTuner : public Tuner {
 public:
  UnfoldingTuner(Device&, int, std::ostream*) {}

  void Narrow(absl::Span<Choice> choices) override {
    for (Choice& choice : choices) {
      if (choice.fallbacks.size() > 1) choice.candidates = {choice.fallbacks[1]};
    }
    Tuner::Narrow(choices);
  }
};

TEST_F(LibraryTest, AConvolutionAndItsGradientsUnfoldOnTheSideWithFewerChannels) {
  for (const auto& [from, to, stride, height] :
       {std::tuple(48, 8, 1, 12), {8, 48, 1, 12}, {96, 8, 2, 6}, {16, 48, 2, 6}}) {
    const std::string options = absl::Substitute(
        R"("layout": "NHWC", "stride": [$0, 1], "padding": [7, 1], "dilation": [7, 2])", stride);
    ASSERT_OK_AND_ASSIGN(
        const std::string thunks,
        Thunks<UnfoldingTuner>(ModuleWith(absl::Substitute(R"(
        x = T[2,12,11,$0] parameter(0)
        w = T[$1,3,2,$0] parameter(1)
        dy = T[2,$2,11,$1] parameter(2)
        y = T[2,$2,11,$1] custom-call(x, w), custom_call_target="fusor.convolution",
            backend_config={$3}
        dx = T[2,12,11,$0] custom-call(dy, w), custom_call_target="fusor.convolution_data_grad",
            backend_config={$3, "input_size": [12, 11]}
        dw = T[$1,3,2,$0] custom-call(x, dy), custom_call_target="fusor.convolution_filter_grad",
            backend_config={$3, "filter_size": [3, 2]}
        ROOT all = (T[2,$2,11,$1], T[2,12,11,$0], T[$1,3,2,$0]) tuple(y, dx, dw))",
                                                           from, to, height, options)),
                               0));
    EXPECT_THAT(thunks, AllOf(HasSubstr("cublas matmul"), Not(HasSubstr("cudnn"))));
  }
}

TEST_F(LibraryTest, OddGroupsAreWidenedWithZeros) {
  ASSERT_OK_AND_ASSIGN(const std::string thunks, Thunks(ModuleWith(R"(
      x = T[4,12,12,36] parameter(0)
      w = T[30,3,3,12] parameter(1)
      dy = T[4,12,12,30] parameter(2)
      y = T[4,12,12,30] custom-call(x, w), custom_call_target="fusor.convolution",
          backend_config={"layout": "NHWC", "groups": 3, "padding": [1, 1]}
      dx = T[4,12,12,36] custom-call(dy, w), custom_call_target="fusor.convolution_data_grad",
          backend_config={"layout": "NHWC", "groups": 3, "padding": [1, 1], "input_size": [12, 12]}
      dw = T[30,3,3,12] custom-call(x, dy), custom_call_target="fusor.convolution_filter_grad",
          backend_config={"layout": "NHWC", "groups": 3, "padding": [1, 1], "filter_size": [3, 3]}
      ROOT all = (T[4,12,12,30], T[4,12,12,36], T[30,3,3,12]) tuple(y, dx, dw))",
                                                                   "bf16"),
                                                        0));
  for (const proto::Thunk& thunk : program_.thunks()) {
    if (thunk.has_library()) EXPECT_EQ(thunk.inputs(0).size(), 4 * 12 * 12 * 48 * 2) << thunks;
  }
  EXPECT_THAT(thunks, HasSubstr("cudnn convolution-weight-gradient"));
}

// Says that every kernel is very slow, and that two in its place are not.
class SplittingTuner : public Tuner {
 public:
  SplittingTuner(Device&, int, std::ostream*) {}

  absl::StatusOr<Contender> Choose(std::vector<Contender> contenders) override {
    contenders.back().microseconds = 1e6;
    return std::move(contenders.back());
  }
};

TEST_F(LibraryTest, AKernelThatMeasuresSlowIsTriedAsTwoWhichStillWorkInPlace) {
  const std::string hlo = absl::StrReplaceAll(
      ModuleWith(R"(
      total = T[300] parameter(0)
      x = T[300,64] parameter(1)
      zero = T[] constant(0)
      sum = T[300] reduce(x, zero), dimensions={1}, to_apply=add
      sums = T[300,64] broadcast(sum), dimensions={0}
      y = T[300,64] subtract(x, sums)
      updated = T[300] add(total, sum)
      ROOT both = (T[300], T[300,64]) tuple(updated, y))"),
      {{"HloModule test", "HloModule test, input_output_alias={ {0}: (0, {}, may-alias) }"}});
  ASSERT_OK_AND_ASSIGN(const std::string thunks, Thunks<SplittingTuner>(hlo, 0));
  EXPECT_THAT(thunks, AllOf(HasSubstr(", then "), HasSubstr("kernel fused_rest"),
                            testing::Not(HasSubstr("  copy"))));
}

// A grouped layer with both gradients, one with a single tap, and one along a single dimension.
constexpr std::string_view kConvolutions = R"(
    x = T[2,4,9,8] parameter(0)
    w = T[6,2,3,2] parameter(1)
    v = T[6,5,1,1] parameter(2)
    row = T[2,11,3] parameter(3)
    taps = T[4,3,3] parameter(4)
    y = T[2,6,5,6] custom-call(x, w), custom_call_target="fusor.convolution",
        backend_config={"layout": "NCHW", "groups": 2, "stride": [2, 1], "padding": [1, 0], "dilation": [1, 2]}
    dx = T[2,4,9,8] custom-call(y, w), custom_call_target="fusor.convolution_data_grad",
        backend_config={"layout": "NCHW", "groups": 2, "stride": [2, 1], "padding": [1, 0], "dilation": [1, 2], "input_size": [9, 8]}
    dw = T[6,2,3,2] custom-call(x, y), custom_call_target="fusor.convolution_filter_grad",
        backend_config={"layout": "NCHW", "groups": 2, "stride": [2, 1], "padding": [1, 0], "dilation": [1, 2], "filter_size": [3, 2]}
    z = T[2,5,5,6] convolution(y, v), window={size=1x1}, dim_labels=bf01_io01->bf01
    line = T[2,9,4] convolution(row, taps), window={size=3}, dim_labels=b0f_o0i->b0f
    ROOT all = (T[2,4,9,8], T[6,2,3,2], T[2,5,5,6], T[2,9,4]) tuple(dx, dw, z, line))";

TEST_F(LibraryTest, AProductIsGeneratedIfItsLibraryHasNoKernel) {
  for (const bool has_kernels : {true, false}) {
    libraries_.has_kernels = has_kernels;
    for (const std::string& hlo :
         {ModuleWith(kConvolutions), ModuleWith(kConvolutions, "f64"), Layer()}) {
      ASSERT_OK_AND_ASSIGN(const std::string thunks, Thunks(hlo, 0, DnnRoute::kCudnn));
      EXPECT_EQ(absl::StrContains(thunks, "  cu"), has_kernels) << thunks;
      EXPECT_EQ(absl::StrContains(thunks, "generated: the stand-in has no kernel"), !has_kernels);
    }
  }
}

TEST_F(LibraryTest, TheBodyOfEachClaimedLayerComputesWhatItsCallDoes) {
  ASSERT_OK_AND_ASSIGN(const std::string thunks, Thunks(ModuleWith(R"(
      x = T[2,7,6,4] parameter(0)
      s = T[4] parameter(1)
      dy = T[2,7,6,4] parameter(2)
      zero = T[] constant(0)
      lowest = T[] constant(-inf)
      norm = (T[2,7,6,4], T[4], T[4]) batch-norm-training(x, s, s), epsilon=0.01, feature_index=3
      mean = T[4] get-tuple-element(norm), index=1
      variance = T[4] get-tuple-element(norm), index=2
      back = (T[2,7,6,4], T[4], T[4]) batch-norm-grad(x, s, mean, variance, dy), epsilon=0.01, feature_index=3
      fixed = T[2,7,6,4] batch-norm-inference(x, s, s, s, s), epsilon=0.01, feature_index=3
      peaks = T[2,4,3,4] reduce-window(x, lowest), window={size=1x3x2x1 stride=1x2x2x1 pad=0_0x1_1x0_0x0_0}, to_apply=maximum
      picked = T[2,7,6,4] select-and-scatter(x, peaks, zero), window={size=1x3x2x1 stride=1x2x2x1 pad=0_0x1_1x0_0x0_0}, select=ge, scatter=add
      sums = T[2,3,6,4] reduce-window(x, zero), window={size=1x3x1x1 stride=1x2x1x1}, to_apply=add
      spread = T[2,7,6,4] reduce-window(sums, zero), window={size=1x3x1x1 pad=0_0x2_2x0_0x0_0 lhs_dilate=1x2x1x1}, to_apply=add
      response = T[2,7,6,4] custom-call(x, dy), custom_call_target="fusor.lrn_grad", backend_config={"range": 1, "alpha": 0.1}
      ROOT all = ((T[2,7,6,4], T[4], T[4]), (T[2,7,6,4], T[4], T[4]), T[2,7,6,4], T[2,7,6,4], T[2,7,6,4], T[2,7,6,4])
          tuple(norm, back, fixed, picked, spread, response))"),
                                                        0, DnnRoute::kCudnn));
  EXPECT_THAT(thunks, Not(HasSubstr("cudnn")));
  EXPECT_GE(program_.notes_size(), 9) << thunks;
}

TEST_F(LibraryTest, AlgorithmsAreTimedOnRequestEvenWithTuningOff) {
  libraries_.delay = [](bool, int rank) { return rank == 0 ? kSlowMs : 0; };
  ASSERT_OK(Thunks(ModuleWith(R"(
      x = T[1,4,4,2] parameter(0)
      w = T[3,2,2,2] parameter(1)
      ROOT y = T[1,3,3,3] custom-call(x, w), custom_call_target="fusor.convolution",
          backend_config={"time_algorithms": true})"),
                   0));
  EXPECT_EQ(rank(), 1);
  EXPECT_THAT(log_.str(), AllOf(HasSubstr("algorithm 100: "), HasSubstr("algorithm 101: ")));
}

// Square matrices of both types, with products among the kinds of op that can join one.
Module RandomLayers(std::mt19937& random) {
  Module module("test");
  Computation& entry = module.AppendComputation("main");
  Builder b(module, entry);
  const Dims dims = {64, 64};
  Arrays values = {b.Parameter(0, {Type::kBF16, dims}), b.Parameter(1, {Type::kF32, dims})};
  const Arrays vectors = {b.Parameter(2, {Type::kBF16, {64}}), b.Parameter(3, {Type::kF32, {64}})};
  const auto any_type = [&] { return random() % 2 == 0 ? Type::kBF16 : Type::kF32; };
  for (int step = 0; step < 12; ++step) {
    Instruction* x = random() % 4 == 0 ? values[random() % values.size()] : values.back();
    Instruction* other = b.Convert(values[random() % values.size()], x->type());
    Instruction* vector = b.Convert(vectors[random() % 2], x->type());
    const Dot dot = {{}, {Dims{1}, Dims{static_cast<int64_t>(random() % 2)}}};
    const Shape sums = x->shape.WithType(random() % 3 == 0 ? Type::kF32 : x->type());
    Instruction* product = b.Emit({Opcode::kDot, sums, {x, other}, dot});
    const Arrays choices = {product,
                            product,
                            product,
                            b.Add(other, x),
                            b.Add(x, b.Broadcast(vector, dims, {random() % 4 == 0 ? 0 : 1})),
                            b.Sub(x, b.Broadcast(vector, dims, {1})),
                            b.Scale(x, 0.375),
                            b.Binary(Opcode::kMaximum, x, b.Splat(x->shape, 0)),
                            b.Convert(x, any_type()),
                            b.Convert(x, any_type()),
                            b.Transpose(x, {1, 0})};
    values.push_back(choices[random() % choices.size()]);
  }
  entry.set_root(
      b.Tuple({values.back(), values[random() % values.size()], values[random() % values.size()]}));
  EXPECT_OK(b.status());
  return module;
}

// Takes the best estimate, even where that would need a trial.
class TrustingTuner : public Tuner {
  void Narrow(absl::Span<Choice> choices) override {
    for (Choice& choice : choices) choice.candidates.resize(1);
  }
};

// Epilogues move roundings, so this looks only for errors of the size of the result.
TEST_F(LibraryTest, RandomLayersAreRightWithTheirEpiloguesInsideTheCallsOrApart) {
  const char* count = std::getenv("FUSOR_RANDOM_GRAPHS");
  for (int seed = 0; seed < (count != nullptr ? std::stoi(count) : 100); ++seed) {
    std::mt19937 random(seed);
    Module module = RandomLayers(random);
    ASSERT_OK(RemoveDeadCode(module));
    SCOPED_TRACE(ToString(module));
    std::vector<Shape> shapes;
    for (const Instruction* parameter : module.entry().Parameters())
      shapes.push_back(parameter->shape);
    const Leaves arguments = RandomArrays(shapes);
    ASSERT_OK_AND_ASSIGN(const Leaves expected, Evaluate(module.entry(), arguments));
    Tuner cautious;
    TrustingTuner trusting;
    ASSERT_OK_AND_ASSIGN(
        program_, Compile(module, {device_->description()}, seed % 3 == 0 ? cautious : trusting));
    ASSERT_OK_AND_ASSIGN(Executable executable, Executable::Load(*device_, program_));
    ASSERT_OK_AND_ASSIGN(const Leaves actual, executable.Run(arguments));
    for (size_t i = 0; i < expected.size(); ++i) {
      const double size = Distance(Literal(expected[i].shape()), expected[i]);
      if (!std::isfinite(size)) continue;  // Many products in a row overflow.
      ASSERT_LE(Distance(actual[i], expected[i]), 0.05 * size) << DescribeThunks(program_);
    }
  }
}

}  // namespace
}  // namespace fusor
