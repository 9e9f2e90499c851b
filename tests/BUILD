filegroup(
    name = "cases",
    srcs = glob([
        "attention/*.hlo",
        "cases/*.hlo",
        "decisions/*.hlo",
        "stored/*",
    ]),
    visibility = [":__subpackages__"],
)

# The tests that run on both the host device and a GPU.
cc_test(
    name = "device_test",
    size = "large",
    srcs = [
        "attention_test.cc",
        "claimed_calls_test.cc",
        "control_flow_test.cc",
        "decode_test.cc",
        "elementwise_test.cc",
        "harness.cc",
        "harness.h",
        "indexing_test.cc",
        "kernel_test.cc",
        "library_test.cc",
        "linear_algebra_test.cc",
        "model_test.cc",
        "numerics_test.cc",
        "product_test.cc",
        "random/dense_ops.cc",
        "random/dynamic_ops.cc",
        "random/graph_writer.cc",
        "random/graph_writer.h",
        "random/random_graph_test.cc",
        "reduction_test.cc",
        "sequence_test.cc",
        "stand_in_attention.cc",
        "stand_in_attention.h",
        "stand_in_libraries.cc",
        "stand_in_libraries.h",
        "types_test.cc",
    ],
    data = [":cases"],
    dynamic_deps = ["//tools:fusor_internal"],
    shard_count = 3,
    deps = [
        "//compiler",
        "//compiler:optimize",
        "//compiler/backends/generated",
        "//compiler/passes/simplify",
        "//compiler/thunks",
        "//compiler/tuning",
        "//ir:builder",
        "//ir:testing",
        "//ir/evaluator",
        "//ir/serialization:module_file",
        "//ir/serialization:shape_proto",
        "//ir/text:printer",
        "//ops:named_ops",
        "//runtime:device",
        "//runtime:device_arrays",
        "//runtime:executable",
        "//runtime/cuda:cuda_device",
        "//runtime/host:host_device",
        "//runtime/libraries:library",
        "//runtime/libraries/cublas:config",
        "//runtime/libraries/cudnn:config",
        "//support",
        "//support:testing",
        "//tools:compare",
        "//tools:reference",
        "@toolchain//:client_libraries",
    ],
)

[
    sh_test(
        name = name,
        size = "large",
        srcs = ["pytest.sh"],
        args = [
            "$(location @toolchain//:python)",
            "$(location %s.py)" % name,
        ],
        data = [
            name + ".py",
            "conftest.py",
            ":cases",
            ":libold_nvidia.so",
            "//:README.md",
            "//docs",
            "//examples",
            "//tools:fusor",
            "@toolchain//:FileCheck",
            "@toolchain//:ptxas",
            "@toolchain//:python",
        ],
    )
    for name in [
        "command_test",
        "corpus_test",
        "decisions_test",
        "docs_test",
        "executable_test",
        "explain_test",
        "faults_test",
        "limits_test",
        "ptx_test",
    ]
]

# The named ops, on the host device and on a GPU under both routes.
cc_test(
    name = "ops_test",
    size = "large",
    srcs = glob(["ops/*"]),
    dynamic_deps = ["//tools:fusor_internal"],
    shard_count = 2,
    deps = [
        "//bindings/c:op_cache",
        "//ir:shape",
        "//runtime/cuda:cuda_device",
        "//runtime/host:host_device",
        "//support",
        "//support:testing",
        "//tools:compare",
        "@toolchain//:client_libraries",
    ],
)

cc_test(
    name = "c_api_test",
    srcs = [
        "c_api_test.cc",
        "op_stream_test.cc",
    ],
    dynamic_deps = ["//tools:fusor_internal"],
    linkopts = ["-pthread"],
    # The sanitizer configurations hide from GoogleTest what the compiler has.
    local_defines = ["GTEST_HAS_EXCEPTIONS=1"],
    deps = [
        "//bindings/c",
        "//bindings/include:headers",
        "@toolchain//:client_libraries",
        "@toolchain//:gtest",
    ],
)

cc_binary(
    name = "libold_nvidia.so",
    srcs = ["old_nvidia.c"],
    copts = ["-fno-sanitize=function"],  # It has int for NVIDIA's enums.
    linkshared = True,
    visibility = [
        "//runtime/libraries/cudnn:__pkg__",
        "//tests/embedding:__pkg__",
    ],
)
