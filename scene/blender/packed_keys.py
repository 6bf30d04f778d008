"""Keep all of a long curve's keys packed in its action, while the curve itself has only those that frames show.

A keyframe takes 72 bytes and a packed key about 2, and a 24 fps scene shows one in five of a 120 Hz take's.
Keys are (K, 2) arrays of frames and values, in single precision. Packing them is lossless.
"""

import zlib
from hashlib import blake2b
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array

# On an action, a group of properties for each packed curve:
#   keys       all of its keys, as `_encoded` gives them
#   checksum   of the keys that the curve itself was given
PACKED = "fleshout_packed_keys"
DIFFERENCES = 2  # how often the keys are differenced; twice gives accelerations, which are small
NEAR = 0.02  # frames; Blender merges keys that are within half of this
SAME_SHIFT = 2e-4  # two keys whose changes differ by less were moved together; 0.2 mm, or 0.02° in a quaternion
TIME_ROUNDING = 4e-3  # frames by which single precision may misplace a key, up to frame 65,000


def shown_keys(keys: Array, fills_gaps: bool) -> Array:
    """Return keys that give the same linear curve on whole frames, and have the same ends.

    Where the keys are over a frame apart, those two stay and none is put between them. With `fills_gaps` there is
    exactly one key for each frame instead, as Blender's sampled curves need.
    """
    frames, values = keys.astype(float).T
    whole = np.arange(np.floor(frames[0]) + 1, np.ceil(frames[-1]))
    kept = frames[[0, -1]]
    if not fills_gaps:
        is_gap = np.diff(frames) > 1 + NEAR
        kept = frames[np.r_[True, is_gap] | np.r_[is_gap, True]]
        is_in_gap = is_gap[np.searchsorted(frames, whole) - 1]
        is_beside_kept = np.searchsorted(kept, whole - NEAR) < np.searchsorted(kept, whole + NEAR)
        whole = whole[~(is_in_gap | is_beside_kept)]
    times = np.sort(np.r_[kept, whole])
    return np.c_[times, np.interp(times, frames, values)].astype(np.float32)


def pack(curve: bpy.types.FCurve, keys: Array, shown: Array) -> None:
    """Keep all `keys` for a curve that gets only the `shown` ones."""
    action: Any = curve.id_data
    if PACKED not in action:
        action[PACKED] = {}
    action[PACKED][_name(curve)] = {"keys": _encoded(keys), "checksum": _checksum(shown)}


def forget(curve: bpy.types.FCurve) -> None:
    """Drop the curve's packed keys, if it has any."""
    action: Any = curve.id_data
    if PACKED in action:
        action[PACKED].pop(_name(curve), None)
        if not action[PACKED]:
            del action[PACKED]


def unpacked(curve: bpy.types.FCurve, shown: Array) -> Array:
    """Return all keys of a curve that itself has the `shown` ones, with the animator's changes to those."""
    record = record_of(curve, shown)
    if record is None:
        return shown
    keys = _decoded(record["keys"])
    return keys if record["checksum"] == _checksum(shown) else _as_edited(keys, shown)


def record_of(curve: bpy.types.FCurve, shown: Array) -> Any:
    """Return the group of properties for a curve that itself has the `shown` keys, or None if it is not packed."""
    records: Any = curve.id_data.get(PACKED)
    if not records or len(shown) < 2:
        return None
    checksum = _checksum(shown)
    own = records.get(_name(curve))
    if own and own["checksum"] == checksum:
        return own
    return next((each for each in records.values() if each["checksum"] == checksum), own)  # a bone may be renamed


def _as_edited(keys: Array, shown: Array) -> Array:
    """Return the `shown` keys, with the packed ones wherever the curve still has its shape.

    Those are shifted as the curve was, in value and in time. Anywhere else the curve counts as the animator drew it,
    since the packed keys there may hold the very fault that was mended.
    """
    frames, values = keys.astype(float).T
    times, heights = shown.astype(float).T
    stretch = (times[-1] - times[0]) / (frames[-1] - frames[0])
    placements = [(frames, 1.0), (times[0] + stretch * (frames - frames[0]), stretch)]  # as packed, or moved whole
    matches = [(placed, *_match(placed, values, times, heights, step)) for placed, step in placements]
    frames, shifts, is_intact = max(matches, key=lambda match: match[2].sum())

    drawn = shown[~(np.r_[False, is_intact] & np.r_[is_intact, False])]
    interval = np.searchsorted(times, frames) - 1
    is_restored = np.append(is_intact, False)[interval]  # before the first key, the index −1 finds the False too
    is_restored &= np.searchsorted(drawn[:, 0], frames - NEAR) == np.searchsorted(drawn[:, 0], frames + NEAR)
    restored = np.c_[frames, values + np.interp(frames, times, shifts)][is_restored]
    merged = np.r_[drawn, restored].astype(np.float32)
    return merged[np.argsort(merged[:, 0])]


def _match(frames: Array, values: Array, times: Array, heights: Array, step: float) -> tuple[Array, Array]:
    """Compare packed keys with K shown ones, which were `step` frames apart.

    Return how far each shown key is shifted in value, and (K − 1,) whether each interval between two is intact:
    no key was deleted in it, its ends are shifted alike, and a packed key lies in it or at one of its ends.
    That must hold for a neighbour too, since flattening or smoothing shifts the two keys around a peak alike.
    """
    shifts = heights - np.interp(times, frames, values)
    rounding = abs(np.interp(times + TIME_ROUNDING * step, frames, values) - (heights - shifts))
    is_shifted_alike = abs(np.diff(shifts)) < SAME_SHIFT + rounding[:-1] + rounding[1:]
    has_packed_key = np.searchsorted(frames, times[:-1] - NEAR) < np.searchsorted(frames, times[1:] + NEAR)
    is_alike = is_shifted_alike & has_packed_key & (np.diff(times) < step * (1 + 2 * NEAR))
    has_alike_neighbour = np.r_[False, is_alike[:-1]] | np.r_[is_alike[1:], False]
    return shifts, is_alike & has_alike_neighbour


def _name(curve: bpy.types.FCurve) -> str:
    """Name a curve by a hash, since a data path may be longer than the 63 bytes of a property's name."""
    return blake2b(f"{curve.data_path}[{curve.array_index}]".encode(), digest_size=8).hexdigest()


def _checksum(keys: Array) -> str:
    return f"{zlib.crc32(keys.tobytes()):x}"  # as text, because an integer property has only 32 bits, with a sign


def _encoded(keys: Array) -> bytes:
    """Difference the numbers' bits as integers, sort their bytes by significance, and deflate those."""
    integers = np.ascontiguousarray(keys.T, "<f4").view("<i4")
    for _ in range(DIFFERENCES):
        integers = np.diff(integers, prepend=np.int32(0))
    return zlib.compress(integers.view(np.uint8).reshape(2, -1, 4).swapaxes(1, 2).tobytes(), level=1)


def _decoded(data: bytes) -> Array:
    planes = np.frombuffer(zlib.decompress(data), np.uint8).reshape(2, 4, -1)
    integers = np.stack(list(planes.swapaxes(0, 1)), axis=2).view("<i4")[..., 0]
    for _ in range(DIFFERENCES):
        integers = np.cumsum(integers, axis=1, dtype=np.int32)
    return np.ascontiguousarray(integers.view("<f4").T)
