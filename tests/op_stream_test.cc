// Op streams as users see them, on a GPU if there is one.

#include <array>

#include "fusor/fusor.hpp"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

constexpr const char* kOptions = R"({"cache_dir": ""})";

class OpStreamTest : public testing::Test {
 protected:
  fusor::Tensor Upload(const std::vector<float>& values) {
    const fusor::Shape shape = {FUSOR_F32, {std::ssize(values)}};
    fusor::Tensor tensor = {memory_.emplace_back(device_.Allocate(shape.bytes())).get(), shape};
    fusor::OpStream(device_).ThenCopyToDevice(values.data(), tensor).Wait();
    return tensor;
  }

  std::vector<float> Download(const fusor::Tensor& tensor) {
    std::vector<float> values(tensor.shape.dims[0]);
    fusor::OpStream(device_).ThenCopyToHost(tensor, values.data()).Wait();
    return values;
  }

  fusor::Device device_;
  std::vector<fusor::Device::Memory> memory_;
  fusor::OpStream stream_{device_, kOptions};
};

TEST_F(OpStreamTest, TheFirstFailureSticksAndLaterCallsAreSkipped) {
  const fusor::Tensor x = Upload({-1, 2});
  const fusor::Tensor y = Upload({7, 7});
  const fusor::Tensor z = Upload({7, 7});
  stream_.Then("activation", {x}, {y}, R"({"mode": "relu"})")
      .Then("activation", {x}, {z}, R"({"mode": "swish"})")
      .Then("activation", {x}, {z}, R"({"mode": "relu"})")
      .Then("no_such_op", {}, {});
  EXPECT_FALSE(stream_.ok());
  EXPECT_THAT([&] { stream_.Wait(); },
              ThrowsMessage<fusor::Error>(testing::StartsWith("activation: mode must be one of")));
  EXPECT_THAT([&] { fusor::OpStream(device_).ThenWaitFor(stream_).Wait(); },
              ThrowsMessage<fusor::Error>(HasSubstr("the leader: activation")));
  EXPECT_THAT(Download(y), ElementsAre(0, 2));
  EXPECT_THAT(Download(z), ElementsAre(7, 7));
}

TEST_F(OpStreamTest, OneStreamWaitsForAnother) {
  // On a GPU the first stream has milliseconds of work left when the second starts.
  const std::vector<float> ones(fusor_device_ordinal(device_.get()) < 0 ? 64 : 1 << 25, 1);
  const fusor::Tensor one = Upload(ones);
  fusor::Tensor total = Upload(ones);
  fusor::Tensor next = Upload(ones);
  for (int i = 1; i < 50; ++i, std::swap(total, next))
    stream_.Then("elementwise", {total, one}, {next}, R"({"operation": "add"})");
  float first = 0;
  fusor::OpStream(device_)
      .ThenWaitFor(stream_)
      .ThenCopyToHost({total.data, {FUSOR_F32, {}}}, &first)
      .Wait();
  EXPECT_EQ(first, 50);
}

TEST_F(OpStreamTest, CopiesCanBeQuantized) {
  const std::array<uint8_t, 4> bytes = {0, 51, 102, 255};
  const fusor::Tensor x = Upload({0, 0, 0, 0});
  std::array<uint16_t, 4> back = {};
  const std::array<fusor_quantization, 3> as = {
      {{FUSOR_U8, -1, 4}, {FUSOR_U16, 0, 3}, {FUSOR_S8, 0, 3}}};
  stream_.ThenCopyToDevice(bytes.data(), x, as.data())
      .ThenCopyToHost(x, back.data(), &as[1])
      .Wait();
  EXPECT_THAT(Download(x), Pointwise(FloatNear(1e-6), {-1, 0, 1, 4}));
  EXPECT_THAT(back, ElementsAre(0, 0, 21845, 65535));
  EXPECT_THAT([&] { stream_.ThenCopyToHost(x, back.data(), &as[2]).Wait(); },
              ThrowsMessage<fusor::Error>(HasSubstr("type must be one of u8, u16, u32")));
}

}  // namespace
