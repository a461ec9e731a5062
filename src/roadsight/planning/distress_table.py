"""Tables of manually recorded asphalt distresses."""

import re
from collections.abc import Mapping
from pathlib import Path

from roadsight.io.column_names import normalize_column_name
from roadsight.io.tables import MISSING_VALUES, Table, read_table
from roadsight.planning.deduct_curves import DISTRESS_CURVES, FOOT_M, SEVERITIES
from roadsight.planning.pci import DistressKey, SampleUnit, SurveyedSection

REQUIRED_COLUMNS = ("section_id", "sample_area_m2", "distress_type", "severity", "quantity")
SAMPLE_ID_COLUMNS = ("sample_id", "sample_unit_id", "sample_unit", "sample")
SURFACE_COLUMNS = ("surface", "surface_type", "pavement_type")
ASPHALT_WORDS = {"asphalt", "asphaltic", "ac", "aac", "apc", "hma", "sma", "bituminous", "bitumen", "flexible"}
CONCRETE_WORDS = {"concrete", "pcc", "rigid", "jpcp", "jrcp", "crcp"}
TYPE_ALIASES = {
    "alligator_cracking": ("alligator", "fatigue_cracking", "alligator_fatigue_cracking", "crocodile_cracking"),
    "bumps_and_sags": ("bump", "sag"),
    "joint_reflection_cracking": ("reflection_cracking", "jt_reflection_cracking", "reflective_cracking"),
    "longitudinal_transverse_cracking": (
        "longitudinal_cracking",
        "transverse_cracking",
        "long_trans_cracking",
        "l_t_cracking",
        "linear_cracking",
    ),
    "patching": (
        "patch",
        "patches",
        "patching_utility_cut_patching",
        "patching_util_cut_patching",
        "utility_cut_patching",
    ),
    "raveling": ("ravelling",),
    "weathering": ("weathering_raveling", "raveling_weathering"),
}
SEVERITY_ALIASES = {"l": "low", "m": "moderate", "medium": "moderate", "med": "moderate", "h": "high"}
UNITS = {
    **dict.fromkeys(("m", "lm", "metre", "metres", "meter", "meters"), ("m", 1.0)),
    **dict.fromkeys(("m2", "m²", "sqm"), ("m2", 1.0)),
    **dict.fromkeys(("ft", "lf", "feet"), ("m", FOOT_M)),
    **dict.fromkeys(("ft2", "ft²", "sqft", "sf"), ("m2", FOOT_M**2)),
    **dict.fromkeys(("count", "each", "ea", "no", "nr", "number"), ("count", 1.0)),
}
"""The metric unit and the conversion factor of each spelling."""


def read_distress_table(path: Path, column_names: Mapping[str, str] | None = None) -> dict[str, SurveyedSection]:
    """Return the sample units of each `section_id`, in table order. An invalid row raises an InputError."""
    table = read_table(path, REQUIRED_COLUMNS, column_names)
    _check_surfaces(table)
    distresses = _parse_distresses(table)
    sample_areas_m2, section_areas_m2 = (
        table.parse_numbers("sample_area_m2", 0),
        table.parse_numbers("section_area_m2", 0),
    )
    sample_ids = table.get_texts(next((name for name in SAMPLE_ID_COLUMNS if name in table), ""))
    row_indices: dict[str, dict[object, list[int]]] = {}
    for index, section_id in enumerate(table.get_texts("section_id")):
        if not section_id:
            raise table.build_error(index, "section_id is blank. Fill it in on every row.")
        samples = row_indices.setdefault(section_id, {})
        # Without a sample id, each distinct area is one sample unit, and a blank area continues the previous unit.
        sample_key = sample_ids[index] or sample_areas_m2[index] or next(reversed(samples), None)
        samples.setdefault(sample_key, []).append(index)

    sections = {}
    for section_id, samples in row_indices.items():
        units = tuple(_build_sample(table, indices, sample_areas_m2, distresses) for indices in samples.values())
        indices = [index for sample_indices in samples.values() for index in sample_indices]
        area_m2 = _get_common_value(table, indices, section_areas_m2, "section_area_m2")
        sampled_m2 = sum(unit.area_m2 for unit in units)
        if area_m2 is None and any(unit.is_additional for unit in units):
            raise table.build_error(
                indices[0], f"section {section_id} has an additional sample. Give its section_area_m2."
            )
        if area_m2 is not None and sampled_m2 > 1.01 * area_m2:
            raise table.build_error(
                indices[0], f"section_area_m2 {area_m2:g} is less than the {sampled_m2:g} m2 sampled."
            )
        sections[section_id] = SurveyedSection(units, area_m2 and max(area_m2, sampled_m2))
    return sections


