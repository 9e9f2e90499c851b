#include "support/file.h"
#include "support/status.h"
#include "tools/explain/folder.h"
#include "tools/input.h"
#include "tools/progress_line.h"

namespace fusor {

absl::Status ExplainCommand(const Flags& flags) {
  // A plan needs no values.
  ASSIGN_OR_RETURN(Input input, Input::Read(flags.module, ElidedConstants::kMakeUp));
  ASSIGN_OR_RETURN(const DeviceDescription target, DescribeArch(flags.arch.value_or("sm_90")));
  if (target.is_host()) return InvalidArgument("explain needs a GPU's --arch");
  ProgressLine progress;
  CompileOptions options = input.Options(target, flags);
  options.progress = std::ref(progress);
  ASSIGN_OR_RETURN(const std::string page,
                   At(flags.module, ExplainModule(input.file.module, options)));
  return WriteFile(flags.output_file, page);
}

}  // namespace fusor
