# The frameworks that the bindings are tested against. `./dev test` installs them.
name: fusor-frameworks
channels:
  - conda-forge
dependencies:
  - cmake
  - pip
  - pkg-config
  - pytest=9
  - python=3.12
  - pytorch=2.10=cpu*
  - timm
  - torchvision=0.25=cpu*
  - pip:
      - flax==0.12.*
      - jax==0.11.2
      - optax==0.2.*
