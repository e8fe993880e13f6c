import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import trainer
from trainer import export, load_run

SHIPPED = Path(__file__).parents[2] / "data/policies/pose-reach"


@pytest.mark.parametrize("which", ["shipped", "bulb"])
def test_the_graph_commands_what_training_commands(which, request, cube_set, bulb_set, changed, tmp_path):
    if which == "shipped":
        folder, grasps, path = SHIPPED, cube_set, SHIPPED / "policy.onnx"
    else:
        folder, grasps = shutil.copytree(request.getfixturevalue("bulb_run").folder, tmp_path / "run"), bulb_set
        # An untrained policy stays inside the deadzone, where any two graphs would agree.
        weights = dict(np.load(folder / "policy.npz"))
        weights["mlp.3.weight"] = np.random.default_rng(0).normal(0, 2, weights["mlp.3.weight"].shape).astype("f4")
        np.savez(folder / "policy.npz", **weights)
        path = export(folder)
    assert str(Path(trainer.__file__).parent).encode() not in path.read_bytes()
    session = onnxruntime.InferenceSession(path)
    assert json.loads(session.get_modelmeta().custom_metadata_map["joint_names"]) == list(grasps.joint_names)

    run = changed(load_run(folder), "learning.envs=1", "goal_curriculum.enabled=false", "goals.spin_share=1")
    env, actor = run.task.make_env(run, grasps, 0, 1), run.actor()
    world, compared, moved_rad = env.world, 0, 0.0
    for _ in range(30):
        if env.episode_length_buf[0] == 0:
            targets, memory = world.targets.numpy().copy(), np.zeros(session.get_inputs()[-1].shape, np.float32)
        goals = dict(zip(("goal_pos", "goal_quat_wxyz", "goal_spin"), world.goals, strict=True))
        feed = {name: values.numpy().copy() for name, values in (world.readings._asdict() | goals).items()}
        feed["object_quat_wxyz"] *= -2  # Trackers promise neither sign nor length.
        last_targets = targets
        targets, memory = session.run(None, feed | {"targets": targets, "memory": memory})
        with torch.no_grad():
            ended = env.step(actor(env.get_observations()))[2]
        if not ended:
            np.testing.assert_allclose(targets, world.targets, atol=1e-3)
            compared, moved_rad = compared + 1, moved_rad + np.abs(targets - last_targets).mean()
    assert compared > 20 and moved_rad > 0.1
