#include <iostream>

#include "compiler/optimize.h"
#include "compiler/thunk_printer.h"
#include "ir/module_file.h"
#include "ir/module_proto.h"
#include "ir/text/printer.h"
#include "support/file.h"
#include "support/status.h"
#include "tools/commands.h"

namespace fusor {
namespace {

absl::StatusOr<std::string> Emit(Module& module, const CompileOptions& options,
                                 const std::string& what) {
  if (what == "hlo") return ToString(module);
  if (what == "proto") return ToProto(module).SerializeAsString();
  if (what == "optimized") {
    RETURN_IF_ERROR(Optimize(module, options));
    return ToString(module);
  }
  if (what == "ptx" && options.device.is_host())
    return InvalidArgument("--emit=ptx needs a GPU's --arch");
  const Stage stage = what == "mlir"   ? Stage::kMlir
                      : what == "llvm" ? Stage::kLlvm
                      : what == "ptx"  ? Stage::kAssembly
                                       : Stage::kImage;
  ASSIGN_OR_RETURN(const proto::Executable executable, Compile(module, options, nullptr, stage));
  if (what == "thunks") return DescribeThunks(executable);

  std::string text;
  for (const proto::Kernel& kernel : executable.kernels()) {
    std::string_view code = kernel.image();
    // PTX allows one header, so later kernels drop theirs and the whole assembles as one file.
    if (what == "ptx" && !text.empty())
      code.remove_prefix(code.find('\n', code.find(".address_size")));
    absl::StrAppend(&text, what == "llvm" ? "; " : "// ", kernel.name(), ": ", kernel.plan(), "\n",
                    code, "\n");
  }
  return text;
}

}  // namespace

absl::Status CompileCommand(const Flags& flags) {
  ASSIGN_OR_RETURN(const DeviceDescription device, DescribeArch(flags.arch));
  ASSIGN_OR_RETURN(ModuleFile file, LoadModuleFile(flags.module));
  Module& module = file.module;
  ASSIGN_OR_RETURN(const std::string output,
                   At(flags.module, Emit(module, flags.For(device), flags.emit)));
  if (!flags.output_file.empty()) return WriteFile(flags.output_file, output);
  std::cout << output;
  return absl::OkStatus();
}

}  // namespace fusor
