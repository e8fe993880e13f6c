<mujoco model="rm65-cabinet">
  <compiler angle="radian" eulerseq="XYZ"/>
  <option timestep="0.005" integrator="implicitfast" iterations="50" tolerance="1e-6"/>

  <default>
    <geom contype="0" conaffinity="0" density="0" rgba="0.9 0.91 0.93 1"/>
    <default class="robot">
      <joint armature="0.1" frictionloss="0.1"/>
      <default class="arm"><geom type="capsule" size="0.042"/></default>
      <default class="hub"><geom type="cylinder" size="0.046 0.052" rgba="0.35 0.42 0.55 1"/></default>
      <!-- A side of the gripper is a parallelogram: two knuckles swing, and the fingertip turns back to stay upright. -->
      <default class="knuckle">
        <geom type="capsule" size="0.005" fromto="0 0 0 0.0451 0 0.03506" rgba="0.25 0.27 0.3 1"/>
      </default>
      <default class="pad">
        <geom type="box" size="0.004 0.011 0.026" contype="1" friction="1" rgba="0.15 0.16 0.18 1"/>
      </default>
    </default>
    <default class="wood"><geom type="box" conaffinity="1" rgba="0.8 0.7 0.56 1"/></default>
    <default class="front"><geom type="box" rgba="0.87 0.79 0.66 1"/></default>
    <default class="steel"><geom type="capsule" size="0.011" rgba="0.4 0.42 0.46 1"/></default>
    <equality solref="0.01 1" solimp="0.99 0.999 0.001"/>
  </default>

  <worldbody>
    <geom name="floor" type="box" pos="0.45 0 -0.005" size="0.85 0.45 0.005" conaffinity="1" rgba="0.82 0.84 0.86 1"/>

    <body name="base_link" pos="1.03 0 0.011" childclass="robot">
      <geom type="cylinder" pos="0 0 0.075" size="0.054 0.085" conaffinity="1"/>
      <body name="link_1" pos="0 0 0.2405">
        <inertial pos="0.001 0.008 -0.107" mass="1.51" diaginertia="0.00266 0.00233 0.00166"/>
        <joint name="joint_1" range="-3.106 3.106" damping="40"/>
        <geom class="arm" fromto="0 0 -0.08 0 0 0"/>
        <body name="link_2" euler="1.5707963 -1.5707963 0">
          <inertial pos="0.184 0 -0.002" mass="1.653" diaginertia="0.00171 0.01471 0.01424"/>
          <joint name="joint_2" range="-2.2689 2.2689" damping="40"/>
          <geom class="hub"/>
          <geom class="arm" fromto="0 0 0 0.256 0 0"/>
          <body name="link_3" pos="0.256 0 0" euler="0 0 1.5707963">
            <inertial pos="0 -0.09 0.004" mass="0.726" diaginertia="0.00135 0.00036 0.00133"/>
            <joint name="joint_3" range="-2.356 2.356" damping="40"/>
            <geom class="hub"/>
            <geom class="arm" size="0.036" fromto="0 0 0 0 -0.21 0"/>
            <body name="link_4" pos="0 -0.21 0" euler="1.5707963 0 0">
              <inertial pos="0 -0.009 -0.008" mass="0.671" diaginertia="0.00069 0.00055 0.00043"/>
              <joint name="joint_4" range="-3.106 3.106" damping="40"/>
              <body name="link_5" euler="-1.5707963 0 0">
                <inertial pos="0 -0.084 0.002" mass="0.647" diaginertia="0.00083 0.00028 0.00082"/>
                <joint name="joint_5" range="-2.234 2.234" damping="2"/>
                <geom class="hub" size="0.04 0.045"/>
                <geom class="arm" size="0.033" fromto="0 0 0 0 -0.14 0"/>
                <body name="link_6" pos="0 -0.16748 0" euler="1.5707963 0 0">
                  <inertial pos="0 0 0.05" mass="1.098" diaginertia="0.002 0.002 0.0008"/>
                  <joint name="joint_6" range="-6.28 6.28" damping="2"/>
                  <geom class="hub" pos="0 0 0.055" size="0.037 0.072" contype="1"/>
                  <body name="gripper" euler="0 0 1.5707963">
                    <site name="tool" pos="0 0 0.20881"/>
                    <body name="left_1" pos="0.03 0 0.124">
                      <inertial pos="0.02 0 0.018" mass="0.04" diaginertia="1e-5 1e-5 1e-5"/>
                      <joint name="gripper_Left_1_Joint" axis="0 1 0" range="-0.91 0" damping="10"/>
                      <geom class="knuckle"/>
                      <body name="left_finger" pos="0.0451 0 0.03506">
                        <inertial pos="-0.01 0 0.02" mass="0.0745" diaginertia="2e-5 2e-5 1e-5"/>
                        <joint name="left_finger" axis="0 1 0"/>
                        <geom class="knuckle" fromto="0 0 0 -0.018 0 0.004"/>
                        <geom class="pad" name="left_pad" pos="-0.02185 0 0.02"/>
                        <site name="left_finger_pad" pos="-0.02585 0 0.028"/>
                      </body>
                    </body>
                    <body name="left_2" pos="0.012 0 0.128">
                      <inertial pos="0.02 0 0.018" mass="0.03" diaginertia="1e-5 1e-5 1e-5"/>
                      <joint name="left_2" axis="0 1 0"/>
                      <geom class="knuckle"/>
                    </body>
                    <body name="right_1" pos="-0.03 0 0.124" euler="0 0 3.1415927">
                      <inertial pos="0.02 0 0.018" mass="0.04" diaginertia="1e-5 1e-5 1e-5"/>
                      <joint name="right_1" axis="0 -1 0"/>
                      <geom class="knuckle"/>
                      <body name="right_finger" pos="0.0451 0 0.03506">
                        <inertial pos="-0.01 0 0.02" mass="0.0745" diaginertia="2e-5 2e-5 1e-5"/>
                        <joint name="right_finger" axis="0 1 0"/>
                        <geom class="knuckle" fromto="0 0 0 -0.018 0 0.004"/>
                        <geom class="pad" name="right_pad" pos="-0.02185 0 0.02"/>
                        <site name="right_finger_pad" pos="-0.02585 0 0.028"/>
                      </body>
                    </body>
                    <body name="right_2" pos="-0.012 0 0.128" euler="0 0 3.1415927">
                      <inertial pos="0.02 0 0.018" mass="0.03" diaginertia="1e-5 1e-5 1e-5"/>
                      <joint name="right_2" axis="0 -1 0"/>
                      <geom class="knuckle"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>

    <body name="cabinet" pos="0 0 0.4">
      <geom class="wood" name="carcass" pos="-0.01 0 0" size="0.31 0.385 0.395"/>
      <geom class="front" pos="0.31 0 0.323" size="0.01 0.382 0.0645"/>
      <geom class="front" pos="0.31 0.192 -0.137" size="0.01 0.189 0.254"/>
      <geom class="front" pos="0.31 -0.192 -0.137" size="0.01 0.189 0.254"/>
      <geom class="steel" size="0.007" fromto="0.33 -0.07 0.333 0.33 0.07 0.333"/>
      <geom class="steel" size="0.007" fromto="0.33 0.04 -0.08 0.33 0.04 0.06"/>
      <geom class="steel" size="0.007" fromto="0.33 -0.04 -0.08 0.33 -0.04 0.06"/>
      <body name="drawer" pos="0.0515 0 0.188">
        <inertial pos="0 0 0" mass="5.2" diaginertia="0.26 0.13 0.376"/>
        <joint name="drawer_bottom_joint" type="slide" axis="1 0 0" range="0 0.4" damping="8" frictionloss="2"/>
        <geom class="front" name="drawer_front" pos="0.2565 0 0" size="0.01 0.382 0.0645" conaffinity="1"
              rgba="0.95 0.65 0.2 1"/>
        <geom class="front" pos="-0.01 0 -0.055" size="0.2565 0.36 0.005"/>
        <geom class="front" pos="-0.01 0.36 -0.005" size="0.2565 0.006 0.055"/>
        <geom class="front" pos="-0.01 -0.36 -0.005" size="0.2565 0.006 0.055"/>
        <geom class="steel" size="0.006" fromto="0.2665 0.06 0.01 0.305 0.06 0.01"/>
        <geom class="steel" size="0.006" fromto="0.2665 -0.06 0.01 0.305 -0.06 0.01"/>
        <geom class="steel" name="handle" fromto="0.305 -0.07 0.01 0.305 0.07 0.01" conaffinity="1" friction="1"
              priority="1" solref="0.01 1" solimp="0.98 0.999 0.001"/>
        <site name="drawer_bottom_handle" pos="0.305 0 0.01" quat="0 0.7071068 0 -0.7071068"/>
      </body>
    </body>
  </worldbody>

  <equality>
    <joint joint1="left_finger" joint2="gripper_Left_1_Joint" polycoef="0 -1"/>
    <joint joint1="left_2" joint2="gripper_Left_1_Joint" polycoef="0 1"/>
    <joint joint1="right_1" joint2="gripper_Left_1_Joint" polycoef="0 -1"/>
    <joint joint1="right_finger" joint2="gripper_Left_1_Joint" polycoef="0 -1"/>
    <joint joint1="right_2" joint2="gripper_Left_1_Joint" polycoef="0 -1"/>
  </equality>

  <actuator>
    <position name="joint_1" joint="joint_1" kp="1000" kv="20" forcerange="-60 60" inheritrange="1"/>
    <position name="joint_2" joint="joint_2" kp="1000" kv="20" forcerange="-60 60" inheritrange="1"/>
    <position name="joint_3" joint="joint_3" kp="750" kv="4" forcerange="-30 30" inheritrange="1"/>
    <position name="joint_4" joint="joint_4" kp="750" kv="4" forcerange="-10 10" inheritrange="1"/>
    <position name="joint_5" joint="joint_5" kp="300" kv="2" forcerange="-10 10" inheritrange="1"/>
    <position name="joint_6" joint="joint_6" kp="300" kv="2" forcerange="-10 10" inheritrange="1"/>
    <position name="gripper" joint="gripper_Left_1_Joint" kp="100" kv="1" forcerange="-20 20" inheritrange="1"/>
  </actuator>

  <sensor>
    <framepos objtype="site" objname="tool"/>
    <framequat objtype="site" objname="tool"/>
    <framepos objtype="site" objname="drawer_bottom_handle"/>
    <framequat objtype="site" objname="drawer_bottom_handle"/>
    <framepos objtype="site" objname="left_finger_pad"/>
    <framepos objtype="site" objname="right_finger_pad"/>
    <contact geom1="left_pad" geom2="handle" data="found"/>
    <contact geom1="right_pad" geom2="handle" data="found"/>
  </sensor>
</mujoco>
