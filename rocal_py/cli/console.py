"""The commands' output: `results` prints to standard output, and `messages` to standard error."""

from rich import progress
from rich.console import Console

# These print file and class names, which must never be read as markup or emoji codes.
results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
messages = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def progress_bar() -> progress.Progress:
    """Returns a progress bar on standard error. It shows only in a terminal, and vanishes when done."""
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=messages,
        transient=True,
        disable=not messages.is_terminal,
    )
