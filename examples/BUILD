filegroup(
    name = "examples",
    srcs = glob(["*.hlo"]),
    visibility = ["//tests:__pkg__"],
)
