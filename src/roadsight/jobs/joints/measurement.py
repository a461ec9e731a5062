"""Sub-pixel measurement of a joint's gap from the band network's segmentation."""

from dataclasses import dataclass, replace

import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.inference.onnx_session import OnnxSession
from roadsight.inference.tiling import compute_spans, pad_image
from roadsight.io.images import resize_image
from roadsight.jobs.joints import cells, flags
from roadsight.jobs.joints.band import Band, find_sharpest_slope
from roadsight.jobs.joints.cells import CELL_MARGIN_PX, CELL_THRESHOLD
from roadsight.jobs.joints.joint import Joint
from roadsight.jobs.joints.profiles import smooth_profile
from roadsight.jobs.joints.search import Candidate

BORDER_PX = 6
"""The columns ignored on each side, where the network lacks context."""
SLOPE_CORRECTIONS = np.linspace(-0.06, 0.06, 61)
MAX_BAND_ROW_COUNT = 4096
"""No joint is this long along travel."""
MAX_BAND_AREA_PX = 6_000_000
"""The columns of a larger band are averaged, to bound memory."""
MIN_DOWNSCALED_WIDTH_PX, MIN_DOWNSCALED_GAP_PX = 192, 8
TILE_WIDTH_PX, TILE_MARGIN_PX = 1024, 64
MIN_COVERAGE, MIN_CLOSED_COVERAGE, CONFIDENT_COVERAGE = 0.35, 0.6, 0.8
MAX_DEBRIS_FRACTION = 0.7
MIN_TOOTH_PERIODICITY = 0.6
SHARP_EDGE_ERROR_PX = 0.25


@dataclass(frozen=True)
class _Segmentation:
    """The band network's output, with the residual slope removed. Each map is (rows, columns)."""

    band: Band
    gap_map: Array
    cell_map: Array
    has_cell: Array
    """For each column."""
    steel_profile: Array
    """The mean probability of steel in each row."""
    debris_area_px2: float
    straight_cells: list[slice]
    is_cell_count_stable: bool


