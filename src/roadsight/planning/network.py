"""The condition of the whole network, from the surveys of every job."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from roadsight.core.disk_collections import Concatenation, DiskIndex, DiskList, SortKey, encode_text, sort_on_disk
from roadsight.core.registry import get_job, list_job_names
from roadsight.core.settings import Settings
from roadsight.planning.assets import Asset, Unassessed
from roadsight.planning.changes import Change
from roadsight.planning.rules import Sheet
from roadsight.planning.treatments import Catalogue
from roadsight.store.results import Survey


@dataclass(frozen=True)
class NetworkCondition:
    surveys: Sequence[Survey]
    assets: Sequence[Asset]
    """Most urgent first."""
    repair_count: int
    """The number of assets that have points. They are the first ones."""
    unassessed: Sequence[Unassessed]
    changes: Sequence[Change]
    method: Sequence[str]
    sheets: Mapping[str, Sheet]

    def iterate_repairs(self) -> Iterator[Asset]:
        return islice(self.assets, self.repair_count)

    @property
    def summary(self) -> str:
        """The length of the repair list, and what it does not cover."""
        repair_count = self.repair_count
        if not self.unassessed:
            return f"{repair_count:,} on the repair list." if repair_count else "Nothing that was seen needs repair."
        details = "; ".join(
            f"{item.count:,} {item.kind}{'s' * (item.count != 1)} ({item.reason})" for item in self.unassessed
        )
        opening = f"{repair_count:,} on the repair list." if repair_count else "The repair list is incomplete."
        return f"{opening} Not judged: {details}."


def assess_network(surveys: Sequence[Survey], settings: Settings) -> NetworkCondition:
    """Assess and rank the assets of all `surveys`, with the ranking and section settings of `settings`."""
    linked_surveys, conditions, job_assets = list(surveys), [], []
    for job_name in dict.fromkeys(survey.job for survey in surveys):
        rules = get_job(job_name).condition
        indices = [index for index, survey in enumerate(surveys) if survey.job == job_name]
        job_surveys: Sequence[Survey] = [surveys[index] for index in indices]
        if rules.link_surveys and len(indices) > 1:
            job_surveys = rules.link_surveys(job_surveys, settings)
        for index, survey in zip(indices, job_surveys, strict=True):
            linked_surveys[index] = survey
        conditions.append(rules.assess(job_surveys, settings))
        job_assets.append(_convert_references(conditions[-1].assets, surveys, indices))

    assets, changes, repair_count = DiskList[Asset](), DiskList[Change](), 0
    for asset in sort_on_disk(_make_ids_unique(chain.from_iterable(job_assets)), _get_rank_key):
        assets.append(asset)
        repair_count += asset.points > 0
        changes.extend(
            replace(change, asset_id=asset.asset_id, kind=asset.kind, title=asset.title, measure=asset.measure)
            for change in asset.changes
        )
    failures = (("the file could not be read", name) for survey in linked_surveys for name, _ in survey.table.errors)
    return NetworkCondition(
        linked_surveys,
        assets,
        repair_count,
        Unassessed.group_by_reason("image", failures) + [item for each in conditions for item in each.unassessed],
        changes,
        [sentence for condition in conditions for sentence in condition.method],
        {name: sheet for condition in conditions for name, sheet in condition.sheets.items()},
    )


def collect_catalogue() -> Catalogue:
    """Return the default asset types and treatments of every registered job."""
    catalogues = [get_job(name).condition.catalogue for name in list_job_names()]
    return Catalogue(
        {name: item for catalogue in catalogues for name, item in catalogue.asset_types.items()},
        {name: item for catalogue in catalogues for name, item in catalogue.treatments.items()},
    )


def _get_rank_key(asset: Asset) -> SortKey:
    return -float(asset.points), -float(asset.urgency), encode_text(asset.title)


def _convert_references(
    assets: Iterable[Asset], surveys: Sequence[Survey], job_indices: Sequence[int]
) -> Iterable[Asset]:
    """Convert indices among the results of the surveys at `job_indices` to indices among those of all `surveys`."""
    if len(job_indices) == len(surveys):
        return assets
    offsets = Concatenation(survey.results for survey in surveys).offsets
    job_results = Concatenation(surveys[index].results for index in job_indices)

    def convert_indices(references: Iterable[int]) -> list[int]:
        return [offsets[job_indices[run]] + index for run, index in map(job_results.locate_item, references)]

    return (
        replace(
            asset,
            results=convert_indices(asset.results),
            visits=[replace(visit, results=convert_indices(visit.results)) for visit in asset.visits],
        )
        for asset in assets
    )


def _make_ids_unique(assets: Iterable[Asset]) -> Iterator[Asset]:
    """Two runs may hold images of the same name."""
    counts = DiskIndex()
    for asset in assets:
        count = counts.increment(asset.asset_id)
        yield replace(asset, asset_id=f"{asset.asset_id} ({count})") if count > 1 else asset
