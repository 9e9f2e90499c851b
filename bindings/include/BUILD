cc_library(
    name = "headers",
    hdrs = [":files"],
    includes = ["."],
    visibility = ["//visibility:public"],
)

filegroup(
    name = "files",
    srcs = glob(["fusor/*"]),
    visibility = ["//visibility:public"],
)
