import pytest

from tests.video.videos import write_classes, write_video


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("videos"))


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """40 frames, at 10 a second."""
    return write_video(tmp_path_factory.mktemp("video") / "one video.mp4")
