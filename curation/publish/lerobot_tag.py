"""LeRobot doesn't load a repository's main branch, but the tag that is named after the dataset's format version."""

import json
from contextlib import suppress

from huggingface_hub import HfApi
from huggingface_hub.errors import RevisionNotFoundError

from curation.publish.local_sets import LocalSet
from curation.sources.source import LEROBOT_INFO


def version_tag(local: LocalSet) -> str | None:
    """Such as v3.0; None unless the set goes where LeRobot looks."""
    return None if local.home else json.loads(local.local_path(LEROBOT_INFO).read_bytes())["codebase_version"]


def move_tag(repo_id: str, tag: str, commit: str) -> bool:
    """Whether the tag was elsewhere, or missing."""
    api = HfApi()
    with suppress(RevisionNotFoundError):
        if api.dataset_info(repo_id, revision=tag, expand=["sha"]).sha == commit:
            return False
        api.delete_tag(repo_id, tag=tag, repo_type="dataset")
    api.create_tag(repo_id, tag=tag, revision=commit, repo_type="dataset")
    return True
