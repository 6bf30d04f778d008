"""Dress the nude mesh in a capture suit and soft shoes. Every step is linear, so it commutes with shape."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from scipy.spatial import ConvexHull

from fleshout.solver.arrays import Array
from fleshout.solver.geometry.vectors import unit

Filter = Callable[[Array], Array]  # (V, N) values on the vertices, to the same


def smoother(vertices: Array, quads: Array, radii: Array) -> Filter:
    """Thin-plate smoothing, which removes detail below each vertex's radius (V,) without shrinking the body."""
    triangles = np.concatenate([np.roll(quads, turn, axis=1)[:, :3] for turn in range(4)])  # both diagonals
    count = len(vertices)
    stiffness, areas = sparse.csr_matrix((count, count)), np.zeros(count)
    for turn in range(3):
        apex, a, b = np.roll(triangles, turn, axis=1).T
        u, v = vertices[a] - vertices[apex], vertices[b] - vertices[apex]
        doubled = np.linalg.norm(np.cross(u, v), axis=1)
        stiffness += sparse.csr_matrix((((u * v).sum(axis=1) / doubled).clip(-5, 5) / 4, (a, b)), (count, count))
        np.add.at(areas, apex, doubled / 12)
    stiffness += stiffness.T
    laplacian = sparse.diags(np.asarray(stiffness.sum(axis=1)).ravel()) - stiffness
    solver = splu((sparse.diags(areas) + laplacian @ sparse.diags(radii**4 / areas) @ laplacian).tocsc())
    return lambda values: solver.solve(areas[:, None] * values)


def neighbour_mean(quads: Array) -> sparse.csr_matrix:
    """(V, V) the matrix that averages each vertex's neighbours."""
    edges = sparse.csr_matrix((np.ones(quads.size), (quads.ravel(), np.roll(quads, 1, axis=1).ravel())))
    return sparse.diags(1 / np.asarray(edges.sum(axis=1)).ravel()) @ edges


def toe_cap(vertices: Array, quads: Array, foot: Array, ball: Array) -> sparse.csr_matrix:
    """(V, V) the matrix that stretches one foot's toes over their convex hull, like a sock.

    `foot` (V,) marks that foot's vertices, and `ball` (3,) is the joint at which its toes begin.
    """
    toes = np.flatnonzero(foot & (vertices[:, 1] < ball[1] + 0.015))
    around = np.flatnonzero(foot & (vertices[:, 1] < ball[1] + 0.07))
    hull = ConvexHull(vertices[around])
    centre = vertices[around][vertices[around, 1] > ball[1] + 0.02].mean(axis=0)
    clearances = -(hull.equations[:, :3] @ centre + hull.equations[:, 3])
    mean = neighbour_mean(quads)[toes]
    others = vertices.copy()
    others[toes] = 0
    capped = vertices.copy()
    # A membrane has no folds. It is pushed out to the hull, where its quads then spread towards equal areas.
    capped[toes] = splu((sparse.eye(len(toes)) - mean[:, toes]).tocsc()).solve(mean @ others)
    patch = quads[np.isin(quads, toes).any(axis=1)]
    touching = sparse.csr_matrix((np.ones(patch.size), (patch.ravel(), np.arange(patch.size) // 4)))[toes]
    for _ in range(1500):
        a, b, c, d = capped[patch.T]
        areas = np.linalg.norm(np.cross(c - a, d - b), axis=1, keepdims=True) + 1e-7
        spread = touching @ (areas * (a + b + c + d) / 4) / (touching @ areas)
        rays = unit(0.7 * spread + 0.3 * (mean @ capped) - centre)
        nearness = rays @ hull.equations[:, :3].T / clearances
        capped[toes] = centre + rays / nearness.max(axis=1, keepdims=True)
    corners = around[hull.simplices[nearness.argmax(axis=1)]]
    shares = np.linalg.solve((vertices[corners] - centre).swapaxes(1, 2), (capped[toes] - centre)[..., None])
    kept = sparse.diags(~np.isin(np.arange(len(vertices)), toes), dtype=float)
    cap = kept + sparse.csr_matrix((shares.ravel(), (toes.repeat(3), corners.ravel())), kept.shape)
    blur = sparse.diags(np.isin(np.arange(len(vertices)), around) * 0.5)
    soften = sparse.eye(len(vertices)) - blur + blur @ neighbour_mean(quads)
    return soften @ soften @ cap


def edge_loops(quads: Array) -> list[list[int]]:
    """The vertices of every closed edge loop."""
    ahead = {(quad[i], quad[i - 3]): quad[i - 1] for quad in quads.tolist() for i in range(4)}
    valence = np.bincount(quads.ravel())
    loops, unvisited = [], set(ahead)
    for start in ahead:
        edge, loop = start, []
        while edge in unvisited and valence[edge[1]] == 4:
            unvisited -= {edge, edge[::-1]}
            loop.append(edge[1])
            edge = (edge[1], ahead[edge[1], ahead[edge[1], edge[0]]])  # two turns about the vertex lead straight on
        if loop and edge == start:
            loops.append(loop)
    return loops


def panels(vertices: Array, quads: Array, seams: Array) -> Array:
    """(Q,) the piece that each quad falls in when the mesh is cut along the edge loops around (N, 3) points."""
    loops = edge_loops(quads)
    cuts = [min(loops, key=lambda loop: np.linalg.norm(vertices[loop] - seam, axis=1).max()) for seam in seams]
    whole = ~np.isin(quads, np.concatenate(cuts))
    touching = sparse.csr_matrix((np.ones(whole.sum()), (np.nonzero(whole)[0], quads[whole])))
    return connected_components(touching @ touching.T)[1]
