<!-- A square peg of 20 mm, and a fixed block with a hole of 21 mm: 0.5 mm of play a side. -->
<mujoco model="peg">
  <default>
    <!-- Hard things. With MuJoCo's default, an arm could press the peg through a wall. -->
    <geom type="box" solref="0.002 1" solimp="0.99 0.99 0.001" friction="0.8"/>
    <default class="block">
      <geom priority="1" friction="0.3" rgba="0.5 0.55 0.6 1"/>
    </default>
  </default>
  <asset>
    <!-- One side of the hole: 30 mm high, with a chamfer of 3 mm at its mouth. -->
    <mesh name="wall" scale="0.001 0.001 0.001"
          vertex="10.5 -30 0  30 -30 0  30 -30 30  13.5 -30 30  10.5 -30 27
                  10.5  30 0  30  30 0  30  30 30  13.5  30 30  10.5  30 27"/>
  </asset>
  <worldbody>
    <geom name="table" type="plane" size="1 1 0.05" rgba="0.75 0.65 0.5 1"/>
    <!-- It stands on end. Its origin is its centre. -->
    <body name="peg" pos="0.3 0.08 0.035">
      <freejoint/>
      <geom size="0.01 0.01 0.035" mass="0.05" rgba="0.8 0.2 0.2 1"/>
    </body>
    <!-- Its origin is at the bottom of the hole, on the table. -->
    <body name="hole" pos="0.3 -0.08 0" childclass="block">
      <replicate count="4" euler="0 0 90">
        <geom type="mesh" mesh="wall"/>
      </replicate>
    </body>
  </worldbody>
</mujoco>
