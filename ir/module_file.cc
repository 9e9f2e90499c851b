#include "ir/module_file.h"

#include "ir/module_proto.h"
#include "ir/text/parser.h"
#include "support/file.h"
#include "support/status.h"

namespace fusor {

absl::StatusOr<Module> ParseModule(std::string_view bytes) {
  if (bytes.empty()) return InvalidArgument("it is empty");
  proto::HloModuleProto module;
  // A proto comes first: its name field can look like text, but text never parses as a module.
  if (module.ParseFromString(bytes) && module.computations_size() > 0) return FromProto(module);
  if (!LooksLikeHloText(bytes)) {
    return InvalidArgument("it is neither HLO text, which starts with HloModule, nor a whole ",
                           "serialized HloModuleProto; is it cut short?");
  }
  ASSIGN_OR_RETURN(module, ParseHloText(bytes));
  return FromProto(module);
}

absl::StatusOr<Module> LoadModule(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  return At(path, ParseModule(bytes));
}

}  // namespace fusor
