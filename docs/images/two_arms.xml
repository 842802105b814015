<mujoco model="two cubes">
  <visual><headlight ambient="0.5 0.5 0.5" diffuse="0.4 0.4 0.4"/></visual>
  <default><geom solref="0.002 1" solimp="0.99 0.99 0.001" friction="0.8"/></default>
  <worldbody>
    <light pos="1 0.3 2" dir="-0.3 -0.15 -1" directional="true" diffuse="0.4 0.4 0.4" castshadow="false"/>
    <camera pos="1.3 0.3 0.765" xyaxes="-0.26 0.966 0 -0.42 -0.113 0.9" fovy="28"/>
    <geom name="table" type="plane" size="8 8 0.05" rgba="0.8 0.82 0.85 1"/>
    <body name="lower" pos="0.3 0.24 0.02">
      <freejoint/>
      <geom type="box" size="0.02 0.02 0.02" mass="0.04" rgba="0.9 0.45 0.1 1"/>
    </body>
    <body name="upper" pos="0.3 -0.24 0.02">
      <freejoint/>
      <geom type="box" size="0.02 0.02 0.02" mass="0.04" rgba="0.1 0.4 0.8 1"/>
    </body>
  </worldbody>
</mujoco>
