load(":version.bzl", "VERSION")

package(default_visibility = ["//tests:__subpackages__"])

cc_binary(
    name = "libfusor.so.1",
    srcs = ["older_libstdcxx.cc"],
    additional_linker_inputs = [
        "exports.lds",
        "@parts//:libprotobuf.a",
        "@parts//:libutf8_validity.a",
    ],
    # A shared protobuf would share its symbols and its registry with the host's.
    linkopts = [
        "-Wl,--as-needed",
        "$(location @parts//:libprotobuf.a)",
        "$(location @parts//:libutf8_validity.a)",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-soname,libfusor.so.1",
        "-Wl,--strip-all",
        "-Wl,-z,defs",
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    visibility = [
        "//tests:__subpackages__",
        "//tools/benchmark:__pkg__",
    ],
    deps = [
        "//bindings/c",
        "//tools:command_line",
    ],
)

cc_binary(
    name = "libfusor_jax.so",
    srcs = [
        "older_libstdcxx.cc",
        ":libfusor.so.1",
    ],
    additional_linker_inputs = [
        "jax_exports.lds",
        "@parts//:libprotobuf.a",
        "@parts//:libutf8_validity.a",
    ],
    linkopts = [
        "-Wl,--as-needed",
        "$(location @parts//:libprotobuf.a)",
        "$(location @parts//:libutf8_validity.a)",
        "-Wl,--version-script=$(location jax_exports.lds)",
        "-pthread",
        "-Wl,--strip-all",
        "-Wl,-z,defs",
    ],
    linkshared = True,
    deps = ["//bindings/jax"],
)

cc_binary(
    name = "command",
    srcs = [
        ":libfusor.so.1",
        "//tools:main.cc",
    ],
    deps = ["//bindings/include:headers"],
)

[
    genrule(
        name = name,
        srcs = files + [
            "NOTICE",
            ":libfusor.so.1",
            "//:LICENSE",
            "@cudnn_frontend//:shipped_licences",
            "@parts//:shipped_licences",
            "@toolchain//:shipped_licences",
        ],
        outs = [output],
        cmd = " ".join([
            "$$(realpath $(location @toolchain//:python)) -B $(location package.py)",
            name,
            "$@ --version",
            VERSION,
            "--patchelf $(location @parts//:patchelf)",
            "--licences $(locations @cudnn_frontend//:shipped_licences)",
            "$(locations @parts//:shipped_licences) $(locations @toolchain//:shipped_licences)",
        ]),
        tools = [
            "package.py",
            "@parts//:patchelf",
            "@toolchain//:python",
        ],
    )
    for name, output, files in [
        (
            "archive",
            "fusor-%s-linux-x86_64.tar.gz" % VERSION,
            [
                "FusorConfig.cmake",
                "FusorConfigVersion.cmake",
                "fusor.pc",
                ":command",
                "//bindings/include:files",
                "//docs",
                "//examples",
            ],
        ),
        (
            "wheel",
            "fusor-%s-py3-none-manylinux_2_35_x86_64.whl" % VERSION,
            [
                ":libfusor_jax.so",
                "//:README.md",
                "//:pyproject.toml",
                "//bindings/python:files",
            ],
        ),
    ]
]
