#pragma once

#include <memory>

#include "runtime/libraries/library.h"

namespace fusor {

// While one of these lives, cuBLASLt's products and cuDNN's convolutions are computed on the host,
// from the same configs. Each has two kernels, and a third for a wide search. Attention has one,
// and all other calls have none.
struct StandInLibraries {
  StandInLibraries();
  ~StandInLibraries();
  StandInLibraries(const StandInLibraries&) = delete;
  StandInLibraries& operator=(const StandInLibraries&) = delete;

  // A host device that has them.
  static std::unique_ptr<Device> OpenDevice();

  bool has_kernels = true;
  // Of the first kernel only.
  bool relu_loses_nan = false;
  // The milliseconds to add to a call.
  std::function<int(bool has_epilogue, int rank)> delay = [](bool, int) { return 0; };

 private:
  std::map<std::string, LibraryLoader> real_;
};

}  // namespace fusor
