"""Marker sets that a lab might use: the built-in ones, mixtures of them, landmarks, clusters and random sites."""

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

    def draw(self) -> list[Marker]:
        rng, kind = self.rng, self.rng.random()
        if kind < 0.4:
            markers = [self._put_on(site) for site in self._layout()]
        else:
            sources = (self._borrowed, self._on_landmarks, self._scattered)
            odds = (0.75, 0.2, 0.05) if kind < 0.7 else (0.25, 0.5, 0.25)
            markers = [each for region in REGIONS for each in sources[rng.choice(3, p=odds)](region)]
            if rng.random() < 0.35:
                markers = self._with_clusters(markers)
        if rng.random() < 0.2:
            markers += [self._anywhere(rng.choice([0, 1, 2, 3, 4, 7, 8, 9]), True) for _ in range(rng.integers(1, 6))]
        if rng.random() < 0.06:
            markers += self._on_fingers()
        return self._partial(markers)[:MOST_MARKERS]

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
        lift = rng.uniform(0.01, 0.03)
        return [(self._nearest(spot), lift) for spot in spots]

    def _on_fingers(self) -> list[Marker]:
        rng, body = self.rng, self.body
        fingers = PARTS["fingers"] if rng.random() < 0.6 else ("thumb", "index", "pinky")
        bones = [f"{finger}_0{n}_l" for finger in fingers for n in ((3,), (2, 3), (1, 2, 3))[rng.integers(3)]]
        back = self.normals[self._site(self.landmarks["hand_back"])[0]]
        joints = [body.joint_index(bone) for bone in bones]
        left = [(self._nearest(0.3 * body.joints[j] + 0.7 * body.tails[j] + 0.01 * back), 0.004) for j in joints]
        return left + [self._mirrored(each) for each in left]

    def _partial(self, markers: list[Marker]) -> list[Marker]:
        """Sometimes only the legs, only the upper body, or all but the head or the hands."""
        absent = ((), (0, 1, 3, 4, 5, 6), (7, 8, 9), (0,), (0, 5, 6), (5, 6), (0, 3, 4, 5, 6))
        left_out = absent[self.rng.choice(len(absent), p=(0.82, 0.04, 0.03, 0.04, 0.03, 0.02, 0.02))]
        kept = [each for each in markers if self.parts[each[0]] not in left_out]
        return kept if len(kept) >= 12 else markers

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
