"""Images of a scene, drawn by MuJoCo with no window."""

import weakref

import mujoco
import numpy as np
from numpy.typing import NDArray

from controlsvc.errors import DriverError, InvalidInput, shown
from controlsvc.text import choices

from .plant import ScenePlant

_LARGEST_SIDE = 4096  # [pixels]
_MOST_GEOMS = 10_000


class Cameras:
    """It holds an OpenGL context until `close`, and outlasts the plant's changes of model."""

    def __init__(self, plant: ScenePlant) -> None:
        self._plant, model = plant, plant.model
        try:
            self._gl = mujoco.GLContext(1, 1)  # only the offscreen buffer is drawn in
            self._gl.make_current()
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        except Exception as error:  # each backend has errors of its own
            raise DriverError(
                f"MuJoCo cannot draw here ({shown(str(error), 160)}). Without a display, start "
                "Python with MUJOCO_GL=egl; or install libosmesa6 and use MUJOCO_GL=osmesa.",
                code="cannot_render",
            ) from None
        self.close = weakref.finalize(self, _free, self._gl, self._context)  # also if forgotten
        self.close.atexit = False  # by then EGL has shut down
        self._scene, self._options = mujoco.MjvScene(model, _MOST_GEOMS), mujoco.MjvOption()

    def image(self, camera: str | None, width: int, height: int) -> NDArray[np.uint8]:
        """(height, width, 3): red, green and blue, from the top row down."""
        if not all(isinstance(n, int) and 1 <= n <= _LARGEST_SIDE for n in (width, height)):
            raise InvalidInput(
                f"An image's sides must be 1 to {_LARGEST_SIDE} pixels, "
                f"not {shown(width)} by {shown(height)}."
            )
        model, data = self._plant.posed()
        eye, area = _eye(model, camera), mujoco.MjrRect(0, 0, width, height)
        for stage in mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight:
            stage(model, data)
        everything, context = mujoco.mjtCatBit.mjCAT_ALL, self._context
        mujoco.mjv_updateScene(model, data, self._options, None, eye, everything, self._scene)
        self._gl.make_current()
        if (context.offWidth, context.offHeight) != (width, height):
            mujoco.mjr_resizeOffscreen(width, height, context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        mujoco.mjr_render(area, self._scene, context)
        pixels = np.empty((height, width, 3), np.uint8)
        mujoco.mjr_readPixels(pixels, None, area, context)
        return pixels[::-1].copy()


def _free(gl: "mujoco.GLContext", context: mujoco.MjrContext) -> None:
    gl.make_current()  # or the buffers of another context would be freed
    context.free()
    gl.free()


def _eye(model: mujoco.MjModel, camera: str | None) -> mujoco.MjvCamera:
    """By default the scene's first camera; without any, one that takes in the whole scene."""
    eye, names = mujoco.MjvCamera(), [model.camera(i).name for i in range(model.ncam)]
    if camera is not None and camera not in names:
        known = choices(camera, names) if names else "The scene has no <camera>."
        raise InvalidInput(f"There is no camera {shown(camera)}. {known}")
    if names:
        eye.type, eye.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, names.index(camera or names[0])
    else:
        mujoco.mjv_defaultFreeCamera(model, eye)
    return eye
