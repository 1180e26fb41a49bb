"""Readers, batches, caches, executors, bad files, rocAL's programs and previews."""

import base64
import io
import json
import os
import pickle
import tarfile
import warnings

import numpy as np
import pytest
import soundfile
import torch
from typer.testing import CliRunner

import rocal_py as rp
from rocal_py import fn, types
from rocal_py.cli import app
from rocal_py.errors import DecodeError, GraphError, SourceError
from rocal_py.fetch import audio as fetch
from rocal_py.plugin.pytorch import ROCALAudioIterator
from tests.audio.helpers import encoded, pipeline, signals, voice, write_waves
from tests.helpers import built, fingerprints, write_files

WAVES = [voice(length, seed) for seed, length in enumerate((16_000, 8_000))]
FILES = {"a.flac": encoded(WAVES[0], 16_000, "FLAC"), "b c.WAV": encoded(WAVES[1], 16_000)}


def speech(**settings):
    return rp.load(
        "librispeech",
        **{"data": rp.sample_sounds(), "batch_size": 5, "seed": 1, "num_threads": 1, **settings},
    )


def read(reader, text="text"):
    """The waveforms, labels and transcripts that a reader gives."""

    def graph():
        files = reader()
        audio = fn.decoders.audio(files[0] if isinstance(files, tuple) else files)
        return audio, audio.lengths, audio.labels, fn.field(audio, text) if text else audio.sample_rates

    audio, lengths, labels, texts = next(built(graph).batches())
    return (
        [wave[:length, 0].tolist() for wave, length in zip(audio, lengths, strict=True)],
        labels.tolist(),
        texts,
    )


