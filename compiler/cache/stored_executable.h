// An executable as a file:
//
//   "\x89FUSOR\r\n" | format version, 4 decimal digits | digest of the rest | StoredExecutable
#pragma once

#include <string>
#include <string_view>

#include "compiler/options.h"
#include "proto/executable.pb.h"
#include "proto/stored.pb.h"

namespace fusor {

// All but the module.
proto::StoredExecutable Store(const proto::Executable& program, const CompileOptions& options);

// The program, or why the module must be compiled again to run with these options.
absl::StatusOr<proto::Executable> Restore(const proto::StoredExecutable& stored,
                                          const CompileOptions& options);

DnnRoute RouteOf(const proto::StoredExecutable& stored);

absl::StatusOr<std::string> Pack(const proto::StoredExecutable& stored);
bool LooksPacked(std::string_view bytes);
absl::StatusOr<proto::StoredExecutable> Unpack(std::string_view bytes);

}  // namespace fusor
