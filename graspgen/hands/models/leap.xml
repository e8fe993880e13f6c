<!-- The right LEAP hand. Link frames, limits, masses, gains and names follow MuJoCo Menagerie's model (see NOTICE).
     The shapes are ours, and benchmarks/hand_fidelity.py measures them against that model. Mesh vertices are in mm. -->
<mujoco model="leap">
  <compiler angle="radian"/>

  <default>
    <mesh scale="0.001 0.001 0.001"/>
    <joint axis="0 0 -1" damping="0.03" frictionloss="0.001"/>
    <position kp="3" kv="0.01" inheritrange="1"/>
    <geom rgba="0.2 0.2 0.2 1"/>
    <default class="pad"><geom type="mesh" rgba="0.95 0.95 0.95 1"/></default>
    <default class="base_bracket"><geom type="box" pos="0 0.0083 0.0146" size="0.0093 0.0127 0.0171"/></default>
    <default class="base_servo"><geom type="mesh" mesh="base_servo"/></default>
    <default class="proximal"><geom type="box" pos="0.0075 -0.0002 -0.011" size="0.017 0.013 0.011"/></default>
    <default class="middle_bracket"><geom type="box" pos="0 -0.00935 0.015" size="0.0091 0.01415 0.017"/></default>
    <default class="middle_servo"><geom type="box" pos="0.0075 -0.035 0.015" size="0.017 0.011 0.013"/></default>
    <default class="distal_bracket"><geom type="box" pos="0 -0.00785 0.0145" size="0.0091 0.01215 0.0172"/></default>
  </default>

  <asset>
    <mesh name="finger_pad" vertex="
      -10.36 -49.81 15.62   1.71 -49.77 10.01   0.24 -49.54 19.95   -10.2 -49.15 9.58   5.1 -48.35 12.89
      -8.78 -48.32 6.55   -11.11 -48.28 19.53   -8.71 -48.28 22.36   3.17 -47.68 22.63   3.23 -47.19 5.92
      -11.2 -47.19 8.06   5.45 -46.34 6.81   -11.04 -45.16 22.79   -8.16 -45.12 25.45   3.09 -45.07 24.95
      -8.26 -44.85 3.76   8.6 -44.56 18.86   8.37 -44.51 9.92   6.75 -44.36 22.79   -10.11 -44.16 4.28
      1.09 -43.86 3.17   -9.85 -43.41 25.14   5.46 -40.99 3.4   9.34 -40.54 8.83   7.13 -40.45 24.27
      8.33 -40.4 6.03   2.61 -39.9 2.43   3.94 -39.87 26.28   -6.29 -39.82 2.21   9.64 -39.78 19.57
      -5.43 -39.57 26.84   -11.35 -21.82 21.42   -11.14 -21.11 7.98   2 -19.94 26.6   3.16 -19.9 2.52
      7.86 -19.79 5.4   8.4 -19.74 22.7   -9.84 -19.72 4.34   9.61 -19.71 9.78   9.59 -19.71 19.13
      5.59 -19.68 25.56   -6.74 -19.64 26.72   -7.64 -19.59 2.6   -9.85 -19.5 24.73"/>
    <mesh name="thumb_pad" vertex="
      -1.23 -62.21 -17.4   -9.13 -61.75 -10.32   -10.29 -61.69 -14.86   2.67 -61.55 -11.74   0.45 -61.42 -8.52
      -9.1 -60.64 -21.38   1.84 -60.37 -21.8   5.42 -60.25 -17.59   -8.79 -59.6 -5.84   5.45 -59.3 -8.15
      -11.39 -58.17 -7.91   -11.06 -57.99 -22.32   2.09 -57.82 -4.46   -9.16 -57.79 -24.57   5.75 -57.42 -23.15
      8.21 -57.18 -9.73   1.49 -56.98 -25.27   8.26 -56.56 -19.64   -9.44 -56.14 -3.83   6.77 -55.58 -5.42
      -8.08 -55.09 -2.98   -8.52 -54.07 -26.06   9.25 -52.15 -8.12   7.88 -51.71 -23.72   6.86 -51.65 -4.25
      9.78 -51.6 -19.26   1.62 -51.58 -26.78   2.16 -51.34 -2.29   -11.35 -33.81 -8.04   -11.03 -33.77 -22.94
      2 -31.94 -2.39   -6.18 -31.92 -2.24   2.25 -31.84 -26.58   -6.13 -31.83 -26.81   9.01 -31.8 -21.88
      8.94 -31.78 -7.17   6.46 -31.78 -4.05   -9.65 -31.73 -24.98   9.67 -31.73 -9.96   9.58 -31.69 -19.13
      5.65 -31.68 -25.42   -9.5 -31.61 -3.57"/>
    <mesh name="base_servo" vertex="
      -43 17 4.8   -9.6 17 4.8   -43 17 24.8   -9.6 17 24.8   -39.5 23 32.6
      -19.5 23 32.6   -39.5 47 32.6   -19.5 47 32.6   -41 62 4.8   -13 62 4.8
      -41 62 24.8   -13 62 24.8"/>
    <mesh name="palm_plate" vertex="
      -60 -94.5 -34.5   -35.6 -94.5 -34.5   -21 -94.5 -19.5   -20 -94.5 -18   -60 -94.5 11.5
      -20 -94.5 12   -60 25 -34.5   -35.6 25 -34.5   -21 25 -19.5   -20 25 -18
      -60 25 11.5   -20 25 12"/>
    <mesh name="palm_heel" vertex="
      -41.2 -96 -34.5   -41.2 -96 11.5   -96.6 -79.2 -34.5   -96.6 -79.2 11.5   -100 -79 -34.5
      -100 -79 11.5   -35.4 -77 -34.5   -35.4 -77 11.5   -100 -27 -34.5   -56 -27 -34.5
      -100 -27 11.5   -56 -27 11.5"/>
  </asset>

  <worldbody>
    <body name="palm">
      <inertial mass="0.237" pos="-0.04954 -0.04291 -0.01023" quat="0.5656 0.4276 -0.575 0.4083" diaginertia="4.073e-4 3.048e-4 1.807e-4"/>
      <geom name="knuckle_servos" type="box" pos="-0.009 -0.037 -0.011" size="0.011 0.058 0.017"/>
      <geom name="palm_plate" type="mesh" mesh="palm_plate"/>
      <geom name="palm_heel" type="mesh" mesh="palm_heel"/>
      <geom name="thumb_bay_wall" type="box" pos="-0.098 -0.009 -0.006" size="0.002 0.018 0.017"/>
      <geom name="thumb_bay_floor" type="box" pos="-0.078 -0.003 0.01" size="0.022 0.028 0.002"/>
      <body name="if_bs" pos="-0.007 0.023 -0.0187" quat="1 1 1 -1">
        <inertial mass="0.044" pos="-0.02252 0.03388 0.01636" quat="0.3881 0.678 -0.2477 0.5731" diaginertia="1.75e-5 1.615e-5 7.213e-6"/>
        <joint name="if_mcp" range="-0.314 2.23"/>
        <geom class="base_bracket"/>
        <geom class="base_servo"/>
        <body name="if_px" pos="-0.0122 0.0381 0.0145" quat="1 -1 -1 1">
          <inertial mass="0.032" pos="0.0075 -0.0002 -0.011" quat="0 1 0 1" diaginertia="4.885e-6 4.373e-6 3.093e-6"/>
          <joint name="if_rot" range="-1.047 1.047"/>
          <geom class="proximal"/>
          <body name="if_md" pos="0.015 0.0143 -0.013" quat="1 1 -1 1">
            <inertial mass="0.037" pos="0.00542 -0.02915 0.015" quat="0.6872 0.6872 0.1665 0.1665" diaginertia="8.28e-6 8.16e-6 5.395e-6"/>
            <joint name="if_pip" range="-0.506 1.885"/>
            <geom class="middle_bracket"/>
            <geom class="middle_servo"/>
            <body name="if_ds" pos="0 -0.0361 0.0002">
              <inertial mass="0.016" pos="-0.00088 -0.02702 0.01459" quat="0.7029 0.7106 -0.0213 -0.0214" diaginertia="3.719e-6 3.024e-6 1.652e-6"/>
              <joint name="if_dip" range="-0.366 2.042"/>
              <geom class="distal_bracket"/>
              <geom name="if_tip" class="pad" mesh="finger_pad"/>
            </body>
          </body>
        </body>
      </body>
      <body name="mf_bs" pos="-0.0071 -0.0224 -0.0187" quat="1 1 1 -1">
        <inertial mass="0.044" pos="-0.02252 0.03388 0.01636" quat="0.3881 0.678 -0.2477 0.5731" diaginertia="1.75e-5 1.615e-5 7.213e-6"/>
        <joint name="mf_mcp" range="-0.314 2.23"/>
        <geom class="base_bracket"/>
        <geom class="base_servo"/>
        <body name="mf_px" pos="-0.0122 0.0381 0.0145" quat="1 -1 -1 1">
          <inertial mass="0.032" pos="0.0075 -0.0002 -0.011" quat="0 1 0 1" diaginertia="4.885e-6 4.373e-6 3.093e-6"/>
          <joint name="mf_rot" range="-1.047 1.047"/>
          <geom class="proximal"/>
          <body name="mf_md" pos="0.015 0.0143 -0.013" quat="1 1 -1 1">
            <inertial mass="0.037" pos="0.00542 -0.02915 0.015" quat="0.6872 0.6872 0.1665 0.1665" diaginertia="8.28e-6 8.16e-6 5.395e-6"/>
            <joint name="mf_pip" range="-0.506 1.885"/>
            <geom class="middle_bracket"/>
            <geom class="middle_servo"/>
            <body name="mf_ds" pos="0 -0.0361 0.0002">
              <inertial mass="0.016" pos="-0.00088 -0.02702 0.01459" quat="0.7029 0.7106 -0.0213 -0.0214" diaginertia="3.719e-6 3.024e-6 1.652e-6"/>
              <joint name="mf_dip" range="-0.366 2.042"/>
              <geom class="distal_bracket"/>
              <geom name="mf_tip" class="pad" mesh="finger_pad"/>
            </body>
          </body>
        </body>
      </body>
      <body name="rf_bs" pos="-0.0071 -0.0678 -0.0187" quat="1 1 1 -1">
        <inertial mass="0.044" pos="-0.02252 0.03388 0.01636" quat="0.3881 0.678 -0.2477 0.5731" diaginertia="1.75e-5 1.615e-5 7.213e-6"/>
        <joint name="rf_mcp" range="-0.314 2.23"/>
        <geom class="base_bracket"/>
        <geom class="base_servo"/>
        <body name="rf_px" pos="-0.0122 0.0381 0.0145" quat="1 -1 -1 1">
          <inertial mass="0.032" pos="0.0075 -0.0002 -0.011" quat="0 1 0 1" diaginertia="4.885e-6 4.373e-6 3.093e-6"/>
          <joint name="rf_rot" range="-1.047 1.047"/>
          <geom class="proximal"/>
          <body name="rf_md" pos="0.015 0.0143 -0.013" quat="1 1 -1 1">
            <inertial mass="0.037" pos="0.00542 -0.02915 0.015" quat="0.6872 0.6872 0.1665 0.1665" diaginertia="8.28e-6 8.16e-6 5.395e-6"/>
            <joint name="rf_pip" range="-0.506 1.885"/>
            <geom class="middle_bracket"/>
            <geom class="middle_servo"/>
            <body name="rf_ds" pos="0 -0.0361 0.0002">
              <inertial mass="0.016" pos="-0.00088 -0.02702 0.01459" quat="0.7029 0.7106 -0.0213 -0.0214" diaginertia="3.719e-6 3.024e-6 1.652e-6"/>
              <joint name="rf_dip" range="-0.366 2.042"/>
              <geom class="distal_bracket"/>
              <geom name="rf_tip" class="pad" mesh="finger_pad"/>
            </body>
          </body>
        </body>
      </body>
      <body name="th_mp" pos="-0.0693 -0.0012 -0.0216" quat="1 0 1 0">
        <inertial mass="0.032" pos="0.0075 -0.0002 -0.011" quat="0 1 0 1" diaginertia="4.885e-6 4.373e-6 3.093e-6"/>
        <joint name="th_cmc" range="-0.349 2.094"/>
        <geom type="box" pos="-0.0075 -0.0002 -0.011" size="0.017 0.013 0.011"/>
        <body name="th_bs" pos="0 0.0143 -0.013" quat="1 1 -1 1">
          <inertial mass="0.003" pos="0 0 -0.00708" quat="1 1 0 0" diaginertia="6.193e-7 5.351e-7 2.152e-7"/>
          <joint name="th_axl" range="-0.349 2.094"/>
          <geom type="box" pos="0 0 -0.011" size="0.0081 0.0167 0.0115"/>
          <body name="th_px" pos="0 0.0145 -0.017" quat="1 -1 0 0">
            <inertial mass="0.038" pos="-0.00206 0.01591 -0.01373" quat="0.6985 0.6974 -0.1049 0.1213" diaginertia="9.871e-6 9.327e-6 4.362e-6"/>
            <joint name="th_mcp" range="-0.47 2.443"/>
            <geom type="box" pos="0 0.00975 -0.014" size="0.01 0.01925 0.012"/>
            <geom type="box" pos="-0.0135 0.0175 -0.0117" size="0.005 0.012 0.009"/>
            <geom type="box" pos="0 0.04015 -0.01425" size="0.0091 0.01115 0.01675"/>
            <body name="th_ds" pos="0 0.0466 0.0002" quat="0 0 0 1">
              <inertial mass="0.049" pos="0.00096 -0.0242 -0.01442" quat="0.3529 0.3113 -0.6328 0.6149" diaginertia="2.086e-5 2.04e-5 4.713e-6"/>
              <joint name="th_ipl" range="-1.34 1.88"/>
              <geom type="box" pos="0 -0.01075 -0.0141" size="0.01 0.02025 0.014"/>
              <geom type="box" pos="0.0145 -0.0175 -0.0115" size="0.0045 0.012 0.009"/>
              <geom name="th_tip" class="pad" mesh="thumb_pad"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="if_mcp_act" joint="if_mcp"/>
    <position name="if_rot_act" joint="if_rot"/>
    <position name="if_pip_act" joint="if_pip"/>
    <position name="if_dip_act" joint="if_dip"/>
    <position name="mf_mcp_act" joint="mf_mcp"/>
    <position name="mf_rot_act" joint="mf_rot"/>
    <position name="mf_pip_act" joint="mf_pip"/>
    <position name="mf_dip_act" joint="mf_dip"/>
    <position name="rf_mcp_act" joint="rf_mcp"/>
    <position name="rf_rot_act" joint="rf_rot"/>
    <position name="rf_pip_act" joint="rf_pip"/>
    <position name="rf_dip_act" joint="rf_dip"/>
    <position name="th_cmc_act" joint="th_cmc"/>
    <position name="th_axl_act" joint="th_axl"/>
    <position name="th_mcp_act" joint="th_mcp"/>
    <position name="th_ipl_act" joint="th_ipl"/>
  </actuator>
</mujoco>
