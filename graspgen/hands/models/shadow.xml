<!-- The right Shadow Hand E3M5. Link frames, limits, masses, gains and names follow MuJoCo Menagerie's model (see
     NOTICE), and benchmarks/hand_fidelity.py measures the shapes against that model. Mesh vertices are in mm. -->
<mujoco model="shadow">
  <compiler angle="radian"/>

  <default>
    <mesh scale="0.001 0.001 0.001"/>
    <joint axis="1 0 0" damping="0.05" armature="0.0002" frictionloss="0.01"/>
    <position kp="1" forcerange="-1 1" inheritrange="1"/>
    <geom rgba="0.2 0.2 0.2 1"/>
    <default class="tendon"><position kp="0.5" inheritrange="0" ctrlrange="0 3.1415"/></default>
    <default class="pad"><geom type="mesh" rgba="0.95 0.95 0.95 1"/></default>
    <default class="knuckle"><geom type="cylinder" size="0.009" fromto="-0.009 0 0 0.009 0 0"/></default>
    <default class="proximal"><geom type="capsule" size="0.009" fromto="0 0 0.005 0 0 0.045"/></default>
    <default class="middle"><geom type="capsule" size="0.009" fromto="0 0 0 0 0 0.025"/></default>
  </default>

  <asset>
    <mesh name="finger_pad" vertex="
      -4.39 -7.24 7   4.39 -7.24 7   -4.13 -7.16 13.89   4.13 -7.16 13.89   -6.61 -6.22 7.29
      6.61 -6.22 7.29   -3.22 -6.17 21.8   3.22 -6.17 21.8   -6.11 -5.6 17.86   6.11 -5.6 17.86
      -7.23 -4.58 16.41   7.23 -4.58 16.41   -8.11 -4.25 7.08   8.11 -4.25 7.08   -1.76 -4.09 29.2
      1.76 -4.09 29.2   -4.25 -3.53 28.75   4.25 -3.53 28.75   -8.05 -3.02 15.6   8.05 -3.02 15.6
      -6.29 -2.07 27.21   6.29 -2.07 27.21   -8.67 -1.94 7.29   8.67 -1.94 7.29   -2.48 -1.62 31.45
      2.48 -1.62 31.45   -5.2 -1.06 30.14   5.2 -1.06 30.14   -2.88 0.59 31.91   2.88 0.59 31.91
      -6.69 0.84 28.38   6.69 0.84 28.38   -4.97 1.03 30.84   4.97 1.03 30.84   -8.21 2.05 14.95
      8.21 2.05 14.95   -6.62 3.28 27.54   6.62 3.28 27.54   -8.4 3.52 6.14   8.4 3.52 6.14
      -5.38 3.7 29.76   5.38 3.7 29.76   -7.08 4.14 21.2   7.08 4.14 21.2   -7.38 5.32 5.74
      7.38 5.32 5.74   -5.36 5.39 27.12   5.36 5.39 27.12   -2.99 5.63 31.02   2.99 5.63 31.02
      -0.08 5.89 31.8   0.08 5.89 31.8   -3.84 6.88 20.38   3.84 6.88 20.38   -4.28 7.02 4.84
      4.28 7.02 4.84"/>
    <mesh name="thumb_pad" vertex="
      -4.11 -8.87 11.6   4.11 -8.87 11.6   -5.06 -8.34 15.06   5.06 -8.34 15.06   -3.32 -7.64 21.49
      3.32 -7.64 21.49   -7.12 -7.55 9.88   7.12 -7.55 9.88   -7.73 -7.39 11.28   7.73 -7.39 11.28
      -6.25 -6.57 21.79   6.25 -6.57 21.79   -9.43 -5.42 10.08   9.43 -5.42 10.08   -3.29 -5.16 29.61
      3.29 -5.16 29.61   -8.83 -4.52 20.45   8.83 -4.52 20.45   -6.47 -3.97 28.88   6.47 -3.97 28.88
      -0.92 -3.7 32.43   0.92 -3.7 32.43   -10.45 -3.36 10.86   10.45 -3.36 10.86   -5.25 -3.13 31.4
      5.25 -3.13 31.4   -2.5 -1.97 33.62   2.5 -1.97 33.62   -7.99 -1.55 29.85   7.99 -1.55 29.85
      -6.29 -0.27 32.5   6.29 -0.27 32.5   -0.41 -0.16 34.72   0.41 -0.16 34.72   -9.37 0.19 27.47
      9.37 0.19 27.47   -3.44 0.63 34.28   3.44 0.63 34.28   -8.59 1.67 30.22   8.59 1.67 30.22
      -10.66 2.47 10.69   10.66 2.47 10.69   -9.23 4.22 27.29   9.23 4.22 27.29   -10.02 5.07 5.86
      10.02 5.07 5.86   -8.68 5.33 27.05   8.68 5.33 27.05   -6.63 6.25 32.45   6.63 6.25 32.45
      -9.02 6.46 5.32   9.02 6.46 5.32   -4.5 6.88 34.24   4.5 6.88 34.24   -1.15 7.35 35.03
      1.15 7.35 35.03   -6.88 7.51 22.91   6.88 7.51 22.91   -6.81 8.2 5.79   6.81 8.2 5.79
      -4.04 8.94 20.38   4.04 8.94 20.38   -3.87 9.03 3.39   3.87 9.03 3.39"/>
    <mesh name="forearm" vertex="
      0 -75.4 157   -28.9 -69.7 157   28.9 -69.7 157   0 -68.1 0   0 -68.1 182.8   -26.1 -62.9 0
      26.1 -62.9 0   -26.1 -62.9 182.8   26.1 -62.9 182.8   -53.3 -53.3 157   53.3 -53.3 157   -48.2 -48.2 0
      48.2 -48.2 0   -48.2 -48.2 182.8   48.2 -48.2 182.8   -69.7 -28.9 157   69.7 -28.9 157   -62.9 -26.1 0
      62.9 -26.1 0   -62.9 -26.1 182.8   62.9 -26.1 182.8   -68.1 0 0   68.1 0 0   -75.4 0 157
      75.4 0 157   -68.1 0 182.8   68.1 0 182.8   -62.9 26.1 0   62.9 26.1 0   -62.9 26.1 182.8
      62.9 26.1 182.8   -69.7 28.9 157   69.7 28.9 157   -48.2 48.2 0   48.2 48.2 0   -48.2 48.2 182.8
      48.2 48.2 182.8   -53.3 53.3 157   53.3 53.3 157   -26.1 62.9 0   26.1 62.9 0   -26.1 62.9 182.8
      26.1 62.9 182.8   0 68.1 0   0 68.1 182.8   -28.9 69.7 157   28.9 69.7 157   0 75.4 157"/>
  </asset>

  <worldbody>
    <body name="rh_forearm">
      <inertial mass="3" pos="0 0 0.09" diaginertia="0.0138 0.0138 0.00744"/>
      <geom type="mesh" mesh="forearm"/>
      <geom type="box" pos="0.01 0 0.181" size="0.035 0.035 0.035" euler="0.7905 0 0"/>
      <body name="rh_wrist" pos="0.01 0 0.21301" quat="1 0 0 1">
        <inertial mass="0.1" pos="0 0 0.029" diaginertia="3.5e-5 6.4e-5 4.38e-5"/>
        <joint name="rh_WRJ2" axis="0 1 0" range="-0.523599 0.174533" damping="0.5"/>
        <geom type="box" pos="0.0025 0 0.0054" size="0.0358 0.0142 0.0181"/>
        <geom type="cylinder" size="0.011" fromto="-0.031 0 0.034 0.036 0 0.034"/>
        <body name="rh_palm" pos="0 0 0.034">
          <inertial mass="0.3" pos="0 0 0.035" diaginertia="3.581e-4 5.287e-4 1.91e-4"/>
          <joint name="rh_WRJ1" range="-0.698132 0.488692" damping="0.5"/>
          <geom name="palm_centre" type="box" pos="-0.002 0 0.038" size="0.018 0.012 0.049"/>
          <geom name="palm_back" type="box" pos="0.029 0.0085 0.038" size="0.013 0.0035 0.049"/>
          <geom name="index_mound" type="box" pos="0.029 -0.0035 0.082" size="0.013 0.0085 0.005"/>
          <geom name="index_slope" type="box" pos="0.0265 -0.001 0.07" size="0.013 0.007 0.009" euler="0.2 0 0.25"/>
          <geom name="middle_mound" type="box" pos="0.011 0 0.089" size="0.009 0.012 0.002"/>
          <geom name="thumb_mound" type="box" pos="0.0315 -0.0085 0.001" size="0.0105 0.0135 0.012"/>
          <geom name="thumb_slope" type="box" pos="0.0125 -0.015 0.004" size="0.011 0.0025 0.015" euler="0 0 -0.48"/>
          <geom name="palm_heel" type="box" pos="-0.03 0 0.009" size="0.01 0.012 0.02"/>
          <body name="rh_ffknuckle" pos="0.033 0 0.095">
            <inertial mass="0.008" pos="0 0 0" diaginertia="2.6e-7 3.2e-7 2.6e-7"/>
            <joint name="rh_FFJ4" axis="0 -1 0" range="-0.349066 0.349066"/>
            <geom class="knuckle"/>
            <body name="rh_ffproximal">
              <inertial mass="0.03" pos="0 0 0.0225" diaginertia="9.8e-6 1e-5 1.8e-6"/>
              <joint name="rh_FFJ3" range="-0.261799 1.5708"/>
              <geom class="proximal"/>
              <body name="rh_ffmiddle" pos="0 0 0.045">
                <inertial mass="0.017" pos="0 0 0.0125" diaginertia="2.6e-6 2.7e-6 8.7e-7"/>
                <joint name="rh_FFJ2" range="0 1.5708"/>
                <geom class="middle"/>
                <body name="rh_ffdistal" pos="0 0 0.025">
                  <inertial mass="0.013" pos="0 0 0.01308" diaginertia="1.121e-6 1.281e-6 5.3e-7"/>
                  <joint name="rh_FFJ1" range="0 1.5708"/>
                  <geom class="pad" mesh="finger_pad"/>
                </body>
              </body>
            </body>
          </body>
          <body name="rh_mfknuckle" pos="0.011 0 0.099">
            <inertial mass="0.008" pos="0 0 0" diaginertia="2.6e-7 3.2e-7 2.6e-7"/>
            <joint name="rh_MFJ4" axis="0 -1 0" range="-0.349066 0.349066"/>
            <geom class="knuckle"/>
            <body name="rh_mfproximal">
              <inertial mass="0.03" pos="0 0 0.0225" diaginertia="9.8e-6 1e-5 1.8e-6"/>
              <joint name="rh_MFJ3" range="-0.261799 1.5708"/>
              <geom class="proximal"/>
              <body name="rh_mfmiddle" pos="0 0 0.045">
                <inertial mass="0.017" pos="0 0 0.0125" diaginertia="2.6e-6 2.7e-6 8.7e-7"/>
                <joint name="rh_MFJ2" range="0 1.5708"/>
                <geom class="middle"/>
                <body name="rh_mfdistal" pos="0 0 0.025">
                  <inertial mass="0.013" pos="0 0 0.01308" diaginertia="1.121e-6 1.281e-6 5.3e-7"/>
                  <joint name="rh_MFJ1" range="0 1.5708"/>
                  <geom class="pad" mesh="finger_pad"/>
                </body>
              </body>
            </body>
          </body>
          <body name="rh_rfknuckle" pos="-0.011 0 0.095">
            <inertial mass="0.008" pos="0 0 0" diaginertia="2.6e-7 3.2e-7 2.6e-7"/>
            <joint name="rh_RFJ4" axis="0 1 0" range="-0.349066 0.349066"/>
            <geom class="knuckle"/>
            <body name="rh_rfproximal">
              <inertial mass="0.03" pos="0 0 0.0225" diaginertia="9.8e-6 1e-5 1.8e-6"/>
              <joint name="rh_RFJ3" range="-0.261799 1.5708"/>
              <geom class="proximal"/>
              <body name="rh_rfmiddle" pos="0 0 0.045">
                <inertial mass="0.017" pos="0 0 0.0125" diaginertia="2.6e-6 2.7e-6 8.7e-7"/>
                <joint name="rh_RFJ2" range="0 1.5708"/>
                <geom class="middle"/>
                <body name="rh_rfdistal" pos="0 0 0.025">
                  <inertial mass="0.013" pos="0 0 0.01308" diaginertia="1.121e-6 1.281e-6 5.3e-7"/>
                  <joint name="rh_RFJ1" range="0 1.5708"/>
                  <geom class="pad" mesh="finger_pad"/>
                </body>
              </body>
            </body>
          </body>
          <body name="rh_lfmetacarpal" pos="-0.033 0 0.02071">
            <inertial mass="0.03" pos="0 0 0.04" diaginertia="1.45e-5 1.638e-5 4.272e-6"/>
            <joint name="rh_LFJ5" axis="0.573576 0 0.819152" range="0 0.785398"/>
            <geom type="box" pos="0.002 0 0.033" size="0.011 0.012 0.025"/>
            <body name="rh_lfknuckle" pos="0 0 0.06579">
              <inertial mass="0.008" pos="0 0 0" diaginertia="2.6e-7 3.2e-7 2.6e-7"/>
              <joint name="rh_LFJ4" axis="0 1 0" range="-0.349066 0.349066"/>
              <geom class="knuckle"/>
              <body name="rh_lfproximal">
                <inertial mass="0.03" pos="0 0 0.0225" diaginertia="9.8e-6 1e-5 1.8e-6"/>
                <joint name="rh_LFJ3" range="-0.261799 1.5708"/>
                <geom class="proximal"/>
                <body name="rh_lfmiddle" pos="0 0 0.045">
                  <inertial mass="0.017" pos="0 0 0.0125" diaginertia="2.6e-6 2.7e-6 8.7e-7"/>
                  <joint name="rh_LFJ2" range="0 1.5708"/>
                  <geom class="middle"/>
                  <body name="rh_lfdistal" pos="0 0 0.025">
                    <inertial mass="0.013" pos="0 0 0.01308" diaginertia="1.121e-6 1.281e-6 5.3e-7"/>
                    <joint name="rh_LFJ1" range="0 1.5708"/>
                    <geom class="pad" mesh="finger_pad"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
          <body name="rh_thbase" pos="0.034 -0.00858 0.029" euler="0 0.785398 0">
            <inertial mass="0.01" pos="0 0 0" diaginertia="1.6e-7 1.6e-7 1.6e-7"/>
            <joint name="rh_THJ5" axis="0 0 -1" range="-1.0472 1.0472"/>
            <geom size="0.013"/>
            <body name="rh_thproximal">
              <inertial mass="0.04" pos="0 0 0.019" diaginertia="1.36e-5 1.36e-5 3.13e-6"/>
              <joint name="rh_THJ4" range="0 1.22173"/>
              <geom type="capsule" size="0.0105" fromto="0 0 0.011 0 0 0.029"/>
              <body name="rh_thhub" pos="0 0 0.038">
                <inertial mass="0.005" pos="0 0 0" diaginertia="1e-6 1e-6 3e-7"/>
                <joint name="rh_THJ3" range="-0.20944 0.20944"/>
                <geom size="0.011"/>
                <body name="rh_thmiddle">
                  <inertial mass="0.02" pos="0 0 0.016" diaginertia="5.1e-6 5.1e-6 1.21e-6"/>
                  <joint name="rh_THJ2" axis="0 -1 0" range="-0.698132 0.698132"/>
                  <geom type="capsule" size="0.00925" fromto="0 0 0.003 0 0 0.03"/>
                  <body name="rh_thdistal" pos="0 0 0.032" quat="1 0 0 -1">
                    <inertial mass="0.017" pos="0 0 0.01456" diaginertia="2.278e-6 2.378e-6 1e-6"/>
                    <joint name="rh_THJ1" range="-0.261799 1.5708"/>
                    <geom class="pad" mesh="thumb_pad"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <tendon>
    <fixed name="rh_FFJ0"><joint joint="rh_FFJ2" coef="1"/><joint joint="rh_FFJ1" coef="1"/></fixed>
    <fixed name="rh_MFJ0"><joint joint="rh_MFJ2" coef="1"/><joint joint="rh_MFJ1" coef="1"/></fixed>
    <fixed name="rh_RFJ0"><joint joint="rh_RFJ2" coef="1"/><joint joint="rh_RFJ1" coef="1"/></fixed>
    <fixed name="rh_LFJ0"><joint joint="rh_LFJ2" coef="1"/><joint joint="rh_LFJ1" coef="1"/></fixed>
  </tendon>

  <actuator>
    <position name="rh_A_WRJ2" joint="rh_WRJ2" kp="10" forcerange="-10 10"/>
    <position name="rh_A_WRJ1" joint="rh_WRJ1" kp="8" forcerange="-5 5"/>
    <position name="rh_A_THJ5" joint="rh_THJ5" kp="0.4" forcerange="-3 3"/>
    <position name="rh_A_THJ4" joint="rh_THJ4" forcerange="-2 2"/>
    <position name="rh_A_THJ3" joint="rh_THJ3" kp="0.5"/>
    <position name="rh_A_THJ2" joint="rh_THJ2" kp="1.5"/>
    <position name="rh_A_THJ1" joint="rh_THJ1"/>
    <position name="rh_A_FFJ4" joint="rh_FFJ4"/>
    <position name="rh_A_FFJ3" joint="rh_FFJ3"/>
    <position name="rh_A_FFJ0" tendon="rh_FFJ0" class="tendon"/>
    <position name="rh_A_MFJ4" joint="rh_MFJ4"/>
    <position name="rh_A_MFJ3" joint="rh_MFJ3"/>
    <position name="rh_A_MFJ0" tendon="rh_MFJ0" class="tendon"/>
    <position name="rh_A_RFJ4" joint="rh_RFJ4"/>
    <position name="rh_A_RFJ3" joint="rh_RFJ3"/>
    <position name="rh_A_RFJ0" tendon="rh_RFJ0" class="tendon"/>
    <position name="rh_A_LFJ5" joint="rh_LFJ5"/>
    <position name="rh_A_LFJ4" joint="rh_LFJ4"/>
    <position name="rh_A_LFJ3" joint="rh_LFJ3"/>
    <position name="rh_A_LFJ0" tendon="rh_LFJ0" class="tendon"/>
  </actuator>
</mujoco>
