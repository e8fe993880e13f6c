"""Publishing and fetching against the tests' stand-in Hub on 127.0.0.1, beside the client's own functions."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.bench import Bench
from benchmarks.speed.measuring import Cost, command, python
from benchmarks.speed.tables import Row, row
from tests.stand_in_hub import OWNER, WRITE_TOKEN, StandInHub
from tests.stand_in_hub.transport import serve

OURS, PLAIN = f"{OWNER}/ours", f"{OWNER}/plain"
UPLOAD = """import sys, huggingface_hub
huggingface_hub.upload_folder(repo_id=sys.argv[1], repo_type="dataset", folder_path=sys.argv[2])
"""
DOWNLOAD = "import sys, huggingface_hub; huggingface_hub.snapshot_download(sys.argv[1], repo_type='dataset')"
FETCH = "import sys, graspgen; graspgen.load_grasps(sys.argv[1])"


def rows(bench: Bench) -> Iterator[Row]:
    folders = [built.folder for built in bench.ducks()]
    sizes = [sum(path.stat().st_size for path in folder.rglob("*")) / 1e6 for folder in folders]
    uploaded, published, unchanged, downloaded, fetched, cached = zip(
        *(list(_round_trip(bench, folder, fetch=True)) for folder in folders), strict=True
    )
    yield row("`publish` one set", published, "`upload_folder`", uploaded, sizes, "MB")
    yield row("Again, with nothing changed", unchanged, "`upload_folder`", uploaded, sizes, "MB")
    yield row("`load_grasps` from the Hub", fetched, "`snapshot_download`", downloaded, sizes, "MB")
    yield row("Again, from the cache", cached, "`snapshot_download`", downloaded, sizes, "MB")

    counts = bench.tenfold(5)
    uploaded, published, unchanged = zip(
        *(list(_round_trip(bench, _catalogue(bench, count), fetch=False)) for count in counts), strict=True
    )
    yield row("`publish` a folder of tiny sets", published, "`upload_folder`", uploaded, counts, "sets")
    yield row("Again, with nothing changed", unchanged, "`upload_folder`", uploaded, counts, "sets")


def _round_trip(bench: Bench, folder: Path, fetch: bool) -> Iterator[Cost]:
    hub = StandInHub()
    with serve(hub.answer) as hub.url:
        plain, ours = _client(bench, hub), _client(bench, hub)
        hub.put(PLAIN, {})
        yield python("-c", UPLOAD, PLAIN, folder, environment=plain)
        hub.storage.clear()  # Or the Hub would know the files already.
        for _ in range(2):
            yield command("publish", folder, OURS, environment=ours)
        if fetch:
            yield python("-c", DOWNLOAD, OURS, environment=plain)
            for _ in range(2):
                yield python("-c", FETCH, OURS, environment=ours)


def _client(bench: Bench, hub: StandInHub) -> dict[str, str]:
    """The environment of a user with an empty cache, whose client calls no other host."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("HF_", "HUGGING")) and not name.lower().endswith("_proxy")
    }
    quiet = {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    return kept | quiet | {"HF_ENDPOINT": hub.url, "HF_HOME": str(bench.folder()), "HF_TOKEN": WRITE_TOKEN}


def _catalogue(bench: Bench, count: int) -> Path:
    """Copies of one set, under different objects' names."""
    folder, tiny = bench.folder(), bench.build("duck", 50, "--verify", "none").folder
    for index in range(count):
        path = shutil.copytree(tiny, folder / f"leap-duck{index}") / "manifest.json"
        manifest = json.loads(path.read_bytes())
        manifest["object"]["name"] += str(index)
        path.write_text(json.dumps(manifest))
    return folder
