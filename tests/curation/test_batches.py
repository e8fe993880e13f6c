import pickle

import numpy as np
import pyarrow.parquet as pq

from tests.curation.samples import JOINTS, audit, curate, draw, is_split, kept_rows


def test_faults_keep_their_rows_among_many_short_episodes(tmp_path):
    poses = draw(9000).reshape(300, 30, -1)
    episodes = [{"qpos": steps.tolist()} for steps in poses]
    short = [7, 4100, 8999]
    for row in short:
        episodes[row // 30]["qpos"][row % 30].pop()
    (tmp_path / "demos.pkl").write_bytes(pickle.dumps({"joint_names": JOINTS, "episodes": episodes}))

    audit(tmp_path / "demos.pkl", out=tmp_path / "report")
    flagged = pq.read_table(tmp_path / "report/flagged.parquet").to_pylist()
    split = np.flatnonzero(is_split(poses.reshape(9000, -1)))
    assert [row["row"] for row in flagged if "unparsed" in row["rules"]] == short
    assert [row["row"] for row in flagged if "tendon_split" in row["rules"]] == sorted(set(split) - set(short))

    curated = curate(tmp_path / "demos.pkl", tmp_path / "curated", drop=["unparsed"])
    kept = np.delete(poses, np.array(short) // 30, axis=0).reshape(-1, len(JOINTS))
    np.testing.assert_array_equal(kept_rows(curated)["qpos"].to_pylist(), kept)
