import tomllib
from pathlib import Path

from roadsight.cli import display


def test_the_version_shown_is_the_projects(cli):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert cli("--version") == (0, f"roadsight {project['version']}\n")


def test_the_logged_estimate_excludes_the_start_up_time(capsys, monkeypatch):
    monkeypatch.setattr(display, "perf_counter", iter([100, 106, 112]).__next__)
    with display.show_progress() as report_progress:
        for completed_count in (1, 2, 3):
            report_progress(completed_count, 13)
    assert capsys.readouterr().err == "3 of 13, about 60 s left\n"


def test_a_usage_error_names_the_help_of_an_existing_command(cli):
    assert cli("pavment")[1].endswith("? See roadsight --help.\n")
    assert cli("pavement")[1].endswith(". See roadsight pavement --help.\n")
