cc_library(
    name = "c",
    srcs = [
        "boundary.cc",
        "boundary.h",
        "builder.cc",
        "device.cc",
        "executable.cc",
        "fork_barrier.cc",
        "fork_barrier.h",
        "op_stream.cc",
        "shared_executable.cc",
        "shared_executable.h",
    ],
    visibility = ["//:may_use_compiler"],
    deps = [
        "//bindings:op_stream",
        "//bindings/include:headers",
    ],
    alwayslink = True,
)
