exports_files([
    "LICENSE",
    "README.md",
    "pyproject.toml",
])

# The layers, from the bottom up. Each group lists the packages that may use that layer.

package_group(
    name = "may_use_ir",
    includes = [":may_use_ops"],
    packages = [
        "//ir/...",
        "//ops/...",
    ],
)

package_group(
    name = "may_use_ops",
    includes = [":may_use_compiler"],
)

package_group(
    name = "may_use_runtime",
    includes = [":may_use_compiler"],
    packages = [
        "//runtime/...",
    ],
)

package_group(
    name = "may_use_compiler",
    packages = [
        "//bindings/...",
        "//compiler/...",
        "//release/...",
        "//tests/...",
        "//tools/...",
    ],
)
