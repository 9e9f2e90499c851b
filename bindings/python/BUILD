filegroup(
    name = "files",
    srcs = glob([
        "fusor/**/*.py",
        "fusor/py.typed",
    ]),
    visibility = ["//release:__pkg__"],
)
