#include "tools/reference.h"

#include "compiler/passes/lower/callbacks.h"
#include "compiler/passes/simplify/inline_calls.h"
#include "compiler/passes/simplify/mask_products.h"
#include "ir/serialization/module_proto.h"
#include "ops/named_ops.h"
#include "support/status.h"

namespace fusor {

// Named ops and products with masks get their meaning from a rewrite, and the compiler wants to see
// the module as it was.
absl::StatusOr<Leaves> EvaluateModule(const Module& module, const Leaves& arguments) {
  ASSIGN_OR_RETURN(Module copy, FromProto(ToProto(module)));
  ASSIGN_OR_RETURN(const bool calls_back, LowerCallbacks(copy));
  if (calls_back) return Unimplemented("the reference evaluator makes no callbacks");
  RETURN_IF_ERROR(ExpandNamedOps(copy).status());
  RETURN_IF_ERROR(InlineCalls(copy).status());
  RETURN_IF_ERROR(RewriteMaskProducts(copy).status());
  return Evaluate(copy.entry(), arguments);
}

}  // namespace fusor