def _build_sample(
    table: Table, indices: list[int], areas_m2: list[float | None], distresses: list[tuple[DistressKey, float] | None]
) -> SampleUnit:
    area_m2 = _get_common_value(table, indices, areas_m2, "sample_area_m2")
    if not area_m2:
        raise table.build_error(indices[0], "sample_area_m2 is blank or 0. Give the inspected area.")
    quantities: dict[DistressKey, float] = {}
    for index in indices:
        if (distress := distresses[index]) is None:
            if len(indices) > 1:
                other_row_number = table.row_numbers[next(other for other in indices if other != index)]
                raise table.build_error(
                    index,
                    f"it records a sample unit without distress, but row {other_row_number} is of the same unit. "
                    "Give each sample unit its own sample_id, or remove the row.",
                )
            continue
        key, quantity = distress
        quantities[key] = quantities.get(key, 0) + quantity
        unit = DISTRESS_CURVES[key[0]].unit
        if unit == "m2":
            quantity = sum(quantities.get((key[0], severity), 0) for severity in SEVERITIES)
        if quantity > area_m2 * 1.001:
            raise table.build_error(
                index,
                f"the quantity of {key[0]}, {quantity:g} ({unit}), is larger than sample_area_m2 {area_m2:g}. "
                "Correct the cell, or tell sample units apart with a sample_id column.",
            )
    is_additional = False
    for index in indices if "sample_type" in table else ():
        sample_type = table.get_texts("sample_type")[index]
        if sample_type.lower() not in ("", "r", "random", "a", "additional"):
            raise table.build_error(
                index, f'sample_type "{sample_type}" is not random or additional. Correct the cell.'
            )
        is_additional |= sample_type.lower().startswith("a")
    return SampleUnit(area_m2, quantities, is_additional)


def _get_common_value(table: Table, indices: list[int], values: list[float | None], column: str) -> float | None:
    first = next((values[index] for index in indices if values[index] is not None), None)
    for index in indices:
        if values[index] not in (None, first):
            raise table.build_error(index, f"{column} {values[index]:g} differs from {first:g} in an earlier row.")
    return first


def is_concrete_surface(surface: str) -> bool:
    """`asphalt concrete` is asphalt."""
    words = set(normalize_column_name(surface).split("_"))
    return bool(words & CONCRETE_WORDS) and not words & ASPHALT_WORDS


def _check_surfaces(table: Table) -> None:
    for column in SURFACE_COLUMNS:
        for index, surface in enumerate(table.get_texts(column)):
            words = set(normalize_column_name(surface).split("_"))
            if surface and not words & ASPHALT_WORDS:
                cause = "is concrete" if is_concrete_surface(surface) else "is not asphalt"
                raise table.build_error(index, f'{column} "{surface}" {cause}. Only asphalt is rated: remove the row.')


def _normalize_type_name(name: str) -> str:
    """Ignore case, punctuation, "and" and plurals: `Bumps & Sags` equals `bumps_and_sags`."""
    words = normalize_column_name(name).split("_")
    return "".join(re.sub(r"^cracking$", "crack", word).removesuffix("s") for word in words if word != "and")


def _parse_distresses(table: Table) -> list[tuple[DistressKey, float] | None]:
    """Return each row's distress and metric quantity, or None for a row that records a sample without distress."""
    types = {
        _normalize_type_name(alias): name for name in DISTRESS_CURVES for alias in (name, *TYPE_ALIASES.get(name, ()))
    }
    unit_texts = table.get_texts("unit" if "unit" in table else "units")
    rows = zip(
        table.get_texts("distress_type"),
        table.get_texts("severity"),
        table.parse_numbers("quantity"),
        unit_texts,
        strict=True,
    )
    distresses: list[tuple[DistressKey, float] | None] = []
    for index, (type_text, severity_text, quantity, unit_text) in enumerate(rows):
        if type_text.lower() in {*MISSING_VALUES, "no distress", "no_distress"} and not quantity:
            distresses.append(None)
            continue
        if (distress_type := types.get(_normalize_type_name(type_text))) is None:
            raise table.build_error(
                index, f'distress_type "{type_text}" is not an asphalt distress. Use {", ".join(DISTRESS_CURVES)}.'
            )
        severity = SEVERITY_ALIASES.get(severity_text.lower(), severity_text.lower())
        if distress_type == "polished_aggregate":
            severity = SEVERITIES[0]
        if severity not in SEVERITIES:
            raise table.build_error(
                index, f'severity "{severity_text}" is not low, moderate or high. Correct the cell.'
            )
        if quantity is None:
            raise table.build_error(index, f"the quantity of {distress_type} is blank. Fill it in, or remove the row.")
        if quantity < 0:
            raise table.build_error(index, f"quantity {quantity:g} is negative. Correct the cell.")
        expected_unit = DISTRESS_CURVES[distress_type].unit
        unit, factor = UNITS.get(re.sub(r"[\s.^_]", "", unit_text.lower()) or expected_unit, (None, 0))
        if unit != expected_unit:
            raise table.build_error(index, f'unit "{unit_text}" is not a unit of {distress_type}. Use {expected_unit}.')
        distresses.append(((distress_type, severity), quantity * factor))
    return distresses
