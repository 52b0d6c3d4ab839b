"""Three-by-three algebra on tuples, which compiled code keeps in registers."""

from typing import Final

from stream_devig.jit import inline

Symmetric = tuple[float, float, float, float, float, float]
"""A 3 x 3 matrix, as its entries 00, 01, 02, 11, 12 and 22."""
Vector = tuple[float, float, float]
NO_MATRIX: Final = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
NO_VECTOR: Final = (0.0, 0.0, 0.0)


@inline
def add_leg(
    h: Symmetric, g: Vector, s: Vector, weight: float, miss: float
) -> tuple[Symmetric, Vector]:
    """The normal equations with one more leg, of slope `s`, whose target is `miss` above fair."""
    a, b, c = weight * s[0], weight * s[1], weight * s[2]
    return (
        (
            h[0] + a * s[0],
            h[1] + a * s[1],
            h[2] + a * s[2],
            h[3] + b * s[1],
            h[4] + b * s[2],
            h[5] + c * s[2],
        ),
        (g[0] + a * miss, g[1] + b * miss, g[2] + c * miss),
    )


@inline
def invert(h: Symmetric) -> Symmetric:
    a, b, c = h[3] * h[5] - h[4] * h[4], h[2] * h[4] - h[1] * h[5], h[1] * h[4] - h[2] * h[3]
    scale = 1.0 / determinant(h)
    return (
        a * scale,
        b * scale,
        c * scale,
        (h[0] * h[5] - h[2] * h[2]) * scale,
        (h[1] * h[2] - h[0] * h[4]) * scale,
        (h[0] * h[3] - h[1] * h[1]) * scale,
    )


@inline
def determinant(h: Symmetric) -> float:
    a, b, c = h[3] * h[5] - h[4] * h[4], h[2] * h[4] - h[1] * h[5], h[1] * h[4] - h[2] * h[3]
    return h[0] * a + h[1] * b + h[2] * c


@inline
def times(h: Symmetric, v: Vector) -> Vector:
    return (
        h[0] * v[0] + h[1] * v[1] + h[2] * v[2],
        h[1] * v[0] + h[3] * v[1] + h[4] * v[2],
        h[2] * v[0] + h[4] * v[1] + h[5] * v[2],
    )


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
