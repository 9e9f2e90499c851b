// One step of a tile's product.

#pragma once

#include "compiler/backends/generated/codegen/product_kernel.h"

namespace fusor {

// Each warp loads its fragments, and has the new sums at once.
Values MultiplyByWarps(const ProductKernel& kernel, Pointer stage, Values sums);

// Only starts the products. Neither the sums nor the stage may be touched until they have ended.
Values StartWarpgroupProducts(const ProductKernel& kernel, Pointer stage, Values sums);
// Waits until only so many steps' products are still running.
Values WaitForWarpgroupProducts(const ProductKernel& kernel, const Values& sums, int running);

}  // namespace fusor
