// Measures the host time of a cached call on the stream interface, launch included.

#include <chrono>
#include <iostream>

#include "absl/strings/str_format.h"
#include "bindings/op_stream.h"
#include "runtime/cuda/cuda_device.h"
#include "support/status.h"

namespace fusor {
namespace {

// The median over batches that are too short to fill the device's queue.
absl::Status Report(std::string_view name, OpStream& stream, absl::FunctionRef<void()> call) {
  constexpr int kCalls = 200;
  std::vector<double> times(51);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) call();
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
               .count() /
           kCalls;
    RETURN_IF_ERROR(stream.Wait());
  }
  std::ranges::sort(times);
  std::cout << absl::StrFormat("| `%s` | %.1f |\n", name, times[times.size() / 2]);
  return absl::OkStatus();
}

absl::Status Measure() {
  ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, OpenCudaDevice());
  const Shape image(Type::kF16, {8, 16, 16, 64});
  const Shape vector(Type::kF32, {64});
  const std::vector<Shape> shapes = {
      image,  image, {Type::kF16, {8, 8, 8, 64}}, {Type::kF16, {64, 3, 3, 64}}, vector, vector,
      vector, vector};
  ASSIGN_OR_RETURN(const DeviceArrays arrays, DeviceArrays::Allocate(*device, shapes));
  std::vector<Tensor> t;
  for (const Shape& shape : shapes) t.push_back({arrays.addresses[t.size()], shape});

  OpStream s(*device);
  std::cout << "| op | host time |\n| --- | ---: |\n";
  RETURN_IF_ERROR(
      Report("activation", s, [&] { s.Then("activation", {t[0]}, {t[1]}, {{"mode", "relu"}}); }));
  RETURN_IF_ERROR(Report("pool", s, [&] {
    s.Then("pool", {t[0]}, {t[2]},
           {{"mode", "max"}, {"window", {3, 3}}, {"stride", 2}, {"padding", 1}});
  }));
  RETURN_IF_ERROR(Report("batch_norm_training", s, [&] {
    s.Then("batch_norm_training", {t[0], t[4], t[4]}, {t[1], t[5], t[6], t[7]},
           {{"epsilon", 1e-3}});
  }));
  return Report("convolution", s,
                [&] { s.Then("convolution", {t[0], t[3]}, {t[1]}, {{"padding", 1}}); });
}

}  // namespace
}  // namespace fusor

int main() {
  const absl::Status status = fusor::Measure();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
