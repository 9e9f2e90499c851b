#pragma once

#include "compiler/options.h"
#include "ir/module.h"
#include "proto/hlo.pb.h"

namespace fusor {

// Compiles a module for its page. A page is about a GPU, so for the host device it shows an H100.
absl::StatusOr<std::string> ExplainModule(Module& module, CompileOptions options);

// Writes a module and its page into a folder, and lists the folder's pages in its index.html.
// Several processes may share the folder.
absl::Status AddToFolder(const std::string& folder, const proto::HloModuleProto& module,
                         const CompileOptions& options);

}  // namespace fusor
