"""Images with known ground truth, generated without the product's simulator."""

import csv

import cv2
import numpy as np


def generate_road(seed=0, size=(384, 384)):
    rng = np.random.default_rng(seed)
    grain = cv2.GaussianBlur(rng.normal(0, 22, size).astype(np.float32), (0, 0), 0.8)
    return (125 + grain).clip(0, 255).astype(np.uint8)


def generate_crack_path(seed, start, end):
    rng = np.random.default_rng(seed)
    count = int(np.hypot(*np.subtract(end, start)) / 14)
    return (
        np.linspace(start, end, count) + rng.normal(0, 2.5, (count, 2)).cumsum(0) * 0.6 + rng.normal(0, 1.6, (count, 2))
    )


def draw_crack(pixels, path, width_px, depth=0.65):
    """Draws in place, exactly `width_px` wide, and returns the fraction of each pixel that is crack."""
    left, top = np.maximum(path.min(0).astype(int) - 20, 0)
    right, bottom = np.minimum(path.max(0).astype(int) + 20, pixels.shape[::-1])
    points = np.stack(np.meshgrid(np.arange(left, right), np.arange(top, bottom)), -1)
    distance = np.full(points.shape[:2], np.inf)
    for start, end in zip(path, path[1:], strict=False):
        fraction = ((points - start) @ (end - start) / ((end - start) ** 2).sum()).clip(0, 1)
        distance = np.minimum(distance, np.linalg.norm(points - start - fraction[..., None] * (end - start), axis=-1))
    coverage = np.zeros(pixels.shape, np.float32)
    coverage[top:bottom, left:right] = (width_px / 2 + 0.5 - distance).clip(0, 1)
    pixels[:] = pixels * (1 - depth * cv2.GaussianBlur(coverage, (0, 0), 0.5))
    return coverage


def compute_path_length_px(path):
    return np.linalg.norm(np.diff(path, axis=0), axis=1).sum()


def generate_cracked_road(seed=0, width_px=3):
    pixels = generate_road(seed)
    draw_crack(pixels, generate_crack_path(seed, (150, 30), (230, 350)), width_px)
    return pixels


def generate_joint_scan(joints=((700, [40]),), rows=1400, columns=640, skew_deg=0, seed=0):
    """Asphalt with steel joints at 1 mm/px. Each is its centre row and its cells' gaps, between 55 mm beams."""
    rng, pixels = np.random.default_rng(seed), generate_road(seed, (rows, columns)).astype(np.float32) * 0.8
    y = np.arange(rows)[:, None] + 0.5 - np.tan(np.radians(skew_deg)) * (np.arange(columns) - (columns - 1) / 2)

    def fill_rows(start, stop, grey_level):
        coverage = (np.minimum(y + 0.5, stop) - np.maximum(y - 0.5, start)).clip(0, 1)
        pixels[:] += (grey_level + rng.normal(0, 3, pixels.shape) - pixels) * coverage

    for centre, gaps in joints:
        half = (sum(gaps) + 55 * (len(gaps) + 1)) / 2
        fill_rows(centre - half - 150, centre + half + 150, 140)
        fill_rows(centre - half, centre + half, 190)
        row = centre - half + 55
        for gap in gaps:
            fill_rows(row - 0.1, row + gap + 0.1, 25)
            row += gap + 55
    return cv2.GaussianBlur(pixels, (0, 0), 0.5).clip(0, 255).astype(np.uint8)


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
