#include <iostream>

#include "compiler/cache/stored_executable.h"
#include "compiler/compiler.h"
#include "compiler/optimize.h"
#include "compiler/thunks/thunk_printer.h"
#include "ir/serialization/module_proto.h"
#include "ir/text/printer.h"
#include "support/file.h"
#include "support/status.h"
#include "tools/input.h"
#include "tools/progress_line.h"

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
  ASSIGN_OR_RETURN(const proto::Executable executable, Compile(module, options, stage));
  if (what == "thunks") return DescribeThunks(executable);

  std::string_view header;
  std::string text;
  for (const proto::Kernel& kernel : executable.kernels()) {
    std::string_view code = kernel.image();
    // PTX allows one header, and the whole must assemble as one file. sm_90a's sorts last.
    if (what == "ptx") {
      const size_t end = code.find('\n', code.find(".address_size")) + 1;
      header = std::max(header, code.substr(0, end));
      code.remove_prefix(end);
    }
    absl::StrAppend(&text, what == "llvm" ? "; " : "// ", kernel.name(), ": ", kernel.plan(), "\n",
                    code, "\n");
  }
  return absl::StrCat(header, text);
}

// For the architecture that the flags name, or else for the device that `run` would take.
absl::StatusOr<std::string> EmitExecutable(Input& input, const Flags& flags) {
  proto::HloModuleProto source = ToProto(input.file.module);
  proto::Executable program;
  CompileOptions options;
  if (flags.arch) {
    ASSIGN_OR_RETURN(const DeviceDescription target, DescribeArch(*flags.arch));
    options = input.Options(target, flags);
    ProgressLine progress;
    options.progress = std::ref(progress);
    ASSIGN_OR_RETURN(program, At(flags.module, Compile(input.file.module, options)));
  } else {
    ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, OpenDevice(flags.device));
    options = input.Options(device->description(), flags);
    ASSIGN_OR_RETURN(program, input.ProgramFor(*device, flags));
  }
  proto::StoredExecutable stored = Store(program, options);
  *stored.mutable_module() = std::move(source);
  return At(flags.module, Pack(stored));
}

absl::StatusOr<std::string> EmitStage(Input& input, const Flags& flags) {
  ASSIGN_OR_RETURN(const DeviceDescription target, DescribeArch(flags.arch.value_or("sm_90")));
  CompileOptions options = input.Options(target, flags);
  const std::string stage = flags.emit.value_or("thunks");
  if (stage == "thunks") {
    if (const auto program = input.StoredProgram(options, flags)) return DescribeThunks(*program);
  }
  ProgressLine progress;
  options.progress = std::ref(progress);
  return At(flags.module, Emit(input.file.module, options, stage));
}

}  // namespace

absl::Status CompileCommand(const Flags& flags) {
  ASSIGN_OR_RETURN(Input input, Input::Read(flags.module));
  const bool wants_executable = !flags.output_file.empty() && !flags.emit;
  ASSIGN_OR_RETURN(const std::string output,
                   wants_executable ? EmitExecutable(input, flags) : EmitStage(input, flags));
  if (!flags.output_file.empty()) return WriteFile(flags.output_file, output);
  std::cout << output;
  return absl::OkStatus();
}

}  // namespace fusor
