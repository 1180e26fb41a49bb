"""Record files and images behind signed URLs, on a server of this machine that fails at times."""

import http.server
import threading
import traceback
from types import SimpleNamespace

import numpy as np
import pytest

from rocal_py import fn
from rocal_py.errors import SourceError, StorageError, without_secrets
from rocal_py.ops.readers import records
from rocal_py.sources import storage
from tests.helpers import built, write_files
from tests.sources import writers
from tests.sources.test_labels import JPEG

SIGNATURE = "?X-Amz-Expires=60&X-Amz-Signature=SE%2FCRET"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Serves `tmp_path`. The requests whose numbers are in `failing` get a 503."""
    site = SimpleNamespace(requests=0, failing=())

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests += 1
            path = tmp_path / self.path[1:].partition("?")[0]
            if site.requests in site.failing or not path.is_file():
                return self.send_error(503 if site.requests in site.failing else 404)
            data, span = path.read_bytes(), self.headers["Range"]
            first, last = map(int, span.removeprefix("bytes=").split("-")) if span else (0, len(data))
            self.send_response(206 if span else 200)
            self.send_header("Content-Length", len(part := data[first : last + 1]))
            self.send_header("ETag", "1")
            self.end_headers()
            return self.wfile.write(part * (self.command == "GET"))

        do_HEAD = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(storage, "RETRY_PAUSES", (0, 0, 0))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        site.url = f"http://127.0.0.1:{server.server_port}"
        yield site
        server.shutdown()


@pytest.mark.parametrize(
    ("write", "reader", "suffix"),
    [
        (writers.write_tar, records.webdataset, "tar"),
        (writers.write_parquet, records.parquet, "parquet"),
    ],
)
@pytest.mark.parametrize("first_failure", range(1, 8))
def test_every_request_of_a_scan_is_retried(site, tmp_path, write, reader, suffix, first_failure):
    write(tmp_path / f"a.{suffix}", [(JPEG, 3)])
    site.failing = first_failure, first_failure + 1
    source = reader(path=f"{site.url}/a.{suffix}{SIGNATURE}")
    assert (source.read(0), source.labels.tolist()) == (JPEG, [3])
    assert source.name(0).startswith(f"{site.url}/a.{suffix}, record 0")


@pytest.mark.parametrize(
    ("name", "failing", "kind"), [("a.tar", range(99), StorageError), ("b.tar", (), SourceError)]
)
def test_no_error_shows_a_signature(site, tmp_path, name, failing, kind):
    writers.write_tar(tmp_path / "a.tar", [(JPEG, 3)])
    site.failing = failing
    with pytest.raises(kind, match=name) as caught:
        records.webdataset(path=f"{site.url}/{name}{SIGNATURE}")
    assert "CRET" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("query", [SIGNATURE, "?SECRET"])
def test_a_query_is_cut_from_any_text(query):
    assert (
        without_secrets(f"at https://me:pw@host/a.tar{query}, s3://b/?.tar")
        == "at https://host/a.tar, s3://b/?.tar"
    )


def test_no_name_or_log_shows_a_signature(site, tmp_path, caplog):
    rows = "".join(f"{site.url}/{name}.jpg{SIGNATURE},0\n" for name in ("good", "empty", "absent"))
    write_files(tmp_path, {"good.jpg": JPEG, "empty.jpg": b"", "all.csv": f"path,label\n{rows}"})
    pipe = built(
        lambda: fn.decoders.image(fn.readers.manifest(tmp_path / "all.csv")[0]),
        on_error="skip",
        max_error_rate=1,
    )
    assert next(pipe.batches()).info.paths == [f"{site.url}/good.jpg"]
    assert "absent.jpg" in caplog.text
    assert "CRET" not in caplog.text + str(pipe.stats()) + pipe.explain()


def test_captions_are_fetched_by_range(site, tmp_path):
    members = [(f"{k}.{part}", b"%d" % k) for k in range(5) for part in ("jpg", "txt", "bin")]
    writers.write_members(tmp_path / "a.tar", members)
    source = records.webdataset(path=f"{site.url}/a.tar{SIGNATURE}")
    before = site.requests
    assert source.values("txt", np.array([4, 0, 2])) == ["4", "0", "2"]
    assert site.requests - before == 3
