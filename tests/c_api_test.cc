// The C API's errors, and its use from many threads. `--config=tsan` checks those for races.

#include <array>
#include <future>
#include <numeric>

#include "fusor/fusor.hpp"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

std::string MessageOf(fusor_error* error) {
  std::string message = fusor_error_message(error);
  fusor_error_free(error);
  return message;
}

std::string Options() {
  return std::string(R"({"cache_dir": ")") + testing::TempDir() + R"(/cache"})";
}

// Sorts each row of f32[4,512], and adds 1 to it. It has several kernels, and scratch.
std::string SortedPlusOne() {
  fusor::Builder b;
  const fusor::Shape shape = {FUSOR_F32, {4, 512}};
  const float one = 1;
  const auto sorted = b.Hlo("sort", {b.Parameter(shape)}, "dimensions={1}, to_apply=lt");
  const auto ones = b.Hlo("broadcast", {b.Constant({FUSOR_F32, {}}, &one)}, "", shape);
  return b.Build(b.Hlo("add", {sorted[0], ones[0]}));
}

TEST(CApiTest, WhatIsMissingIsAnErrorAndLeavesOutputsAlone) {
  const fusor::Device device;
  fusor_executable* untouched = nullptr;
  EXPECT_EQ(fusor_api_version(), FUSOR_API_VERSION);
  EXPECT_THAT(MessageOf(fusor_device_get(nullptr, nullptr)), HasSubstr("`name` is null"));
  EXPECT_THAT(MessageOf(fusor_compile(nullptr, "x", 1, nullptr, &untouched)), HasSubstr("null"));
  EXPECT_THAT(MessageOf(fusor_compile(device.get(), "x", 1, "[", &untouched)),
              HasSubstr("options: expected a JSON object"));
  EXPECT_THAT(MessageOf(fusor_compile(device.get(), "x", 1, R"({"tune": 1})", &untouched)),
              HasSubstr("there is no 'tune'"));
  EXPECT_THAT(MessageOf(fusor_execute(nullptr, nullptr, nullptr, nullptr, nullptr)),
              HasSubstr("null"));
  EXPECT_EQ(untouched, nullptr);
  fusor_executable_free(nullptr);

  const fusor::Executable executable(device, SortedPlusOne(), Options());
  const auto memory = device.Allocate(1 << 15);
  auto* array = static_cast<char*>(memory.get());
  const auto refuses = [&](void* argument, void* scratch, const char* why) {
    EXPECT_THAT([&] { executable.Enqueue({argument}, {array + (1 << 14)}, nullptr, scratch); },
                testing::ThrowsMessage<fusor::Error>(HasSubstr(why)));
  };
  refuses(nullptr, nullptr, "argument 0 is null");
  refuses(array + 4, nullptr, "argument 0 is not aligned");
  refuses(array, array + 4, "the scratch is not aligned");
}

TEST(CApiTest, AModuleCallsBackByName) {
  const fusor::Device device("host");
  const fusor::Executable executable(device, R"(HloModule m
      ENTRY e {
        x = s32[2] parameter(0)
        ROOT y = s32[] custom-call(x), custom_call_target="fusor.callback",
            backend_config={"name": "count"}
      })",
                                     Options());
  alignas(16) std::array<int32_t, 2> x = {3, 4};
  alignas(16) int32_t y = 0;
  const auto run = [&] { executable.Enqueue({x.data()}, {&y}); };
  const fusor_callback count = [](void* total, const fusor_tensor* arguments, size_t,
                                  const fusor_tensor* results, size_t) -> const char* {
    int32_t& sum = *static_cast<int32_t*>(total);
    *static_cast<int32_t*>(results[0].data) = sum += static_cast<int32_t*>(arguments[0].data)[1];
    return sum > 8 ? "too many" : nullptr;
  };
  int32_t total = 0;
  ASSERT_EQ(fusor_callback_set("count", count, &total), nullptr);
  run();
  run();
  EXPECT_EQ(y, 8);
  EXPECT_THAT(run, testing::ThrowsMessage<fusor::Error>(HasSubstr("too many")));
  ASSERT_EQ(fusor_callback_set("count", nullptr, nullptr), nullptr);
  EXPECT_THAT(run, testing::ThrowsMessage<fusor::Error>(HasSubstr("no callback is named 'count'")));
}

