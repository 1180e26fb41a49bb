"""How a command names its pipeline, and the sample set that stands in for data not given."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from rocal_py.cli.console import messages

if TYPE_CHECKING:
    from rocal_py.graph.nodes import Node
    from rocal_py.pipeline import Pipeline

PipelineName = Annotated[
    str, typer.Argument(metavar="PIPELINE", help="A YAML file, or a shipped recipe such as imagenet_train.")
]
Config = Annotated[str | None, typer.Option(metavar="FILE", help="A YAML file of settings.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="A var or a setting, such as data=photos or batch_size=64. Repeat it for more.",
    ),
]


def load_as_given(pipeline: str, config: str | None, assignments: list[str] | None) -> "Pipeline":
    import rocal_py

    return rocal_py.load(pipeline, config, **_overrides(assignments))


def load(pipeline: str, config: str | None, assignments: list[str] | None) -> "Pipeline":
    """With the sample set, if the reader has been given no data at all."""
    import rocal_py

    pipe = load_as_given(pipeline, config, assignments)
    if not pipe.graph.missing or not (stand_ins := _stand_ins(pipe.graph.reader)):
        return pipe
    options = " ".join(f"--set {name}=..." for name in stand_ins)
    messages.print(f"Using the built-in sample set. For your own data, add {options}", style="dim")
    return rocal_py.load(pipeline, config, **_overrides(assignments) | stand_ins)


def _overrides(assignments: list[str] | None) -> dict[str, Any]:
    from rocal_py.graph.files import parse_value

    overrides = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not name or not equals or name in ("config", "source"):
            raise typer.BadParameter(
                f"'{assignment}' should be NAME=VALUE, for a var or a setting", param_hint="--set"
            )
        overrides[name] = parse_value(text)
    return overrides


def _stand_ins(reader: "Node") -> dict[str, str]:
    """By var. There are none if the user has given a part of the data, which the rest would not match."""
    from rocal_py.graph.nodes import Missing
    from rocal_py.samples import sample_annotations, sample_data, sample_masks
    from rocal_py.samples.layouts import sample_arrays, sample_voc

    paths = {
        "readers.file": {"file_root": sample_data},
        "readers.coco": {"file_root": sample_data, "annotations_file": sample_annotations},
        "readers.paired": {"file_root": sample_data, "mask_root": sample_masks},
        "readers.voc": {"file_root": sample_voc},
        "readers.array": {"images": lambda: sample_arrays()[0], "labels": lambda: sample_arrays()[1]},
    }.get(reader.op.name, {})
    wanted = {
        name: value for name, value in reader.given.items() if isinstance(value, Missing) and not value.text
    }
    if wanted.keys() != paths.keys() & reader.given.keys():
        return {}
    return {var.name: str(paths[argument]()) for argument, var in wanted.items()}
