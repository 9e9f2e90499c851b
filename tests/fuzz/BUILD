# `./dev exec python tests/fuzz/fuzz.py` builds and runs these.
[
    cc_binary(
        name = name,
        srcs = [name + ".cc"],
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = deps,
    )
    for name, deps in {
        "array_fuzzer": ["//tools:array_file"],
        "proto_fuzzer": [":round_trip"],
        "text_fuzzer": [":round_trip"],
    }.items()
]

cc_library(
    name = "round_trip",
    hdrs = ["round_trip.h"],
    deps = [
        "//ir:builder",
        "//ir/serialization:module_proto",
        "//ops:named_ops",
    ],
)
