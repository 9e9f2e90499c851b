// A convolution, a ReLU and a max pool, enqueued one by one through the stream interface.
//
//   ./dev build //examples:stream_ops && bazel-bin/examples/stream_ops

#include <array>
#include <iostream>
#include <numeric>

#include "bindings/op_stream.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/host/host_device.h"
#include "support/status.h"

namespace {

absl::Status Run(fusor::Device& device) {
  std::vector<fusor::DeviceBuffer> memory;
  const auto allocate = [&](fusor::Dims dims) -> absl::StatusOr<fusor::Tensor> {
    const fusor::Shape shape(fusor::Type::kF32, std::move(dims));
    ASSIGN_OR_RETURN(memory.emplace_back(), device.Allocate(shape.bytes()));
    return fusor::Tensor{memory.back().get(), shape};
  };
  ASSIGN_OR_RETURN(const fusor::Tensor image, allocate({1, 4, 4, 1}));
  ASSIGN_OR_RETURN(const fusor::Tensor filter, allocate({1, 3, 3, 1}));
  ASSIGN_OR_RETURN(const fusor::Tensor edges, allocate({1, 4, 4, 1}));
  ASSIGN_OR_RETURN(const fusor::Tensor active, allocate({1, 4, 4, 1}));
  ASSIGN_OR_RETURN(const fusor::Tensor pooled, allocate({1, 2, 2, 1}));

  std::array<float, 16> pixels = {};
  std::iota(pixels.begin(), pixels.end(), 0);
  const std::array<float, 9> laplacian = {0, -1, 0, -1, 4, -1, 0, -1, 0};
  std::array<float, 4> result = {};

  fusor::OpStream stream(device);
  stream.ThenCopyToDevice(pixels.data(), image)
      .ThenCopyToDevice(laplacian.data(), filter)
      .Then("convolution", {image, filter}, {edges}, {{"padding", 1}})
      .Then("activation", {edges}, {active}, {{"mode", "relu"}})
      .Then("pool", {active}, {pooled}, {{"mode", "max"}, {"window", 2}})
      .ThenCopyToHost(pooled, result.data());
  RETURN_IF_ERROR(stream.Wait());

  std::cout << result[0] << " " << result[1] << "\n" << result[2] << " " << result[3] << "\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  absl::StatusOr<std::unique_ptr<fusor::Device>> gpu = fusor::OpenCudaDevice();
  const std::unique_ptr<fusor::Device> device =
      gpu.ok() ? *std::move(gpu) : fusor::OpenHostDevice();
  const absl::Status status = Run(*device);
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
