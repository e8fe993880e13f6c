"""`pose-reach` as the shared commands see it."""

import torch

from graspgen.errors import InputError
from graspgen.grasp_set import GraspSet
from trainer.hand.grasps import COLUMNS, Grasps
from trainer.run import Run
from trainer.stages import Distil, Reinforce
from trainer.tasks import Graph, Setup, Task
from trainer.tasks.pose_reach.config import PRESETS, PoseReachConfig
from trainer.tasks.pose_reach.controller import Deployed
from trainer.tasks.pose_reach.env import PoseReachEnv
from trainer.tasks.pose_reach.poses import Orientations
from trainer.tasks.pose_reach.show import show
from trainer.tasks.pose_reach.trials import draw_trials, evaluate
from trainer.tasks.pose_reach.world import load_controller

DEPLOYABLE = ("policy",)
PRIVILEGED = ("policy", "privileged")
CRITIC = ("policy", "privileged", "progress")


def set_up(grasps: GraspSet | None, _: PoseReachConfig) -> Setup:
    grasps = _required(grasps)
    manifest = grasps.manifest
    if "test" not in grasps.splits:
        raise InputError(f"{grasps.folder} has no test rows to evaluate on. Build it with --test 1000 or more.")
    pos = torch.tensor(grasps.rows("train", ["object_pos"])["object_pos"])
    middle_m = pos.mean(dim=0)
    facts = {
        "hand": manifest["hand"]["name"],
        "object": manifest["object"]["name"],
        "palm": manifest["hand"]["palm"],
        "fingertips": manifest["hand"]["fingertips"],
        "symmetry_axis": manifest["object"]["symmetry_axis"],
        "middle_m": middle_m.tolist(),
        "radius_m": float((pos - middle_m).norm(dim=1).max()),
    }
    wide = _rows(grasps, "test_wide") if "test_wide" in grasps.splits else None
    trials = draw_trials(_rows(grasps, "test"), wide, Orientations(facts["symmetry_axis"]))
    return Setup(grasps.spec().to_xml(), facts, trials)


def make_env(run: Run, grasps: GraspSet | None, seed: int, threads: int) -> PoseReachEnv:
    return PoseReachEnv(run, _rows(_required(grasps), "train"), seed, threads)


def graph(run: Run) -> Graph:
    actor = run.actor()
    if tuple(actor.obs_groups) != DEPLOYABLE:
        raise InputError(
            f"{run.folder} holds a teacher, which reads what only a simulator knows. Train its stages a2 and a3 first."
        )
    scene, controller = load_controller(run)
    start, goal = Grasps.of(run.trials, "start/")[:1], Grasps.of(run.trials, "near/")[:1]
    inputs = {
        "joint_pos": start.joint_pos,
        "object_pos": start.object_pos,
        "object_quat_wxyz": start.object_quat_wxyz,
        "gravity_dir": torch.tensor([[0.0, 0.0, -1.0]]),
        "goal_pos": goal.object_pos,
        "goal_quat_wxyz": goal.object_quat_wxyz,
        "goal_spin": torch.zeros(1, 1),
        "targets": start.ctrl,
        "memory": torch.zeros(1, controller.memory_size),
    }
    metadata = {
        "joint_names": [scene.model.joint(joint).name for joint in range(scene.joint_count)],
        "actuator_names": [scene.model.actuator(actuator).name for actuator in range(scene.model.nu)],
    }
    return Graph(Deployed(controller, actor.as_onnx()), inputs, ["next_targets", "next_memory"], metadata)


def _required(grasps: GraspSet | None) -> GraspSet:
    if grasps is None:
        raise InputError("pose-reach needs --grasps SET. Make one with: python -m pipelines.build_grasps cube")
    return grasps


def _rows(grasps: GraspSet, split: str) -> Grasps:
    return Grasps.of(grasps.rows(split, COLUMNS))


TASK = Task(
    presets=PRESETS,
    stages={
        "a1": Reinforce(PRIVILEGED, CRITIC),
        "a2": Distil(DEPLOYABLE, PRIVILEGED, teacher_from="a1"),
        "a3": Reinforce(DEPLOYABLE, CRITIC, actor_from="a2", critic_from="a1"),
    },
    headline=("goals/per_minute", 40.0),
    set_up=set_up,
    make_env=make_env,
    evaluate=evaluate,
    show=show,
    graph=graph,
)
