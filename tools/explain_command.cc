#include "compiler/compiler.h"
#include "support/file.h"
#include "support/status.h"
#include "tools/explain/report.h"
#include "tools/input.h"
#include "tools/progress_line.h"

namespace fusor {

absl::Status ExplainCommand(const Flags& flags) {
  // A plan needs no values.
  ASSIGN_OR_RETURN(Input input, Input::Read(flags.module, ElidedConstants::kMakeUp));
  ASSIGN_OR_RETURN(const DeviceDescription target, DescribeArch(flags.arch.value_or("sm_90")));
  if (target.is_host()) return InvalidArgument("explain needs a GPU's --arch");
  Report report(input.file.module);
  ProgressLine progress;
  CompileOptions options = input.Options(target, flags);
  options.progress = std::ref(progress);
  options.listener = &report;
  ASSIGN_OR_RETURN(const proto::Executable program,
                   At(flags.module, Compile(input.file.module, options, Stage::kAssembly)));
  return WriteFile(flags.output_file, std::move(report).Page(input.file.module, program, target));
}

}  // namespace fusor
