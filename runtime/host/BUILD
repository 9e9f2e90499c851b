package(default_visibility = ["//:may_use_runtime"])

cc_library(
    name = "host_device",
    srcs = [
        "grid_emulator.cc",
        "grid_emulator.h",
        "host_device.cc",
        "object_loader.cc",
        "object_loader.h",
        "tensor_emulator.cc",
        "tensor_emulator.h",
        "threads.h",
    ],
    hdrs = ["host_device.h"],
    deps = [
        "//ir:shape",
        "//proto:executable",
        "//runtime:device",
        "//runtime:device_description",
        "//support",
        "@toolchain//:boost_context",
        "@toolchain//:llvm",
    ],
)
