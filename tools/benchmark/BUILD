cc_binary(
    name = "stream_call",
    srcs = [
        "stream_call.cc",
        "//release:libfusor.so.1",
    ],
    deps = ["//bindings/include:headers"],
)
