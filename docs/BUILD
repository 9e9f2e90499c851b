filegroup(
    name = "docs",
    srcs = glob([
        "*.md",
        "*.svg",
    ]),
    visibility = [
        "//release:__pkg__",
        "//tests:__subpackages__",
    ],
)
