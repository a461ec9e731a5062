import pytest

from roadsight import Settings
from roadsight.core.settings import override_settings

OVERRIDES = "[plan.treatments.overlay]\nunit_cost = 30\n"


@pytest.mark.parametrize("is_file", [True, False])
def test_one_changed_cost_retains_the_other_settings_of_the_run(tmp_path, is_file):
    treatments = {"overlay": {"unit_cost": 20, "recovery": 0.5}, "pothole_patching": {"unit_cost": 90}}
    base = Settings(severity="astm", plan={"currency": "EUR", "treatments": treatments})
    (path := tmp_path / "costs.toml").write_text(OVERRIDES)
    merged = override_settings(base, path if is_file else Settings(plan={"treatments": {"overlay": {"unit_cost": 30}}}))
    treatments["overlay"]["unit_cost"] = 30
    assert (
        merged.model_dump()
        == Settings(severity="astm", plan={"currency": "EUR", "treatments": treatments}).model_dump()
    )
