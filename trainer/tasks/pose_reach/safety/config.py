"""The filters' settings. All else is inherited from the frozen policy's run, with its curricula at their ends."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

from graspgen.errors import InputError
from trainer.config import CurriculumSchedule, Learning, Range, require
from trainer.tasks.pose_reach.config import PoseReachConfig

LARGEST_W = 2.0


@dataclass(frozen=True)
class FinalConfig(PoseReachConfig):
    """Pose reaching with both curricula at their ends."""

    goal_curriculum: CurriculumSchedule = field(default_factory=lambda: CurriculumSchedule(enabled=False))
    friction_curriculum: CurriculumSchedule = field(default_factory=lambda: CurriculumSchedule(enabled=False))
    drop_m: float = 0.3


@dataclass(frozen=True)
class Residual:
    w: float = 0.9
    """The correction weight wherever `--w` gives none. Training draws its own."""
    l1: bool = False
    """Charge for the correction's absolute size, not its square."""
    nominal_noise: Range = (0.0, 0.2)
    """The deviation of the noise on the frozen policy's actions in training, drawn for each episode."""

    def __post_init__(self) -> None:
        require(self.w <= LARGEST_W, f"filter.w must not exceed {LARGEST_W:g}")


@dataclass(frozen=True)
class FilterConfig(FinalConfig):
    filter: Residual = Residual()


Config = TypeVar("Config", bound=FilterConfig)


def with_w(config: Config, w: float) -> Config:
    if not 0 <= w <= LARGEST_W:
        raise InputError(f"--w is {w}. Give a number from 0 to {LARGEST_W:g}, the range that filters are trained for.")
    return replace(config, filter=replace(config.filter, w=float(w)))


@dataclass(frozen=True)
class Reachability:
    atoms: int = 31
    """The safety value is a distribution over this many margins from -1 to 1."""
    replay: int = 1_000_000
    batch: int = 768
    target_step: float = 0.05
    fallback_effort: float = 0.5
    """The weight of the fallback's squared action, which keeps it where the value has been learned."""
    switch_rate: float = 0.1
    """In training, the chance at each step that control passes between the frozen policy and the fallback."""

    def __post_init__(self) -> None:
        require(self.atoms > 1 and min(self.replay, self.batch) > 0, "atoms must be above 1, replay and batch above 0")


@dataclass(frozen=True)
class Switching:
    alpha: float = 0.1
    """An action's safety is the mean of the worst `alpha` of its value's distribution, its CVaR."""
    epsilon: float = 0.0
    """LRSF hands over to the fallback when the nominal action's safety is below this."""
    beta: float = 0.95
    """HCSF keeps at least this share of the fallback's safety."""

    def __post_init__(self) -> None:
        require(0 < self.alpha <= 1 and self.beta <= 1, "alpha must be above 0, and alpha and beta at most 1")


@dataclass(frozen=True)
class ReachabilityConfig(FinalConfig):
    reachability: Reachability = Reachability()
    switching: Switching = Switching()


FILTER_PRESETS = {
    "small": FilterConfig(
        learning=Learning(
            samples={"b1": 12_000_000},
            envs=512,
            rollout_steps=32,
            epochs=3,
            minibatches=8,
            gae_lambda=0.85,
            fine_tuning_rate=2e-4,
            initial_noise=0.3,
            entropy=0.0,
            averaged_iterations=30,
            noise_memory=0.7,
            mixed_precision=True,
        )
    ),
    "full": FilterConfig(
        learning=Learning(
            samples={"b1": 500_000_000},
            envs=8192,
            rollout_steps=32,
            initial_noise=0.3,
            discount=0.99,
            gae_lambda=0.95,
            noise_memory=0.7,
        )
    ),
}

HJ_PRESETS = {
    "small": ReachabilityConfig(
        learning=Learning(
            samples={"hj": 2_500_000},
            minibatches=8,
            initial_noise=0.2,
            discount=0.99,
            learning_rate=5e-4,
            averaged_iterations=40,
        )
    ),
    "full": ReachabilityConfig(
        learning=Learning(samples={"hj": 200_000_000}, envs=4096, initial_noise=0.2, discount=0.995),
        reachability=Reachability(atoms=101, replay=4_000_000, batch=8192),
    ),
}
