"""The same as in pyproject.toml. The wheel's rule fails if it is not."""

VERSION = "0.1.0"
