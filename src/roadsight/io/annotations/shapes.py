"""Named boxes, polygons and lines. Coordinates are continuous: pixel (0, 0) spans 0 to 1 on both axes."""

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from roadsight.core.arrays import Array

ShapeKind = Literal["box", "polygon", "line"]
ELLIPSE_VERTEX_COUNT = 72


@dataclass(frozen=True)
class Shape:
    name: str
    kind: ShapeKind
    points_px: Array
    """(n, 2) of x, y. A box has two opposite corners. A polygon is filled by the even-odd rule."""

    def paint(self, canvas: Array, value: int) -> None:
        points = np.round(self.points_px).astype(np.int32)
        if self.kind == "box":
            (left, top), (right, bottom) = points.min(0).clip(0), points.max(0).clip(0)
            canvas[top:bottom, left:right] = value
        elif self.kind == "line":
            cv2.polylines(canvas, [points], False, value, 2)
        elif not _fill_polygon(canvas, self.points_px, value):  # It is too thin to contain a pixel centre.
            cv2.polylines(canvas, [points], True, value, 1)


def parse_points(numbers: Any) -> Array:
    """Return (n, 2) floats from pairs or from a flat sequence, of numbers or their text."""
    points = np.array(numbers, float).reshape(-1, 2)
    if not len(points) or not np.isfinite(points).all():
        raise ValueError("a shape has no coordinates, or one that is not a number")
    return points


def create_box(name: str, corners: Any, rotation_deg: float = 0, pivot: Array | None = None) -> Shape:
    """Return the box around `corners`, or a polygon if it is rotated, clockwise about `pivot` (default: its centre)."""
    points = parse_points(corners)
    if len(points) < 2:
        raise ValueError("a box needs two corners")
    (left, top), (right, bottom) = points.min(0), points.max(0)
    if not rotation_deg % 360:
        return Shape(name, "box", np.array([[left, top], [right, bottom]]))
    points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    return Shape(name, "polygon", _rotate_points(points, rotation_deg, points.mean(0) if pivot is None else pivot))


def create_polygon(name: str, vertices: Any) -> Shape:
    points = parse_points(vertices)
    return Shape(name, "polygon" if len(points) > 2 else "line", points)


def create_ellipse(name: str, centre: Array, radii: Array, rotation_deg: float = 0) -> Shape:
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_VERTEX_COUNT, endpoint=False)
    points = centre + radii * np.column_stack([np.cos(angles), np.sin(angles)])
    return Shape(name, "polygon", _rotate_points(points, rotation_deg, centre))


def convert_bitmap_to_shapes(name: str, bitmap: Array, offset_px: Any = (0, 0)) -> list[Shape]:
    """Return one polygon that paints exactly the non-zero pixels, or nothing if there are none.

    Its rings (components and holes) are joined by edges that are traversed in both directions and so enclose nothing.
    """
    rings = trace_pixel_edges(bitmap)[0]
    if not rings:
        return []
    outward = [np.vstack([ring, ring[:1]]) for ring in rings]
    return [
        Shape(
            name, "polygon", np.vstack([*outward, *(ring[:1] for ring in rings[-2:0:-1])]) + np.array(offset_px, float)
        )
    ]


def trace_pixel_edges(bitmap: Array) -> tuple[list[Array], bool]:
    """Return the rings, through pixel corners, that bound the non-zero pixels, and whether any ring is a hole."""
    bitmap = np.ascontiguousarray(bitmap != 0).view(np.uint8)
    left, top, width, height = cv2.boundingRect(bitmap)
    if not width:
        return [], False
    # At twice the size, a contour through the boundary pixels rounds to the pixel corners.
    enlarged = cv2.resize(
        bitmap[top : top + height, left : left + width], None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST
    )
    contours, hierarchy = cv2.findContours(enlarged, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contour[:, 0] + 1) // 2 + (left, top) for contour in contours]
    return [ring[(ring != np.roll(ring, 1, 0)).any(1)] for ring in rings], bool((hierarchy[0, :, 3] >= 0).any())


def _rotate_points(points: Array, rotation_deg: float, pivot: Array) -> Array:
    cosine, sine = np.cos(np.radians(rotation_deg)), np.sin(np.radians(rotation_deg))
    return parse_points((points - pivot) @ np.array([[cosine, sine], [-sine, cosine]]) + pivot)


def _fill_polygon(canvas: Array, points: Array, value: int) -> bool:
    """Rasterise as COCO does, and return whether any pixel was set. OpenCV would add a pixel to each width."""
    from pycocotools.mask import decode, frPyObjects

    left, top = np.floor(points.min(0)).astype(int).clip(0)
    right, bottom = np.ceil(points.max(0)).astype(int).clip(0)
    window = canvas[top:bottom, left:right]
    if not window.size:
        return False
    inside = decode(frPyObjects([(points - (left, top)).ravel().tolist()], *window.shape[:2]))[..., 0].view(bool)
    window[inside] = value
    return bool(inside.any())
