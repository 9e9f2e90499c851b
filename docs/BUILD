filegroup(
    name = "docs",
    srcs = glob([
        "*.md",
        "*.png",
        "*.svg",
    ]),
    visibility = [
        "//release:__pkg__",
        "//tests:__subpackages__",
    ],
)