def tar_of(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as tar:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return data.getvalue()


ROWS = [
    {"audio_filepath": name, "duration": 9, "text": text, "label": label}
    for name, text, label in zip(FILES, ("one", "twö"), "yx", strict=True)
]
SHARD = {
    "0.flac": FILES["a.flac"],
    "0.txt": b"one",
    "0.cls": b"1",
    "1.wav": FILES["b c.WAV"],
    "1.txt": "twö".encode(),
    "1.cls": b"0",
}


@pytest.mark.parametrize(
    ("argument", "name", "content"),
    [
        ("file_list", "list.txt", "a.flac 1\nb c.WAV 0\n"),
        ("file_list", "list.csv", "\ufeffMy sounds\r\nfile;label\r\n\r\na.flac;1\r\nb c.WAV;0\r\n"),
        ("manifest", "table.csv", "audio,label,Transcript\na.flac,y,one\nb c.WAV,x,twö\n"),
        ("manifest", "table.tsv", "path\tsentence\tclass\r\na.flac\tone\t1\r\n\r\nb c.WAV\ttwö\t0\r\n"),
        ("manifest", "lines.json", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
        ("shards", "shard.tar", tar_of(SHARD)),
    ],
    ids=lambda value: str(value)[:10],
)
def test_every_kind_of_list_gives_the_same_samples(tmp_path, argument, name, content):
    beside = {"a.txt": "one\n", "b c.lab": "twö"} if argument == "file_list" else {}
    write_files(
        tmp_path, {**FILES, **beside, name: content.encode() if isinstance(content, str) else content}
    )
    found = read(lambda: fn.readers.audio(**{argument: tmp_path / name}))
    assert found == ([wave.tolist() for wave in WAVES], [1, 0], ["one", "twö"])


def test_the_readers_of_images_read_recordings_for_the_audio_decoder(tmp_path):
    table = "path,label\nb/a.flac,1\na/b.wav,0"
    write_files(
        tmp_path,
        {"b/a.flac": FILES["a.flac"], "a/b.wav": FILES["b c.WAV"], "t.csv": table, "s.tar": tar_of(SHARD)},
    )
    waves = [wave.tolist() for wave in WAVES]
    assert read(lambda: fn.readers.file(tmp_path), None)[:2] == (waves[::-1], [0, 1])
    assert read(lambda: fn.readers.manifest(tmp_path / "t.csv"), None)[:2] == (waves, [1, 0])
    assert read(lambda: fn.readers.webdataset(tmp_path / "s.tar"), "txt") == (waves, [1, 0], ["one", "twö"])
    parts = [
        {"op": "readers.file", "file_root": tmp_path / "b"},
        {"op": "readers.audio", "file_root": tmp_path / "a"},
    ]
    assert read(lambda: fn.readers.mix(parts), None)[0] == waves


def test_recordings_at_a_url():
    import fsspec

    fsspec.filesystem("memory").pipe({"/sounds/a.flac": FILES["a.flac"], "/sounds/a.txt": b"one"})
    assert read(lambda: fn.readers.audio("memory://sounds")) == ([WAVES[0].tolist()], [-1], ["one"])


def test_librispeech_has_its_transcripts_by_chapter(tmp_path):
    chapter = {f"19/198/19-198-000{k}.flac": FILES["a.flac"] for k in range(3)}
    write_files(tmp_path, chapter | {"19/198/19-198.trans.txt": "19-198-0001 B  C\r\n19-198-0000 A\r\n"})
    with pytest.raises(SourceError, match=r"19-198-0002\.flac: .*trans\.txt has no line"):
        next(speech(data=tmp_path).batches())
    assert sorted(next(speech(data=tmp_path, on_error="skip").batches()).text) == ["A", "B  C"]


def test_a_range_is_a_sample(tmp_path):
    lines = [
        {"audio": "a.flac", "offset": 0.25, "duration": 0.5},
        {"audio": "a.flac", "offset": 0.5, "duration": 0.51},
    ]
    lists = {"l.txt": "a.flac 0 0.25 0.75\na.flac 0 0.5", "l.jsonl": "\n".join(map(json.dumps, lines))}
    write_files(tmp_path, {**FILES, **lists, "late.txt": "a.flac 0 0.5 2"})
    expected = [WAVES[0][4000:12_000].tolist(), WAVES[0][8000:].tolist()]
    assert read(lambda: fn.readers.audio(tmp_path / "l.txt"), None)[0] == expected
    assert read(lambda: fn.readers.audio(manifest=tmp_path / "l.jsonl"), None)[0] == expected
    write_files(tmp_path, {"t.csv": "wav,start,end,sentence\na.flac,.25,.75,x\na.flac,.5,,y"})
    found = read(lambda: fn.readers.audio(manifest=tmp_path / "t.csv", range_columns=["start", "end"]))
    assert found == (expected, [-1, -1], ["x", "y"])
    with pytest.raises(DecodeError, match=r"a\.flac: it is 1 s long, and its range is from 0\.5 to 2 s"):
        read(lambda: fn.readers.audio(tmp_path / "late.txt"), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"audio": "a.flac"}]', "line 1: expected one JSON object on each line"),
        ('{"audio": "a.flac"}\n{"text": "x"}', "line 2 has no 'audio'"),
        ('{"audio": {"path": "a.flac"}}', "'audio' should be a name"),
        ('{"audio": "a.flac", "offset": -1}', "seconds from 0 up"),
        ('{"audio": "z.flac"}', "names files that do not exist"),
        ("\n", "lists no recordings"),
    ],
)
def test_a_wrong_json_manifest(tmp_path, text, message):
    write_files(tmp_path, {**FILES, "m.jsonl": text})
    with pytest.raises(SourceError, match=message):
        read(lambda: fn.readers.audio(manifest=tmp_path / "m.jsonl"))


