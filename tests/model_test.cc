// What only modules of many kernels meet: bundles, streams, donation, replay and tuning.

#include <cmath>

#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "compiler/tuning/autotuner.h"
#include "ir/builder.h"
#include "ir/text/printer.h"
#include "runtime/executable.h"
#include "runtime/random_arrays.h"
#include "tests/harness.h"
#include "tests/stand_in_libraries.h"
#include "tools/compare.h"

namespace fusor {
namespace {

using testing::HasSubstr;
using testing::Not;
using ModelTest = DeviceTest;

std::string Donating(std::string_view aliases, const std::string& hlo) {
  return absl::StrReplaceAll(
      hlo,
      {{"HloModule test", absl::StrCat("HloModule test, input_output_alias={", aliases, "}")}});
}

std::string TextOf(absl::FunctionRef<Arrays(Builder&)> results,
                   std::vector<Donation> donations = {}) {
  Module module("test");
  Computation& entry = module.AppendComputation("main");
  Builder b(module, entry);
  entry.set_root(b.Tuple(results(b)));
  EXPECT_OK(b.status());
  module.set_donations(std::move(donations));
  return ToString(module);
}

// Chains of reductions that no kernel can merge, and that share nothing.
Arrays Branches(Builder& b) {
  Arrays results;
  for (int64_t i = 0; i < 4; ++i) {
    Instruction* x = b.Parameter(i, {Type::kF32, {8 + i, 24}});
    for (int64_t step = 0; step < 4; ++step) {
      Instruction* peak = b.Reduce(Opcode::kMaximum, x, {step % 2});
      x = b.Sub(b.Reverse(x, {0, 1}), b.Broadcast(peak, x->dims(), {1 - step % 2}));
    }
    results.push_back(x);
  }
  return results;
}

TEST_P(ModelTest, UpdatesOfManyParametersShareOneLaunchAndWorkInPlace) {
  constexpr int64_t kParameters = 12;
  std::vector<Donation> donations;
  for (int64_t i = 0; i < kParameters; ++i) donations.push_back({2 * i, i});
  ASSERT_OK(Check(TextOf(
      [&](Builder& b) {
        Arrays updated;
        for (int64_t i = 0; i < kParameters; ++i) {
          Instruction* weights = b.Parameter(2 * i, {Type::kF32, {3 + i, 1 + 37 * i}});
          Instruction* gradient = b.Parameter(2 * i + 1, {Type::kBF16, {1 + 37 * i, 3 + i}});
          updated.push_back(
              b.Sub(weights, b.Scale(b.Convert(b.Transpose(gradient, {1, 0}), Type::kF32), 0.5)));
        }
        return updated;
      },
      donations)));
  EXPECT_THAT(DescribeThunks(program_), HasSubstr("1 thunk(s), 0 arena bytes"));
  EXPECT_THAT(DescribeThunks(program_), HasSubstr("bundle of 12 loops"));
}

TEST_P(ModelTest, LaterStepsReadALayersInputFromTheLastConcatenation) {
  constexpr int64_t kRows = 4096;
  constexpr int64_t kLayers = 5;
  ASSERT_OK(Check(TextOf([&](Builder& b) {
    const auto stored = [&](Instruction* x) { return b.Unary(Opcode::kOptimizationBarrier, x); };
    const auto peaks = [&](Instruction* x) { return stored(b.Reduce(Opcode::kMaximum, x, {1})); };
    Arrays inputs = {stored(b.Unary(Opcode::kTanh, b.Parameter(0, {Type::kF32, {kRows, 64}})))};
    for (int layer = 0; layer < kLayers; ++layer) {
      Instruction* grown = b.Broadcast(peaks(inputs.back()), {kRows, 8}, {0});
      grown = b.Scale(b.Add(grown, b.Iota(grown->shape, 1)), 0.1);
      inputs.push_back(stored(b.Concatenate(
          layer % 2 == 0 ? Arrays{inputs.back(), grown} : Arrays{grown, inputs.back()}, 1)));
    }
    Instruction* back = peaks(inputs.back());
    for (Instruction* x : inputs | std::views::reverse)
      back =
          peaks(b.Add(b.Mul(x, b.Broadcast(back, x->dims(), {0})), b.Mul(x, b.Iota(x->shape, 1))));
    return Arrays{back};
  })));
  EXPECT_LT(program_.arena_bytes(), 3 * kRows * (64 + 8 * kLayers) * 4) << DescribeThunks(program_);
}

TEST_P(ModelTest, DonatedArgumentsMaySwapPlaces) {
  ExpectResults(Donating("{0}: (0, {}, may-alias), {1}: (1, {}, may-alias)", ModuleWith(R"(
      a = T[2] parameter(0)
      b = T[2] parameter(1)
      ROOT swapped = (T[2], T[2]) tuple(b, a))")),
                {{1, 2}, {3, 4}}, {{3, 4}, {1, 2}});
}

TEST_P(ModelTest, ADonatedArgumentSurvivesUntilItsLastRead) {
  ASSERT_OK(Check(Donating("{}: (0, {}, may-alias)", ModuleWith(R"(
      x = T[300,300] parameter(0)
      ROOT y = T[300,300] transpose(x), dimensions={1,0})"))));
  EXPECT_THAT(DescribeThunks(program_), HasSubstr("2 thunk(s)"));
}

TEST_P(ModelTest, ADonatedArrayIsUpdatedWithoutScratch) {
  ExpectResults(Donating("{}: (0, {}, may-alias)", ModuleWith(R"(
      x = T[4] parameter(0)
      part = T[2] parameter(1)
      start = s32[] parameter(2)
      ROOT y = T[4] dynamic-update-slice(x, part, start))")),
                {{1, 2, 3, 4}, {8, 9}, {1}}, {{1, 8, 9, 4}});
  EXPECT_EQ(program_.arena_bytes(), 0) << DescribeThunks(program_);
}

TEST_P(ModelTest, RunningStatisticsAreUpdatedInPlaceByTheirReduction) {
  for (const char* kept : {"0", "1"}) {
    CheckEveryKindOfPlan(Donating("{1}: (1, {}, may-alias)",
                                  ModuleWith(absl::Substitute(R"(
        x = T[200,200] parameter(0)
        running = T[200] parameter(1)
        zero = T[] constant(0)
        sum = T[200] reduce(x, zero), dimensions={$0}, to_apply=add
        sums = T[200,200] broadcast(sum), dimensions={$1}
        y = T[200,200] subtract(x, sums)
        updated = T[200] add(running, sum)
        change = T[200] subtract(running, sum)
        ROOT all = (T[200,200], T[200], T[200]) tuple(y, updated, change))",
                                                              *kept == '0' ? 1 : 0, kept))));
    EXPECT_THAT(DescribeThunks(program_), HasSubstr("1 thunk(s)"));
  }
}

TEST_P(ModelTest, AStatisticThatOtherThreadsReadIsNotOverwritten) {
  ASSERT_OK(Check(Donating("{1}: (1, {}, may-alias)", ModuleWith(R"(
      x = T[200,200] parameter(0)
      running = T[200] parameter(1)
      zero = T[] constant(0)
      sum = T[200] reduce(x, zero), dimensions={0}, to_apply=add
      updated = T[200] add(running, sum)
      each = T[200,200] broadcast(updated), dimensions={1}
      y = T[200,200] subtract(x, each)
      ROOT both = (T[200,200], T[200]) tuple(y, updated))"))));
  EXPECT_THAT(DescribeThunks(program_), HasSubstr("copy"));
}

TEST_P(ModelTest, IndependentBranchesRunOnSeveralStreams) {
  ASSERT_OK(Check(TextOf(Branches)));
  EXPECT_GT(StreamsOf(program_).size(), 1) << DescribeThunks(program_);
}

TEST_P(ModelTest, ReplayFollowsTheCallersBuffers) {
  const std::string hlo = TextOf(Branches);
  ASSERT_OK(Check(hlo));
  ASSERT_OK_AND_ASSIGN(const Module module, ParseModule(hlo));
  ASSERT_OK_AND_ASSIGN(Executable executable, Executable::Load(*device_, program_));
  const std::vector<Shape>& shapes = executable.argument_shapes();
  std::array<DeviceArrays, 4> sets;
  for (DeviceArrays& set : sets) {
    ASSERT_OK_AND_ASSIGN(set, DeviceArrays::Allocate(*device_, shapes));
  }
  ASSERT_OK_AND_ASSIGN(const std::unique_ptr<Stream> stream, device_->CreateStream());
  // More pairs than there are recordings, so that those are patched.
  for (size_t run = 0; run < 36; ++run) {
    const DeviceArrays& from = sets[run % 4];
    const DeviceArrays& to = sets[(run + 1 + run / 4 % 3) % 4];
    const Leaves arguments = RandomArrays(shapes, run);
    for (size_t i = 0; i < shapes.size(); ++i)
      ASSERT_OK(stream->Copy(from.addresses[i], arguments[i].bytes().data(), shapes[i].bytes()));
    ASSERT_OK(executable.Enqueue(*stream, from.addresses, to.addresses));
    Leaves results(shapes.begin(), shapes.end());
    for (size_t i = 0; i < shapes.size(); ++i)
      ASSERT_OK(stream->Copy(results[i].data(), to.addresses[i], shapes[i].bytes()));
    ASSERT_OK(stream->Synchronize());
    ASSERT_OK_AND_ASSIGN(const Leaves expected, Evaluate(module.entry(), arguments));
    ASSERT_OK(CompareArrays(results, expected)) << "run " << run;
  }
  EXPECT_TRUE(executable.is_worth_recording());
}

TEST_P(ModelTest, ARecordingZeroesItsBytesInOrderAndWherePatched) {
  constexpr int64_t kBytes = 4096;
  const std::vector<char> ones(kBytes, 1);
  ASSERT_OK_AND_ASSIGN(const DeviceBuffer source, device_->Allocate(kBytes));
  ASSERT_OK_AND_ASSIGN(const DeviceBuffer middle, device_->Allocate(kBytes));
  ASSERT_OK_AND_ASSIGN(const DeviceBuffer target, device_->Allocate(kBytes));
  ASSERT_OK_AND_ASSIGN(const std::unique_ptr<Stream> stream, device_->CreateStream());
  ASSERT_OK(stream->Copy(source.get(), ones.data(), kBytes));
  for (const int64_t bytes : {3, 4, 1028}) {
    int64_t start = 0;
    const auto work = [&](Stream& recorder) {
      RETURN_IF_ERROR(recorder.Copy(middle.get(), source.get(), kBytes));
      RETURN_IF_ERROR(recorder.Zero(middle.get() + start, bytes));
      RETURN_IF_ERROR(recorder.Zero(middle.get() + kBytes - 8, 8));
      RETURN_IF_ERROR(recorder.Copy(target.get(), middle.get(), kBytes));
      return recorder.EndPiece(0);
    };
    ASSERT_OK_AND_ASSIGN(const std::unique_ptr<Recording> recording, stream->Capture(work));
    ASSERT_NE(recording, nullptr);
    for (; start <= 512; start += 512) {
      ASSERT_OK_AND_ASSIGN(const bool is_current, start == 0 ? true : recording->Patch(work));
      // The host's recordings take no patches.
      ASSERT_EQ(is_current, start == 0 || stream->native_handle() != nullptr);
      if (!is_current) break;
      ASSERT_OK(recording->Replay(*stream));
      std::vector<char> actual(kBytes);
      ASSERT_OK(stream->Copy(actual.data(), target.get(), kBytes));
      ASSERT_OK(stream->Synchronize());
      std::vector<char> expected = ones;
      std::fill_n(expected.begin() + start, bytes, 0);
      std::fill_n(expected.end() - 8, 8, 0);
      EXPECT_EQ(actual, expected) << bytes << " bytes from " << start;
    }
  }
}

// A stem and a residual block in NCHW, and two weight gradients.
constexpr std::string_view kNetwork = R"(
    x = T[2,3,32,32] parameter(0)
    w0 = T[32,3,5,5] parameter(1)
    w1 = T[32,32,3,3] parameter(2)
    w2 = T[32,32,1,1] parameter(3)
    bias = T[32] parameter(4)
    zero = T[] constant(0)
    zeros = T[2,32,16,16] broadcast(zero), dimensions={}
    biases = T[2,32,16,16] broadcast(bias), dimensions={1}
    c0 = T[2,32,16,16] convolution(x, w0), window={size=5x5 stride=2x2 pad=2_2x2_2}, dim_labels=bf01_oi01->bf01
    b0 = T[2,32,16,16] add(c0, biases)
    r0 = T[2,32,16,16] maximum(b0, zeros)
    c1 = T[2,32,16,16] convolution(r0, w1), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01
    s1 = T[2,32,16,16] multiply(c1, biases)
    b1 = T[2,32,16,16] subtract(s1, biases)
    r1 = T[2,32,16,16] maximum(b1, zeros)
    c2 = T[2,32,16,16] convolution(r1, w2), window={size=1x1}, dim_labels=bf01_oi01->bf01
    b2 = T[2,32,16,16] add(c2, biases)
    sum = T[2,32,16,16] add(b2, r0)
    y = T[2,32,16,16] maximum(sum, zeros)
    dw2 = T[32,32,1,1] convolution(r1, y), window={size=16x16}, dim_labels=fb01_io01->fb01
    dw0 = T[32,3,5,5] convolution(x, y), window={size=16x16 pad=2_1x2_1 rhs_dilate=2x2}, dim_labels=fb01_io01->fb01
    ROOT all = (T[2,32,16,16], T[32,32,1,1], T[32,3,5,5]) tuple(y, dw2, dw0))";

// Takes every epilogue that a library can run.
class EagerTuner : public Autotuner {
 public:
  using Autotuner::Autotuner;

  void Narrow(absl::Span<Choice> choices) override {
    for (Choice& choice : choices) choice.fallbacks.clear();
    Autotuner::Narrow(choices);
  }

  absl::StatusOr<Contender> Choose(std::vector<Contender> contenders) override {
    for (Contender& contender : contenders) {
      if (contender.search != LibrarySearch::kNoLibrary && contender.program.thunks_size() > 1)
        contender.time_weight = 1e6;
    }
    return Autotuner::Choose(std::move(contenders));
  }
};

// An epilogue skips roundings, so in bf16 it need not match the formula as written. It must be
// about as close to the f32 result.
absl::Status ExpectAsAccurate(const Leaves& actual, const Leaves& written,
                              const Leaves& arguments) {
  Leaves widened;
  for (const Literal& argument : arguments) {
    Literal& wide = widened.emplace_back(argument.shape().WithType(Type::kF32));
    for (int64_t i = 0; i < wide.shape().count(); ++i) wide.Set(i, argument.Get(i));
  }
  ASSIGN_OR_RETURN(const Module module, ParseModule(ModuleWith(kNetwork, "f32")));
  ASSIGN_OR_RETURN(const Leaves exact, Evaluate(module.entry(), widened));
  for (size_t i = 0; i < exact.size(); ++i) {
    const double ratio = Distance(actual[i], exact[i]) / Distance(written[i], exact[i]);
    if (!(ratio <= 1.5)) return Internal("out", i, " has ", ratio, " times the error");
  }
  return absl::OkStatus();
}

// On the host, with stand-ins for the libraries.
class NetworkTest : public DeviceTest {
 protected:
  void SetUp() override {
    if (GetParam() != "host") return DeviceTest::SetUp();
    stand_ins_.emplace();
    device_ = StandInLibraries::OpenDevice();
  }

 private:
  std::optional<StandInLibraries> stand_ins_;
};

TEST_P(NetworkTest, ATunedNetworkIsRightAndKeepsNan) {
  for (const std::string_view type : {"f32", "bf16"}) {
    ASSERT_OK_AND_ASSIGN(const Module original, ParseModule(ModuleWith(kNetwork, type)));
    ASSERT_OK_AND_ASSIGN(Module module, ParseModule(ModuleWith(kNetwork, type)));
    EagerTuner tuner(*device_, GetParam() == "host" ? 2 : 4, nullptr);
    ASSERT_OK_AND_ASSIGN(
        program_, Compile(module, {.device = device_->description(), .allow_tf32 = false}, tuner));
    SCOPED_TRACE(DescribeThunks(program_));
    EXPECT_THAT(DescribeThunks(program_), HasSubstr(" + bias"));
    ASSERT_OK_AND_ASSIGN(Executable executable, Executable::Load(*device_, program_));
    Leaves arguments = RandomArrays(executable.argument_shapes());
    ASSERT_OK_AND_ASSIGN(const Leaves written, Evaluate(original.entry(), arguments));
    ASSERT_OK_AND_ASSIGN(const Leaves actual, executable.Run(arguments));
    EXPECT_OK(type == "f32" ? CompareArrays(actual, written)
                            : ExpectAsAccurate(actual, written, arguments));

    arguments[0].Set(0, Scalar::Real(NAN));
    ASSERT_OK_AND_ASSIGN(const Leaves spoiled, executable.Run(arguments));
    EXPECT_TRUE(std::isnan(spoiled[0].GetNumber(0)));
    EXPECT_FALSE(std::isnan(spoiled[0].GetNumber(255)));
  }
}

TEST_P(NetworkTest, AnEpilogueKeepsInfinities) {
  const std::string hlo = ModuleWith(R"(
      x = T[128,128] parameter(0)
      scale = T[128] parameter(1)
      bias = T[128] parameter(2)
      scales = T[128,128] broadcast(scale), dimensions={1}
      biases = T[128,128] broadcast(bias), dimensions={1}
      product = T[128,128] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}
      scaled = T[128,128] multiply(product, scales)
      ROOT y = T[128,128] add(scaled, biases))");
  ASSERT_OK_AND_ASSIGN(Module module, ParseModule(hlo));
  EagerTuner tuner(*device_, 2, nullptr);
  ASSERT_OK_AND_ASSIGN(program_, Compile(module, {device_->description()}, tuner));
  ASSERT_OK_AND_ASSIGN(Executable executable, Executable::Load(*device_, program_));
  Leaves arguments = RandomArrays(executable.argument_shapes());
  arguments[1].Set(0, Scalar::Real(INFINITY));
  ASSERT_OK_AND_ASSIGN(const Leaves results, executable.Run(arguments));
  EXPECT_EQ(results[0].GetNumber(0), INFINITY);
}

TEST_P(ModelTest, ACandidateThatCannotRunLosesTheRace) {
  ASSERT_OK(Check(ModuleWith("x = T[64] parameter(0)\nROOT y = T[64] negate(x)")));
  proto::Executable broken = program_;
  broken.mutable_kernels(0)->set_name("absent");
  Autotuner tuner(*device_, 2, nullptr);
  ASSERT_OK_AND_ASSIGN(const Contender winner,
                       tuner.Choose({{"broken", broken}, {"sound", program_}}));
  EXPECT_EQ(winner.description, "sound");
  EXPECT_THAT(tuner.Choose({{"broken", broken}, {"too", broken}}), FailsWith("absent"));
}

TEST_P(NetworkTest, AnUntunedNetworkIsRight) {
  EXPECT_OK(Check(ModuleWith(kNetwork, "bf16"))) << DescribeThunks(program_);
  EXPECT_THAT(DescribeThunks(program_), Not(HasSubstr(" + relu")));
}

INSTANTIATE_FOR_DEVICES(ModelTest);
INSTANTIATE_FOR_DEVICES(NetworkTest);

}  // namespace
}  // namespace fusor
