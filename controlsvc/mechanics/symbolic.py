"""Lagrange's equations of a small model, in closed form. It needs sympy: the `equations` extra.

Expressions are kept as polynomials in each joint's position, sine and cosine, in which
sin² + cos² = 1 is the only simplification there is.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from controlsvc.errors import ControlError, ModelError
from controlsvc.mechanics.model import Model
from controlsvc.mechanics.records import BASE, LinkRecord

try:
    import sympy
    from sympy.polys.rings import ring
except ModuleNotFoundError:
    raise ControlError(
        "Deriving equations needs sympy. Install it: pip install '.[equations]'",
        code="missing_extra",
    ) from None

MAX_JOINTS = 6
MAX_TERMS = 100  # in one coordinate of a velocity; the work grows as its square
_NEGLIGIBLE = 1e-11  # what rounding leaves of a term that cancels, or of the cosine of π/2


@dataclass(frozen=True)
class Equations:
    """H(q) q̈ + b(q, q̇) = τ, as sympy expressions in the symbols `q`, `qd` and `qdd`."""

    q: tuple[Any, ...]
    qd: tuple[Any, ...]
    qdd: tuple[Any, ...]
    kinetic_energy: Any
    potential_energy: Any
    mass_matrix: Any
    bias_forces: Any

    @property
    def torques(self) -> Any:
        """(n, 1): H q̈ + b."""
        return self.mass_matrix * sympy.Matrix(self.qdd) + self.bias_forces

    def text(self, digits: int = 6) -> str:
        """The energies and one equation a joint, a line each, in Python's syntax."""
        lines = self._lines("tau{}", digits)
        return "\n".join(f"{name} = {sympy.sstr(value, full_prec=False)}" for name, value in lines)

    def latex(self, digits: int = 6) -> str:
        """The same, as an `align*` environment."""
        names = {
            symbol: f"{accent}_{{{i}}}"
            for symbols, accent in ((self.q, "q"), (self.qd, r"\dot{q}"), (self.qdd, r"\ddot{q}"))
            for i, symbol in enumerate(symbols, 1)
        }
        lines = self._lines(r"\tau_{{{}}}", digits)
        rows = (f"{name} &= {sympy.latex(value, symbol_names=names)}" for name, value in lines)
        return "\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}"

    def _lines(self, torque_name: str, digits: int) -> list[tuple[str, Any]]:
        named = [("T", self.kinetic_energy), ("V", self.potential_energy)]
        named += [(torque_name.format(i), value) for i, value in enumerate(self.torques, 1)]
        return [(name, _rounded(value, digits)) for name, value in named]


def equations_of_motion(model: Model) -> Equations:
    """d/dt ∂T/∂q̇ - ∂T/∂q + ∂V/∂q + damping q̇ = τ, with the model's own numbers."""
    count = len(model.joints)
    if len(model.members) > count:
        raise ModelError(
            "This is a closed chain, whose passive joints have no closed form here. Use "
            "ClosedChain's mass_matrix and bias_forces, or `controlsvc inspect`, for numbers."
        )
    if count > MAX_JOINTS:
        raise _too_large(f"has {count} joints; the most is {MAX_JOINTS}")
    algebra = _Algebra(count)
    mass, potential = _energies(model, algebra)
    qd, qdd = (sympy.symbols(f"{name}1:{count + 1}", real=True) for name in ("qd", "qdd"))
    slopes = [
        [[algebra.derivative(entry, k) for k in range(count)] for entry in row] for row in mass
    ]
    pairs = list(combinations_with_replacement(range(count), 2))
    bias = []
    for i, joint in enumerate(model.joints):
        terms = [algebra.expression(algebra.derivative(potential, i))]
        terms.append(_number(joint.damping) * qd[i])
        for j, k in pairs:
            christoffel = (slopes[i][j][k] + slopes[i][k][j] - slopes[j][k][i]) * _half_if(j == k)
            terms.append(algebra.expression(christoffel) * qd[j] * qd[k])
        bias.append(sympy.Add(*terms))
    kinetic = (algebra.expression(mass[j][k] * _half_if(j == k)) * qd[j] * qd[k] for j, k in pairs)
    return Equations(
        algebra.q,
        qd,
        qdd,
        sympy.Add(*kinetic),
        algebra.expression(potential),
        sympy.Matrix([[algebra.expression(entry) for entry in row] for row in mass]),
        sympy.Matrix(bias),
    )


