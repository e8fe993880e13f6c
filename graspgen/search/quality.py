"""A squeezed grasp's quality: the log-odds that it holds in simulation, predicted without simulating."""

import math

from .balance import load_capacity
from .field import edge_closeness
from .jit import kernel
from .kinematics import object_pose
from .layout import Grasp, Scratch, World
from .stiffness import push_response
from .vectors import dot, load, scale, unrotate, untransform


@kernel
def _mean_edge_closeness(world: World, scratch: Scratch) -> float:
    frame = object_pose(scratch)
    weighted, total = 0.0, 0.0
    for contact in range(scratch.contacts):
        normal = load(scratch.contact_normal, contact)
        pressing = dot(normal, load(scratch.contact_force, contact))
        point = untransform(frame, load(scratch.contact_point, contact))
        weighted += pressing * edge_closeness(world, point, unrotate(frame, scale(normal, -1.0)))
        total += pressing
    return weighted / total


@kernel
def predict_quality(world: World, scratch: Scratch, grasp: Grasp) -> float:
    slip_n, shift_m_per_n, turn_rad_per_n = push_response(world, scratch)
    if slip_n <= 0.0:
        return -math.inf
    slip, capacity = slip_n / world.load_n, load_capacity(world, scratch) / world.load_n
    edge = _mean_edge_closeness(world, scratch)
    f = grasp.features
    f[0], f[1], f[2], f[3], f[4] = slip, capacity, edge, shift_m_per_n, turn_rad_per_n
    return 1.3 * math.log(min(slip, 2.0) + 0.2) + 1.5 * math.log(capacity + 0.05) - 1.9 * edge + 3.1
