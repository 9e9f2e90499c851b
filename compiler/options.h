#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "runtime/device_description.h"

namespace fusor {

// Who computes the ops that cuDNN, cuFFT and cuSOLVER have. kAuto takes the faster route.
enum class DnnRoute : uint8_t { kAuto, kCudnn, kGenerated };

inline const std::map<std::string, DnnRoute>& DnnRoutes() {
  static const auto* const kRoutes = new std::map<std::string, DnnRoute>{
      {"auto", DnnRoute::kAuto}, {"cudnn", DnnRoute::kCudnn}, {"generated", DnnRoute::kGenerated}};
  return *kRoutes;
}

class Listener;

struct CompileOptions {
  DeviceDescription device;
  DnnRoute dnn = DnnRoute::kAuto;
  // If set, the module is written here after each pass.
  std::string dump_directory;
  // Lets large f32 dots and convolutions of default precision round their operands to TF32.
  bool allow_tf32 = true;
  // Lets a product take the ops after it. Most epilogues need a trial, so they go with tuning.
  bool fuses_epilogues = true;
  // Hears what the compiler is doing, from any of its threads.
  std::function<void(std::string_view)> progress = [](std::string_view) {};
  // If set, hears the reasons for decisions.
  Listener* listener = nullptr;
  // Asked often, from any of the compiler's threads. Once it is true, it must stay so.
  std::function<bool()> is_cancelled = [] { return false; };

  // Whether libraries may claim whole ops.
  bool allows_claims() const { return device.has_libraries && dnn != DnnRoute::kGenerated; }

  absl::Status CheckCancelled() const {
    return is_cancelled() ? absl::CancelledError("the compile was cancelled") : absl::OkStatus();
  }
};

}  // namespace fusor
