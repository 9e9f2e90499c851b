# These use Fusor as it is released: from the wheel and the archive.
[
    sh_test(
        name = name,
        size = "large",
        srcs = ["pytest.sh"],
        args = [
            "$(location @frameworks//:python)",
            "--confcutdir=tests/embedding",
            "$(location %s.py)" % name,
        ],
        data = data + [
            name + ".py",
            "conftest.py",
            "//examples",
            "//release:wheel",
            "@frameworks//:python",
        ],
        # For the model hub, and for pip's index.
        env_inherit = [
            "HF_ENDPOINT",
            "HF_HUB_DISABLE_XET",
            "HF_HUB_DOWNLOAD_TIMEOUT",
            "HF_HUB_ETAG_TIMEOUT",
            "HOME",
            "PIP_CERT",
            "REQUESTS_CA_BUNDLE",
            "SSL_CERT_FILE",
        ],
        tags = ["released"],
    )
    for name, data in {
        "jax_attention_test": [],
        "jax_callbacks_test": [],
        "jax_linalg_test": [],
        "jax_test": [],
        "jax_tools_test": [],
        "jax_types_test": [],
        "process_test": ["//tests:libold_nvidia.so"],
        "python_test": [
            "//docs",
            "//tests:cases",
        ],
        "release_test": [
            "//:README.md",
            "//release:archive",
        ],
        "streams_test": [],
        "stress_test": [],
        "torch_attention_test": [],
        "torch_indices_test": [],
        "torch_memory_test": [],
        "torch_models_test": [],
        "torch_numerics_test": [],
        "torch_ops_test": [],
        "torch_optimizers_test": [],
        "torch_padding_test": [],
        "torch_parallel_test": [],
        "torch_random_test": [],
        "torch_runtime_test": [],
        "torch_test": [],
        "torch_tools_test": [],
        "torch_varying_test": [],
        "two_gpus_test": [
            "//tests/two_gpus:libcuda.so.1",
            "@toolchain//:libnvJitLink.so.13",
        ],
    }.items()
]
