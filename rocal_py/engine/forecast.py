"""Works out which parts of their videos some samples will want in the next epochs, for the clip cache."""

from dataclasses import replace

import numpy as np

from rocal_py.codecs.video.crops import Cut
from rocal_py.engine.clips import planned_cuts
from rocal_py.engine.sampler import Sampler
from rocal_py.errors import RocalError
from rocal_py.fetch.videos import EPOCHS_AHEAD, Video
from rocal_py.graph.lowering import Lowering, NoSamples
from rocal_py.graph.nodes import Graph, Snapshot
from rocal_py.graph.settings import Settings
from rocal_py.lowering.chunk import Chunk, Evaluator
from rocal_py.lowering.image import Image
from rocal_py.parameters.stream import Ids
from rocal_py.plan.plan import Plan
from rocal_py.primitives import memory
from rocal_py.sources.clips import VideoSource
from rocal_py.system.machine import local_rank_count


def is_worth_forecasting(graph: Graph, source: VideoSource, sampler: Sampler, settings: Settings) -> bool:
    """Whether a sample's next epochs are likely to be read where this one's cache can be reached."""
    if not source.choice.is_random or settings.cache_dir:
        return True
    sampling = graph.sampling
    keeps_its_shard = sampling.stick_to_shard if sampling.num_shards else not sampling.random_shuffle
    return settings.executor != "ray" and (keeps_its_shard or sampler.shard[1] <= local_rank_count())


def forecast(graph: Graph, chunk: Chunk, parameters: Snapshot) -> dict[int, dict[int, Cut]]:
    """Returns, by epoch and then by position, the cuts that a lowered chunk's samples will want.

    Where the windows depend on the batch that a sample will be in, or on pixels, the cuts have whole frames.
    """
    kinds = {
        name: kind for node in graph.live for name, kind in zip(node.outputs, node.op.outputs, strict=True)
    }
    outputs = [name for name in graph.results if kinds[name] is Image]
    nodes = graph.needed_for(outputs)
    if graph.depends_on_batch(parameters) or any(Evaluator in node.op.injected.values() for node in nodes):
        outputs, nodes = [graph.reader.name], (graph.reader,)
    runtime = _SameVideos(chunk.video_decodes[0].videos)
    cuts = {}
    for epoch in range(chunk.samples.epoch + 1, chunk.samples.epoch + 1 + EPOCHS_AHEAD):
        samples = replace(chunk.samples, epoch=epoch)
        later = Chunk(samples, chunk.source, Plan(chunk.plan.groups), chunk.rows_per_sample)
        try:
            values = (
                Lowering(graph, later, parameters, runtime, lambda _: chunk.samples.ids).lower(nodes).values
            )
        except RocalError:  # that epoch will report it
            break
        for name in outputs:
            clips: Image = values[name]
            steps = clips.then(memory.output, exact=True, address=1).steps  # the plan never runs
            later.plan.discard(steps[np.arange(len(steps)) % later.rows_per_sample >= clips.format.frames])
        later.plan.schedule(packs_inputs=False)
        cuts[epoch] = dict(planned_cuts(later.plan.table, later.video_decodes[0]))
    return cuts


class _SameVideos(NoSamples):
    """The `Runtime` of a chunk whose videos are open already, and that computes no pixel."""

    def __init__(self, videos: list[Video]) -> None:
        self._videos = videos

    def open_videos(self, ids: Ids) -> list[Video]:
        return self._videos
