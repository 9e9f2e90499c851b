#include "runtime/libraries/cudnn/cudnn.h"

#include <cstdlib>

#include "support/testing.h"

namespace fusor {
namespace {

TEST(CudnnTest, AMissingOrOldLibraryIsNamedWithTheWayAroundIt) {
  for (const auto& [path, cause] :
       {std::pair("nowhere/libcudnn.so.9", "cannot load cuDNN 9"),
        {"tests/libold_nvidia.so", "version is 8907, and Fusor needs 9"}}) {
    setenv("FUSOR_CUDNN_LIBRARY", path, /*replace=*/1);
    EXPECT_THAT(Cudnn::Open({}), testing::AllOf(FailsWith(cause), FailsWith("--dnn=generated")));
  }
}

}  // namespace
}  // namespace fusor
