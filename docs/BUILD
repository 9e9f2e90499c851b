exports_files(
    ["ops.md"],
    visibility = ["//tests:__pkg__"],
)
