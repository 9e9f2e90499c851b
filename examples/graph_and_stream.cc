// A pool and a ReLU from C++: as one fused graph, and then op by op on a stream.

#include <fusor/fusor.hpp>
#include <iostream>
#include <numeric>

int main() try {
  const fusor::Device device;
  const fusor::Shape image = {FUSOR_F32, {1, 4, 4, 1}};
  const fusor::Shape pooled = {FUSOR_F32, {1, 2, 2, 1}};
  const std::string pool = R"({"mode": "max", "window": 2})";
  const std::string relu = R"({"mode": "relu"})";

  std::vector<float> pixels(16);
  std::iota(pixels.begin(), pixels.end(), -6.0F);
  std::vector<float> result(4);
  const auto print = [&] {
    for (const float value : result) std::cout << value << " ";
    std::cout << "\n";
  };
  const auto memory = std::vector{device.Allocate(image.bytes()), device.Allocate(pooled.bytes()),
                                  device.Allocate(pooled.bytes())};
  const fusor::Tensor x = {memory[0].get(), image};
  const fusor::Tensor y = {memory[1].get(), pooled};
  const fusor::Tensor z = {memory[2].get(), pooled};

  fusor::Builder b;
  const auto graph = b.Op("activation", b.Op("pool", {b.Parameter(image)}, pool), relu);
  const fusor::Executable fused(device, b.Build(graph));
  device.Copy(x.data, pixels.data(), image.bytes());
  fused.Enqueue({x.data}, {y.data});
  device.Copy(result.data(), y.data, pooled.bytes());
  device.Synchronize();
  print();

  fusor::OpStream stream(device);
  stream.ThenCopyToDevice(pixels.data(), x)
      .Then("pool", {x}, {y}, pool)
      .Then("activation", {y}, {z}, relu)
      .ThenCopyToHost(z, result.data())
      .Wait();
  print();
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