TEST(CApiTest, ABuilderGoesOnAfterAMistake) {
  fusor::Builder b;
  const auto x = b.Parameter({FUSOR_S32, {3}});
  const auto fails = [](auto step, const char* why) {
    EXPECT_THAT(step, testing::ThrowsMessage<fusor::Error>(HasSubstr(why)));
  };
  fails([&] { b.Parameter({FUSOR_F32, {-1}}); }, "negative dimension");
  fails([&] { b.Hlo("negate", {7}); }, "this builder has no value 7");
  fails([&] { b.Hlo("sqrt", {x}); }, "not defined on s32");
  fails([&] { b.Hlo("convert", {x}); }, "needs the shape");
  fails([&] { b.Hlo("reshape", {x}); }, "needs the shape");
  fails([&] { b.Hlo("topk", {x}, "k=1, larges=false"); }, "no attribute larges");
  fails([&] { b.Hlo("while", {x}); }, "cannot make this");
  fails([&] { b.Hlo("sort", {x}, "dimensions={0}, to_apply=sqrt"); }, "a function is");
  fails([&] { b.Hlo("reverse", {x}, "dimensions={0} and more"); }, "column 16");
  fails([&] { b.Constant({FUSOR_F32, {1 << 22, 1 << 22}}, &x); },
        "70368744177664 more bytes are needed");
  const fusor::Executable executable(fusor::Device(), b.Build(b.Hlo("negate", {x})), Options());
  EXPECT_EQ(executable.signature().argument_count, 1);
  EXPECT_THAT(fusor::Shape::Of(executable.signature().results[0]).dims, ElementsAre(3));
}

TEST(CApiTest, AnyByteButZeroIsTrueAndAResultMayOverwriteItsDonor) {
  fusor::Builder b;
  const fusor::Shape shape = {FUSOR_S32, {4}};
  const std::array<uint8_t, 4> keeps = {0, 1, 255, 2};
  const auto x = b.Parameter(shape);
  const auto chosen =
      b.Hlo("select", {b.Constant({FUSOR_PRED, {4}}, keeps.data()), x, b.Hlo("negate", {x})[0]});
  const fusor::Device device;
  const fusor::Executable executable(device, b.Build(chosen, {0}), Options());
  EXPECT_EQ(executable.signature().donors[0], 0);

  std::array<int32_t, 4> values = {1, 2, 3, 4};
  const auto memory = device.Allocate(shape.bytes());
  device.Copy(memory.get(), values.data(), shape.bytes());
  executable.Enqueue({memory.get()}, {memory.get()});
  device.Copy(values.data(), memory.get(), shape.bytes());
  device.Synchronize();
  EXPECT_THAT(values, ElementsAre(-1, 2, 3, 4));
}

TEST(CApiTest, AnOpStreamQuantizesFollowsAndKeepsItsFirstFailure) {
  const fusor::Device device;
  const auto memory = device.Allocate(16);
  const fusor::Tensor x = {memory.get(), {FUSOR_F32, {2}}};
  const std::array<uint8_t, 2> narrow = {0, 255};
  const fusor_quantization range = {FUSOR_U8, -1, 3};
  std::array<float, 2> wide = {};
  fusor::OpStream first(device, Options());
  fusor::OpStream second(device, Options());
  first.ThenCopyToDevice(narrow.data(), x, &range);
  second.ThenWaitFor(first).ThenCopyToHost(x, wide.data()).Wait();
  EXPECT_THAT(wide, ElementsAre(-1, testing::FloatEq(3)));  // A GPU divides within 2 ulp.

  EXPECT_FALSE(first.Then("pool", {x}, {x}, "{").Then("nothing", {x}, {x}).ok());
  EXPECT_THAT([&] { first.Wait(); },
              testing::ThrowsMessage<fusor::Error>(HasSubstr("pool: expected a JSON")));
}

TEST(CApiTest, ThreadsCompileRunAndSerializeAtOnce) {
  const fusor::Executable shared(fusor::Device(), SortedPlusOne(), Options());
  ASSERT_GT(shared.signature().scratch_bytes, 0);
  const auto work = [&](int thread) {
    const fusor::Device device;
    const fusor::Executable compiled(device, SortedPlusOne(),
                                     thread % 2 == 0 ? Options() : R"({"cache_dir": ""})");
    const fusor::Executable loaded(device, shared.Serialize());
    std::vector<float> x(4 * 512);
    std::iota(x.rbegin(), x.rend(), static_cast<float>(thread));
    const size_t bytes = x.size() * sizeof(float);
    const auto memory = std::array{device.Allocate(bytes), device.Allocate(bytes)};
    device.Copy(memory[0].get(), x.data(), bytes);
    std::vector<float> firsts;
    for (int i = 0; i < 12; ++i) {
      std::array{&shared, &compiled, &shared, &loaded}[i % 4]->Enqueue({memory[0].get()},
                                                                       {memory[1].get()});
      device.Copy(&firsts.emplace_back(), memory[1].get(), sizeof(float));
      device.Synchronize();
    }
    return firsts;
  };
  std::vector<std::future<std::vector<float>>> threads(6);
  for (int i = 0; i < std::ssize(threads); ++i)
    threads[i] = std::async(std::launch::async, work, i);
  for (int i = 0; i < std::ssize(threads); ++i)
    EXPECT_THAT(threads[i].get(), Each(3 * 512 + i + 1));
}

}  // namespace
