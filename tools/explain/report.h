#pragma once

#include <string>
#include <vector>

#include "compiler/listener.h"
#include "llvm/Support/JSON.h"
#include "proto/executable.pb.h"

namespace fusor {

// Follows one compilation, and makes a self-contained page of it. page.js draws the page from the
// JSON that this puts in it.
class Report : public Listener {
 public:
  explicit Report(const Module& input);

  void OnRoute(const Instruction& op, std::string_view decision) override;
  void BeforeFusion(const Module& module) override;
  void OnKernel(const Computation& fused, std::string_view reason) override;

  // The kernels of `program` hold their PTX.
  std::string Page(const Module& compiled, const proto::Executable& program,
                   const DeviceDescription& device) &&;

 private:
  using Thunks = google::protobuf::RepeatedPtrField<proto::Thunk>;

  void AppendReasons(const Instruction& op, llvm::json::Array& reasons) const;
  void AddSteps(const Computation& computation, const proto::Executable& program,
                const Thunks& thunks, llvm::json::Array& graphs) const;

  llvm::json::Array input_;
  llvm::json::Array before_fusion_;
  llvm::json::Array routes_;
  // By the name of the fused computation.
  absl::flat_hash_map<std::string, std::vector<std::string>> reasons_;
};

}  // namespace fusor
