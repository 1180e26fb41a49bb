"""The `rocal-py` command-line tool.

A command's docstring is its `--help` text. Each command imports what it needs only when it runs, so that
`--help` is quick.
"""

import importlib
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from rocal_py.cli import authoring, folders, running
from rocal_py.cli.console import messages
from rocal_py.errors import RocalError

_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Write a pipeline": [authoring.new, authoring.convert, authoring.validate, authoring.ops],
    "Run a pipeline (on the sample set, if it is given no data)": [
        running.run,
        running.preview,
        running.export,
        running.explain,
        running.bench,
    ],
    "Read a folder of data": [folders.check, folders.stats, folders.index],
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


@app.callback()
def import_modules(
    modules: Annotated[
        list[str] | None,
        typer.Option(
            "--import", metavar="MODULE", help="A module that declares ops of your own, such as my_ops."
        ),
    ] = None,
) -> None:
    """Fast, reproducible augmentation pipelines for images, video and audio."""
    # This runs before every command, and its docstring is the help text of `rocal-py` itself.
    for module in modules or ():
        sys.path.append("")  # the current folder
        try:
            importlib.import_module(module.removesuffix(".py"))
        except (ImportError, SyntaxError, TypeError, ValueError) as error:
            raise RocalError(f"cannot import {module}: {error}") from error


def main() -> None:
    """Runs the command line. A user's mistake or an OS error prints its message and exits with status 1."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a redirected stream's encoding may lack → or µ
            stream.reconfigure(errors="replace")
    try:
        app()
    except (RocalError, OSError) as error:
        messages.print(f"Error: {error}", style="red")
        sys.exit(1)
