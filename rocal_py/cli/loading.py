"""The options with which a command names its pipeline, and the functions that load that pipeline."""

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
    """Returns the pipeline with `--config` and `--set` applied. Data that was not given stays missing."""
    import rocal_py

    return rocal_py.load(pipeline, config, **_parse_assignments(assignments))


def load(pipeline: str, config: str | None, assignments: list[str] | None) -> "Pipeline":
    """Returns the pipeline as `load_as_given` does, but on the sample set if no data at all is given."""
    import rocal_py

    pipe = load_as_given(pipeline, config, assignments)
    if not pipe.graph.missing or not (sample_vars := _sample_set_vars(pipe.graph.reader)):
        return pipe
    options = " ".join(f"--set {name}=..." for name in sample_vars)
    messages.print(f"Using the built-in sample set. For your own data, add {options}", style="dim")
    return rocal_py.load(pipeline, config, **_parse_assignments(assignments) | sample_vars)


def _parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """Returns the NAME=VALUE texts of `--set` as keyword arguments for `rocal_py.load`."""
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


def _sample_set_vars(reader: "Node") -> dict[str, str]:
    """Returns a path in the sample set for each var that the reader lacks, by the var's name.

    The result is empty if the sample set has no layout for this reader, or if the user has given a part of
    the data, which the sample set would not match.
    """
    from rocal_py.graph.nodes import Missing
    from rocal_py.samples import sample_annotations, sample_data, sample_masks, sample_sounds, sample_videos
    from rocal_py.samples.layouts import sample_arrays, sample_pairs, sample_shards, sample_voc

    path_getters = {
        "readers.file": {"file_root": sample_data},
        "readers.coco": {"file_root": sample_data, "annotations_file": sample_annotations},
        "readers.paired": {"file_root": sample_data, "mask_root": sample_masks},
        "readers.voc": {"file_root": sample_voc},
        "readers.audio": {"file_root": sample_sounds},
        "readers.video": {"file_root": sample_videos},
        "readers.webdataset": {"path": sample_shards},
        "readers.array": {"images": lambda: sample_arrays()[0], "labels": lambda: sample_arrays()[1]},
    }.get(reader.op.name, {})
    if reader.op.name == "readers.paired" and "mask_root" not in reader.given:
        path_getters = {"file_root": lambda: sample_pairs()[0], "fields": lambda: sample_pairs()[1]}
    missing = {
        name: value for name, value in reader.given.items() if isinstance(value, Missing) and not value.text
    }
    if missing.keys() != path_getters.keys() & reader.given.keys():
        return {}
    return {var.name: str(path_getters[argument]()) for argument, var in missing.items()}
