"""`pose-reach` behind Gymnasium's interfaces. Importing this module registers it as `PoseReach-v0`."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import ArrayLike, NDArray
from tensordict import TensorDict
from torch import Tensor

from graspgen.common.cores import core_count
from graspgen.errors import InputError
from graspgen.sets.grasp_set import GraspSet, load_grasps
from trainer.config import apply_settings
from trainer.options import TrainOptions
from trainer.runs.run import Run
from trainer.sim.hand.grasps import describe, split_rows, training_scene
from trainer.sim.torch_utils import torch_threads
from trainer.tasks.goal_display import GoalDisplay
from trainer.tasks.pose_reach.env import CRITIC, PoseReachEnv
from trainer.tasks.pose_reach.task import TASK

RENDER_MODES = ["rgb_array"]
FRAME_SIZE = (320, 200)

Observations = NDArray[np.float32] | dict[str, NDArray[np.float32]]
Info = dict[str, Any]


class PoseReachVectorEnv(VectorEnv):
    """`num_envs` simulations on `workers` threads, with starts and goals from a split of a grasp set.

    `preset` and `set` are those of `train`. An observation is what a robot can measure; with `privileged`, it is a
    dict that also has what the trainer's critic sees. docs/gymnasium.md has the rest.
    """

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(
        self,
        grasps: GraspSet | str | Path,
        num_envs: int = 256,
        *,
        split: str = "train",
        preset: str = "small",
        set: Sequence[str] = (),
        privileged: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        workers: int | None = None,
    ) -> None:
        self._threads = TrainOptions(workers=workers).workers or core_count()
        if num_envs < 1:
            raise InputError(f"num_envs is {num_envs}. Give 1 or more.")
        if render_mode not in (None, *RENDER_MODES):
            raise InputError(f"render_mode is {render_mode!r}. Give 'rgb_array', or leave it out.")
        if getattr(autoreset_mode, "value", autoreset_mode) not in ("NextStep", "SameStep"):
            raise InputError(
                f"autoreset_mode is {autoreset_mode}, but no simulation can wait. Use NextStep or SameStep."
            )
        grasps = grasps if isinstance(grasps, GraspSet) else load_grasps(grasps)
        config = apply_settings(TASK.adapt(TASK.preset(preset), grasps, {}), [*set, f"learning.envs={num_envs}"])
        scene_xml = training_scene(grasps, config.real_strength).to_xml()
        self._run = Run(grasps.folder, TASK, preset, 0, None, config, describe(grasps), {}, {}, scene_xml=scene_xml)
        self._rows, self._privileged = split_rows(grasps, split), privileged
        self._env = PoseReachEnv(self._run, self._rows, 0, self._threads)

        self.num_envs, self.render_mode = num_envs, render_mode
        timing = {"render_fps": config.timing.policy_hz, "autoreset_mode": AutoresetMode(autoreset_mode)}
        self.metadata = self.metadata | timing
        groups = self._env.get_observations()
        boxes: dict[str, Any] = {name: spaces.Box(-np.inf, np.inf, groups[name].shape[1:]) for name in CRITIC}
        self.single_observation_space = spaces.Dict(boxes) if privileged else boxes["policy"]
        self.single_action_space = spaces.Box(-1.0, 1.0, (self._env.num_actions,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._observed: TensorDict | None = None

    @torch_threads(1)
    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observations, Info]:
        """Begin new episodes everywhere. A seed also redraws masses and shapes, and restarts the curricula."""
        if options:
            raise InputError(f"reset takes no options, but got {', '.join(options)}. Episodes reset by themselves.")
        super().reset(seed=seed)
        if seed is not None or self._observed is None:
            self._env = PoseReachEnv(self._run, self._rows, int(self.np_random.integers(2**63)), self._threads)
        else:
            self._env.restart()
        self._waiting = torch.zeros(self.num_envs, dtype=torch.bool)
        self._observed = self._with_state(self._env.get_observations())
        return self._arrays(self._observed), {}

    @torch_threads(1)
    def step(self, actions: ArrayLike) -> tuple[Observations, NDArray, NDArray, NDArray, Info]:
        """The batch can't leave a simulation out. One that waits for its reset steps too, and is reset again."""
        if self._observed is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        env, waiting = self._env, self._waiting
        reward, terminated, truncated, diverged = env.advance(self._checked(actions))
        completed = env.completed & ~waiting
        reward, terminated, truncated = reward.masked_fill(waiting, 0), terminated & ~waiting, truncated & ~waiting
        ended = terminated | truncated
        # A diverged state can't be observed, so its episode ends on the observation before.
        final = self._observed.where(diverged & ~waiting, self._with_state(env.begin_episodes(waiting | diverged)))
        self._observed = self._with_state(env.begin_episodes(ended)) if ended.any() else final

        if self.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP:
            self._observed, self._waiting = final.where(ended, self._observed), ended
            info = _goal_info(completed, ~waiting)
        else:
            info = _goal_info(completed, ~ended) | self._final_info(final, completed, ended)
        return self._arrays(self._observed), reward.numpy(), terminated.numpy(), truncated.numpy(), info

    def render(self) -> tuple[Any, ...] | None:
        """A picture of each simulation, beside a copy of its object in the goal's orientation."""
        if self.render_mode is None:
            return None
        if self._observed is None:
            raise gymnasium.error.ResetNeeded("Call reset before render.")
        demo = self._display.demo("", iter(()))
        states = self._display.qpos(*(self._observed[name] for name in ("qpos", "goal_pos", "goal_quat_wxyz")))
        return tuple(np.array(demo.picture(qpos, demo.camera(*FRAME_SIZE))) for qpos in states)

    def statistics(self) -> dict[str, float]:
        """What `train` logs: means since the last call, such as `goals/per_minute`, and the curricula's progress."""
        return self._env.statistics()

    @cached_property
    def _display(self) -> GoalDisplay:
        return GoalDisplay(self._run.scene(), self._run.metadata, self._rows)

    def _checked(self, actions: ArrayLike) -> Tensor:
        values = torch.tensor(np.array(actions, np.float32))
        if values.shape != self.action_space.shape:
            raise InputError(f"The actions have the shape {tuple(values.shape)}. Give {self.action_space.shape}.")
        if values.isnan().any():
            raise InputError("The actions hold NaN. Give numbers from -1 to 1.")
        return values

    def _with_state(self, groups: TensorDict) -> TensorDict:
        """Pictures show the state that was observed, which for an ended episode is no longer the simulation's."""
        world = self._env.world
        state = {"qpos": world.simulation.qpos, "goal_pos": world.goals.pos, "goal_quat_wxyz": world.goals.quat_wxyz}
        return groups.copy().update(state, clone=True)

    def _arrays(self, observed: TensorDict) -> Observations:
        if not self._privileged:
            return observed["policy"].numpy().copy()
        return {name: observed[name].numpy().copy() for name in CRITIC}

    def _final_info(self, final: TensorDict, completed: Tensor, ended: Tensor) -> Info:
        info: Info = {}
        for row in ended.nonzero()[:, 0].tolist():
            last = {"final_obs": self._arrays(final[row]), "final_info": {"goal_completed": bool(completed[row])}}
            self._add_info(info, last, row)
        return info


