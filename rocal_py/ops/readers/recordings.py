"""The reader of recordings, which `decoders.audio` must follow. It needs the extra `audio`."""

from rocal_py.ops.declare import op
from rocal_py.ops.readers.files import Classes, Subset
from rocal_py.ops.readers.records import Paths
from rocal_py.sources.audio import AudioSource, open_recordings
from rocal_py.sources.media import Location


@op("readers.audio", role="reader")
def audio(
    *,
    file_root: str = "",
    classes: Classes = None,
    subset: Subset = None,
    file_list: str | None = None,
    manifest: str | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    range_columns: tuple[str, str] | None = None,
    shards: Paths | None = None,
) -> AudioSource:
    """Reads recordings, or parts of them, with their transcripts as the field `text`.

    `file_root` is a folder of class folders, a flat folder, one recording, or a list. A `file_list` has lines
    of `name [label [start [end]]]`, in seconds. A `manifest` is a table with a header, or has a JSON object
    on each line: `file_column`, `label_column` and a table's two `range_columns` name its columns. `shards`
    are WebDataset tar files. A `label_column` of "" reads no labels, and then a folder may have any layout.
    `classes` and `subset` are as in `readers.file`.

    A transcript is a column or a part such as `text`, `txt` or `sentence`, or else a text file beside the
    recording: its own, or LibriSpeech's for its chapter.
    """
    location = Location(
        file_root, file_list, manifest, shards, classes, subset, file_column, label_column, range_columns
    )
    return open_recordings(location)
