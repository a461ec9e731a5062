"""The `roadsight` program. Exit status: 0 when every input was read, 1 when some were not, 2 for an invalid call."""

import gc
import io
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from roadsight import __version__, cli
from roadsight.core.errors import InputError
from roadsight.core.registry import has_job_module, import_job_module, list_job_names

INTERRUPTED = 130
GC_THRESHOLD = 50_000
"""Imports allocate many long-lived objects, which the default threshold of 700 makes the collector scan repeatedly."""


def _print_version(requested: bool) -> None:
    if requested:
        typer.echo(f"roadsight {__version__}")
        raise typer.Exit


def _parse_global_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    pass


def create_app(command_name: str | None = None) -> typer.Typer:
    """Combine the `app` of each job's `cli` module and of each module in this package.

    Typer builds a validator for every option, so only the `app` that has `command_name` is added, if there is one.
    """
    app = typer.Typer(
        help="Road and bridge inspection from images.",
        callback=_parse_global_options,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    modules = [import_job_module(name, "cli") for name in list_job_names() if has_job_module(name, "cli")]
    modules += [import_module(module.name) for module in pkgutil.iter_modules(cli.__path__, f"{cli.__name__}.")]
    module_apps = [module.app for module in modules if hasattr(module, "app")]
    matching_apps = [item for item in module_apps if command_name in _list_command_names(item)]
    for module_app in matching_apps or module_apps:
        app.add_typer(module_app)
    return app


def _list_command_names(app: typer.Typer) -> list[str]:
    return [command.name or getattr(command.callback, "__name__", "") for command in app.registered_commands]


def run_cli(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    arguments = list(arguments) or ["--help"]
    try:
        status = create_app(arguments[0])(arguments, prog_name="roadsight", standalone_mode=False) or 0
    except InputError as error:
        return _print_error(str(error), 2)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
        return _print_error(f"{cause}. Correct that, and repeat the command: finished work is kept.", 1)
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export the class of its usage errors.
            raise
        command = getattr(getattr(error, "ctx", None), "command_path", "roadsight")
        message = error.format_message()
        return _print_error(f"{message}{'' if message.endswith(('.', '?')) else '.'} See {command} --help.", 2)
    return _print_error("Stopped. The same command resumes.", status) if status == INTERRUPTED else int(status)


def _print_error(message: str, status: int) -> int:
    typer.echo(" ".join(message.split()), err=True)
    return status


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # The search reads every installed package's metadata.
    # The encoding of a redirected stream may lack the letters of a path.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("roadsight").addHandler(logging.StreamHandler())
    logging.getLogger("roadsight").setLevel(logging.INFO)
    logging.getLogger().addHandler(logging.NullHandler())
    status = run_cli(sys.argv[1:])
    gc.freeze()  # Spares the full collection at interpreter shutdown.
    sys.exit(status)