class PoseReachSingleEnv(gymnasium.Env):
    """One simulation, for libraries that take no vector environment. It has the options of `PoseReachVectorEnv`."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": TASK.preset("small").timing.policy_hz}  # noqa: RUF012

    def __init__(self, grasps: GraspSet | str | Path, **options: Any) -> None:
        self._batch = batch = PoseReachVectorEnv(grasps, 1, autoreset_mode=AutoresetMode.NEXT_STEP, **options)
        self.observation_space, self.action_space = batch.single_observation_space, batch.single_action_space
        self.metadata = self.metadata | {"render_fps": batch.metadata["render_fps"]}
        self.render_mode = batch.render_mode

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observations, Info]:
        super().reset(seed=seed)
        return self._only(self._batch.reset(seed=seed, options=options)[0]), {}

    def step(self, action: ArrayLike) -> tuple[Observations, float, bool, bool, Info]:
        observations, reward, terminated, truncated, info = self._batch.step(np.asarray(action)[None])
        goal = {"goal_completed": info["goal_completed"].item()}
        return self._only(observations), reward.item(), terminated.item(), truncated.item(), goal

    def render(self) -> Any:
        frames = self._batch.render()
        return frames and frames[0]

    def _only(self, observations: Observations) -> Observations:
        return next(iterate(self._batch.observation_space, observations))


def _goal_info(completed: Tensor, stepped: Tensor) -> Info:
    """Gymnasium pairs each key with a mask of the simulations that have it."""
    return {"goal_completed": (completed & stepped).numpy(), "_goal_completed": stepped.numpy()}


gymnasium.register(
    "PoseReach-v0", f"{__name__}:PoseReachSingleEnv", vector_entry_point=f"{__name__}:PoseReachVectorEnv"
)
