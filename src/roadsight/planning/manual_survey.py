"""`roadsight pci`: the rating of a manual distress survey."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path

from roadsight.core.errors import InputError
from roadsight.core.settings import Settings, load_settings
from roadsight.io.writing import collect_columns, prepare_output_directory, save_csv
from roadsight.planning.deduct_curves import DISTRESS_CURVES
from roadsight.planning.distress_table import read_distress_table
from roadsight.planning.pci import SurveyedSection, classify_condition, compute_pci


@dataclass(frozen=True)
class SectionRating:
    """A row of pci.csv."""

    section_id: str
    pci: float
    condition: str
    sample_count: int
    sampled_area_m2: float


def rate_pci(
    table: str | Path, output: str | Path | None = None, *, settings: Settings | str | Path | None = None
) -> list[SectionRating]:
    """Rate each section of a distress table by ASTM D6433. With `output`, write pci.csv and deducts.csv there."""
    table = Path(table)
    sections = read_distress_table(table, load_settings(settings).columns)
    if not sections:
        raise InputError(f"{table.name}: the table has no rows below its header.")
    ratings = []
    for section_id, section in sections.items():
        pci = round(section.compute_mean_pci(), 1)
        sampled_area_m2 = round(sum(sample.area_m2 for sample in section.samples), 2)
        ratings.append(SectionRating(section_id, pci, classify_condition(pci), len(section.samples), sampled_area_m2))
    if output is not None:
        rating_path, deduct_path = Path(output) / "pci.csv", Path(output) / "deducts.csv"
        if table.resolve() in (rating_path.resolve(), deduct_path.resolve()):
            raise InputError(f"{table} would be overwritten by the results. Choose another output directory.")
        prepare_output_directory(Path(output), "PCI rating")
        save_csv(rating_path, [field.name for field in fields(SectionRating)], map(asdict, ratings))
        deduct_rows = [row for item in sections.items() for row in _build_deduct_rows(*item)]
        save_csv(deduct_path, collect_columns(deduct_rows), deduct_rows)
    return ratings


def _build_deduct_rows(section_id: str, section: SurveyedSection) -> list[dict[str, object]]:
    """Return the intermediate values from which a rating can be checked against the charts."""
    rows: list[dict[str, object]] = []
    for sample_number, sample in enumerate(section.samples, 1):
        deducts = sample.compute_deduct_values()
        sample_columns = {
            "section_id": section_id,
            "sample_number": sample_number,
            "sample_area_m2": sample.area_m2,
            "sample_pci": round(compute_pci(deducts.values()), 1),
        }
        rows += [
            sample_columns
            | {
                "distress_type": distress_type,
                "severity": severity,
                "quantity": round(quantity, 3),
                "unit": DISTRESS_CURVES[distress_type].unit,
                "deduct_value": round(deducts[distress_type, severity], 1),
            }
            for (distress_type, severity), quantity in sample.quantities.items()
        ] or [sample_columns]
    return rows
