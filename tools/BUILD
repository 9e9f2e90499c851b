package(default_visibility = ["//tests:__pkg__", "//tools:__subpackages__"])

cc_library(
    name = "npz",
    srcs = ["npy.cc", "npz.cc"],
    hdrs = ["npy.h", "npz.h"],
    deps = ["//ir:shape", "@toolchain//:zip"],
)

cc_library(
    name = "compare",
    srcs = ["compare.cc"],
    hdrs = ["compare.h"],
    deps = ["//ir:shape"],
)

cc_library(
    name = "commands",
    srcs = ["bench_command.cc", "commands.cc", "compile_command.cc", "run_command.cc"],
    hdrs = ["commands.h"],
    deps = [
        ":compare",
        ":npz",
        "//compiler:autotuner",
        "//ir:module_file",
        "//ir/evaluator",
        "//runtime/cuda:cuda_device",
        "//runtime/host:host_device",
    ],
)

cc_binary(
    name = "fusor",
    srcs = ["fusor_main.cc"],
    deps = [":commands", "@toolchain//:cli11"],
)
