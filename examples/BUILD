filegroup(
    name = "examples",
    srcs = glob(["*"]),
    visibility = [
        "//release:__pkg__",
        "//tests:__subpackages__",
    ],
)
