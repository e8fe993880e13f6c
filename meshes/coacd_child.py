"""Run as a script in a process of its own: cuts FOLDER/mesh.npz with CoACD and writes FOLDER/hulls.npz."""

import sys
from pathlib import Path

import coacd
import numpy as np


def main(folder: Path) -> None:
    mesh = np.load(folder / "mesh.npz")
    coacd.set_log_level("error")
    pieces = coacd.run_coacd(
        coacd.Mesh(mesh["vertices"], mesh["faces"]),
        threshold=float(mesh["concavity"]),
        real_metric=True,
        # Remeshing makes any surface a manifold. It also swells it, which is harmless as only the cuts are kept.
        preprocess_mode="on",
        preprocess_resolution=20,
        resolution=1000,
        mcts_nodes=6,
        mcts_iterations=40,
        # With less lookahead, CoACD shaves hollow objects into dozens of slices.
        mcts_max_depth=3,
        merge=False,
        seed=0,
    )
    np.savez(folder / "hulls.npz", *(vertices for vertices, _ in pieces))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
