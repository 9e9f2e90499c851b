package(default_visibility = ["//compiler/backends/generated:__subpackages__"])

cc_library(
    name = "libdevice",
    srcs = ["libdevice.S"],
    additional_compiler_inputs = ["@toolchain//:libdevice.bc"],
    copts = ["-DLIBDEVICE_PATH=\\\"$(location @toolchain//:libdevice.bc)\\\""],
    visibility = ["//visibility:private"],
)

cc_library(
    name = "target",
    srcs = [
        "bfloat_emulation.cc",
        "bfloat_emulation.h",
        "bfloat_pairs.cc",
        "bfloat_pairs.h",
        "early_loads.cc",
        "early_loads.h",
        "inline_ptx.cc",
        "inline_ptx.h",
        "llvm_backend.cc",
        "llvm_backend.h",
        "mlir_lowering.cc",
        "mlir_lowering.h",
        "primitives.cc",
        "primitives.h",
        "ptx_assembler.cc",
        "ptx_assembler.h",
        "ptx_primitives.cc",
        "ptx_primitives.h",
        "ptx_tensor_ops.cc",
        "ptx_tensor_ops.h",
        "target.cc",
    ],
    hdrs = [
        "target.h",
    ],
    deps = [
        ":libdevice",
        "//compiler/backends:stage",
        "//compiler/backends/generated/codegen:kernel_builder",
        "//runtime:device_description",
        "//support",
        "@toolchain//:cuda_headers",
    ],
)
