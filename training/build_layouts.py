"""Write the built-in layouts to solver/assets/layouts from the sites in sites.py, and those sites to landmarks.npz.

python training/build_layouts.py
"""

import numpy as np
from sites import skin_sites

from fleshout.solver.body.model import ASSETS, load_body
from fleshout.solver.capture.layout import LAYOUT_VERSION, LENGTH_ENTRIES
from fleshout.solver.storage.versioned_files import json_text

# How a marker is mounted: slack along the skin, lift and its slack, in metres.
MOUNTS = {
    "bone": (0.012, -0.001, 0.003),  # pressed onto a landmark that a clinician feels for
    "near": (0.025, 0.0, 0.003),  # roughly on a landmark
    "loose": (0.06, 0.0, 0.004),  # anywhere about there
    "suit": (0.02, 0.002, 0.004),
    "belt": (0.03, 0.003, 0.005),
    "head": (0.02, 0.007, 0.005),  # over hair, on a band or a cap
    "band": (0.04, 0.004, 0.005),  # anywhere on its quarter of a headband
    "either": (0.2, 0.007, 0.005),  # on either side of the head
    "shoe": (0.018, 0.005, 0.007),
    "bar": (0.015, 0.012, 0.025),  # on the wrist, or at the end of a bar strapped to it
    "wand": (0.06, 0.01, 0.03),  # on the skin, or on a stick
}