class _Algebra:
    """Polynomials in q, sin q and cos q, with no sine above the first power."""

    def __init__(self, count: int) -> None:
        self.q = sympy.symbols(f"q1:{count + 1}", real=True)
        self._factors = [f(q) for q in self.q for f in (sympy.Id, sympy.sin, sympy.cos)]
        self._ring, *generators = ring([f"x{i}" for i in range(3 * count)], sympy.RR)
        self.zero = self._ring.zero
        self.position, self.sin, self.cos = generators[0::3], generators[1::3], generators[2::3]

    def constant(self, values: Any) -> Any:
        """An array of polynomials, from one of numbers."""
        out = np.empty(np.shape(values), object)
        for index, value in np.ndenumerate(values):
            out[index] = self._ring(float(value) if abs(value) > _NEGLIGIBLE else 0.0)
        return out

    def reduced(self, polynomial: Any) -> Any:
        terms = dict(polynomial)
        for sine in range(1, self._ring.ngens, 3):
            while high := [powers for powers in terms if powers[sine] > 1]:
                for powers in high:
                    value = terms.pop(powers)
                    for extra, sign in ((0, 1), (2, -1)):
                        lowered = powers[sine] - 2, powers[sine + 1] + extra
                        key = (*powers[:sine], *lowered, *powers[sine + 2 :])
                        terms[key] = terms.get(key, 0) + sign * value
        return self._ring({key: value for key, value in terms.items() if abs(value) > _NEGLIGIBLE})

    def derivative(self, polynomial: Any, joint: int) -> Any:
        sin, cos = self.sin[joint], self.cos[joint]
        turning = polynomial.diff(sin) * cos - polynomial.diff(cos) * sin
        return self.reduced(polynomial.diff(self.position[joint]) + turning)

    def expression(self, polynomial: Any) -> Any:
        return sympy.Add(
            *(
                sympy.Mul(
                    _number(value), *(f**p for f, p in zip(self._factors, powers, strict=True) if p)
                )
                for powers, value in self.reduced(polynomial).items()
            )
        )


def _energies(model: Model, algebra: _Algebra) -> tuple[Any, Any]:
    """H, where T = ½ q̇ᵀH q̇, and V. Each link is taken in its own axes, where it is simplest."""
    count, constant = len(model.joints), algebra.constant
    mass, potential = constant(model.armature), algebra.zero
    # For each link: its origin's and its axes' velocity for each joint, gravity, and g · origin.
    still = constant(np.zeros((count, 3)))
    frames = {BASE: (still, still, constant(model.gravity), algebra.zero)}
    links = model.link_records()
    for i, joint in enumerate(model.joints):
        link = LinkRecord(links[i, None])
        linear, angular, gravity, drop = frames[link.parent]
        offset, rotation = constant(link.position), constant(link.rotation)
        if joint.prismatic:
            offset = offset + rotation[:, 2] * algebra.position[i]
        else:
            sin, cos, (x, y, z) = algebra.sin[i], algebra.cos[i], rotation.T
            rotation = np.array([x * cos + y * sin, y * cos - x * sin, z]).T
        drop = drop + gravity @ offset
        linear = (linear + np.cross(angular, offset)) @ rotation
        angular, gravity = angular @ rotation, gravity @ rotation
        (linear if joint.prismatic else angular)[i] = constant((0, 0, 1))
        frames[i] = linear, angular, gravity, drop
        if max(map(len, linear.flat)) > MAX_TERMS:
            raise _too_large("has too many oblique axes: its equations would fill a book")

        center, weight = constant(link.center), link.mass
        velocity = linear + np.cross(angular, center)
        momenta = np.hstack([velocity * weight, angular @ constant(link.inertia)])
        motions = np.hstack([velocity, angular])
        for j, k in combinations_with_replacement(range(i + 1), 2):
            mass[j, k] = mass[k, j] = algebra.reduced(mass[j, k] + motions[j] @ momenta[k])
        elastic = (algebra.position[i] - joint.spring_rest) ** 2 * (joint.stiffness / 2)
        potential = potential + elastic - (drop + gravity @ center) * weight
    return mass, potential


def _half_if(condition: bool) -> float:
    return 0.5 if condition else 1.0


def _number(value: float) -> Any:
    whole = round(float(value))
    return sympy.Integer(whole) if abs(value - whole) < _NEGLIGIBLE else sympy.Float(value)


def _rounded(expression: Any, digits: int) -> Any:
    numbers = expression.atoms(sympy.Float)
    return expression.xreplace({x: _number(float(f"{float(x):.{digits}g}")) for x in numbers})


def _too_large(reason: str) -> ModelError:
    return ModelError(
        f"This chain {reason}. To derive a part of it, load its URDF with a nearer tool.",
        code="too_large",
    )
