"""How the pages present grades."""

from roadsight.inference.bundle import ModelMetadata
from roadsight.reporting.presentation import Category, Presentation, create_count_tile, format_color

MILDEST_RGB, WORST_RGB = (203, 201, 226), (63, 0, 125)


def list_categories(card: ModelMetadata) -> list[Category]:
    """The colour darkens with the grade."""
    categories = []
    for index, grade in enumerate(card.classes):
        fraction = index / max(len(card.classes) - 1, 1)
        rgb = [round(low + fraction * (high - low)) for low, high in zip(MILDEST_RGB, WORST_RGB, strict=True)]
        categories.append(Category(grade, f"Grade {grade}", format_color(rgb), 90 * fraction))
    return categories


PRESENTATION = Presentation(
    lambda finding: f"Grade {finding.grade}",
    list_categories,
    lambda finding: (finding.grade,),
    lambda counts: [create_count_tile(counts.total(), "image graded", "images graded")],
)