# A row is spellings, site and mount, and then "optional" if labs often leave the marker off.
# In a spelling, ? stands for L and R; a lone R mirrors a one-sided marker.
VICON_HEAD = """
    ?FHD temple head
    ?BHD head_back_side head
"""
BONY_LANDMARKS = """
    CV7,C7 c7 bone
    SXS xiphoid bone
    ?_IAS asis bone
    ?_IPS psis bone
    ?_FTC trochanter near
    ?_FLE knee_outer bone
    ?_FME knee_inner bone
    ?_FAX fibula_head bone
    ?_TTC tibial_tuberosity bone
    ?_FAL ankle_outer bone
    ?_TAM ankle_inner bone
    ?_FCC heel bone
    ?_FM1 metatarsal_1 bone
    ?_FM2 metatarsal_2 bone
    ?_FM5 metatarsal_5 bone
    ?_HLE elbow_outer bone
    ?_HME elbow_inner bone
    ?_RSP wrist_radial bone
    ?_UHE,?_USP wrist_ulnar bone
    ?_HM2 knuckle_index bone
    ?_HM5 knuckle_little bone
"""
CMU = (
    VICON_HEAD
    + """
    C7 c7 suit
    T10,T8 t10 loose
    CLAV jugular_notch suit
    STRN xiphoid belt
    RBAC,RBAK scapula loose
    ?SHO acromion suit
    ?UPA upper_arm loose
    ?ELB elbow_outer suit
    ?FRM,?FRA forearm loose
    ?WRA wrist_radial bar
    ?WRB wrist_ulnar bar
    ?FIN hand_back suit
    ?FWT waist_front belt
    ?BWT waist_back belt
    ?THI thigh_side loose
    ?KNE knee_outer suit
    ?SHN shank_side loose
    ?ANK ankle_outer shoe
    ?HEE,?HEL heel shoe
    ?TOE toe_base shoe
    ?MT5 metatarsal_5 shoe
"""
)
LAYOUTS = {
    "cmu": (
        "The 41 Vicon markers of the CMU and HDM05 databases",
        CMU,
    ),
    "flesh-67": (
        "CMU's markers with six more on bone and twenty on soft tissue, as MoSh proposes",
        CMU
        + """
        ?KNI knee_inner suit
        ?IEL elbow_inner suit
        ?MT1 metatarsal_1 shoe
        ?BUST breast near
        BELLYUP upper_belly near
        BELLYLOW lower_belly near
        ?BELLY belly_side near
        ?BUTT buttock near
        ?FTHI quadriceps near
        ?BTHI hamstring near
        ?ITHI thigh_inner near
        ?CALF calf near
        ?BICEP biceps near
        ?TRICEP triceps near
        """,
    ),
    "plug-in-gait": (
        "Vicon's Plug-in Gait, full body or legs alone",
        VICON_HEAD
        + """
        C7 c7 bone
        T10 t10 belt
        CLAV jugular_notch bone
        STRN xiphoid near
        RBAK,RBAC scapula loose
        ?SHO acromion bone
        ?UPA upper_arm loose
        ?ELB elbow_outer bone
        ?FRM,?FRA forearm loose
        ?WRA wrist_radial bar
        ?WRB wrist_ulnar bar
        ?FIN hand_back bone
        ?ASI,?ASIS asis bone
        ?PSI,?PSIS psis bone
        SACR sacrum bar optional
        ?THI thigh_side wand
        ?KNE knee_outer bone
        ?KNM,?KNEM knee_inner bone optional
        ?TIB shank_side wand
        ?ANK ankle_outer bone
        ?MED,?ANKM,?MMA ankle_inner bone optional
        ?HEE,?HEEL heel shoe
        ?TOE metatarsal_2 shoe
        """,
    ),
    "vicon-53": (
        "Vicon's 53 markers for entertainment capture",
        VICON_HEAD
        + """
        ARIEL head_top head
        C7 c7 suit
        T10 t10 belt
        CLAV jugular_notch suit
        STRN xiphoid belt
        ?FSH shoulder_front belt
        ?BSH shoulder_back belt
        ?UPA upper_arm loose
        ?ELB elbow_outer suit
        ?IEL elbow_inner suit
        ?WRE,?FRM forearm loose
        ?IWR wrist_radial bar
        ?OWR wrist_ulnar bar
        ?IHAND knuckle_index bar
        ?OHAND knuckle_little bar
        ?FWT waist_front belt
        ?MWT waist_side belt
        ?BWT waist_back belt
        ?HIP,?THI thigh_front_side loose
        ?KNE knee_outer suit
        ?KNI knee_inner suit
        ?SHN shank_front loose
        ?ANK ankle_outer shoe
        ?HEL,?HEE heel shoe
        ?MT1 metatarsal_1 shoe
        ?MT5 metatarsal_5 shoe
        ?TOE toe_tip shoe
        """,
    ),
    "optitrack-41": (
        "OptiTrack Motive's Baseline 41",
        """
        HeadTop head_top head
        HeadFront forehead head
        HeadSide head_side either
        BackTop t2 loose
        Chest mid_sternum belt
        BackLeft scapula_tip belt
        BackRight -scapula_tip belt
        ?ShoulderTop acromion belt
        ?ShoulderBack shoulder_back loose
        ?UArmHigh upper_arm_back loose
        ?ElbowOut elbow_outer suit
        ?WristIn wrist_radial suit
        ?WristOut wrist_ulnar suit
        ?HandOut knuckle_little belt
        Waist?Front waist_front belt
        Waist?Back waist_back belt
        ?Thigh thigh_front loose
        ?KneeOut knee_outer suit
        ?Shin shank_front loose
        ?AnkleOut ankle_outer shoe
        ?Heel heel shoe
        ?ToeIn metatarsal_1 shoe
        ?ToeOut metatarsal_5 shoe
        ?ToeTip toe_tip shoe
        """,
    ),
    "qualisys-ior": (
        "Qualisys' full body on the landmarks of the Istituto Ortopedico Rizzoli",
        BONY_LANDMARKS
        + """
        ?_HDF temple band
        ?_HDB head_back_side band
        SNJ,SJN jugular_notch bone
        TV2 t2 near
        TV8,TV7 t8 near
        R_SCAP scapula loose
        ?_SAJ,?_SAE acromion bone
        ?_WAND1 thigh_front_side wand
        ?_WAND2 shank_front_side wand
        ?_WAND3,?_HUM upper_arm wand
        ?_WAND4 forearm wand
        """,
    ),
    "cast": (
        "The anatomical landmarks of the Calibrated Anatomical System Technique",
        BONY_LANDMARKS
        + """
        SJN,SNJ jugular_notch bone
        TV10 t10 near
        ?_SIA scapula_tip near
        ?_SRS scapula_root near
        ?_SAA acromial_angle bone
        ?_SAE acromion bone
        ?_UOA olecranon bone
        """,
    ),
    "helen-hayes": (
        "The Helen Hayes set as Motion Analysis labels it, with the medial markers of its static trial",
        """
        Top.Head,THEA head_top head
        Front.Head,FHEA forehead head
        Rear.Head,RHEA head_back head
        R.Offset,ROFF,Offset scapula loose
        ?.Shoulder,?SHO acromion bone
        ?.Elbow,?ELB elbow_outer bone
        ?.Wrist,?WRI wrist_back bone
        ?.ASIS,?ASI asis bone
        V.Sacral,VSAC,Sacral sacrum bar
        ?.Thigh,?THI thigh_front_side wand
        ?.Knee,?KNE,?.Knee.Lateral knee_outer bone
        ?.Knee.Medial knee_inner bone optional
        ?.Shank,?SHA shank_front_side wand
        ?.Ankle,?ANK,?.Ankle.Lateral ankle_outer bone
        ?.Ankle.Medial ankle_inner bone optional
        ?.Heel,?HEE heel shoe
        ?.Toe,?.TO metatarsal_2 shoe
        """,
    ),
    "davis": (
        "The Davis protocol of clinical gait analysis, as BTS labels it",
        """
        C7 c7 bone
        ?_should acromion bone
        ?_asis asis bone
        sacrum sacrum bar
        ?_thigh trochanter near
        ?_bar_1 thigh_side wand
        ?_knee_1 knee_outer bone
        ?_knee_2 fibula_head bone
        ?_bar_2 shank_side wand
        ?_mall ankle_outer bone
        ?_heel heel bone optional
        ?_met metatarsal_5 bone
        """,
    ),
}


def main() -> None:
    sites = skin_sites(load_body())
    np.savez_compressed(ASSETS / "landmarks.npz", names=list(sites), positions=np.round(list(sites.values()), 4))
    for name, (description, table) in LAYOUTS.items():
        markers = []
        for spellings, site, mount, *optional in (row.split() for row in table.splitlines() if row.strip()):
            for side in "LR" if "?" in spellings else spellings[0]:
                label, *aliases = spellings.replace("?", side).split(",")
                mirrored = side == "R" or site.startswith("-")
                position = sites[site.lstrip("-")] * (-1 if mirrored else 1, 1, 1)
                mounting = dict(zip(LENGTH_ENTRIES.values(), MOUNTS[mount]))
                marker = {"label": label, "position": (np.round(position, 4) + 0.0).tolist(), **mounting}
                markers.append(marker | ({"aliases": aliases} if aliases else {}) | dict.fromkeys(optional, True))
        content = {"name": name, "description": description, "markers": markers}
        (ASSETS / "layouts" / f"{name}.json").write_text(json_text("layout", LAYOUT_VERSION, content), "utf-8")


if __name__ == "__main__":
    main()
