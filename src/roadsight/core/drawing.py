"""Annotations on images, in colours that colour-blind readers can tell apart (Okabe and Ito)."""

from functools import cache
from threading import Thread

import cv2
import numpy as np

from roadsight.core.arrays import Pixels
from roadsight.io.images import convert_to_rgb, resize_image

Colour = tuple[int, int, int]
VERMILION, SKY_BLUE, YELLOW, PURPLE, WHITE = (
    (230, 80, 0),
    (86, 180, 233),
    (240, 228, 66),
    (204, 121, 167),
    (255, 255, 255),
)
RED = (255, 30, 30)
PREVIEW_AREA_PX = 1280 * 1100
PREVIEW_SIDE_PX = 16_000
FONT = cv2.FONT_HERSHEY_SIMPLEX


@cache
def preload_colour_tables() -> None:
    """OpenCV's first CIELAB conversion builds tables for 40 ms. On a thread, that overlaps with imports."""
    Thread(target=cv2.cvtColor, args=(np.zeros((1, 1, 3), np.uint8), cv2.COLOR_RGB2LAB)).start()


def create_preview(pixels: Pixels) -> tuple[Pixels, Pixels, float]:
    """Return the image at preview size, an RGB copy to draw on, and their scale."""
    rows, columns = pixels.shape[:2]
    scale = min(1, (PREVIEW_AREA_PX / rows / columns) ** 0.5, PREVIEW_SIDE_PX / max(rows, columns))
    scale = 1 / -(-1 // scale)  # Integer reductions are several times faster.
    preview = resize_image(pixels, rows * scale, columns * scale)
    return preview, convert_to_rgb(preview).copy(), scale


def draw_label(image: Pixels, text: str, x: float, y: float, colour: Colour, size: float = 0.45) -> None:
    """Draw black text on a box whose lower left corner is at x, y, shifted where needed to stay in the image."""
    (width, height), baseline = cv2.getTextSize(text, FONT, size, 1)
    left = int(max(0, min(x, image.shape[1] - width - 8)))
    bottom = int(min(max(y, height + baseline + 4), image.shape[0]))
    cv2.rectangle(image, (left, bottom - height - baseline - 4), (left + width + 8, bottom), colour, -1)
    cv2.putText(image, text, (left + 4, bottom - baseline - 2), FONT, size, (0, 0, 0), 1, cv2.LINE_AA)


def draw_scale_bar(image: Pixels, mm_per_px: float) -> None:
    max_length_mm = image.shape[1] * mm_per_px / 4
    length_mm = max(
        (step for step in (10, 20, 50, 100, 200, 500, 1000, 2000, 5000) if step <= max_length_mm), default=5
    )
    y, right = image.shape[0] - 14, 12 + round(length_mm / mm_per_px)
    cv2.rectangle(image, (11, y - 1), (right + 1, y + 5), (0, 0, 0), -1)
    cv2.rectangle(image, (12, y), (right, y + 4), WHITE, -1)
    draw_label(image, f"{length_mm} mm", 11, y - 4, WHITE)
