"""A rolling base in the loop. The core controls its coordinates as joints; this is the map between
those and the wheels. Only a robot that has one compiles it."""
