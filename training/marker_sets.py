"""Marker sets that a lab might use: the built-in ones, mixtures of them, landmarks, clusters and random sites."""

from dataclasses import replace

import numpy as np
from sites import skin_sites

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import BodyModel
from fleshout.solver.capture.layout import Site, built_in_layouts

HELD_OUT = ("cast",)  # left out of training, to measure a layout that the network has never seen
VARIANTS = 48  # ways in which each site is put on
PARTS = {
    "head": ("head", "neck"),
    "trunk": ("spine_02", "spine_03", "clavicle", "upperarm_twist"),
    "pelvis": ("pelvis", "spine_01", "thigh_twist"),
    "upper arm": ("upperarm_l", "upperarm_r"),
    "forearm": ("lowerarm",),
    "hand": ("hand",),
    "fingers": ("thumb", "index", "middle", "ring", "pinky"),
    "thigh": ("thigh_l", "thigh_r"),
    "shank": ("calf",),
    "foot": ("foot", "ball"),
}
REGIONS = ((0,), (1,), (2,), (3, 4, 5, 6), (7, 8), (9,))  # parts that a mixed set takes from one source
USUAL_COUNTS = (2, 3, 2, 1.5, 2, 1, 0, 2, 2.5, 3)  # markers on each part's left side
CLUSTER_SITES = ("thigh_side", "thigh_front_side", "shank_side", "shank_front_side", "upper_arm", "forearm")
TRUNK_CLUSTER_SITES = ("sacrum", "t2", "t8")
MOST_MARKERS = 96
FEWEST_PARTIAL = 9  # markers in a partial set
SHOULDER_GIRDLE = ("scapula", "scapula_root", "scapula_tip", "acromion", "acromial_angle", "shoulder_front")

HEAD, TRUNK, PELVIS, ARM, HAND, LEG = (0,), (1,), (2,), (3, 4, 5, 6), (5, 6), (7, 8, 9)
# The share of the sets, the parts that they lack, and those that they have on one side alone.
COVERAGES = (
    (0.66, (), ()),
    (0.035, HEAD, ()),
    (0.025, HEAD + HAND, ()),
    (0.02, HAND, ()),
    (0.03, HEAD + ARM, ()),
    (0.045, HEAD + TRUNK + ARM, ()),  # a gait lab's
    (0.015, HEAD + TRUNK + ARM, LEG),
    (0.01, HEAD + TRUNK + PELVIS + ARM, ()),
    (0.025, LEG, ()),
    (0.015, HEAD + LEG, ()),
    (0.03, PELVIS + LEG, ()),  # a seat hides the pelvis
    (0.01, HEAD + PELVIS + LEG, ()),
    (0.025, HEAD + LEG, ARM),  # a study of the shoulder
    (0.025, HEAD + PELVIS + LEG, ARM),
    (0.01, LEG, ARM),
    (0.01, (), ARM),
    (0.01, HEAD, ARM + LEG),
)

Marker = tuple[int, float]  # a vertex, and the metres from it to the marker's centre


