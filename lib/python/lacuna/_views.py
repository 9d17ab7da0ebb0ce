"""What NumPy gives as a view. Of a stored array it is one here too, and of a pending one it is an expression."""

from lacuna import _core, _terms
from lacuna._core import Kind, Selection, Term
from lacuna._outputs import shape_of


def transposed(term: Term) -> Term:
    if term.kind == Kind.vector or not term.is_stored:
        return _terms.transposed(term)
    return _core.restrided(term, (term.cols, term.rows), term.strides[::-1])


def laid_out(term: Term, by_columns: bool) -> Term:
    """Computes it. The order in memory decides whether a later reshape is a view, so it has to be NumPy's."""
    return transposed(_terms.evaluated(_terms.transposed(term))) if by_columns else _terms.evaluated(term)


def reshaped(term: Term, shape: tuple[int, ...]) -> Term:
    if shape == shape_of(term):
        return term
    if term.is_stored and term.kind != Kind.sparse:
        down, across = term.strides
        step = down if term.cols == 1 else across
        if term.rows == 1 or down == term.cols * step:
            return _core.restrided(term, shape, (step * shape[-1], step) if len(shape) == 2 else (step,))
    return _core.reshape(term, *shape) if len(shape) == 2 else _terms.applied("flatten", term)


def complex_part(term: Term, name: str) -> Term:
    """The name is "real" or "imag"."""
    if not _terms.is_complex(term):
        return term if name == "real" else _terms.applied(name, term)
    return _core.complex_part(term, name == "imag") if term.is_stored else _terms.applied(name, term)


def diagonal(term: Term, k: int) -> Term:
    copied = _core.apply_with("diagonal", term, k)
    if not term.is_stored or copied.rows == 0:
        return copied
    corner = _core.view(term, Selection.range(max(-k, 0), 1, 1), Selection.range(max(k, 0), 1, 1), False, False)
    return _core.restrided(corner, (copied.rows,), (sum(term.strides),))
