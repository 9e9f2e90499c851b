"""The sizes that others are rounded up to."""


def next_rung(size: int) -> int:
    """4, 8, 16, 24, 32, and from there three for each doubling: 40, 48, 64, 80, 96, 128..."""
    top = max(1 << (size - 1).bit_length(), 4)
    rungs = (top * eighths // 8 for eighths in (5, 6))
    return next((rung for rung in rungs if rung >= size and rung % 8 == 0), top)
