"""Use a set as an outside trainer does: run its card's recipe, load its files, and hold the resets under gravity.

python3 -m venv mujoco3 && mujoco3/bin/pip install 'mujoco==3.11.*' pyarrow
mujoco3/bin/python benchmarks/without_graspgen.py data/out/leap-duck
"""

import argparse
import os
import re
from pathlib import Path

import mujoco
import numpy as np

RESETS = 200
SECONDS = 2.0
MAX_SHIFT_M = 0.02


def stays(model: mujoco.MjModel, qpos: np.ndarray, ctrl: np.ndarray) -> bool:
    data = mujoco.MjData(model)
    data.qpos[:], data.ctrl[:] = qpos, ctrl
    mujoco.mj_step(model, data, round(SECONDS / model.opt.timestep))
    return bool(np.linalg.norm(data.qpos[-7:-4] - qpos[-7:-4]) < MAX_SHIFT_M)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    os.chdir(parser.parse_args().folder)
    snippets = re.findall(r"```python\n(.*?)```", Path("README.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(next(snippet for snippet in snippets if "pyarrow" in snippet), drawn := {})
    scene, *_ = (mujoco.MjModel.from_xml_path(name) for name in ("scene.xml", "object.xml", "object.urdf"))
    kept = sum(stays(scene, drawn["reset_qpos"][reset], drawn["reset_ctrl"][reset]) for reset in range(RESETS))
    print(f"MuJoCo {mujoco.__version__}: the object stayed in {kept} of {RESETS} resets")
