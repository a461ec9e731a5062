"""HTML pages that have their scripts and styles inside the file."""

import math
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from roadsight import __version__
from roadsight.io.writing import write_atomically

STATIC_DIRECTORY = Path(__file__).parent / "static"
TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"


def format_number(value: object) -> object:
    if isinstance(value, float):
        return "–" if math.isnan(value) else f"{value:.3f}"
    return value


def _read_static_file(name: str) -> Markup:
    return Markup((STATIC_DIRECTORY / name).read_text("utf-8"))


def _build_import_map(page: str) -> dict[str, dict[str, str]]:
    """Map the ES modules of `common/` and of `page` to data URLs, since browsers load no module from a file URL."""
    paths = sorted(path for directory in ("common", page) for path in (STATIC_DIRECTORY / directory).glob("*.js"))
    sources = {path.relative_to(STATIC_DIRECTORY).as_posix(): path.read_bytes() for path in paths}
    return {
        "imports": {
            name: "data:text/javascript;base64," + b64encode(source + f"//# sourceURL={name}".encode()).decode()
            for name, source in sources.items()
        }
    }


@cache
def _get_environment() -> Environment:
    environment = Environment(loader=FileSystemLoader(TEMPLATE_DIRECTORY), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"format_number": format_number, "format_count": "{:,}".format}
    environment.globals |= {
        "version": __version__,
        "read_static_file": _read_static_file,
        "build_import_map": _build_import_map,
    }
    return environment


def render_template(template: str, **values: Any) -> str:
    return _get_environment().get_template(template).render(**values)


def save_page(path: Path, template: str, **values: Any) -> None:
    with write_atomically(path) as temporary_path:
        _get_environment().get_template(template).stream(**values).dump(str(temporary_path), "utf-8")
