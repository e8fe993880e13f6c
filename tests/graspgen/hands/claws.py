"""A three-fingered claw, written as MJCF or URDF, whose right answers are known by construction.

The palm faces +z. Each finger stands on its rim, has two 40 mm links along its own z, and closes towards its own -x.
"""

import numpy as np

FINGERS = ("thumb", "index", "middle")
LINK_M = 0.04
RIM_M = 0.04
JOINTS = tuple(f"{finger}_{joint}" for finger in FINGERS for joint in ("mcp", "pip"))


def _stations():
    for finger, angle in zip(FINGERS, np.arange(3) * 2 * np.pi / 3, strict=True):
        yield finger, f"{RIM_M * np.cos(angle)} {RIM_M * np.sin(angle)} 0.015", angle


def mjcf_fingers(sign=1, rest=0.0, tip=""):
    """`sign` reverses the joints' axes and `rest` moves their zero; neither changes the mechanism."""
    low, high = sorted((rest - 0.5 * sign, rest + 1.2 * sign))
    joint = f'axis="0 {-sign} 0" ref="{rest}" range="{low} {high}"'
    link = f'<geom type="capsule" size="0.007" fromto="0 0 0.005 0 0 {LINK_M - 0.007}"/>'
    return "".join(
        f"""<body name="{finger}_proximal" pos="{pos}" euler="0 0 {angle}"><joint name="{finger}_mcp" {joint}/>{link}
              <body name="{finger}_distal" pos="0 0 {LINK_M}"><joint name="{finger}_pip" {joint}/>{link}
                {tip.format(finger=finger)}</body></body>"""
        for finger, pos, angle in _stations()
    )


PALM_GEOM = '<geom type="cylinder" size="0.045 0.015"/>'


def mjcf_palm(inside="", attributes="", **fingers):
    return f'<body name="palm" {attributes}>{inside}{PALM_GEOM}{mjcf_fingers(**fingers)}</body>'


def mjcf(world=None, after="", **fingers):
    world = mjcf_palm(**fingers) if world is None else world
    return f'<mujoco model="claw">\n<compiler angle="radian"/>\n<worldbody>{world}</worldbody>\n{after}</mujoco>\n'


def urdf(tip='<sphere radius="0.008"/>', inertia="1e-7", effort=0.5, mimic="", visual="missing.dae", pip=(-0.5, 1.2)):
    def link(name, geometry, z):
        tensor = f'ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"'
        return f"""<link name="{name}">
          <inertial><origin xyz="0 0 {z}"/><mass value="0.002"/><inertia {tensor}/></inertial>
          <visual><geometry><mesh filename="{visual}"/></geometry></visual>
          <collision><origin xyz="0 0 {z}"/><geometry>{geometry}</geometry></collision></link>\n"""

    def joint(name, parent, child, xyz, yaw, limits, extra=""):
        return f"""<joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{child}"/>
          <origin xyz="{xyz}" rpy="0 0 {yaw}"/><axis xyz="0 -1 0"/>{extra}
          <limit lower="{limits[0]}" upper="{limits[1]}" effort="{effort}" velocity="1"/></joint>\n"""

    parts = [link("palm", '<cylinder radius="0.045" length="0.03"/>', 0)]
    for name, pos, angle in _stations():
        follows = f'<mimic joint="{name}_mcp" {mimic}/>' if mimic else ""
        parts += [
            link(f"{name}_proximal", '<box size="0.012 0.012 0.03"/>', 0.02),
            link(f"{name}_distal", tip, LINK_M - 0.008),
            joint(f"{name}_mcp", "palm", f"{name}_proximal", pos, angle, (-0.5, 1.2)),
            joint(f"{name}_pip", f"{name}_proximal", f"{name}_distal", f"0 0 {LINK_M}", 0, pip, follows),
        ]
    return f'<?xml version="1.0"?>\n<robot name="claw">\n{"".join(parts)}</robot>\n'
