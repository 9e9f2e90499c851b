#include <cstdlib>

#include "absl/strings/str_split.h"
#include "tests/ops/op_harness.h"
#include "tools/compare.h"

namespace fusor {
namespace {

using StreamTest = OpTest;

using testing::HasSubstr;

Literal Floats(const std::vector<double>& values) {
  return Literal::OfNumbers({Type::kF32, {std::ssize(values)}}, values);
}

TEST_P(StreamTest, TheFirstFailureSticksAndLaterCallsAreSkipped) {
  const Tensor x = Upload(Floats({-1, 2}));
  const Tensor y = Upload(Floats({7, 7}));
  const Tensor z = Upload(Floats({7, 7}));
  std::unique_ptr<Event> event;
  stream_->Then("activation", {x}, {y}, {{"mode", "relu"}})
      .Then("activation", {x}, {z}, {{"mode", "swish"}})
      .Then("activation", {x}, {z}, {{"mode", "relu"}})
      .Then("no_such_op", {}, {})
      .ThenRecord(event);
  EXPECT_FALSE(stream_->ok());
  EXPECT_EQ(stream_->Wait().message(),
            "activation: mode must be one of sigmoid, tanh, relu, relu6, relu_x, band_pass; got "
            "\"swish\"");
  EXPECT_THAT(log_.str(), HasSubstr(R"({"mode": "relu"}): skipped)"));
  EXPECT_THAT(OpStream(*device_).ThenWaitFor(event).Wait(), FailsWith("never recorded"));

  stream_ = std::make_unique<OpStream>(*device_);
  EXPECT_TRUE(Download(y) == Floats({0, 2}));
  EXPECT_TRUE(Download(z) == Floats({7, 7}));
}

TEST_P(StreamTest, BadOutputsAreNamed) {
  const Tensor x = Upload(Floats({1, 2, 3, 4, 5}));
  const auto relu = [&](const std::vector<Tensor>& outputs) {
    return OpStream(*device_).Then("activation", {x}, outputs, {{"mode", "relu"}}).Wait();
  };
  EXPECT_THAT(relu({Allocate({Type::kF16, {5}})}),
              FailsWith("activation: output 0 must be f32[5]; got f16[5]"));
  EXPECT_THAT(relu({}), FailsWith("it gives (f32[5]); got 0 output(s)"));
  EXPECT_THAT(relu({x}), FailsWith("output 0 overlaps"));
  EXPECT_THAT(relu({{nullptr, x.shape}}), FailsWith("the address of f32[5] is null"));
  EXPECT_THAT(relu({{static_cast<char*>(Allocate({Type::kF32, {6}}).data) + 4, x.shape}}),
              FailsWith("not aligned to 16 bytes"));
}

TEST_P(StreamTest, ACallIsCompiledOnceForItsShapesAndOptions) {
  const Tensor x = Upload(Floats({5, 9}));
  const Tensor y = Allocate(x.shape);
  for (const double cap : {6, 7, 6, 7}) {
    stream_->Then("activation", {x}, {y}, {{"mode", "relu_x"}, {"value", cap}});
    EXPECT_TRUE(Download(y) == Floats({5, cap}));
  }
  EXPECT_THAT(std::vector<std::string>(absl::StrSplit(log_.str(), "thunk(s)")), testing::SizeIs(3));
  EXPECT_THAT(log_.str(), HasSubstr("activation(f32[2] at 0x"));
}

TEST_P(StreamTest, AnEventOrdersTwoStreams) {
  // On a GPU the first stream has milliseconds of work left when the second starts.
  const int64_t count = GetParam() == "host" ? 64 : 1 << 25;
  const Literal ones = Floats(std::vector<double>(count, 1));
  const Tensor one = Upload(ones);
  Tensor total = Upload(ones);
  Tensor next = Allocate(one.shape);
  OpStream other(*device_);
  for (int i = 1; i < 50; ++i, std::swap(total, next))
    stream_->Then("elementwise", {total, one}, {next}, {{"operation", "add"}});
  std::unique_ptr<Event> added;
  stream_->ThenRecord(added);
  float first = 0;
  EXPECT_OK(other.ThenWaitFor(added).ThenCopyToHost({total.data, {Type::kF32, {}}}, &first).Wait());
  EXPECT_EQ(first, 50);
}

TEST_P(StreamTest, QuantizedCopiesFromPinnedMemory) {
  ASSERT_OK_AND_ASSIGN(const DeviceBuffer pinned, device_->AllocatePinned(4));
  std::ranges::copy(std::array<char, 4>{0, 51, 102, -1}, pinned.get());
  const Tensor x = Allocate({Type::kF32, {4}});
  std::array<uint16_t, 4> back = {};
  EXPECT_OK(stream_->ThenCopyToDevice(pinned.get(), {Type::kU8, -1, 4}, x)
                .ThenCopyToHost(x, {Type::kU16, 0, 3}, back.data())
                .Wait());
  EXPECT_OK(CompareArrays({Download(x)}, {Floats({-1, 0, 1, 4})}));
  EXPECT_THAT(back, testing::ElementsAre(0, 0, 21845, 65535));
  EXPECT_THAT(stream_->ThenCopyToHost(x, {Type::kS8, 0, 3}, back.data()).Wait(),
              FailsWith("type must be one of u8, u16, u32"));
}

TEST_P(StreamTest, AskingForAMissingCudnnIsAnError) {
  const Tensor x = Allocate({Type::kF32, {1, 4, 1}});
  setenv("FUSOR_CUDNN_LIBRARY", "libno_cudnn_here.so", /*overwrite=*/1);
  OpStream stream(*device_, {.dnn = DnnRoute::kCudnn});
  stream.Then("pool", {x}, {Allocate({Type::kF32, {1, 2, 1}})},
              {{"mode", "average"}, {"window", 2}});
  unsetenv("FUSOR_CUDNN_LIBRARY");
  EXPECT_THAT(stream.Wait(),
              FailsWith(GetParam() == "host" ? "pool: cuDNN needs a GPU" : "cannot load cuDNN 9"));
}

INSTANTIATE_FOR_ROUTES(StreamTest);

}  // namespace
}  // namespace fusor
