#include "compiler/source.h"

#include "compiler/cache/stored_executable.h"
#include "ir/serialization/module_proto.h"
#include "support/status.h"

namespace fusor {

absl::StatusOr<Source> Source::Parse(std::string_view bytes, ElidedConstants elided) {
  if (!LooksPacked(bytes)) {
    ASSIGN_OR_RETURN(ModuleFile file, ParseModuleFile(bytes, elided));
    return Source{std::move(file)};
  }
  ASSIGN_OR_RETURN(proto::StoredExecutable stored, Unpack(bytes));
  ASSIGN_OR_RETURN(Module module, FromProto(stored.module()));
  return Source{{std::move(module)}, std::move(stored)};
}

CompileOptions Source::Options(const DeviceDescription& target, std::optional<DnnRoute> dnn,
                               bool allow_tf32) const {
  DnnRoute own_route = stored ? RouteOf(*stored) : DnnRoute::kAuto;
  if (own_route == DnnRoute::kCudnn && target.is_host()) own_route = DnnRoute::kAuto;
  return {.device = target,
          .dnn = dnn.value_or(own_route),
          .allow_tf32 = allow_tf32 && (!stored || stored->allow_tf32())};
}

}  // namespace fusor