class MarkerSets:
    def __init__(self, body: BodyModel, rng: np.random.Generator) -> None:
        self.body, self.rng = body, rng
        gradient = body.surface.volume_gradient(body.template)
        self.normals, self.areas = body.surface.normals(body.template), np.linalg.norm(gradient, axis=1)
        self.parts = np.argmax([body.share_of(*bones) for bones in PARTS.values()], axis=0)
        self.mirror = np.array([self._nearest(point * (-1, 1, 1)) for point in body.template])
        self._variants: dict[Site, tuple[int, Array]] = {}
        self.layouts = [layout.sites for name, layout in built_in_layouts().items() if name not in HELD_OUT]
        self.landmarks = {name: Site(name, tuple(at), 0.02, 0.002, 0.005) for name, at in skin_sites(body).items()}
        self._on_part = [np.flatnonzero((self.parts == part) & (body.template[:, 0] >= 0)) for part in range(10)]

    def draw(self) -> tuple[list[Marker], bool]:
        """Return a marker set, and whether it lacks a whole limb."""
        rng = self.rng
        _, absent, one_sided = COVERAGES[rng.choice(len(COVERAGES), p=[share for share, _, _ in COVERAGES])]
        lacks_limb = bool(one_sided) or ARM[0] in absent or LEG[0] in absent
        while True:
            markers = self._whole(is_dense=lacks_limb and rng.random() < 0.6, has_arms=ARM[0] not in absent)
            kept = self._partial(markers, absent, one_sided)
            if len(kept) >= FEWEST_PARTIAL:
                return kept[:MOST_MARKERS], lacks_limb

    def _whole(self, is_dense: bool, has_arms: bool) -> list[Marker]:
        """Return a set for the whole body. A lab that studies a few parts puts more markers on each."""
        rng = self.rng
        kind = rng.uniform(0.7, 1) if is_dense else rng.random()
        if kind < 0.42:
            markers = [self._put_on(site) for site in self._layout()]
        else:
            sources = (self._borrowed, self._on_landmarks, self._scattered)
            odds = (0.75, 0.2, 0.05) if kind < 0.7 else (0.25, 0.5, 0.25)
            markers = [each for region in REGIONS for each in sources[rng.choice(3, p=odds)](region)]
            if rng.random() < (0.7 if is_dense else 0.35):
                markers = self._with_clusters(markers)
        if is_dense and has_arms:
            markers += self._on_shoulders_and_hands()
        if rng.random() < 0.2:
            markers += [self._anywhere(rng.choice([0, 1, 2, 3, 4, 7, 8, 9]), True) for _ in range(rng.integers(1, 6))]
        if rng.random() < 0.06:
            markers += self._on_fingers()
        if rng.random() < 0.015:
            markers += self._on_face()
        return markers

    def _layout(self) -> tuple[Site, ...]:
        """Half the time without the inner markers, which labs take off after the static trial."""
        sites = self.layouts[self.rng.integers(len(self.layouts))]
        if self.rng.random() < 0.5:
            inner = ("KNM", "MED", "Medial", "SACR") + ("UPA", "FRM") * (self.rng.random() < 0.2)
            return tuple(site for site in sites if not site.label.endswith(inner))
        return sites

    def _borrowed(self, region: tuple[int, ...]) -> list[Marker]:
        return [self._put_on(site) for site in self._layout() if self.parts[self._site(site)[0]] in region]

    def _on_landmarks(self, region: tuple[int, ...]) -> list[Marker]:
        share, markers = self.rng.uniform(0.25, 0.65), []
        for site in self.landmarks.values():
            if self.parts[self._site(site)[0]] in region and self.rng.random() < share:
                markers.append(self._put_on(site))
                if site.position[0] > 0.01 and self.rng.random() < 0.95:
                    markers.append(self._mirrored(self._put_on(site)))
        return markers

    def _scattered(self, region: tuple[int, ...]) -> list[Marker]:
        left = [self._anywhere(part) for part in region for _ in range(self.rng.poisson(USUAL_COUNTS[part]))]
        other = [self._anywhere(part) for part in region for _ in range(self.rng.poisson(USUAL_COUNTS[part]))]
        return left + [self._mirrored(each) for each in (left if self.rng.random() < 0.7 else other)]

    def _with_clusters(self, markers: list[Marker]) -> list[Marker]:
        """Plates of three or four, beside the other markers of those parts or in place of them."""
        rng = self.rng
        names = [CLUSTER_SITES[rng.integers(2)], CLUSTER_SITES[2 + rng.integers(2)]]
        names += CLUSTER_SITES[4:] * (rng.random() < 0.6)
        trunk = [TRUNK_CLUSTER_SITES[0], TRUNK_CLUSTER_SITES[rng.integers(1, 3)]] * (rng.random() < 0.4)
        count, added = rng.integers(3, 5), []
        for name in names + trunk:
            plates = [self._plate(self.landmarks[name], count) for _ in range(2)]
            added += plates[0] + [self._mirrored(each) for each in plates[1] if name not in trunk]
        covered, kept = {self.parts[vertex] for vertex, _ in added}, rng.choice([0.1, 0.3, 1])
        return [each for each in markers if self.parts[each[0]] not in covered or rng.random() < kept] + added

    def _plate(self, site: Site, count: int) -> list[Marker]:
        rng, centre = self.rng, self._put_on(Site(site.label, site.position, 0.05))[0]
        normal = self.normals[centre]
        axes = np.linalg.svd(normal[None])[2][1:]
        turns = rng.uniform(0, 6.3) + np.arange(count) * 2 * np.pi / count + rng.normal(0, 0.25, count)
        spots = self.body.template[centre] + np.c_[np.cos(turns), np.sin(turns)] @ axes * rng.uniform(0.035, 0.07)
        lift = rng.uniform(0.01, 0.03 if rng.random() < 0.8 else 0.06)
        return [(self._nearest(spot), lift) for spot in spots]

    def _on_shoulders_and_hands(self) -> list[Marker]:
        """Return the extra markers of a study of the arms: loose ones, or plates."""
        rng = self.rng
        left = []
        if rng.random() < 0.35:
            left += self._plate(self.landmarks[SHOULDER_GIRDLE[rng.integers(4)]], 3)
        else:
            for name in rng.choice(SHOULDER_GIRDLE, rng.integers(1, 13)):
                left.append(self._put_on(replace(self.landmarks[name], sigma=0.04)))
        if rng.random() < 0.3:
            left += self._plate(self.landmarks["hand_back"], 3)
        left += [self._anywhere(part) for part in (3, 4, 5) for _ in range(rng.poisson(0.8))]
        return left + [self._mirrored(each) for each in left]

    def _on_face(self) -> list[Marker]:
        top = self.body.template[:, 2].max()
        on_face = (self.parts == 0) & (self.normals[:, 1] < -0.3) & (self.body.template[:, 2] > top - 0.23)
        odds = self.areas * on_face
        return [(vertex, 0.002) for vertex in self.rng.choice(len(odds), self.rng.integers(6, 40), p=odds / odds.sum())]

    def _on_fingers(self) -> list[Marker]:
        rng, body = self.rng, self.body
        fingers = PARTS["fingers"] if rng.random() < 0.6 else ("thumb", "index", "pinky")
        bones = [f"{finger}_0{n}_l" for finger in fingers for n in ((3,), (2, 3), (1, 2, 3))[rng.integers(3)]]
        back = self.normals[self._site(self.landmarks["hand_back"])[0]]
        joints = [body.joint_index(bone) for bone in bones]
        left = [(self._nearest(0.3 * body.joints[j] + 0.7 * body.tails[j] + 0.01 * back), 0.004) for j in joints]
        return left + [self._mirrored(each) for each in left]

    def _partial(self, markers: list[Marker], absent: tuple[int, ...], one_sided: tuple[int, ...]) -> list[Marker]:
        """Return the markers but those on the absent parts, and on one side of the one-sided parts."""
        rng = self.rng
        side = rng.choice([-1, 1])
        keeps_other_shoulder = ARM[0] not in one_sided or rng.random() < 0.3
        kept = []
        for vertex, lift in markers:
            part = self.parts[vertex]
            across = side * self.body.template[vertex, 0]
            is_on_other_limb = part in one_sided and across < 0
            is_on_other_shoulder = part in TRUNK and across < -0.05 and not keeps_other_shoulder
            if not (part in absent or is_on_other_limb or is_on_other_shoulder):
                kept.append((vertex, lift))
        return kept

    def _anywhere(self, part: int, either_side: bool = False) -> Marker:
        vertices = self._on_part[part]
        odds = self.areas[vertices].cumsum()
        marker = int(vertices[np.searchsorted(odds, self.rng.uniform(0, odds[-1]))]), self.rng.uniform(0.006, 0.02)
        return self._mirrored(marker) if either_side and self.rng.random() < 0.5 else marker

    def _mirrored(self, marker: Marker) -> Marker:
        return self.mirror[marker[0]], marker[1]

    def _put_on(self, site: Site) -> Marker:
        lift = max(0, site.lift + site.lift_sigma * self.rng.normal())
        return self._site(site)[1][self.rng.integers(VARIANTS)], 0.0085 + lift

    def _site(self, site: Site) -> tuple[int, Array]:
        """The site's own vertex, and (VARIANTS,) vertices on which its marker might be."""
        if site not in self._variants:
            vertex = self._nearest(np.array(site.position))
            squares = ((self.body.template - site.position) ** 2).sum(axis=1)
            facing = (self.normals @ self.normals[vertex] > -0.2) | (site.sigma > 0.1)
            limb = self.body.weights @ self.body.weights[vertex] > 0.02
            odds = self.areas * facing * limb * np.exp(-squares / (2 * (0.7 * site.sigma + 0.005) ** 2))
            self._variants[site] = vertex, self.rng.choice(len(odds), VARIANTS, p=odds / odds.sum())
        return self._variants[site]

    def _nearest(self, point: Array) -> int:
        return int(((self.body.template - point.astype(np.float32)) ** 2).sum(axis=1).argmin())
