import pytest

from rocal_py.errors import SourceError
from rocal_py.ops.readers.records import manifest


@pytest.fixture
def read(tmp_path):
    (tmp_path / "b c").mkdir()
    for name in "b c/é, 1.jpg", "x.jpg":
        (tmp_path / name).write_bytes(name.encode())

    def read(text, encoding="utf-8", **options):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        source = manifest(path=tmp_path / "list.csv", **options)
        return [source.read(i).decode() for i in range(len(source))], source.labels.tolist(), source.classes

    return read


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('image,label\n"b c/é, 1.jpg",dog\nx.jpg,cat\n', {}),
        ('\ufeffFile Name, CLASS\r\n"b c\\é, 1.jpg", dog \r\n\r\n,\r\nx.jpg, cat', {}),
        ("My photos;;\n\nnote;Label;path;\n1,5;dog;b c/é, 1.jpg;\n;cat;x.jpg\n", {}),
        ('path\tlabel\tnote\rb c/é, 1.jpg\tdog\t"two\nlines"\rx.jpg\tcat\t\r', {}),
        (
            "ID|Breed\nb c/é, 1|dog\nx|cat\n",
            {"image_column": "id", "label_column": "breed", "suffix": ".jpg"},
        ),
        ("image;label\nb c/é, 1.jpg;1\nx.jpg;0.0\n", {"classes": ["cat", "dog"]}),
    ],
)
def test_forms_of_one_table(read, text, options):
    assert read(text, **options) == (["b c/é, 1.jpg", "x.jpg"], [1, 0], ("cat", "dog"))


def test_numbers_are_labels_unless_classes_names_them(read):
    text = "image,label\nx.jpg,10\nx.jpg,2\n"
    assert read(text)[1:] == ([10, 2], ())
    assert read(text, classes=["2", "10"])[1] == [1, 0]
    assert read("image\nx.jpg\n")[1] == read("image,note\nx.jpg,a\n", label_column="")[1] == [-1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x.jpg,0\n", {}, "no header"),
        ("image,label\n", {}, "lists no images"),
        ("image,breed\nx.jpg,pug\n", {}, "give `label_column`"),
        ("image,path,label\nx.jpg,x.jpg,1\n", {}, "give `image_column`"),
        ("image,label\nx.jpg,1\nx.jpg,\n", {}, "line 3 has no label"),
        ("image,label\nx.jpg,1,5\n", {}, "line 2 has more cells"),
        ("image,label\nx.jpg,1\nx.jpg,NA\n", {}, "line 3: the label 'NA' marks a missing value"),
        ("image,label\nx.jpg,cat\nx.jpg,Cat\n", {}, "line 3: the label 'Cat' looks like 'cat'"),
        ("image,label\nx.jpg,0.5\n", {}, "no whole number"),
        ("image,label\nx.jpg,dgo\n", {"classes": ["cat", "dog"]}, "line 2.*did you mean 'dog'"),
        ("image,label\ny.jpg,1\n", {}, r"do not exist.*y\.jpg"),
        ('image,label,note\nx.jpg,1,"open\nx.jpg,2,\n', {}, "no table"),
        ("image,label\nx.jpg,1\n", {"encoding": "utf-16"}, "UTF-8"),
    ],
)
def test_doubtful_tables_are_refused(read, text, options, message):
    with pytest.raises(SourceError, match=message):
        read(text, **options)
