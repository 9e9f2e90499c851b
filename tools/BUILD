load("@toolchain//:link_flags.bzl", "LINK_FLAGS")
load("//release:version.bzl", "VERSION")

package(default_visibility = [
    "//release:__pkg__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "array_file",
    srcs = [
        "array_file.cc",
        "npy.cc",
    ],
    hdrs = [
        "array_file.h",
        "npy.h",
    ],
    deps = [
        "//ir:shape",
        "//support",
        "@toolchain//:zip",
    ],
)

cc_library(
    name = "printable",
    hdrs = ["printable.h"],
    deps = ["@toolchain//:llvm"],
)

cc_library(
    name = "progress_line",
    srcs = ["progress_line.cc"],
    hdrs = ["progress_line.h"],
    visibility = ["//bindings/c:__pkg__"],
)

cc_library(
    name = "compare",
    srcs = ["compare.cc"],
    hdrs = ["compare.h"],
    deps = [
        "//ir:shape",
        "//support",
    ],
)

cc_library(
    name = "commands",
    srcs = [
        "arguments.cc",
        "arguments.h",
        "bench_command.cc",
        "compile_command.cc",
        "explain_command.cc",
        "input.cc",
        "profile.cc",
        "profile.h",
        "run_command.cc",
    ],
    hdrs = [
        "commands.h",
        "input.h",
    ],
    deps = [
        ":array_file",
        ":compare",
        ":printable",
        ":progress_line",
        ":reference",
        "//compiler",
        "//compiler:jit",
        "//compiler:optimize",
        "//compiler/cache:stored_executable",
        "//compiler/thunks",
        "//ir/serialization:module_file",
        "//ir/serialization:module_proto",
        "//ir/text:printer",
        "//runtime:device_arrays",
        "//runtime:executable",
        "//runtime/cuda:cuda_device",
        "//runtime/host:host_device",
        "//runtime/timing:stopwatch",
        "//support",
        "//tools/explain:report",
        "@toolchain//:llvm",
    ],
)

cc_library(
    name = "command_line",
    srcs = [
        "command_line.cc",
        "overwrites.cc",
        "overwrites.h",
    ],
    local_defines = ['FUSOR_VERSION=\\"%s\\"' % VERSION],
    deps = [
        ":commands",
        "//bindings/include:headers",
        "//compiler/cache:stored_executable",
        "//compiler/passes:pass",
        "//support",
        "@toolchain//:cli11",
    ],
    alwayslink = True,
)

# One copy of LLVM and MLIR for the command, the benchmark and the tests. It is no public interface.
cc_shared_library(
    name = "fusor_internal",
    additional_linker_inputs = ["exports.lds"],
    exports_filter = [
        "//:__subpackages__",
        "@toolchain//:__subpackages__",
    ],
    user_link_flags = [
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-z,defs",
    ] + [flag for package in [
        "absl",
        "boost_context",
        "llvm",
        "mlir",
        "protobuf",
        "zip",
    ] for flag in LINK_FLAGS[package]],
    deps = [
        ":command_line",
        ":commands",
        "//bindings/c",
    ],
)

cc_binary(
    name = "fusor",
    srcs = ["main.cc"],
    dynamic_deps = [":fusor_internal"],
    deps = [
        ":command_line",
        "//bindings/include:headers",
        "@toolchain//:client_libraries",
    ],
)

exports_files(["main.cc"])

cc_library(
    name = "reference",
    srcs = ["reference.cc"],
    hdrs = ["reference.h"],
    deps = [
        "//compiler/passes/lower",
        "//compiler/passes/simplify",
        "//ir/evaluator",
        "//ir/serialization:module_proto",
        "//ops:named_ops",
        "//support",
    ],
)
