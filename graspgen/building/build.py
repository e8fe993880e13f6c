"""One grasp set, from a mesh and a hand to a finished folder."""

import dataclasses
import tempfile
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from graspgen.building.options import BuildOptions
from graspgen.building.per_object import with_mass
from graspgen.building.provenance import describe_scene, differences, provenance, resume_key
from graspgen.building.resuming import check_up_to_date, open_store
from graspgen.building.shard_runner import Settled, ShardRunner, Stopwatch
from graspgen.building.shard_store import ShardStore
from graspgen.building.sharding import estimate_bytes, lay_out_files
from graspgen.building.shards import Shard
from graspgen.building.workers import Workers
from graspgen.common.cards import Card
from graspgen.common.manifest import MANIFEST, Manifest, changed_files, list_files
from graspgen.common.progress import Progress
from graspgen.common.staging import Staging, check_replaceable, staged
from graspgen.hands import Hand
from graspgen.prepare.pilot import plan_search
from graspgen.prepare.plan import Plan
from graspgen.regions import Regions
from graspgen.regions.placing import GivenRegion, check_regions, place_regions
from graspgen.scene import Columns, Scene, build_scene
from graspgen.search.records import Grip
from graspgen.sets.columns import to_array
from graspgen.sets.grasp_set import SCENE, GraspSet, load_grasps
from graspgen.sets.stored_regions import describe_regions
from graspgen.verify.hold import GRAVITY_M_S2, HoldProtocol
from meshes import make_solid, measure

SAMPLE_ROWS = 10_000


@dataclass
class SetBuild:
    """The stages of one set's build. It schedules tasks and keeps the files; the workers do the rest."""

    name: str
    """The object's."""
    source: str | Path
    hand: Hand
    options: BuildOptions
    """The object's own, from `options_by_object`."""
    workers: Workers
    progress: Progress
    regions: tuple[GivenRegion, ...] = field(default=(), kw_only=True)
    """The options' regions, with their files read."""

    @cached_property
    def stopwatch(self) -> Stopwatch:
        return Stopwatch(self.progress)

    @property
    def folder(self) -> Path:
        return self.options.set_folder(self.hand.name, self.name)

    def run(self, one_of_many: bool = False) -> tuple[GraspSet, bool]:
        """The finished set, and whether it had to be built.

        Among many, `overwrite` skips a set that it would only write again, or a stopped job could never go on.
        """
        check_replaceable(self.folder, "grasp_set", overwrite=True)
        with self.stopwatch.stage("loading the mesh"):
            measured = measure(self.source, self.options.mesh, self.hand.object_size_m)
            self.options = with_mass(self.options, measured)
            origin = provenance(
                self.source, self.options, measured.source_sha256, self.hand.source_sha256, self.regions
            )
            if (self.folder / MANIFEST).exists():
                existing = load_grasps(self.folder)
                if not self.options.overwrite:
                    check_up_to_date(self.folder, existing.manifest, origin, self.progress)
                    return existing, False
                if one_of_many and _is_exactly(existing, origin):
                    return existing, False
            check_regions(self.regions, measured)
            tell = self.workers.reporter(self.progress.note)
            solid = self.workers.call(make_solid, dataclasses.replace(measured, name=self.name), tell)
            regions, allowed_share = place_regions(self.regions, solid)
            scene = build_scene(self.hand, solid, self.options.mass_kg, self.options.friction)
            scene = dataclasses.replace(scene, regions=regions)
        self.progress.note(_describe_object(scene))
        if regions:
            self._tell_regions(regions, allowed_share)
        for note in solid.notes:
            self.progress.warn(f"{self.name}: {note}")

        with staged(self.folder, "grasp_set", self.options.overwrite, resume_key(origin, scene.xml)) as staging:
            fields = {"name": self.folder.name, **describe_scene(scene), **origin}
            fields |= {"regions": describe_regions(regions)} if regions else {}
            return GraspSet(self.folder, self._fill(staging, scene, fields)), True

    def _tell_regions(self, regions: Regions, allowed_share: float) -> None:
        grown = "".join(
            f"; {region.name} runs along it, and so reaches {1e3 * region.grown_m:.1f} mm farther"
            for region in regions.members
            if region.grown_m
        )
        self.progress.note(f"{self.name}: the hand may touch {100 * allowed_share:.3g}% of the surface{grown}")
        if allowed_share == 1:
            self.progress.warn(f"{self.name}: the regions forbid nothing. Are they in the unit of the object's file?")

    def _fill(self, staging: Staging, scene: Scene, fields: dict[str, Any]) -> Manifest:
        options = self.options.search
        if self.workers.local_threads > 1:
            _import_ahead()
        with self.stopwatch.stage("planning"):
            choices = options.seed, options.device, options.pick, options.grip
            plan = self.workers.share(plan_search, scene, *choices, self.workers.threads_for_one_task)
            fields |= self.workers.call(_describe_plan, plan)
        set_bytes = estimate_bytes(self.hand, dataclasses.replace(options, grip=fields["grip"]))
        store = open_store(staging, set_bytes, self.progress)
        settled = ShardRunner(plan, options, store, self.workers, self.stopwatch).run()
        shards = [shard for group in settled for shard in group.shards]
        fields |= {"rows": self.options.rows, **_add_up_tallies(shards, store)}
        fields |= describe_holding(settled, scene, options.verify)

        total = options.counts.total
        sample = store.take(shards, np.random.default_rng(options.seed).choice(total, min(total, SAMPLE_ROWS), False))
        self._write(staging.folder, scene, fields, sample, settled, store)
        return staging.commit(fields | {"seconds": self.stopwatch.seconds})

    def _write(
        self,
        folder: Path,
        scene: Scene,
        fields: dict[str, Any],
        sample: Columns,
        settled: list[Settled],
        store: ShardStore,
    ) -> None:
        """Pack the rows while the card is drawn."""
        shards = [shard for group in settled for shard in group.shards]
        samples = [group.sample for group in settled if group.sample]
        tested = {
            int(row): bool(held) for each in samples for row, held in zip(each.rows["id"], each.held, strict=True)
        }
        tables = lay_out_files(shards)
        if self.options.holds_out:
            tables = {name.replace("train", "test"): members for name, members in tables.items()}
        with self.stopwatch.stage("writing"), ThreadPoolExecutor(self.workers.local_threads) as packers:
            packing = [
                packers.submit(
                    store.pack, members, folder / name, label_columns(scene) | {"grip": fields["grip"]}, tested
                )
                for name, members in tables.items()
            ]
            try:
                files = self.workers.call(_presentation, scene, fields, sample) | {SCENE: scene.xml.encode()}
                for name, content in files.items():
                    (folder / name).parent.mkdir(exist_ok=True)
                    (folder / name).write_bytes(content)
                for packed in packing:
                    packed.result()
            finally:
                packers.shutdown(cancel_futures=True)


