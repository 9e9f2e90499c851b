package(default_visibility = ["//compiler:clients"])

cc_library(
    name = "digest",
    srcs = ["digest.cc"],
    hdrs = ["digest.h"],
    deps = ["@toolchain//:llvm"],
)

cc_library(
    name = "disk_cache",
    srcs = ["disk_cache.cc"],
    hdrs = ["disk_cache.h"],
    deps = [
        ":digest",
        "//support",
    ],
)

cc_library(
    name = "stored_executable",
    srcs = ["stored_executable.cc"],
    hdrs = ["stored_executable.h"],
    deps = [
        ":digest",
        "//compiler:options",
        "//proto:executable",
        "//proto:stored",
        "//runtime/libraries",
        "//runtime/thunks:nested_thunks",
        "//support",
    ],
)

cc_library(
    name = "step_cache",
    srcs = ["step_cache.cc"],
    hdrs = ["step_cache.h"],
    deps = [
        ":digest",
        ":disk_cache",
        ":stored_executable",
        "//compiler/tuning",
    ],
)