def test_other_rates_and_channels_are_converted_or_refused(tmp_path):
    write_waves(tmp_path, [WAVES[1]] * 3)
    soundfile.write(tmp_path / "0.wav", WAVES[1], 8000)
    for function in (lambda x: x, fn.log_mel, fn.speed):
        with pytest.raises(DecodeError, match=r"0\.wav: its sample rate is 8000 Hz, .* 16000 Hz; give"):
            signals(tmp_path, function)
    converted = signals(tmp_path, decoder={"sample_rate": 16_000})
    assert [*map(len, converted)] == [16_000, 8000, 8000]
    np.testing.assert_array_equal(
        signals(tmp_path, lambda x: fn.resample(x, resample_rate=16_000))[0], converted[0]
    )
    three = np.stack([WAVES[1], -WAVES[1] / 2, WAVES[1] / 4], axis=1)
    soundfile.write(tmp_path / "0.wav", three, 16_000, "FLOAT")
    with pytest.raises(DecodeError, match=r"0\.wav: .* 3 channel.*`downmix: true`"):
        signals(tmp_path)
    np.testing.assert_allclose(
        signals(tmp_path, decoder={"downmix": True})[0][:, 0], three.mean(axis=1), atol=1e-7
    )
    np.testing.assert_array_equal(signals(tmp_path / "0.wav")[0], three)
    with pytest.raises(GraphError, match="one channel, not 3"):
        signals(tmp_path / "0.wav", fn.log_mel)


def test_only_the_window_is_decoded_and_only_once(tmp_path, monkeypatch):
    write_waves(tmp_path, [np.tile(WAVES[0], 10)], 48_000, "flac")
    windows, decode = [], fetch.decode
    monkeypatch.setattr(fetch, "decode", lambda *given: windows.append(given[2:]) or decode(*given))

    def graph():
        audio = fn.decoders.audio(fn.readers.audio(tmp_path)[0], sample_rate=16_000)
        crop = fn.crop_audio(fn.speed(audio, factor=2), seconds=0.25, position=0.5)
        return crop, fn.log_mel(crop)

    next(built(graph).batches())
    ((start, stop),) = windows
    assert 68_000 - 500 < start < 68_000 < 92_000 < stop < 92_000 + 1000


def test_threads_processes_and_caches_change_no_byte(tmp_path):
    for suffix in "flac", "ogg", "mp3":
        write_waves(tmp_path / "data" / suffix, [voice(40_000), voice(7000, 1)], 22_050, suffix)
    write_waves(tmp_path / "data" / "wav", [np.stack([WAVES[0]] * 2, axis=1)])
    write_waves(tmp_path / "data" / "flac16", WAVES, suffix="flac")

    def function(x):
        x = fn.add_noise(fn.crop_audio(fn.speed(x), seconds=0.6), noise_root=tmp_path / "data", p=0.5)
        return fn.spec_augment(fn.log_mel(fn.mixup(x), nfilter=20))

    def run(**settings):
        decoder, reader = {"sample_rate": 16_000, "downmix": True}, {"random_shuffle": True}
        pipe = pipeline(tmp_path / "data", function, decoder, reader, batch_size=4, **settings)
        return fingerprints(pipe.loader(pin_memory=False), epochs=4), pipe.stats()["cache"]

    expected, cache = run(cache="none")
    assert (cache["hits"], cache["bytes"]) == (0, 0)
    assert run(cache="index", num_threads=3, executor="threads")[0] == expected
    for settings in (
        {},
        {"cache": "decoded"},
        {"cache": "decoded", "cache_size": 100_000, "cache_dir": tmp_path / "cache"},
        {"executor": "processes", "num_threads": 2},
    ):
        found, cache = run(**settings)
        assert found == expected
        assert cache["hits"]
        assert 0 < cache["bytes"] <= settings.get("cache_size", 10**7)


def test_the_cache_notices_a_changed_file(tmp_path):
    pipe = pipeline(write_waves(tmp_path, WAVES[:1], suffix="flac"))
    next(iter(list(pipe.batches())))
    write_waves(tmp_path, WAVES[1:], suffix="flac")
    np.testing.assert_array_equal(next(pipe.batches()).values[0, :, 0], WAVES[1])


