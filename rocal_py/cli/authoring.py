"""The commands that help to write a pipeline file: `new`, `convert`, `validate` and `ops`."""

import textwrap
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from rocal_py.cli.console import messages, results
from rocal_py.cli.loading import Assignments, Config, PipelineName, load_as_given
from rocal_py.errors import ConversionWarning, GraphError, RocalError, suggest
from rocal_py.reference import SCHEMA


def new(
    recipe: Annotated[
        str | None,
        typer.Argument(metavar="[RECIPE]", help="The recipe to copy. Omit it to list the recipes."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write. By default, RECIPE.yaml.")
    ] = None,
) -> None:
    """Copy a shipped recipe to a new file for you to edit, or list the recipes."""
    from rocal_py.graph.files import shipped

    recipes = {name: path.read_text(encoding="utf-8") for name, path in shipped("pipelines").items()}
    if recipe is None:
        for name, text in recipes.items():
            results.print(f"{name:<{max(map(len, recipes))}}  {text.splitlines()[0].lstrip('# ')}")
        return
    if recipe not in recipes:
        raise GraphError(f"there is no recipe '{recipe}'{suggest(recipe, recipes)}")
    _write_pipeline(output or Path(f"{recipe}.yaml"), recipes[recipe])


def convert(
    file: Annotated[
        Path, typer.Argument(help="The JSON or YAML that albumentations.save wrote, or timm's config.json.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write. By default it is printed.")
    ] = None,
    shuffle: Annotated[
        bool | None, typer.Option(help="Shuffle the samples. By default, if the transform is random.")
    ] = None,
) -> None:
    """Turn a saved Albumentations pipeline or a timm config into a pipeline file."""
    from rocal_py.conversion.convert import convert
    from rocal_py.graph.nodes import Missing
    from rocal_py.graph.settings import Settings
    from rocal_py.graph.to_yaml import write_pipeline

    shuffling: dict[str, Any] = {} if shuffle is None else {"random_shuffle": shuffle}
    with warnings.catch_warnings(record=True, action="always", category=ConversionWarning) as caught:
        graph = convert(file, Missing("data"), **shuffling).graph
    text = write_pipeline(graph, Settings())  # without this process's seed
    for warning in caught or ():
        messages.print(f"Warning: {warning.message}", style="yellow")
    if output:
        _write_pipeline(output, text)
    else:
        typer.echo(text, nl=False)


def _write_pipeline(output: Path, text: str) -> None:
    if output.exists():
        raise RocalError(f"{output} exists; name another file with --output")
    with output.open("x", encoding="utf-8") as file:
        file.write(f"# yaml-language-server: $schema={SCHEMA.as_uri()}\n{text}")
    results.print(f"Wrote {output}")


def validate(pipeline: PipelineName, config: Config = None, assignments: Assignments = None) -> None:
    """Check a pipeline file and list its outputs. Data is optional; if given, its samples are counted."""
    pipe = load_as_given(pipeline, config, assignments)
    results.print(f"{pipeline} is valid")
    for field, output in pipe.graph.outputs.items():
        if isinstance(output, str):
            results.print(f"  {field}: {pipe.format_of(output) or output}")
        else:
            results.print(f"  {field}: a list of {len(output)}")
    if missing := pipe.graph.missing:
        results.print(f"No data was checked; for that, add --set {missing.name}=...")
    else:
        results.print(f"{len(pipe.source):,} samples, in {len(pipe):,} batches")


def ops(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="An op, such as resize.")] = None,
) -> None:
    """List the ops, or describe one op and its arguments."""
    from rich.markdown import Markdown

    from rocal_py.compat.ops import find_op
    from rocal_py.graph.branches import BRANCHES
    from rocal_py.ops.declare import OPS
    from rocal_py.reference.catalog import branch_entry, families, op_entry

    if name is None:
        names_by_family = {
            title: [op.name for op in family] for title, family in families(OPS.values()).items()
        }
        for title, names in (names_by_family | {"Choices": [*BRANCHES]}).items():
            results.print(title, style="bold")
            results.print(textwrap.indent(textwrap.fill(", ".join(names), results.width - 2), "  "))
        return
    name = name.removeprefix("fn.")
    text = branch_entry(name) if name in BRANCHES else op_entry(find_op(name, tuple(BRANCHES)))
    results.print(name, style="bold")
    results.print(Markdown(text), soft_wrap=False)
    if r"\~" in text:
        results.print(
            "~ A distribution, a schedule or a parameter may stand in for a number with this mark.",
            style="dim",
        )
