"""The batch-norm workloads as HLO's own opcodes, which JAX never emits."""

TYPES = {"float16": "f16", "bfloat16": "bf16", "float32": "f32"}


def _names(shape: tuple[int, ...], dtype: str, layout: str) -> tuple[str, str, int]:
    """Returns the data's shape, a per-channel shape and the feature index."""
    feature = 3 if layout == "nhwc" else 1
    return f"{TYPES[dtype]}{list(shape)}", f"f32[{shape[feature]}]", feature


def forward(shape: tuple[int, ...], dtype: str, layout: str, add: bool, eps: float) -> str:
    big, small, feature = _names(shape, dtype, layout)
    added = f"residual = {big} parameter(3)\n  added = {big} add(normalized, residual)"
    return f"""HloModule forward
ENTRY main {{
  x = {big} parameter(0)
  scale = {small} parameter(1)
  offset = {small} parameter(2)
  norm = ({big}, {small}, {small}) batch-norm-training(x, scale, offset),
      epsilon={eps}, feature_index={feature}
  normalized = {big} get-tuple-element(norm), index=0
  mean = {small} get-tuple-element(norm), index=1
  variance = {small} get-tuple-element(norm), index=2
  {added if add else ""}
  zero = {TYPES[dtype]}[] constant(0)
  zeros = {big} broadcast(zero), dimensions={{}}
  y = {big} maximum({"added" if add else "normalized"}, zeros)
  eps = f32[] constant({eps})
  epsilons = {small} broadcast(eps), dimensions={{}}
  shifted = {small} add(variance, epsilons)
  inv_std = {small} rsqrt(shifted)
  ROOT results = ({big}, {small}, {small}) tuple(y, mean, inv_std)
}}"""


def backward(shape: tuple[int, ...], dtype: str, layout: str, eps: float) -> str:
    big, small, feature = _names(shape, dtype, layout)
    return f"""HloModule backward
ENTRY main {{
  dy = {big} parameter(0)
  y = {big} parameter(1)
  x = {big} parameter(2)
  scale = {small} parameter(3)
  mean = {small} parameter(4)
  inv_std = {small} parameter(5)
  zero = {TYPES[dtype]}[] constant(0)
  zeros = {big} broadcast(zero), dimensions={{}}
  active = pred{list(shape)} compare(y, zeros), direction=GT
  g = {big} select(active, dy, zeros)
  minus_two = f32[] constant(-2)
  exponents = {small} broadcast(minus_two), dimensions={{}}
  shifted = {small} power(inv_std, exponents)
  eps = f32[] constant({eps})
  epsilons = {small} broadcast(eps), dimensions={{}}
  variance = {small} subtract(shifted, epsilons)
  ROOT results = ({big}, {small}, {small}) batch-norm-grad(x, scale, mean, variance, g),
      epsilon={eps}, feature_index={feature}
}}"""
