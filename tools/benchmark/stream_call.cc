// Measures the host time of a cached call on an op stream, launch included.

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "fusor/fusor.hpp"

namespace {

using Tensors = std::vector<fusor::Tensor>;

// The median over batches that are too short to fill the device's queue.
void Report(fusor::OpStream& stream, const std::string& op, const Tensors& inputs,
            const Tensors& outputs, const std::string& options) {
  constexpr int kCalls = 200;
  std::vector<double> times(51);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) stream.Then(op, inputs, outputs, options);
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    time = taken.count() / kCalls;
    stream.Wait();
  }
  std::ranges::sort(times);
  std::printf("| `%s` | %.1f |\n", op.c_str(), times[times.size() / 2]);
}

}  // namespace

int main() try {
  const fusor::Device device("cuda");
  std::vector<fusor::Device::Memory> memory;
  const auto allocate = [&](const fusor::Shape& shape) {
    return fusor::Tensor{memory.emplace_back(device.Allocate(shape.bytes())).get(), shape};
  };
  const auto vector = [&] { return allocate({FUSOR_F32, {64}}); };
  const fusor::Tensor x = allocate({FUSOR_F16, {8, 16, 16, 64}});
  const fusor::Tensor y = allocate(x.shape);

  fusor::OpStream stream(device);
  std::puts("| op | host time |\n| --- | ---: |");
  Report(stream, "activation", {x}, {y}, R"({"mode": "relu"})");
  Report(stream, "pool", {x}, {allocate({FUSOR_F16, {8, 8, 8, 64}})},
         R"({"mode": "max", "window": [3, 3], "stride": 2, "padding": 1})");
  Report(stream, "batch_norm_training", {x, vector(), vector()}, {y, vector(), vector(), vector()},
         R"({"epsilon": 1e-3})");
  Report(stream, "convolution", {x, allocate({FUSOR_F16, {64, 3, 3, 64}})}, {y},
         R"({"padding": 1})");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
