import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshes import InputError, find_meshes


def names_in(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    return {str(path.relative_to(folder)): name for name, path in find_meshes([folder])}


def test_names_say_what_the_object_is(tmp_path):
    expected = {
        "025_mug/google_16k/textured.obj": "025_mug",
        "011_banana/google_16k/textured.obj": "011_banana",
        "Screwdriver/meshes/model.obj": "Screwdriver",
        "fraise mûre (copie 2).OBJ": "fraise_mure_copie_2",
        "杯子.stl": "杯子",
        "a/cup.stl": "a-cup",
        "b/Cup.stl": "b-Cup",
        "bolt.stl": "bolt-stl",
        "bolt.ply": "bolt-ply",
        "pear/meshes/visual.obj": "pear-meshes-visual",
        "pear/meshes/collision.obj": "pear-meshes-collision",
    }
    assert names_in(tmp_path, *expected) == expected


def test_other_files_and_our_own_output_are_skipped(tmp_path):
    skipped = ["a.mtl", "._a.obj", ".git/b.obj", "out/manifest.json", "out/scene.xml", "out/assets/part.obj"]
    (tmp_path / "loop").symlink_to(tmp_path)
    assert names_in(tmp_path, "a.obj", *skipped) == {"a.obj": "a"}


def test_a_source_given_twice_counts_once(tmp_path):
    file = tmp_path / "duck.obj"
    file.touch()
    assert find_meshes(["duck", tmp_path, str(file), "duck"]) == [("duck", "duck"), (f"{tmp_path.name}-duck", file)]


def test_a_folder_without_meshes(tmp_path):
    with pytest.raises(InputError, match="holds no mesh"):
        find_meshes([tmp_path])


words = st.sampled_from(["a", "A", "a-1", "a b", "a_b", "model", "é", "e", "!", "duck"])


@given(st.lists(st.tuples(words, words, st.sampled_from(["obj", "OBJ", "stl"])), min_size=1, unique=True))
def test_names_are_unique_and_safe(parts):
    names = [name for name, _ in find_meshes(["duck", *(Path(f"{a}/{b}.{suffix}") for a, b, suffix in parts)])]
    assert len({name.casefold() for name in names}) == len(parts) + 1
    assert all(re.fullmatch(r"\w[\w-]*", name) for name in names)
