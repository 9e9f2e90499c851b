#pragma once

#include <memory>

#include "runtime/device.h"

namespace fusor {

// A device that runs the GPU's kernels on the CPU. Its streams do their work at once.
std::unique_ptr<Device> OpenHostDevice();

// The same, posing as another GPU, so that its plans can be tested without it.
std::unique_ptr<Device> OpenHostDevice(DeviceDescription description);

}  // namespace fusor
