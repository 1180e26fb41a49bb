import tracemalloc

import pytest

from rocal_py.errors import SourceError
from rocal_py.sources.files import FileSource


@pytest.fixture
def read(tmp_path):
    for name in ["a/x.jpg", "b c/é 1.JPG", "a/x,y.png", "a/bare 2"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def read(text, encoding="utf-8", **options):
        (tmp_path / "list.txt").write_bytes(text.replace("ROOT", str(tmp_path)).encode(encoding))
        source = FileSource(tmp_path, tmp_path / "list.txt", **options)
        return [(source.name(i).removeprefix(f"{tmp_path}/"), source.labels[i]) for i in range(len(source))]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "b c/é 1.JPG 12\na/x.jpg 0\n",
        "b c/é 1.JPG 12\na/x.jpg 0",
        "\ufeffb c/é 1.JPG 12\r\na/x.jpg 0\r\n",
        "b c/é 1.JPG 12\ra/x.jpg 0\r",
        "\n  b c/é 1.JPG   12 \n\n \n# second part\na/x.jpg 0\n\n",
        "b c/é 1.JPG\t12\na/x.jpg\t0\n",
        "b c/é 1.JPG, 12.0\na/x.jpg, 0.0\n",
        "My photos;;\n;;\nname;label;\nb c/é 1.JPG;12;\na/x.jpg;0;\n;;\n",
        '"file","class"\n"b c/é 1.JPG","12"\n"a/x.jpg","0"\n',
        "b c\\é 1.JPG 12\na\\x.jpg 0\n",
        "ROOT/b c/é 1.JPG 12\nROOT/a/x.jpg 0\n",
        "Label,Image path\n12,b c/é 1.JPG\n0,a/x.jpg\n",
        ",filename,label,width\n0,b c/é 1.JPG,12,640\n1,a/x.jpg,0,480\n",
    ],
)
def test_forms_of_one_list(read, text):
    assert read(text) == [("b c/é 1.JPG", 12), ("a/x.jpg", 0)]


def test_unusual_names(read):
    rows = read('a/bare 2 3\n"a/x,y.png",-1\na/x,y.png,4\n')
    assert rows == [("a/bare 2", 3), ("a/x,y.png", -1), ("a/x,y.png", 4)]


@pytest.mark.parametrize(
    "row",
    ["a/x.jpg", "a/x.jpg cat", "a/x.jpg 1 2", "a/x.jpg 1.5", "a/x.jpg;1.000", "1 a/x.jpg", "a/x.jgp 1"],
)
@pytest.mark.parametrize("before", [0, 2, 30_000])
def test_a_doubtful_row_is_refused_with_its_line(read, row, before):
    with pytest.raises(SourceError, match=f"line {before + 1}: .*{row}"):
        read("a/x.jpg 0\n" * before + f"{row}\na/x.jpg 0\n")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("name,label\n", {}, "lists no images"),
        ("other/x.jpg 0\n", {}, "do not exist.*other/x.jpg"),
        ("a/x.jpg 0\n", {"encoding": "utf-16"}, "save it as UTF-8"),
        ("a/x.jpg 0\n", {"encoding": "utf-16-le"}, "save it as UTF-8"),
        ("a/x.jpg 2\n", {"classes": ["a", "b"]}, "has label 2"),
        ("id,name,label\n7,a/x.jpg,1\na/x.jpg,1\n", {}, "line 3"),
    ],
)
def test_bad_lists(read, text, options, message):
    with pytest.raises(SourceError, match=message):
        read(text, **options)


def test_missing_list(tmp_path):
    with pytest.raises(SourceError, match=r"cannot read .*absent\.txt"):
        FileSource(tmp_path, tmp_path / "absent.txt")


def test_filters_apply_to_a_list(read):
    assert read("a/x.jpg 0\na/x,y.png 1\n", file_filters="*.png") == [("a/x,y.png", 1)]


def test_a_long_list_is_packed(tmp_path):
    count = 100_000
    (tmp_path / "000000.jpg").touch()
    (tmp_path / "list.txt").write_text("".join(f"{i:06}.jpg {i % 1000}\n" for i in range(count)))
    tracemalloc.start()
    source = FileSource(tmp_path, tmp_path / "list.txt")
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held / count < len("000000.jpg") + 25
    assert source.labels.tolist() == [i % 1000 for i in range(count)]
    assert source.name(count - 1) == str(tmp_path / "099999.jpg")
