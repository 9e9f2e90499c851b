// XLA names a donated array by its path through tuples; Fusor numbers the arrays.
#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"
#include "proto/hlo.pb.h"

namespace fusor {

struct DonationPaths {
  int64_t parameter;
  Dims in_parameter;
  Dims in_result;
};

// A donor that names no result gets the first free one of its shape, if there is one.
absl::StatusOr<std::vector<Donation>> ReadDonations(const proto::HloModuleProto& source,
                                                    const Computation& entry);
std::vector<DonationPaths> PathsOfDonations(const Module& module);

}  // namespace fusor
