"""Colour pictures from the camera's rays: studio lights, smooth edges and, on request, shadows."""

from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from graspgen.camera import Camera, Hits, geom_corners, pixel_centres

# Lights move with the camera: directions in its frame.
_KEY_LIGHT = np.array([-0.45, 0.65, 0.61])
_FILL_LIGHT = np.array([0.80, -0.10, 0.59])
_HIGHLIGHT = np.array([-0.25, 0.36, 0.90])
_EDGE_OFFSETS_PX = np.array([[-0.125, -0.375], [0.375, -0.125], [0.125, 0.375], [-0.375, 0.125]])


@dataclass(frozen=True)
class Look:
    background_rgb: tuple[float, float, float] = (1.0, 1.0, 1.0)
    antialias: bool = True
    """Four more rays through each pixel on an edge."""
    shadows: bool = False
    """Costs one more depth picture, taken from the key light."""


def picture(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    camera: Camera,
    geom_rgb: ArrayLike | None = None,
    look: Look = Look(),  # noqa: B008
) -> Image.Image:
    """An RGB picture of the scene. `geom_rgb` (ngeom, 3), from 0 to 1, replaces the model's own colours."""
    colours = np.asarray(model_colours(model) if geom_rgb is None else geom_rgb, np.float32)
    shadow_map = _ShadowMap(model, data, camera) if look.shadows else None
    background = np.array(look.background_rgb, np.float32)

    def shade(hits: Hits, pixels: NDArray[np.float64]) -> NDArray[np.float32]:
        met = np.flatnonzero(hits.geom >= 0)
        normals = hits.normal[met]
        lit: ArrayLike = 1.0
        if shadow_map is not None:
            lit = shadow_map.lit(camera.pos_m + camera.rays(pixels[met]) * hits.depth_m[met, None], normals)
        rgb = np.tile(background, (len(pixels), 1))
        rgb[met] = _light(colours[hits.geom[met]], normals @ camera.camera_to_world, lit)
        return rgb

    seen, centres = camera.see(model, data), pixel_centres(camera.height, camera.width)
    rgb = shade(Hits(seen.depth_m.ravel(), seen.geom.ravel(), seen.normal.reshape(-1, 3)), centres)
    rgb = rgb.reshape(camera.height, camera.width, 3)
    if look.antialias:
        edges = _edges(rgb)
        pixels = (centres[edges.ravel(), None] + _EDGE_OFFSETS_PX).reshape(-1, 2)
        rgb[edges] = (rgb[edges] + shade(camera.cast(model, data, pixels), pixels).reshape(-1, 4, 3).sum(axis=1)) / 5
    return Image.fromarray((rgb * 255 + 0.5).astype(np.uint8))


def model_colours(model: mujoco.MjModel) -> NDArray[np.float32]:
    """Each geom's colour (ngeom, 3): its material's, if it has one."""
    colours = model.geom_rgba[:, :3].copy()
    has_material = model.geom_matid >= 0
    colours[has_material] = model.mat_rgba[model.geom_matid[has_material], :3]
    return colours


def _light(colours: NDArray[np.float32], normals: NDArray[np.float64], lit: ArrayLike) -> NDArray[np.float32]:
    """Shade colours (N, 3) by normals (N, 3) in the camera frame; `lit` is the share of the key light that arrives."""
    key, fill, highlight = np.maximum(np.array([_KEY_LIGHT, _FILL_LIGHT, _HIGHLIGHT]) @ normals.T, 0).astype(np.float32)
    sky = 0.24 + 0.10 * normals[:, 1] + 0.10 * normals[:, 2]
    brightness = np.sqrt(np.maximum(sky + 0.70 * key * lit + 0.16 * fill, 0), dtype=np.float32)  # roughly sRGB's gamma
    gloss = (0.14 * highlight**24 * lit).astype(np.float32)
    return np.minimum(colours * brightness[:, None] + gloss[:, None], 1)


def _edges(rgb: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Pixels whose colour jumps against a neighbour's."""
    grey = rgb @ np.array([0.45, 0.35, 0.2], np.float32)
    across, down = np.abs(np.diff(grey, axis=1)) > 0.05, np.abs(np.diff(grey, axis=0)) > 0.05
    edges = np.zeros(grey.shape, bool)
    edges[:, 1:] |= across
    edges[:, :-1] |= across
    edges[1:] |= down
    edges[:-1] |= down
    return edges


class _ShadowMap:
    """The scene's depth as the key light sees it."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, camera: Camera) -> None:
        solid = model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE
        side = max(min(camera.width, camera.height) * 2 // 3, 32)
        self.light = Camera.framing(geom_corners(model, data, solid), camera.camera_to_world @ _KEY_LIGHT, side, side)
        self.depth_m = self.light.depth(model, data)

    def lit(self, points_m: NDArray[np.float64], normals: NDArray[np.float64]) -> NDArray[np.float64]:
        """Share of the light at surface points (N, 3), blended over the four nearest depths."""
        texel_m = np.median(self.depth_m[np.isfinite(self.depth_m)]) / self.light.focal_px
        # Lifted off the surface, which would otherwise shadow itself between two depths.
        pixels, depth_m = self.light.project(points_m + 1.5 * texel_m * normals)
        pixels = np.clip(pixels - 0.5, 0, self.light.width - 1.001)
        x, y = pixels.astype(int).T
        dx, dy = pixels[:, 0] - x, pixels[:, 1] - y
        upper = (self.depth_m[y, x] >= depth_m) * (1 - dx) + (self.depth_m[y, x + 1] >= depth_m) * dx
        lower = (self.depth_m[y + 1, x] >= depth_m) * (1 - dx) + (self.depth_m[y + 1, x + 1] >= depth_m) * dx
        return upper * (1 - dy) + lower * dy
