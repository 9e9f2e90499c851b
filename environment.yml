# The toolchain that builds, tests and formats Fusor. `./dev` installs it.
name: fusor
channels:
  - conda-forge
dependencies:
  # Tools.
  - bazel=7.7.1
  - buildifier=8.5.1
  - clang-tools=21.1.8
  - clangxx=21.1.8
  - gxx_linux-64=14.3
  - lld=21.1.8
  - mypy=1.20.0
  - numpy=2.5
  - pytest=9
  - python=3.12
  - ruff=0.16.9
  - sysroot_linux-64=2.28
  # Libraries.
  - cli11=2.7.2
  - gtest=1.18.0
  - libabseil=20260107.1
  - libboost-devel=1.91.0
  - libprotobuf=6.33.5
  - libzip=1.12.1
  - llvmdev=21.1.8
  - mlir=21.1.8
  - zlib
  - zstd
  # NVIDIA's headers, libdevice, ptxas, and the libraries that load at run time.
  - cuda-crt-dev_linux-64
  - cuda-cudart-dev
  - cuda-driver-dev
  - cuda-nvcc-tools
  - cuda-nvtx-dev
  - cuda-nvvm-tools
  - cuda-version=13.0
  - libcublas-dev
  - libcudnn-dev=9.20
  - libnvjitlink-dev=13.0