def measure_joint(session: OnnxSession, scan: Pixels, candidate: Candidate, scatter_weight: float) -> Joint | None:
    """Return None if the band network does not confirm the candidate."""
    band, width = candidate.band, scan.shape[1]
    if candidate.coverage < MIN_COVERAGE or band.row_count > MAX_BAND_ROW_COUNT:
        return None
    pixels = band.extract_from(scan)

    def measure_downscaled(column_downscale: int) -> Joint | None:
        column_count = min(width // column_downscale, MAX_BAND_AREA_PX // band.row_count)
        downscaled = replace(candidate, band=band.resample_columns(width / column_count))
        joint = _measure_band(
            session, resize_image(pixels, band.row_count, column_count), downscaled, len(scan), scatter_weight
        )
        return joint and joint.resample_to_width(width)

    # A straight edge is the same in adjacent columns, so averaging them halves the time, but narrow cells suffer.
    if candidate.joint_type != "finger" and width >= 2 * MIN_DOWNSCALED_WIDTH_PX:
        joint = measure_downscaled(2)
        if joint and not joint.flags and min(joint.cell_gaps_px) >= MIN_DOWNSCALED_GAP_PX:
            return joint
    return measure_downscaled(1)


def _measure_band(
    session: OnnxSession, pixels: Pixels, candidate: Candidate, scan_length_px: int, scatter_weight: float
) -> Joint | None:
    band, width = candidate.band, pixels.shape[1]
    maps = _run_network(session, pixels)
    if (maps[2].max(0) > CELL_THRESHOLD).mean() < 0.3:
        has_steel = candidate.coverage >= MIN_CLOSED_COVERAGE and maps[0].mean(1).max() > CELL_THRESHOLD
        return _create_closed_joint(candidate, width) if has_steel else None
    # The coarse search leaves a residual slope. Without it, each cell of a straight joint is a range of rows.
    correction = find_sharpest_slope(maps[2], SLOPE_CORRECTIONS)
    deskewing = Band(-correction * width / 2, correction, band.row_count)
    segmentation = _deskew_maps(maps, band, deskewing)
    is_toothed = cells.is_toothed(segmentation.cell_map, segmentation.straight_cells, candidate.joint_type)
    if not is_toothed and _has_unsegmented_cell(segmentation, deskewed_pixels := deskewing.extract_from(pixels)):
        # The network is not symmetric along travel, and often finds the cell in the reversed band.
        reversed_maps = _run_network(session, np.ascontiguousarray(pixels[::-1]))[:, ::-1]
        alternative = _deskew_maps(np.ascontiguousarray(reversed_maps), band, deskewing)
        has_more_cells = len(alternative.straight_cells) > len(segmentation.straight_cells)
        segmentation = alternative if has_more_cells else segmentation
        if _has_unsegmented_cell(segmentation, deskewed_pixels):
            segmentation = replace(segmentation, is_cell_count_stable=False)
    return _measure_cells(segmentation, candidate, scan_length_px, is_toothed, scatter_weight)


def _run_network(session: OnnxSession, pixels: Pixels) -> Array:
    """Return the probabilities of steel, gap, cell and debris, as (4, rows, columns)."""
    padded = pad_image(pixels)
    maps = np.empty((4, *padded.shape), np.float32)
    for span in compute_spans(padded.shape[1], TILE_WIDTH_PX, TILE_MARGIN_PX):
        (tile_maps,) = session(np.ascontiguousarray(padded[None, None, :, span.input_slice]))
        maps[..., span.get_valid_slice()] = tile_maps[0, ..., span.get_valid_slice_in_tile()]
    return maps[..., : pixels.shape[1]]


def _deskew_maps(maps: Array, band: Band, deskewing: Band) -> _Segmentation:
    steel_map, gap_map, cell_map = (deskewing.extract_from(class_map) for class_map in maps[:3])
    steel_profile = steel_map.mean(1)
    return _Segmentation(
        Band(band.top_px + deskewing.top_px, band.slope + deskewing.slope, band.row_count),
        np.clip((gap_map - 0.15) / 0.7, 0, 1),
        cell_map,
        maps[2].max(0) > CELL_THRESHOLD,
        steel_profile,
        float(maps[3].sum()),
        *cells.find_straight_cells(cell_map, steel_profile),
    )


def _has_unsegmented_cell(segmentation: _Segmentation, pixels: Pixels) -> bool:
    return cells.has_unsegmented_cell(pixels, segmentation.straight_cells, segmentation.steel_profile)


def _measure_cells(
    segmentation: _Segmentation, candidate: Candidate, scan_length_px: int, is_toothed: bool, scatter_weight: float
) -> Joint | None:
    band, gap_map, has_cell = segmentation.band, segmentation.gap_map, segmentation.has_cell
    cell_rows = [cells.find_toothed_cell(segmentation.cell_map)] if is_toothed else segmentation.straight_cells
    first_row, end_row, width = cell_rows[0].start, cell_rows[-1].stop, gap_map.shape[1]
    columns, overhang_px = np.arange(width), CELL_MARGIN_PX - 3
    is_in_scan = band.convert_to_scan_rows(first_row, columns) >= -overhang_px
    is_in_scan &= band.convert_to_scan_rows(end_row, columns) <= scan_length_px + overhang_px
    is_usable = (is_in_scan | (is_in_scan.mean() <= 0.1)) & has_cell
    is_usable &= (columns >= BORDER_PX) & (columns < width - BORDER_PX)
    if is_usable.sum() < 8:
        return None
    profiles_px, error_terms_px = [], []
    for rows in cell_rows:
        blur_px = (gap_map[rows] * (1 - gap_map[rows])).sum(0)
        profile_px, scatter_px = smooth_profile(gap_map[rows].sum(0), blur_px, is_usable, is_toothed)
        profiles_px.append(profile_px)
        blur_error_px = np.percentile(blur_px[is_usable], 25) / 4
        error_terms_px += [SHARP_EDGE_ERROR_PX, scatter_weight * np.hypot(scatter_px, blur_error_px)]
    total_profile_px, uncertainty_px = np.sum(profiles_px, 0), float(np.linalg.norm(error_terms_px))
    narrowest_column = int(total_profile_px.argmin())
    gap_map[:first_row] = gap_map[end_row:] = 0
    is_irregular = is_toothed and cells.compute_periodicity(segmentation.cell_map) < MIN_TOOTH_PERIODICITY
    failed_checks = {
        flags.JOINT_TRUNCATED: is_in_scan.mean() < 0.9,
        flags.JOINT_OUT_OF_DISTRIBUTION: candidate.coverage < CONFIDENT_COVERAGE
        or has_cell.mean() < 0.7
        or is_irregular,
        flags.GAP_FOULED: segmentation.debris_area_px2 > MAX_DEBRIS_FRACTION * max(gap_map.sum(), 3 * width),
        flags.CELL_COUNT_UNCLEAR: not (is_toothed or segmentation.is_cell_count_stable),
    }
    single_cell_type = "other" if candidate.joint_type == "other" else "mono_cell"
    return Joint(
        joint_type="finger" if is_toothed else "rail" if len(cell_rows) > 1 else single_cell_type,
        band=band,
        gap_map=gap_map,
        position_px=float(band.convert_to_scan_rows((first_row + end_row) / 2, (width - 1) / 2)),
        slope=band.slope,
        profile_px=total_profile_px,
        narrowest_column=narrowest_column,
        cell_gaps_px=[float(profile_px[narrowest_column]) for profile_px in profiles_px],
        raw_uncertainty_px=max(uncertainty_px, uncertainty_px**2),  # Above 1 px, errors grow faster than the scatter.
        flags=[flag_type() for flag_type, has_failed in failed_checks.items() if has_failed],
    )


def _create_closed_joint(candidate: Candidate, width: int) -> Joint:
    """Steel that spans the lane without a visible gap is reported as a closed joint, for review."""
    band = candidate.band
    return Joint(
        joint_type=candidate.joint_type,
        band=band,
        gap_map=np.zeros((band.row_count, width), np.float32),
        position_px=float(band.convert_to_scan_rows(band.row_count / 2, width / 2)),
        slope=band.slope,
        profile_px=np.zeros(width),
        narrowest_column=width // 2,
        cell_gaps_px=[0.0],
        raw_uncertainty_px=1.0,
        flags=[flags.NO_VISIBLE_GAP()],
    )
