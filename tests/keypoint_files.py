"""Keypoints of a simulated person, under the names that detectors and skeletons give them."""

import numpy as np

from fleshout.solver.body.keypoint_places import keypoints_of
from fleshout.solver.body.model import load_body
from fleshout.solver.capture.take import Take

LIMBS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")


def vocabulary(pattern, sides, limbs, sided=None, midline=None):
    """The keypoint of each label. Those of the labels that name none start with a question mark, and then say where."""
    words = dict(zip(limbs.split(), LIMBS)) | (sided or {})
    labels = {
        pattern.format(side=side, word=word): f"{part}_{letter}"
        for word, part in words.items()
        for side, letter in zip(sides, "lr")
    }
    return labels | (midline or {})


JOINTS = "Shoulder Elbow Wrist Hip Knee Ankle"
FEET = {"BigToe": "toe", "SmallToe": "small-toe", "Heel": "heel"}
HALPE = vocabulary(
    "{side}{word}", "LR", JOINTS, FEET, {"Hip": "pelvis", "Neck": "neck", "Head": "head", "Nose": "nose"}
)
COCO = vocabulary("{side}_{word}", ("left", "right"), JOINTS.lower(), {"eye": "eye", "ear": "ear"}, {"nose": "nose"})
VOCABULARIES = {
    "halpe": HALPE,
    "coco-17": COCO,
    "coco-133": HALPE
    | {f"face-{number}": "?nose" for number in range(68)}
    | {"LIndex": "index_l", "RPinky": "pinky_r"},
    "freemocap": {
        f"body_{label}": keypoint
        for label, keypoint in (COCO | {"left_foot_index": "toe_l", "left_eye_inner": "?eye_l"}).items()
    },
    "kinect": vocabulary(
        "{word}{side}",
        ("Left", "Right"),
        JOINTS,
        {"Foot": "ball", "Hand": "middle", "HandTip": "?middle", "Thumb": "thumb"},
        {"SpineBase": "pelvis", "SpineMid": "?pelvis", "Neck": "neck", "Head": "head"},
    ),
    "mixamo": vocabulary(
        "mixamorig:{side}{word}",
        ("Left", "Right"),
        "Arm ForeArm Hand UpLeg Leg Foot",
        {"Shoulder": "?shoulder", "ToeBase": "ball", "HandIndex1": "index", "HandIndex2": "?index"},
        {"mixamorig:Hips": "pelvis", "mixamorig:Spine": "?pelvis", "mixamorig:Head": "head"},
    ),
    "theia": vocabulary(
        "{side}_{word}_4X4", "lr", "uarm larm hand thigh shank foot", {"toes": "ball"}, {"head_4X4": "head"}
    ),
    "centres": vocabulary("{side}{word}", "LR", "SJC EJC WJC HJC KJC AJC"),
}


def true_keypoints(truth, names):
    """(F, K, 3) metres."""
    body = load_body()
    model = keypoints_of(body, tuple(name.removeprefix("?") for name in names))
    return body.skin(truth.shape, truth.rotations, truth.translations, model.at(truth.shape), model.weights)


def keypoint_take(truth, labels=HALPE, noise=0.0):
    points = true_keypoints(truth, labels.values())
    points = points + np.random.default_rng(0).normal(0, noise, points.shape)
    return Take("keypoints.trc", tuple(labels), points.astype(np.float32), truth.take.rate)
