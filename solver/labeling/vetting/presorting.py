"""Set aside, before any performer is sought, the points that are plainly not for a body to follow."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from ...arrays import Array
from ...capture.label_words import label_meanings
from ...capture.preparation import Recognised
from ...capture.recognition import NO_LABEL
from ...runtime.progress_shares import Advance
from ..file_labels import FileLabels
from ..inference.network import TrainedNetwork
from ..tracklets import Cloud
from .equipment_words import names_equipment
from .face_markers import LabelledPoints, find_faces
from .set_aside import SetAside


@dataclass(frozen=True, eq=False)
class Presorted:
    labels: tuple[str, ...]  # the take's, which C counts
    set_aside: SetAside
    on_faces: Array  # (F, N) the points on a face, with the few that are kept to turn the head
    names_a_place: Array  # (C,) the labels whose words name a part of a body


def presort(
    recognised: Recognised,
    cloud: Cloud,
    file_labels: FileLabels,
    frames: Array,
    shown: Array,
    labeler: TrainedNetwork,
    relabel: bool,
    advance: Advance,
) -> Presorted:
    """Find the equipment that its labels name, and the faces in the (B,) key frames. A layout's labels are neither."""
    labels = recognised.take.labels
    matched = {label for match in recognised.matches for label in match.sites}
    is_matched = np.array([label in matched for label in labels], bool)
    has_words = recognised.is_unmuted & [not NO_LABEL.fullmatch(label) for label in labels]
    is_equipment = np.zeros(len(labels), bool)
    names_a_place = np.zeros(len(labels), bool)
    names_elsewhere = np.zeros(len(labels), bool)
    if (has_words & ~is_matched).any():
        worded = list(compress(labels, has_words))
        is_equipment[has_words] = names_equipment(worded)
        places = [[place for word in meaning.places for place in word] for meaning in label_meanings(worded)]
        names_a_place[has_words] = list(map(bool, places))
        names_elsewhere[has_words] = [bool(named) and not any("head" in place for place in named) for named in places]

    has_label = file_labels.columns >= 0
    equipment = has_label & (is_equipment & ~is_matched)[cloud.columns]
    has_site = has_label & (is_matched[cloud.columns] | (file_labels.pinned & relabel))
    labelled = LabelledPoints(has_site, has_label & names_elsewhere[cloud.columns])
    faces = find_faces(labeler, cloud, frames, shown & ~equipment, labelled, advance)
    return Presorted(labels, SetAside(equipment, faces.surplus), faces.points, names_a_place)
