#include "compiler/backends/generated/target/ptx_assembler.h"

#include <nvJitLink.h>

#include <array>

#include "absl/cleanup/cleanup.h"
#include "support/dynamic_library.h"
#include "support/status.h"

namespace fusor {
namespace {

#define FUSOR_JITLINK_FUNCTIONS(X) \
  X(nvJitLinkAddData)              \
  X(nvJitLinkComplete)             \
  X(nvJitLinkCreate)               \
  X(nvJitLinkDestroy)              \
  X(nvJitLinkGetErrorLog)          \
  X(nvJitLinkGetErrorLogSize)      \
  X(nvJitLinkGetLinkedCubin)       \
  X(nvJitLinkGetLinkedCubinSize)

struct JitLink {
  FUSOR_JITLINK_FUNCTIONS(FUSOR_DECLARE_FUNCTION)
};

absl::StatusOr<JitLink> LoadJitLink() {
  ASSIGN_OR_RETURN(const DynamicLibrary library,
                   DynamicLibrary::Open("CUDA 13's nvJitLink", "libnvJitLink.so.13"));
  JitLink api;
  FUSOR_JITLINK_FUNCTIONS(FUSOR_BIND_FUNCTION)
  return api;
}

}  // namespace

absl::StatusOr<std::string> AssemblePtx(const std::string& ptx, const std::string& arch) {
  static const absl::StatusOr<JitLink> kApi = LoadJitLink();
  ASSIGN_OR_RETURN(const JitLink api, kApi);
  const std::string arch_option = "-arch=" + arch;
  // Its own cache would load the driver and write to the user's home.
  std::array options = {arch_option.c_str(), "-no-cache"};
  nvJitLinkHandle link = nullptr;
  if (api.nvJitLinkCreate(&link, options.size(), options.data()) != NVJITLINK_SUCCESS) {
    return Unimplemented("this nvJitLink cannot assemble for ", arch);
  }
  const absl::Cleanup destroy = [&] { api.nvJitLinkDestroy(&link); };

  size_t size = 0;
  if (api.nvJitLinkAddData(link, NVJITLINK_INPUT_PTX, ptx.c_str(), ptx.size() + 1, "kernel") ==
          NVJITLINK_SUCCESS &&
      api.nvJitLinkComplete(link) == NVJITLINK_SUCCESS &&
      api.nvJitLinkGetLinkedCubinSize(link, &size) == NVJITLINK_SUCCESS) {
    std::string cubin(size, '\0');
    if (api.nvJitLinkGetLinkedCubin(link, cubin.data()) == NVJITLINK_SUCCESS) return cubin;
  }
  api.nvJitLinkGetErrorLogSize(link, &size);
  std::string log(size + 1, '\0');
  api.nvJitLinkGetErrorLog(link, log.data());
  return Internal("cannot assemble the PTX, which `fusor compile --emit=ptx` shows: ", log.c_str());
}

}  // namespace fusor
