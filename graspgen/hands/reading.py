"""Compiling MJCF and URDF files as they are published."""

from pathlib import Path

import mujoco


def compile_file(path: Path) -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(path))
    spec.compiler.fusestatic, spec.compiler.balanceinertia = False, True
    return spec.compile()
