"""Draw a plan to put markers on by: the body from the front and from behind, in orthographic projection."""

from collections.abc import Iterator
from html import escape

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel, load_body
from .planner import Plan

# Lengths are pixels. A view's origin is on the floor under the body, and its y runs down.
PIXELS_PER_METRE = 450
HALF_WIDTH = 330  # from the body's midline to a view's edge
FLOOR_Y = 850  # from the top of the page
BOTTOM_MARGIN = 40  # below the floor, for the title
TITLE_Y = 28
LABEL_WIDTH = 125  # kept for the labels at each edge of a view
LABEL_INDENT = 1.02  # times the x at which its leader line ends
LABEL_BASELINE = 4  # below its leader line, which centres the text on that
ROW_HEIGHT = 15  # between labels

DARKEST_GREY = 130  # of 255, for skin that is seen edge on
GREY_RANGE = 100  # by which skin that faces the viewer is lighter
PLANNED_COLOUR = "#e8710a"
PLANNED_DOT = f'r="5" fill="{PLANNED_COLOUR}"'
WORN_DOT = 'r="3" fill="#2f6fb3"'

# Each view's sign is the direction along Y in which it looks, and also the direction of X to its right.
VIEW_SIGNS = {"Front": 1, "Back": -1}


def plan_drawing(plan: Plan) -> str:
    """Return the drawing as SVG. Planned sites are orange and named, and those that are worn are blue."""
    views = ""
    for number, (title, sign) in enumerate(VIEW_SIGNS.items()):
        midline = HALF_WIDTH * (2 * number + 1)
        views += f'<g transform="translate({midline} {FLOOR_Y})">{"".join(_view(plan, title, sign))}</g>'
    size = f'width="{2 * HALF_WIDTH * len(VIEW_SIGNS)}" height="{FLOOR_Y + BOTTOM_MARGIN}"'
    font = 'font-family="sans-serif" font-size="13"'
    background = '<rect width="100%" height="100%" fill="#fff"/>'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>{background}{views}</svg>\n'


def _view(plan: Plan, title: str, sign: int) -> Iterator[str]:
    body = load_body()
    facing = -sign * body.surface.normals(body.template)[:, 1]  # (V,) each normal's cosine towards the viewer
    yield from _skin(body, facing, sign)
    yield f'<text y="{TITLE_Y}" text-anchor="middle">{title}</text>'
    yield from _sites(plan, body, facing, sign)


def _skin(body: BodyModel, facing: Array, sign: int) -> Iterator[str]:
    """Yield the quads that face the viewer, shaded, and from far to near so that the near ones cover the rest."""
    pixels = body.template[:, [0, 2]] * (sign * PIXELS_PER_METRE, -PIXELS_PER_METRE)
    quads = body.quads[facing[body.quads].max(axis=1) > 0]
    depths = sign * body.template[quads, 1].mean(axis=1)
    for quad in quads[np.argsort(-depths)]:
        level = int(DARKEST_GREY + GREY_RANGE * facing[quad].mean().clip(0))
        grey = f"#{level:02x}{level:02x}{level:02x}"
        corners = " ".join(f"{x:.0f},{y:.0f}" for x, y in pixels[quad])
        yield f'<polygon points="{corners}" fill="{grey}" stroke="{grey}"/>'


def _sites(plan: Plan, body: BodyModel, facing: Array, sign: int) -> Iterator[str]:
    """Yield a dot for each site that faces the viewer. Planned ones get labels, in a column at the nearer edge."""
    sites = (*plan.worn, *plan.added)
    is_visible = body.skin_at([site.position for site in sites]).blend(facing) >= 0
    from_the_top = sorted(np.flatnonzero(is_visible), key=lambda index: -sites[index].position[2])
    last_label_y = {"left": -np.inf, "right": -np.inf}
    for index in from_the_top:
        site = sites[index]
        x = sign * PIXELS_PER_METRE * site.position[0]
        y = -PIXELS_PER_METRE * site.position[2]
        is_planned = index >= len(plan.worn)
        yield f'<circle cx="{x:.0f}" cy="{y:.0f}" {PLANNED_DOT if is_planned else WORN_DOT}/>'
        if is_planned:
            column = "right" if x > 0 else "left"
            last_label_y[column] = max(y, last_label_y[column] + ROW_HEIGHT)
            rank = index - len(plan.worn) + 1
            yield _label(f"{rank}. {site.label}", x, y, last_label_y[column])


def _label(text: str, x: float, y: float, label_y: float) -> str:
    """Return a label at the edge, with a leader line from its site at x, y."""
    line_end = np.copysign(HALF_WIDTH - LABEL_WIDTH, x)
    anchor = "start" if x > 0 else "end"
    leader = f'<path d="M{x:.0f} {y:.0f}L{line_end:.0f} {label_y:.0f}" stroke="{PLANNED_COLOUR}"/>'
    place = f'x="{LABEL_INDENT * line_end:.0f}" y="{label_y + LABEL_BASELINE:.0f}" text-anchor="{anchor}"'
    return f"{leader}<text {place}>{escape(text)}</text>"
