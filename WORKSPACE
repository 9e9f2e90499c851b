workspace(name = "fusor")

load("//third_party:toolchain.bzl", "cudnn_frontend", "frameworks", "math_headers", "parts", "toolchain_packages")

toolchain_packages(name = "toolchain")

cudnn_frontend(name = "cudnn_frontend")

math_headers(name = "math_headers")

parts(name = "parts")

frameworks(name = "frameworks")

# Bazel asks for these three even in a plain C++ build; stand-ins keep it from downloading them.
[
    local_repository(
        name = name,
        path = "third_party/native_rules",
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]
