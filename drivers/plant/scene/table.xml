<!-- A 2 cm cube on the plane that the arm stands on. -->
<mujoco model="table">
  <default>
    <!-- Hard things. With MuJoCo's default, an arm could press the cube into the table. -->
    <geom solref="0.002 1" solimp="0.99 0.99 0.001" friction="0.8"/>
  </default>
  <worldbody>
    <light pos="0.3 0 1.5" dir="0 0 -1" directional="true" castshadow="false"/>
    <camera name="front" pos="0.85 0 0.45" xyaxes="0 1 0 -0.5 0 0.866"/>
    <geom name="table" type="plane" size="1 1 0.05" rgba="0.75 0.65 0.5 1"/>
    <body name="cube" pos="0.3 0.08 0.01">
      <freejoint/>
      <geom type="box" size="0.01 0.01 0.01" mass="0.02" rgba="0.8 0.2 0.2 1"/>
    </body>
  </worldbody>
</mujoco>
