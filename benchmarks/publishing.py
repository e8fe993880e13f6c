"""Time publishing and fetching against the tests' stand-in Hub, beside the client's own folder upload and download.

python -m benchmarks.publishing data/out/leap-duck
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tyro

from tests.stand_in_hub import OWNER, WRITE_TOKEN, StandInHub
from tests.stand_in_hub.transport import serve


def main(folder: Path, /) -> None:
    """`folder` is a set, or a folder of sets. Nothing leaves this machine."""
    hub = StandInHub()

    def report(name: str, work: Callable[[], object]) -> None:
        hub.log.clear()
        start = time.perf_counter()
        work()
        seconds, commits = time.perf_counter() - start, len(hub.requests("commit"))
        print(f"{name:32} {seconds:7.2f} s {len(hub.log):6} requests {commits:3} commits")

    with serve(hub.answer) as hub.url, tempfile.TemporaryDirectory() as home:
        # The client reads these when it is imported.
        os.environ.update(
            HF_ENDPOINT=hub.url, HF_HOME=home, HF_HUB_CACHE=home, HF_TOKEN=WRITE_TOKEN, HF_HUB_OFFLINE="0"
        )
        os.environ.update(HF_HUB_DISABLE_XET="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
        from huggingface_hub import snapshot_download, upload_folder

        from curation import publish_to_hub
        from graspgen.hub import resolve_set

        plain, ours = f"{OWNER}/plain", f"{OWNER}/ours"
        hub.put(plain, {})
        report("baseline: upload_folder", lambda: upload_folder(repo_id=plain, repo_type="dataset", folder_path=folder))
        hub.storage.clear()
        report("publish", lambda: publish_to_hub(folder, ours, say=lambda line: None))
        report("publish, nothing changed", lambda: publish_to_hub(folder, ours, say=lambda line: None))
        config = min(path for path in hub.repos[ours].files() if "/" in path).partition("/")[0]
        report(
            "baseline: snapshot_download",
            lambda: snapshot_download(
                ours, repo_type="dataset", allow_patterns=f"{config}/*", cache_dir=f"{home}/plain"
            ),
        )
        report("fetch one set", lambda: resolve_set(f"{ours}:{config}"))
        report("fetch it again, from the cache", lambda: resolve_set(f"{ours}:{config}"))


if __name__ == "__main__":
    tyro.cli(main)