def test_resuming_pickling_and_a_file_give_the_same_batches(tmp_path):
    expected = fingerprints(speech(length_buckets=2).loader())
    batches = iter(loader := speech(length_buckets=2).loader())
    next(batches), next(batches)
    (resumed := speech(length_buckets=2).loader()).load_state_dict(loader.state_dict())
    assert fingerprints(resumed) == expected[2:]
    assert fingerprints(pickle.loads(pickle.dumps(speech(length_buckets=2))).loader()) == expected
    speech(length_buckets=2).to_yaml(tmp_path / "again.yaml")
    assert fingerprints(rp.load(tmp_path / "again.yaml").loader()) == expected


def test_a_sample_is_the_same_in_any_batch():
    pipe = speech()
    batch = next(pipe.batches())
    assert batch.features.shape == (5, 80, batch.lengths.max())
    for sample, features, length in zip(batch.info.ids, batch.features, batch.lengths, strict=True):
        np.testing.assert_array_equal(pipe.sample(sample).features, features[:, :length])
    halves = next(speech(output_dtype="float16").batches()).features
    np.testing.assert_array_equal(halves, batch.features.astype(np.float16), strict=True)


def test_ranks_share_out_batches_of_about_one_length():
    seconds = np.array([soundfile.info(path).duration for path in sorted(rp.sample_sounds().rglob("*.flac"))])
    buckets = seconds.argsort().argsort() // 6
    ranks = [[*speech(length_buckets=4, batch_size=3, rank=rank, world_size=2).batches()] for rank in (0, 1)]
    assert len(ranks[0]) == len(ranks[1])
    assert sorted(sample for batches in ranks for batch in batches for sample in batch.info.ids) == [
        *range(24)
    ]
    assert all(len({*buckets[batch.info.ids]}) == 1 for batches in ranks for batch in batches)


def test_lengths_group_only_recordings_and_shapes_only_images(photos):
    with pytest.raises(GraphError, match="`length_buckets` groups recordings"):
        built(lambda: fn.decoders.image(fn.readers.file(photos, length_buckets=2)[0]))
    with pytest.raises(GraphError, match="group images"):
        pipeline(rp.sample_sounds(), reader={"aspect_ratio_grouping": True}).build()


def test_images_and_audio_do_not_share_a_pipeline():
    def graph():
        files, _ = fn.readers.file(rp.sample_sounds())
        return fn.decoders.audio(files), fn.decoders.image(files)

    with pytest.raises(GraphError, match="not as both"):
        built(graph)


