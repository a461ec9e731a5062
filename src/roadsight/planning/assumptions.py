"""The assumptions of a work programme, as sentences."""

from collections.abc import Sequence

from roadsight.planning.assets import Asset
from roadsight.planning.treatments import Catalogue


def describe_assumptions(
    assets: Sequence[Asset], catalogue: Catalogue, owner_priced: set[str], currency: str
) -> tuple[str, ...]:
    present_types = {asset.work.asset_type for asset in assets if asset.work}
    unjudged_count = sum(not asset.work or asset.work.condition_index is None for asset in assets)
    sentences = [
        "Year 0 is the latest observation of each asset. Work is done at the start of a year, and condition is "
        "shown at its end. Costs are not inflated or discounted, and unspent budget does not carry over.",
        "Safety treatments come first, in the order of the repair list, under worst-first too. Each asset gets at most "
        "one other treatment, chosen to maximise the network's mean condition index over the years.",
        "A rule is tested against the index at the start of the year of the work, after any safety treatment. A "
        "section whose potholes are patched may therefore qualify for a lighter treatment than its rating suggests.",
    ]
    if unjudged_count:
        sentences.append(f"Assets without a condition index are left out of the forecast: {unjudged_count:,}.")
    sentences += [
        f"Deterioration of {name} assets is assumed, not fitted: index = 100 × (1 − (age / {model.life_years:g} years)"
        f"^{model.exponent:g}). Each {model.size_unit or name} has a weight of {model.weight:,g} in the network."
        for name, model in catalogue.asset_types.items()
        if name in present_types
    ]
    sentences += [
        _describe_treatment(name, catalogue, currency, is_owner_priced=name in owner_priced)
        for name, rule in catalogue.treatments.items()
        if rule.asset_type in present_types
    ]
    return tuple(sentences)


def _describe_treatment(name: str, catalogue: Catalogue, currency: str, is_owner_priced: bool) -> str:
    rule, unit = catalogue.treatments[name], catalogue.get_unit(name)
    price = f"{rule.unit_cost:,.10g} {currency} {unit if unit == 'each' else 'per ' + unit.replace('m2', 'm²')}"
    source = "from the settings" if is_owner_priced else "example cost"
    conditions = []
    if (rule.min_index, rule.max_index) != (0, 100):
        conditions.append(f"the index is {rule.min_index:g} to {rule.max_index:g}")
    if rule.verdicts:
        conditions.append(
            "the verdict is " + " or ".join(f"“{verdict.replace('_', ' ')}”" for verdict in rule.verdicts)
        )
    return (
        f"{name.replace('_', ' ').capitalize()} costs {price} ({source}). "
        f"It applies {'where ' + ' and '.join(conditions) if conditions else 'at any index'}, and recovers "
        f"{100 * rule.recovery:g} % of the index lost to what it treats."
    )
