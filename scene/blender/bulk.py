"""Meshes and poses as arrays. `foreach_get` and `foreach_set` are fast only with Blender's own float32 and int32."""

from typing import Any

import numpy as np

from ...solver.arrays import Array


def positions_of(points: Any) -> Array:
    """Return the (N, 3) positions of a mesh's vertices, or of a shape key's points."""
    positions = np.empty((len(points), 3), np.float32)
    points.foreach_get("co", positions.ravel())
    return positions


def mesh_vertices(mesh: Any, target_from_mesh: Array) -> Array:
    """Return the mesh's (V, 3) vertices in the space that a (4, 4) matrix takes them to."""
    return transform_points(target_from_mesh, positions_of(mesh.vertices)).astype(np.float32)


def transform_points(matrix: Array, points: Array) -> Array:
    """Return (N, 3) points moved by a (4, 4) affine matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def triangles_of(mesh: Any) -> Array:
    """Return the (T, 3) vertex indices of the mesh's triangles."""
    triangles = np.empty((len(mesh.loop_triangles), 3), np.int32)
    mesh.loop_triangles.foreach_get("vertices", triangles.ravel())
    return triangles


def edges_of(mesh: Any) -> Array:
    """Return the (E, 2) vertex indices of the mesh's edges."""
    edges = np.empty((len(mesh.edges), 2), np.int32)
    mesh.edges.foreach_get("vertices", edges.ravel())
    return edges


def corners_of(mesh: Any) -> Array:
    """Return the (L,) vertex index at every corner of every face. It stands for the mesh's topology."""
    corners = np.empty(len(mesh.loops), np.int32)
    mesh.attributes[".corner_vert"].data.foreach_get("value", corners)
    return corners


def fill_with_faces(mesh: Any, vertices: Array, faces: Array) -> None:
    """Give an empty mesh (V, 3) vertices and (Q, N) smooth faces, as `from_pydata` does by way of Python's lists."""
    mesh.vertices.add(len(vertices))
    mesh.loops.add(faces.size)
    mesh.polygons.add(len(faces))
    mesh.vertices.foreach_set("co", vertices.astype(np.float32).ravel())
    mesh.loops.foreach_set("vertex_index", faces.astype(np.int32).ravel())
    mesh.polygons.foreach_set("loop_start", np.arange(0, faces.size, faces.shape[1], dtype=np.int32))
    mesh.update(calc_edges=True)


def pose_matrices(rig: Any) -> Array:
    """Return the (B, 4, 4) matrices from each posed bone's space to the rig's, in the order of `rig.pose.bones`."""
    matrices = np.empty((len(rig.pose.bones), 4, 4), np.float32)
    rig.pose.bones.foreach_get("matrix", matrices.ravel())
    return matrices.swapaxes(1, 2)  # Blender stores them column by column
