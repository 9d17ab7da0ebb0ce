"""Simplicial meshes of boxes with holes, and finite elements on them."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.ndimage import binary_erosion
from scipy.spatial import Delaunay
from skfem.quadrature import get_quadrature
from system_files import Array, Rng


def assemble(rows: Array, columns: Array, blocks: Array) -> Any:
    places = np.repeat(rows.astype(np.int32), columns.shape[1], 1), np.tile(columns.astype(np.int32), rows.shape[1])
    return sp.csr_matrix((blocks.ravel(), (places[0].ravel(), places[1].ravel())))


def to_faces(places: Array) -> Array:
    """Crowd points fourfold towards the faces of the unit blocks, where the walls and corners are."""
    return np.asarray(places - 0.6 * np.sin(2 * np.pi * places) / (2 * np.pi))


def to_corner(places: Array) -> Array:
    """Crowd points about thirtyfold towards (1, 1, ...), which also curves the outer walls."""
    return np.asarray((places - 1) * np.sqrt(((places - 1) ** 2).sum(1, keepdims=True) + 0.05**2))


class Mesh:
    """Simplices with sorted vertices. `plan` is where the points lay before the mesh was graded."""

    def __init__(self, plan: Array, points: Array, cells: Array) -> None:
        self.plan, self.points, self.cells, self.dims = plan, points, np.sort(cells).astype(np.int64), points.shape[1]
        edges = points[self.cells[:, 1:]] - points[self.cells[:, :1]]
        self.volumes = abs(np.linalg.det(edges)) / (2 if self.dims == 2 else 6)
        slopes = np.linalg.inv(edges).transpose(0, 2, 1)
        self.slopes = np.concatenate([-slopes.sum(1, keepdims=True), slopes], 1)  # Of the barycentric coordinates.
        self.centres = plan[self.cells].mean(1)

    def number(self, parts: Any) -> tuple[Array, Array, Array]:
        """Each cell's edges or faces, numbered as in scikit-fem; +1 in their first cell, else -1; and their vertices."""
        vertices = self.cells[:, parts].reshape(-1, len(parts[0]))
        keys = np.ravel_multi_index(tuple(vertices.T), (len(self.points),) * len(parts[0]))
        _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
        signs = np.where(first[numbers] == np.arange(len(vertices)), 1.0, -1.0)
        return numbers.reshape(-1, len(parts)), signs.reshape(-1, len(parts)), vertices[first]


def is_inside(blocks: Array, places: Array) -> Array:
    return np.asarray(np.pad(blocks, 1)[tuple(np.floor(places).astype(int).T + 1)])


def is_on_wall(blocks: Array, places: Array) -> Array:
    nudges = itertools.product((-1e-9, 1e-9), repeat=blocks.ndim)
    return np.asarray(~np.all([is_inside(blocks, places + nudge) for nudge in nudges], 0))


def cut(shape: tuple[int, ...], *holes: Any) -> Array:
    """A box of unit blocks, with some taken out."""
    blocks = np.ones(shape, bool)
    for hole in holes:
        blocks[hole] = False
    return blocks


def delaunay(blocks: Array, n: int, rng: Rng, grade: Callable[[Array], Array] = to_faces) -> Mesh:
    """Mesh the blocks with jittered points, n to a block's side. Those on a wall move only along it."""
    dims = blocks.ndim
    voxels = np.kron(blocks, np.ones((n,) * dims, bool))
    around: Any = np.lib.stride_tricks.sliding_window_view(np.pad(voxels, 1), (2,) * dims)
    is_used = around.any(tuple(range(dims, 2 * dims)))
    around = around[is_used]
    may_move = np.stack([(around == np.flip(around, 1 + k)).reshape(len(around), -1).all(1) for k in range(dims)], 1)
    plan = np.argwhere(is_used) + may_move * rng.uniform(-1, 1, may_move.shape) * (0.3 if dims == 2 else 0.08)
    if dims == 3:  # A body-centred lattice has no slivers. Centres beside a wall stay put, so that no cell crosses it.
        shake = binary_erosion(voxels)[voxels][:, None] * rng.uniform(-0.08, 0.08, (voxels.sum(), 3))
        plan = np.vstack([plan, np.argwhere(voxels) + 0.5 + shake])
    plan /= n
    far = rng.uniform(2, 3, (2**dims, dims)) * list(itertools.product((-1, 1), repeat=dims)) * max(blocks.shape)
    cells = Delaunay(np.vstack([plan, far])).simplices  # Far points spare Qhull a hull of coplanar ones.
    cells = cells[(cells < len(plan)).all(1)]
    return Mesh(plan, grade(plan), cells[is_inside(blocks, plan[cells].mean(1))])


class Space:
    """Lagrange elements from scikit-fem, in its numbering: vertices, edges, interiors. Assembly is by reference tensors."""

    def __init__(self, mesh: Mesh, element: Any) -> None:
        self.mesh, self.element, self.dofs = mesh, element, mesh.cells
        per_edge = element.facet_dofs if mesh.dims == 2 else element.edge_dofs
        if per_edge:
            edges = mesh.number(element.refdom.facets if mesh.dims == 2 else element.refdom.edges)[0]
            for owners, count in (edges, per_edge), (np.arange(len(edges))[:, None], element.interior_dofs):
                more = self.dofs.max() + 1 + count * owners[:, :, None] + np.arange(count)
                self.dofs = np.hstack([self.dofs, more.reshape(len(edges), -1)])
        self.size = int(self.dofs.max()) + 1
        self.plan, self.points = np.empty((2, self.size, mesh.dims))
        shares = np.c_[1 - element.doflocs.sum(1), element.doflocs]
        self.plan[self.dofs], self.points[self.dofs] = shares @ mesh.plan[mesh.cells], shares @ mesh.points[mesh.cells]
        nodes, weights = get_quadrature(element.refdom, 6 if mesh.dims == 2 else 4)
        self.weights = weights / weights.sum()
        self.values, self.slopes = self.tabulate(nodes)

    def tabulate(self, nodes: Array) -> tuple[Array, Array]:
        values, slopes = zip(*(self.element.lbasis(nodes, k) for k in range(self.dofs.shape[1])))
        return np.array(values), np.array(slopes)

    def form(self, factors: Array, reference: Array, rows: Array | None = None) -> Any:
        factors = factors.reshape(len(self.dofs), -1) * self.mesh.volumes[:, None]
        return assemble(self.dofs if rows is None else rows, self.dofs, factors @ reference.reshape(factors.shape[1], -1))

    def stiffness(self, i: Any = slice(None), j: Any = slice(None), weight: Any = 1.0) -> Any:
        """The integrals of grad v . grad u, or of dv/dx_i du/dx_j if i and j are lists of one axis."""
        slopes = self.mesh.slopes[:, 1:]
        factors = np.reshape(weight, (-1, 1, 1)) * (slopes[:, :, i] @ slopes[:, :, j].transpose(0, 2, 1))
        return self.form(factors, np.einsum("akq,blq,q->klab", self.slopes, self.slopes, self.weights))

    def source(self, density: Any = 1.0) -> Array:
        return np.bincount(self.dofs.ravel(), np.outer(density * self.mesh.volumes, self.values @ self.weights).ravel())
