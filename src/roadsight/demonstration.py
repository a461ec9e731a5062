"""`roadsight demo`: a simulated network, surveyed in three years and planned, and a simulated drive.

It uses only the public functions.
"""

from pathlib import Path

from roadsight.api import inspect_pavement, measure_joints
from roadsight.core.settings import Settings
from roadsight.io.writing import prepare_output_directory
from roadsight.jobs.pavement.simulation.drive import Drive, simulate_drive
from roadsight.reporting.publish import plan_work
from roadsight.simulation.network import FRAME_MM_PER_PX, ROUTE, TEMPERATURES_C, write_network

YEARLY_BUDGET = 10_000
DRIVE = Drive(length_m=22, speed_kmh=40, seed=1, size_px=(720, 1280), frame_rate=12)
DRIVE_RUN_NAME = "drive"


def demo(output: str | Path = "roadsight-demo") -> Path:
    """Survey a small simulated network and plan its repair. Return the path of that report.

    A short simulated dashcam video is surveyed too, into the subdirectory `drive`.
    """
    output = Path(output)
    prepare_output_directory(output, "demo")
    write_network(inputs := output / "inputs")
    settings = Settings(
        title=f"Route {ROUTE}: a simulated survey", severity="astm", centre_line=inputs / "centre_line.geojson"
    )
    drive_inputs = simulate_drive(inputs / "drive", DRIVE).parent
    inspect_pavement(drive_inputs / "drive.mp4", output / DRIVE_RUN_NAME, settings=drive_inputs / "settings.toml")
    runs = []
    for year, temperature_c in TEMPERATURES_C.items():
        tables, track = inputs / str(year), inputs / str(year) / "track.csv"
        runs += [output / "runs" / f"{year}-{job}" for job in ("pavement", "joints")]
        inspect_pavement(tables / "pavement.csv", runs[-2], mm_per_px=FRAME_MM_PER_PX, track=track, settings=settings)
        measure_joints(
            tables / "joints.csv",
            runs[-1],
            mm_per_px=1,
            track=track,
            inventory=inputs / "inventory.csv",
            temperature_c=temperature_c,
            settings=settings,
        )
    plan_work(runs, output / "report", budget=YEARLY_BUDGET, settings=Settings(other_distresses=inputs / "rutting.csv"))
    return output / "report" / "report.html"
