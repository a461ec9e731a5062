"""model.json, from version 1 to version 2."""

import re
from typing import Any

RENAMED_PARAMETERS: dict[str, dict[str, str]] = {
    "grade": {"least_plausible": "conformal_threshold", "familiar_distance": "max_reference_distance"},
    "joints": {"blind_edge_share": "border_fraction"},
}
"""For each job, the old and new names of keys in `parameters`."""
RENAMED_WEIGHTS: dict[str, dict[str, str]] = {
    "grade": {
        r"^read\.": "encoder.",
        r"^trust$": "depth_logits",
        r"^(heads\.\d+\.)?describe\.": r"\1projection.",
        r"^(heads\.\d+\.)?attend\.": r"\1patch_scorer.",
        r"^(heads\.\d+\.)?record\.": r"\1tabular_encoder.",
        r"^(heads\.\d+\.)?grade\.": r"\1classifier.",
        r"^grade_maps\.": "class_maps.",
        r"^grade_by_attention\.": "attention_classifier.",
        r"^grade_attention_map\.": "attention_head.",
        r"^visual\.": "visual_projection.",
    },
    "joints": {
        r"^(search|band)\.down\.": r"\1.encoder.",
        r"^(search|band)\.reach\.": r"\1.bottleneck.",
        r"^(search|band)\.narrow\.": r"\1.reductions.",
        r"^(search|band)\.merge\.": r"\1.decoder.",
        r"^band\.rows\.(\d+)\.read\.": r"band.row_contexts.\1.hidden.",
        r"^band\.rows\.(\d+)\.tell\.": r"band.row_contexts.\1.projection.",
    },
    "pavement": {
        r"^(heat|overview)\.wide\.": r"\1.lateral_32.",
        r"^(heat|overview)\.middle\.": r"\1.lateral_16.",
        r"^(heat|overview)\.fine\.": r"\1.lateral_8.",
        r"^((?:heat|overview)\.)?heat\.(weight|bias)$": r"\1head.\2",
        r"^outline\.to_": "outline.encoder_",
        r"^outline\.at_": "outline.decoder_",
        r"sparse\.keep\.": "sparse.projection.",
        r"sparse\.join\.": "sparse.fusion.",
    },
}
"""For each job, regular expressions for old tensor names, with their replacements."""


def migrate_model_metadata(values: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a version 1 model.json with the current key names."""
    parameters = _rename_keys(values["parameters"], RENAMED_PARAMETERS.get(values["job"], {}))
    if values["job"] == "grade":
        encoders = parameters.get("fields", {}).items()
        parameters["fields"] = {name: _rename_keys(keys, {"spread": "standard_deviation"}) for name, keys in encoders}
    return values | {"format_version": 2, "parameters": parameters}


def _rename_keys(values: dict[str, Any], new_names: dict[str, str]) -> dict[str, Any]:
    return {new_names.get(key, key): value for key, value in values.items()}


def migrate_weight_name(job: str, name: str) -> str:
    """Return the current name of a tensor in weights.safetensors. A current name is returned unchanged."""
    for pattern, replacement in RENAMED_WEIGHTS.get(job, {}).items():
        name = re.sub(pattern, replacement, name)
    return name
