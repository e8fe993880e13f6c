"""The headline speeds of `leap`, each beside its target.

Most are counted in collision checks: how many `mj_kinematics` and `mj_collision` calls on a set's own rows the same
cores make in that time. A check for each row is the least that any search can cost.
"""

import os
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.speed.bench import Bench
from benchmarks.speed.grasps import collision_checks_per_s, held_per_s, seeds_per_s
from benchmarks.speed.measuring import command
from benchmarks.speed.tables import Row, at_least, at_most, figure, guarded
from graspgen import InputError, load_grasps
from graspgen.common.cores import core_count
from graspgen.prepare.plan import require_device

ROWS, CATALOGUE_ROWS = 100_000, 1000
THIN_SHARE = 0.2
"""An object is thin if its shortest side is under this share of its longest."""

Meshes = Sequence[str | Path]


def rows(bench: Bench) -> Iterator[Row]:
    meshes = bench.options.meshes or bench.options.objects
    if not bench.options.meshes:
        yield {"What": "No MESH was given. Built-in objects need no convex parts found, which flatters the new meshes."}
    for part in (_default_build, _new_meshes, _catalogue, _table_catalogue, _first_build, _on_a_gpu):
        yield from guarded(part.__name__.strip("_"), part(bench, meshes))


def _default_build(bench: Bench, meshes: Meshes) -> Iterator[Row]:
    """Of the first mesh alone: these two builds take as long as all the others."""
    bench.warm_up(meshes[0])
    built = bench.build(meshes[0], bench.totals[1])
    checks_per_s, rate = collision_checks_per_s(built.folder), held_per_s(built)
    basis = f"`{built.folder.name}`: {figure(rate)} held rows/s, {figure(checks_per_s)} checks/s"
    yield at_most("A default build, in checks for each row that holds", checks_per_s / rate, 4, basis)
    every_s, one_s = built.cost.seconds, bench.build(meshes[0], bench.totals[1], "--workers", 1).cost.seconds
    basis = f"{figure(every_s)} s on {core_count()} cores, {figure(one_s)} s on one"
    yield at_least("That build on every core against one", one_s / every_s, 0.95 * core_count(), basis)


def _new_meshes(bench: Bench, meshes: Meshes) -> Iterator[Row]:
    bench.warm_up(meshes[0])
    rates, checks_a_row, checks_a_seed = {}, [], {False: dict[str, float](), True: dict[str, float]()}
    for mesh in meshes:
        (built,) = bench.build_new([mesh], bench.scaled(ROWS, least=50), "--test", 0)
        sides_m, name = load_grasps(built.folder).manifest["object"]["extents_m"], built.folder.name
        checks_per_s, rates[name] = collision_checks_per_s(built.folder), held_per_s(built)
        checks_a_seed[min(sides_m) < THIN_SHARE * max(sides_m)][name] = checks_per_s / seeds_per_s(built)
        checks_a_row.append(checks_per_s / rates[name])
    for thin, what, most in ((False, "A seed, in checks", 8), (True, "A seed on a thin object, in checks", 14)):
        if each := checks_a_seed[thin]:
            yield at_most(what, statistics.geometric_mean(each.values()), most, _listed(each))
    what = f"{bench.scaled(ROWS, least=50):,} rows of a new mesh, the whole command, in held rows/s"
    basis = f"{figure(statistics.geometric_mean(checks_a_row))} checks a row; {_listed(rates)}"
    yield at_least(what, statistics.geometric_mean(rates.values()), 11_700, basis)


def _catalogue(bench: Bench, meshes: Meshes, *options: str, most: int = 130_000) -> Iterator[Row]:
    bench.warm_up("cube", *options)
    total = bench.scaled(CATALOGUE_ROWS, least=10)
    sets = bench.build_new(meshes, total, *options)
    each_s, each_cpu_s = sets[0].cost.seconds / len(sets), sets[0].cost.cpu_s / len(sets)
    checks_per_s = statistics.geometric_mean(collision_checks_per_s(built.folder) for built in sets)
    screened = sum(load_grasps(built.folder).manifest["hold"]["every_row_simulated"] for built in sets)
    what = f"A catalogue of new meshes with {total:,} rows each" + f" and `{' '.join(options)}`" * bool(options)
    basis = (
        f"{figure(each_s)} s and {figure(each_cpu_s)} CPU-s an object, {figure(checks_per_s)} checks/s; "
        f"{screened} of {len(sets)} sets screened"
    )
    yield at_most(f"{what}, in checks for each object", each_s * checks_per_s, most, basis)


def _table_catalogue(bench: Bench, meshes: Meshes) -> Iterator[Row]:
    yield from _catalogue(bench, meshes, "--pick", "table", most=260_000)


def _first_build(bench: Bench, _: Meshes) -> Iterator[Row]:
    empty = {name: str(bench.folder()) for name in ("NUMBA_CACHE_DIR", "GRASPGEN_CACHE")}
    cold, warm = (
        command("build_grasps", "duck", "--total", 500, "--out", bench.folder(), environment=os.environ | empty).seconds
        for _ in range(2)
    )
    basis = f"500 rows of `duck`, which then take {figure(warm)} s"
    yield at_most("A first-ever build, compiling included, in seconds", cold, 15, basis)


def _on_a_gpu(bench: Bench, meshes: Meshes) -> Iterator[Row]:
    what, least = "A default build with `--device cuda`, the whole command, in held rows/s", 200_000
    try:
        require_device("cuda")
    except InputError:
        yield {"What": what, "Figure": "not measured", "Target": f"at least {least:,} on an H100", "From": "no GPU"}
        return
    bench.warm_up(meshes[0], "--device", "cuda")
    gpu, cpu = (bench.build(meshes[0], bench.totals[1], *options) for options in (("--device", "cuda"), ()))
    yield at_least(what, held_per_s(gpu), least, f"{figure(held_per_s(cpu))} on the {core_count()} cores alone")


def _listed(figures: dict[str, float]) -> str:
    return "the geometric mean of " + ", ".join(f"`{name}` {figure(value)}" for name, value in figures.items())