@cache
def _import_ahead() -> None:
    """Arrow and cards each import a large library on first use. The pilot's kernels leave the interpreter free."""
    threading.Thread(target=lambda: (to_array(np.zeros(1)), Card.parse(""))).start()


def _is_exactly(grasps: GraspSet, origin: dict[str, Any]) -> bool:
    manifest = grasps.manifest
    same_recipe = manifest["versions"] == origin["versions"] and not differences(manifest, origin)
    return same_recipe and not changed_files(grasps.folder, manifest)


def _describe_plan(plan: Plan) -> dict[str, Any]:
    described: dict[str, Any] = {
        "grip": "power" if plan.grip == Grip.POWER else "fingertip",
        "workspace_m": plan.workspace_m.tolist(),
    }
    return described | ({"resting_poses": plan.resting_poses} if plan.resting_poses else {})


def describe_holding(settled: list[Settled], scene: Scene, verify: str) -> dict[str, Any]:
    """The manifest's `share_held` and `hold`."""
    if (sample := settled[0].sample) is None:
        return {"share_held": None, "hold": {"verify": verify}}
    hold, *wide = (
        {"best_share": group.selection.best_share, "every_row_simulated": bool(group.selection.simulate)}
        | group.sample.summary()
        for group in settled
        if group.sample
    )
    protocol = dataclasses.asdict(HoldProtocol()) | {"force_n": GRAVITY_M_S2 * scene.mass_kg}
    hold = {"verify": verify, **hold, "protocol": protocol} | ({"test_wide": wide[0]} if wide else {})
    return {"share_held": round(float(sample.held.mean()), 4), "hold": hold}


def label_columns(scene: Scene) -> dict[str, str]:
    """The columns that tell a set's rows from the others of a catalogue."""
    return {"object": scene.solid.name, "hand": scene.hand.name}


def _presentation(scene: Scene, fields: dict[str, Any], sample: Columns) -> dict[str, bytes]:
    from graspgen.sets.card import write_presentation

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_presentation(folder, scene, fields, sample)
        if count := fields["options"]["points"]:
            from graspgen.sets.clouds import write_clouds

            write_clouds(folder, scene.solid, count, fields.get("resting_poses", ()), label_columns(scene))
        return {file: (folder / file).read_bytes() for file in list_files(folder)}


def _add_up_tallies(shards: list[Shard], store: ShardStore) -> dict[str, Any]:
    seconds: dict[str, float] = defaultdict(float)
    for shard in shards:
        for stage, spent in store.tallies(shard)["seconds"].items():
            seconds[stage] += spent
    seeds = sum(shard.seeds for shard in shards)
    return {
        "kept": {"seeds": seeds, "expansion": sum(shard.rows for shard in shards) - seeds},
        "rejections": store.add_up(shards, "rejections"),
        "shard_seconds": {stage: round(spent, 3) for stage, spent in seconds.items()},
    }


def _describe_object(scene: Scene) -> str:
    solid = scene.solid
    size = " x ".join(f"{1e3 * side:.0f}" for side in solid.extents_m)
    parts = f"{len(solid.parts)} convex part{'s' * (len(solid.parts) > 1)}"
    gap = f"{1e3 * solid.gap_p99_m:.1f} mm at the 99th percentile and {1e3 * solid.gap_max_m:.1f} mm at most"
    fit = f", whose gap to the mesh is {gap}" if solid.gap_max_m else ""
    return f"{solid.name}: {size} mm, {1e3 * scene.mass_kg:g} g, {parts}{fit}"