def test_on_error_passes_over_bad_headers_and_bad_streams(tmp_path):
    flac = encoded(voice(90_000), 16_000, "FLAC")
    write_waves(tmp_path, [voice(1000 + k) for k in range(8)])
    write_files(tmp_path, {"empty.wav": "", "short.flac": flac[: len(flac) // 2]})
    with pytest.raises(DecodeError, match=r"empty\.wav: it is empty"):
        signals(tmp_path)
    pipe = pipeline(tmp_path, on_error="skip", max_error_rate=0.5)
    batch = next(pipe.batches())
    assert batch.extents[:, 0].tolist() == [*range(1000, 1008)]
    assert sorted(path.rpartition("/")[2] for path in pipe.stats()["bad_files"]) == [
        "empty.wav",
        "short.flac",
    ]
    for seed in range(4):  # whichever recording has stood in for a bad one, a batch ends with its longest
        for batch in pipeline(
            tmp_path,
            on_error="skip",
            max_error_rate=0.5,
            batch_size=3,
            seed=seed,
            reader={"random_shuffle": True},
        ).batches():
            assert batch.values.shape[1] == batch.extents[:, 0].max()
    assert (
        len(signals(tmp_path, on_error="replace", max_error_rate=0.5, reader={"random_shuffle": True})) == 10
    )


def test_a_pipe_or_a_missing_file_is_an_error_and_no_wait(tmp_path):
    write_files(tmp_path, {**FILES, "1.txt": "a.flac\npipe.wav", "2.txt": "a.flac\ngone.wav"})
    os.mkfifo(tmp_path / "pipe.wav")
    with pytest.raises(SourceError, match=r"pipe\.wav is no regular file"):
        signals(tmp_path / "1.txt")
    with pytest.raises(SourceError, match=r"cannot read .*gone\.wav"):
        signals(tmp_path / "2.txt")


def test_a_batch_past_the_limit_is_refused_before_it_is_allocated(tmp_path):
    write_waves(tmp_path, [np.zeros(400_000)], 100)
    with pytest.raises(DecodeError, match=r"0\.wav: .* 4,000,000,000 values; the limit"):
        signals(tmp_path, decoder={"sample_rate": 1_000_000})


@pytest.fixture
def rocal_program(tmp_path):
    """Makes a pipeline as rocAL's audio programs do."""
    write_files(tmp_path, {**FILES, "list.txt": "a.flac 16777217\nb c.WAV 0\na.flac 2\n"})
    path, file_list = f"{tmp_path}/", str(tmp_path / "list.txt")

    @rp.pipeline_def(seed=1)
    def program(function):
        files, _ = fn.readers.file(file_root=path, file_list=file_list)
        sharding = {"shard_id": 0, "num_shards": 1, "stick_to_shard": False, "pad_last_batch_repeated": False}
        return function(
            fn.decoders.audio(files, file_root=path, file_list_path=file_list, downmix=True, **sharding)
        )

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* has no effect")
        yield lambda function: program(
            function, batch_size=2, num_threads=1, device_id=0, rocal_cpu=True
        ).build()


def test_a_rocal_program_for_speech(rocal_program):
    def features(audio):
        rate = fn.random.uniform(audio, range=[1.15, 1.15]) * 16000.0
        audio = fn.resample(
            audio, resample_rate=rate, resample_hint=1.15 * 255840, output_datatype=types.FLOAT
        )
        begin, length = fn.nonsilent_region(audio, cutoff_db=-60)
        audio = fn.slice(audio, anchor=[begin], shape=[length], rocal_tensor_output_type=types.FLOAT)
        audio = fn.tensor_add_tensor_float(
            audio, fn.tensor_mul_scalar_float(fn.random.normal(audio), scalar=1e-5)
        )
        spectra = fn.spectrogram(
            fn.preemphasis_filter(audio),
            nfft=512,
            window_length=320,
            window_step=160,
            output_dtype=types.FLOAT,
        )
        mels = fn.mel_filter_bank(spectra, sample_rate=16000, nfilter=80)
        logs = fn.to_decibels(mels, multiplier=np.log(10), reference=1.0, cutoff_db=np.log(1e-20))
        return fn.normalize(logs, axes=[1], output_datatype=types.FLOAT)

    pipe = rocal_program(features)
    iterator = ROCALAudioIterator(pipe, auto_reset=True)
    tensor = pipe.get_output_tensors()[0]
    assert (tensor.dimensions(), tensor.layout()) == ([2, 80, 116], "NFT")
    for _ in range(2):
        ((values,), labels, extents), (_, last_labels, _) = iterator
        assert (labels.tolist(), last_labels.tolist(), labels.dtype) == ([16777217, 0], [2], torch.int64)
        assert (extents.tolist(), extents.dtype) == ([[80, 116], [80, 58]], torch.int32)
        np.testing.assert_allclose(values[1, :, :58].std(1, correction=0), 1, atol=1e-4)
        assert not values[1, :, 58:].any()


def test_the_audio_iterator_ends_and_rewinds_as_in_rocal(rocal_program):
    iterator = ROCALAudioIterator(rocal_program(lambda audio: audio))
    assert (len(iterator), len([*iterator]), len([*iterator])) == (2, 2, 0)
    iterator.reset()
    assert next(iterator)[2].tolist() == [[16_000, 1], [8000, 1]]
    iterator = ROCALAudioIterator(rocal_program(fn.nonsilent_region), types.FLOAT, 2, True)
    for _ in range(2):
        (((begin, length), _, extents),) = iterator
        assert (begin.shape, length.tolist(), extents.shape) == ((2, 1), [[16_000], [8000]], (2, 2))


def test_previews_have_pictures_and_players():
    pipe = speech()
    sheet = pipe.show(2)
    assert [card.details[0] for card in sheet.cards] == [f"text = {text}" for text in pipe.peek(2).text]
    played = base64.b64decode(sheet._repr_html_().split("audio/wav;base64,")[1].partition('"')[0])
    assert soundfile.info(io.BytesIO(played)).frames // 160 + 1 == pipe.peek(1).lengths[0]
    assert len(np.unique(sheet.cards[0].images[0].image, axis=1)[0]) > 100
    nodes = [card.caption for card in pipe.show(nodes=True).cards]
    assert nodes == ["decoders.audio#0", "speed#0", "log_mel#0", "features"]
    assert "spectrogram of 80 bins" in pipe.explain()
    assert "waveform of 1 channel" in pipe._repr_svg_()
    with pytest.raises(GraphError, match="takes its recordings from its reader"):
        pipe.apply(np.zeros(100))


def test_the_command_line(tmp_path):
    assert "24 recordings" in CliRunner().invoke(app, ["run", "whisper"]).output
    result = CliRunner().invoke(app, ["check", str(write_files(tmp_path, {**FILES, "c.mp3": ""}))])
    assert result.exit_code
    for line in "FLAC PCM_16, 16000 Hz", "8,000 frames at 16000 a second", "c.mp3: it is empty":
        assert line in " ".join(result.output.split())


def test_quotation_marks_in_a_tsv_swallow_no_rows(tmp_path):
    cells = ['"Hello, he said.', '"Yes," she said.', 'and so on."', '"A ""quoted"" cell"']
    table = "path\tsentence\n" + "".join(f"a.flac\t{cell}\n" for cell in cells)
    folder = write_files(tmp_path, {**FILES, "train.tsv": table})
    batch = next(built(lambda: transcripts(manifest=folder / "train.tsv")).batches())
    assert batch[1] == [*cells[:3], 'A "quoted" cell']


def test_a_part_of_a_file_does_not_get_the_transcript_of_the_whole(tmp_path):
    folder = write_files(tmp_path, {**FILES, "a.txt": "all of it", "parts.lst": "a.flac 0 0.2 0.4"})
    with pytest.raises(SourceError, match=r"a\.flac: only a part"):
        next(built(lambda: transcripts(file_list=folder / "parts.lst")).batches())


def transcripts(**reader):
    audio = fn.decoders.audio(fn.readers.audio(**reader)[0])
    return audio, audio.fields.text


def test_mixup_blends_no_two_rates(tmp_path):
    soundfile.write(write_waves(tmp_path, WAVES) / "odd.wav", WAVES[0], 8000)
    with pytest.raises(DecodeError, match=r"odd\.wav: its sample rate is 8000"):
        signals(tmp_path, lambda x: fn.resample(fn.mixup(x), resample_rate=16_000))
    with pytest.raises(GraphError, match="one sample rate"):
        signals(tmp_path, lambda x: fn.mixup(fn.resample(x, resample_rate={"uniform": [8000, 9000]})))


def test_some_samples_may_change_speed_after_a_padded_crop(tmp_path):
    def augment(audio):
        return fn.speed(fn.crop_audio(audio, seconds=0.25, short="pad"), factor=2, p=0.5)

    assert {len(wave) for wave in signals(write_waves(tmp_path, WAVES * 4), augment)} == {2000, 4000}


def test_bench_counts_recordings():
    report = CliRunner().invoke(app, ["bench", "librispeech", "--seconds", "0"]).output
    assert "recordings/s" in report
    assert "image" not in report
