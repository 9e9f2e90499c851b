package(default_visibility = ["//:may_use_runtime"])

cc_library(
    name = "cublas",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//runtime/libraries:library",
        "//support",
        "@toolchain//:cuda_headers",
    ],
)
