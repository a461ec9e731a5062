"""Gathers the public data sets into the training inputs of the bundled models.

python recipes/prepare_data.py DATA OUTPUT writes OUTPUT/pavement.csv, OUTPUT/heatmaps.csv and OUTPUT/backgrounds/.
docs/models.md lists what DATA holds.
"""

import csv
import hashlib
import shutil
import sys
from pathlib import Path

import numpy as np

from roadsight.evaluation.splits import split_validation_groups
from roadsight.io.writing import save_image
from roadsight.jobs.pavement.classes import CLASSES, LABEL_CLASSES

COLUMNS = ["image", *LABEL_CLASSES, "group", "view", "split", "weight", "data_set", "road_mask"]
SAMPLE_FRACTIONS = {"india": 0.32, "us": 0.32, "japan": 0.04, "drone": 0.18, "dnit": 0.05, "sdnet": 0.005}
HEATMAP_WEIGHTS = {"drone": 1, "dnit": 1, "sdnet": 0.2, "india": 0.2}
"""Of `india`, the heatmap networks learn only the training frames with a pothole."""
TOP_DOWN_DATA_SETS = ("drone", "sdnet")
VALIDATION_FRACTION = 0.15


def read_split(data_directory, name, split):
    with (data_directory / name / f"{split}.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    common = {"split": split, "data_set": name, "view": "top_down" if name in TOP_DOWN_DATA_SETS else "forward"}
    return [row | common | {"image": data_directory / name / row["image"]} for row in rows]


def hash_image(row):
    return hashlib.sha256(row["image"].read_bytes()).digest()


def collect_rows(data_directory):
    rows = read_split(data_directory, "drone", "train") + read_split(data_directory, "dnit", "train")
    labels = np.array([[float(row[name] or "nan") for name in CLASSES] for row in rows])
    strata = np.c_[labels == 1, (labels == 0).all(1)]
    for index in np.flatnonzero(split_validation_groups([row["group"] for row in rows], strata, VALIDATION_FRACTION)):
        rows[index]["split"] = "validation"
    for name in ("india", "us"):
        rows += read_split(data_directory, name, "train") + read_split(data_directory, name, "validation")
    damage = [row for split in ("validation", "test") for row in read_split(data_directory, "japan_damage", split)]
    excluded_hashes = set(map(hash_image, damage))
    rows += [row for row in read_split(data_directory, "japan", "train") if hash_image(row) not in excluded_hashes]
    absent = dict.fromkeys(LABEL_CLASSES, 0)
    close_ups = read_split(data_directory, "sdnet", "train")[::2]
    return rows + [row | absent | {"crack": int(row["grade"] == "cracked")} for row in close_ups]


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def main(data_directory, output_directory):
    rows = collect_rows(data_directory)
    output_directory.mkdir(parents=True, exist_ok=True)
    street_mask = np.full((16, 16), 128, np.uint8)  # Unknown, except for the sky and the lane ahead.
    street_mask[:6], street_mask[11:14, 5:11] = 0, 255
    save_image(output_directory / "street_mask.png", street_mask)
    rows = [
        row | {"road_mask": "street_mask.png"} if row["data_set"] in ("india", "us", "japan") else row for row in rows
    ]
    for name, fraction in SAMPLE_FRACTIONS.items():
        members = [row for row in rows if row["data_set"] == name and row["split"] == "train"]
        for row in members:
            row["weight"] = round(fraction * len(rows) / len(members), 3)
    (output_directory / "backgrounds").mkdir(exist_ok=True)
    write_table(output_directory / "pavement.csv", rows)
    road_rows = [row for row in rows if row["data_set"] in HEATMAP_WEIGHTS]
    road_rows = [
        row for row in road_rows if row["data_set"] != "india" or (row["split"], row["pothole"]) == ("train", "1")
    ]
    write_table(
        output_directory / "heatmaps.csv", [row | {"weight": HEATMAP_WEIGHTS[row["data_set"]]} for row in road_rows]
    )
    for row in [row for row in rows if row["view"] == "top_down"][::2]:
        shutil.copyfile(row["image"], output_directory / "backgrounds" / row["image"].name)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
