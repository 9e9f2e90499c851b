# `./dev lint` installs this. It is newer than the toolchain's, because from version 22 on clang-tidy
# skips system headers, which are most of the work.
name: fusor-clang-tidy
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1.0
  - clang-22=22.1.0  # For its built-in headers.
