import pytest

from rocal_py.sources.records import index


@pytest.fixture(autouse=True)
def record_cache(tmp_path_factory, monkeypatch):
    """Keeps the indexes of throwaway files out of the user's cache."""
    home = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(index, "cache_home", lambda: home)
    return home / "records"
