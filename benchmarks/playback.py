"""How many frames a second Blender evaluates of a solved .blend, without the add-on and without drawing.

python benchmarks/playback.py FILE.blend
"""

import os
import sys
import time
from typing import Any

import bpy

FRAMES = 300

if __name__ == "__main__":
    bpy.ops.wm.open_mainfile(filepath=sys.argv[1], use_scripts=False)
    scene: Any = bpy.context.scene
    started = time.perf_counter()
    for frame in range(FRAMES):
        scene.frame_set(scene.frame_start + frame)
    speed = FRAMES / (time.perf_counter() - started)
    print(f"{speed:.0f} frames/s with {len(bpy.data.shape_keys[0].key_blocks)} shape keys", flush=True)
    os._exit(0)  # bpy can hang while it shuts down
