"""`pose-reach-filter` as the shared commands see it."""

import dataclasses
from typing import Any

import torch

from trainer.run import Run
from trainer.safety.config import FILTER_PRESETS
from trainer.safety.env import FilterEnv
from trainer.safety.filter_learning import LearnRisk, LearnToFilter, load_filter_actor
from trainer.safety.pilot import DeployedPilot, Pilot, compare, nominal_actor
from trainer.safety.residual import ResidualFilter
from trainer.tasks import Graph, Task
from trainer.tasks.pose_reach import task as pose_reach
from trainer.tasks.pose_reach.show import show
from trainer.tasks.pose_reach.world import load_controller


def chosen_w(run: Run) -> float:
    return run.config.filter.w if run.w is None else run.w


def residual_filter(run: Run) -> ResidualFilter:
    return ResidualFilter(load_controller(run)[1], load_filter_actor(run).as_onnx(), chosen_w(run))


def pilot(run: Run) -> Pilot:
    return Pilot(nominal_actor(run), residual_filter(run))


def drivers(run: Run) -> dict[str, Any]:
    return {"filtered": pilot(run).drive, "unfiltered": Pilot(nominal_actor(run)).drive}


def with_dial(graph: Graph, run: Run) -> Graph:
    """Make `w` the graph's last input, unless one was asked for."""
    dial = {"w": torch.tensor([[chosen_w(run)]])} if run.w is None else {}
    metadata = graph.metadata | {"w": chosen_w(run)}
    return dataclasses.replace(graph, example_inputs=graph.example_inputs | dial, metadata=metadata)


def graph(run: Run) -> Graph:
    return with_dial(pose_reach.graph_around(run, lambda controller: DeployedPilot(controller, pilot(run))), run)


TASK = Task(
    presets=FILTER_PRESETS,
    stages={"b0": LearnRisk(), "b1": LearnToFilter()},
    headline=("drops/per_minute", 20.0),
    set_up=pose_reach.set_up,
    make_env=lambda run, grasps, *rest: FilterEnv(run, pose_reach.train_rows(grasps), *rest),
    evaluate=lambda run, *rest: {"w": chosen_w(run)} | compare(run, drivers(run), *rest),
    show=lambda run, seed: show(run, seed, pilot(run).drive),
    graph=graph,
    drivers=drivers,
    builds_on=("pose-reach",),
)
