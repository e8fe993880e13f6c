"""The paper's plots of an evaluation: time against target time, and speed against target speed."""

from typing import Any

from matplotlib.figure import Figure


def plot(result: dict[str, Any]) -> Figure:
    """A time-optimal run has no targets, so its times and speeds stand against the initial angle."""
    successes = result["goals"][result["trained_for"]]["successes"]
    figure = Figure(figsize=(9, 3.8), dpi=110, layout="constrained")
    figure.suptitle(f"{len(successes['time_s'])} successful trials of {result['episodes']}, stage {result['stage']}")
    panels = (
        ("time_s", "time to goal (s)", "target time (s)"),
        ("speed_rad_s", "effective speed (rad/s)", "target speed (rad/s)"),
    )
    for axes, (name, label, target_label) in zip(figure.subplots(1, 2), panels, strict=True):
        across = successes[f"target_{name}" if result["paced"] else "angle_rad"]
        points = axes.scatter(across, successes[name], c=successes["angle_rad"], s=12)
        axes.set(xlabel=target_label if result["paced"] else "initial angle (rad)", ylabel=label)
        axes.set(xlim=(0, None), ylim=(0, None))
        if result["paced"]:
            axes.axline((0, 0), slope=1, color="grey", linewidth=1, linestyle="--", label="on target")
            axes.legend(loc="upper left", frameon=False)
    figure.colorbar(points, label="initial angle (rad)")
    return figure
