"""A plan as a drawing to put markers on by: the body from the front and from behind."""

from collections.abc import Iterator
from html import escape

import numpy as np

from ..body.model import load_body
from .planner import Plan

SCALE, HALF_WIDTH, TOP = 450, 330, 850  # pixels in a metre, from the midline to a view's edge, and down to the floor
PLANNED, WORN = 'r="5" fill="#e8710a"', 'r="3" fill="#2f6fb3"'
ROW = 15  # pixels between labels


def plan_drawing(plan: Plan) -> str:
    """SVG. Planned sites are orange and named, and those that are worn are blue."""
    views = "".join(
        f'<g transform="translate({HALF_WIDTH * (2 - sign)} {TOP})">{"".join(_view(plan, sign))}</g>'
        for sign in (1, -1)
    )
    size = f'width="{4 * HALF_WIDTH}" height="{TOP + 40}" font-family="sans-serif" font-size="13"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}><rect width="100%" height="100%" fill="#fff"/>{views}</svg>\n'
    )


def _view(plan: Plan, sign: int) -> Iterator[str]:
    body = load_body()
    flat, normals = body.template[:, [0, 2]] * (sign * SCALE, -SCALE), body.surface.normals(body.template)
    facing = -sign * normals[:, 1]
    shown = body.quads[facing[body.quads].max(axis=1) > 0]
    for quad in shown[np.argsort(-sign * body.template[shown, 1].mean(axis=1))]:
        grey = "#" + f"{int(130 + 100 * facing[quad].mean().clip(0)):02x}" * 3
        corners = " ".join(f"{x:.0f},{y:.0f}" for x, y in flat[quad])
        yield f'<polygon points="{corners}" fill="{grey}" stroke="{grey}"/>'
    yield f'<text y="28" text-anchor="middle">{"Front" if sign > 0 else "Back"}</text>'
    sites, lowest = (*plan.worn, *plan.added), {True: -np.inf, False: -np.inf}
    seen = body.skin_at([site.position for site in sites]).blend(facing) >= 0
    for index in sorted(np.flatnonzero(seen), key=lambda index: -sites[index].position[2]):
        site, rank = sites[index], index + 1 - len(plan.worn)
        x, y = sign * SCALE * site.position[0], -SCALE * site.position[2]
        yield f'<circle cx="{x:.0f}" cy="{y:.0f}" {PLANNED if rank > 0 else WORN}/>'
        if rank > 0:
            edge, lowest[x > 0] = np.copysign(HALF_WIDTH - 125, x), max(y, lowest[x > 0] + ROW)
            yield f'<path d="M{x:.0f} {y:.0f}L{edge:.0f} {lowest[x > 0]:.0f}" stroke="#e8710a"/>'
            place = f'x="{1.02 * edge:.0f}" y="{lowest[x > 0] + 4:.0f}" text-anchor="{"start" if x > 0 else "end"}"'
            yield f"<text {place}>{rank}. {escape(site.label)}</text>"
