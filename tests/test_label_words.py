"""What labels' words say, and the skin that they name."""

import numpy as np
import pytest

from fleshout.solver.body.model import load_body
from fleshout.solver.capture.label_vocabulary import PLACE_WORDS
from fleshout.solver.capture.label_words import Meaning, meanings_of, words_of
from fleshout.solver.capture.layout import built_in_layouts
from fleshout.solver.labeling.inference.named_skin import NamedSkin


def read(label, *beside):
    return meanings_of([label, *beside])[0]


def test_a_label_parts_at_separators_numbers_and_capitals():
    assert words_of("LateralEpicondyleL2") == ("lateral", "epicondyle", "l", "2")
    assert words_of("Épaule_droite") == ("epaule", "droite")
    assert words_of("*") == words_of("膝") == ()


@pytest.mark.parametrize(
    ("label", "beside", "place", "side", "facing"),
    [
        ("ForearmL1", (), "forearm", 1, ""),
        ("Left Upper Arm 2", (), "upper_arm", 1, ""),
        ("r_knee_med", (), "knee", -1, "medial"),
        ("RLATMAL", ("LLATMAL",), "ankle", -1, "lateral"),
        ("LTHDP", ("RTHDP",), "thigh", 1, ""),
        ("LFT1", ("RFT1",), "foot", 1, ""),
        ("ASISl", ("ASISr",), "asis", 1, ""),
        ("EPICl", ("EPICm",), "elbow", 0, "lateral"),
        ("LARM_ant", ("ARM1", "STER"), "forearm", 0, "front"),  # the L is for "lower" as likely as for "left"
        ("RHUM", ("RRAD", "RHAND"), "upper_arm", -1, ""),
        ("genou_gauche", (), "knee", 1, ""),
        ("th12", (), "t12", 0, ""),
        ("L5", ("C7",), "sacrum", 0, ""),
        ("DELTG", ("DELTD",), "upper_arm", 1, ""),
        ("METAC5D", ("METAC5G",), "hand", -1, ""),
        ("Fuß_li", (), "foot", 1, ""),
        ("Hüfte_re", (), "pelvis", -1, ""),
        ("PosteriorSuperiorIliacSpineR", ("PosteriorSuperiorIliacSpineL",), "psis", -1, "back"),
        ("NAVE", (), "trunk", 0, ""),
        ("Skeleton_Head1", ("Skeleton_Hip1",), "head", 0, ""),
    ],
)
def test_words_give_the_place_the_side_and_the_facing(label, beside, place, side, facing):
    meaning = read(label, *beside)
    assert place in meaning.places[0]
    assert (meaning.side, meaning.facing) == (side, facing)


@pytest.mark.parametrize(
    "label", ["ClubHead", "RobotArm2", "Wheel", "Table", "Channel101", "M12", "*7", "", "x" * 9999]
)
def test_a_label_of_no_body_says_nothing(label):
    assert not read(label, "LKnee", "RKnee", "LAnkle", "RAnkle", "Sacrum", "C7")


def test_a_numbered_cluster_is_no_row_of_vertebrae():
    assert read("T2", "T10").places == (("t2",),)
    assert not read("T2", "T1", "T3").places
    assert not read("L1", "R1").places
    assert not read("BlockL1", "BlockR1").places


@pytest.mark.parametrize("label", ["FibulaHead", "HeadOfFibula", "MetHead5", "RadialHead"])
def test_a_bones_head_is_not_on_the_head(label):
    assert read(label).places
    assert ("head",) not in read(label).places


def test_the_words_of_the_built_in_layouts_name_the_skin_of_their_sites():
    likelihoods = []
    for layout in built_in_layouts().values():
        meanings = meanings_of([site.label for site in layout.sites])
        named = NamedSkin(np.array([site.position for site in layout.sites]))
        likelihoods += list(named.likelihoods(meanings).diagonal()[[bool(each.places) for each in meanings]])
    assert len(likelihoods) > 350
    assert np.mean(np.array(likelihoods) > 0.2) > 0.98


def test_every_place_in_the_vocabulary_is_on_the_skin_of_its_side():
    places = load_body().template[::20]
    names = sorted({place for meant in PLACE_WORDS.values() for place in meant})
    likelihoods = NamedSkin(places).likelihoods([Meaning(((name,),), -1) for name in names])
    assert np.isfinite(likelihoods).all()
    assert likelihoods[:, places[:, 0] > 0.08].max() < 0.05
