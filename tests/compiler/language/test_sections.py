"""What each section gives, and what it refuses."""

import math

import pytest
import sympy

from apnn.compiler import graph

POISSON = """
unknowns: {phi: field}
equation:
  - dt(f) + v*dx(f) - dx(phi)*dv(f) = 0
  - dx(dx(phi)) = 1 - rho
"""


def variable(settings):
    return f"uncertainty: {{variables: {{z: {{{settings}}}}}}}"


def test_a_direction(slab):
    model = slab("domain: {velocity: {v: null, omega: sphere}}\nequation: dt(f) + dot(omega, grad(f)) = v[1]*rho - f")
    assert [each.label for each in model.velocity.components] == ["omega_0", "omega_1", "omega_2"]
    assert (model.velocity.kind, model.velocity.measure) == ("sphere", 4 * sympy.pi)


def test_discrete_velocities_make_a_tensor_product(slab):
    velocity = slab("domain: {velocity: {v: {values: [-1, 1], weights: [1/4, 3/4]}, w: {values: [0, 2]}}}").velocity
    assert velocity.values == ((-1, 0), (-1, 2), (1, 0), (1, 2))
    assert (velocity.weights, velocity.measure) == ((0.25, 0.25, 0.75, 0.75), 2)


def test_bounds_use_parameters_and_integrals_cover_internal_coordinates(slab):
    model = slab("domain: {space: {x: [0, L]}, internal: {I: [0, 3]}}\ndefinitions: {L: 20*pi*eps}")
    assert model.space[0].upper == pytest.approx(2 * math.pi)
    factor, integral = graph.inline(model.outputs["rho"]).as_coeff_Mul()
    assert (factor, [each.label for each in integral.op.over]) == (sympy.Rational(1, 6), ["v", "I"])


def test_an_unknown_takes_random_variables_and_ranged_parameters(slab):
    model = slab("parameters: {eps: {range: [1e-4, 1], scale: log}}\n" + variable("distribution: normal, size: 2"))
    assert [each.label for each in model.unknowns[0].symbol.op.arguments] == ["t", "x", "v", "z_0", "z_1", "eps"]
    assert model.parameters["eps"].value == pytest.approx(0.01)
    assert (model.uncertainty.method, model.uncertainty.variables[0].shape) == ("galerkin", (0, 1))


def test_a_parameter_keeps_its_order_in_the_knudsen_number(slab):
    model = slab("parameters: {nu: 1/eps}\nscaling: {knudsen: eps}\nequation: dt(f) + v*dx(f) = nu*(rho - f)")
    assert model.knudsen in graph.descendants(model.equations[0].right)


def test_initial_values_are_put_into_one_another(slab, at_point):
    model = slab(POISSON + "definitions: {n: exp(-phi)}\ninitial: {f: n*(2 + t), phi: x^2}")
    assert at_point(model.initial[model.unknowns[0].symbol], x=0.5) == pytest.approx(2 * math.exp(-0.25))


def test_conditions_by_side_and_by_unknown(slab):
    model = slab(POISSON + "boundary: {x: {lower: {f: specular, phi: {robin: {a: 1, b: 2}}}, upper: neumann}}")
    assert [(each.unknown.label, each.side, each.kind, dict(each.data)) for each in model.boundary] == [
        ("f", "lower", "specular", {}),
        ("phi", "lower", "robin", {"a": 1, "b": 2, "value": 0}),
        ("f", "upper", "neumann", {"value": 0}),
        ("phi", "upper", "neumann", {"value": 0}),
    ]


def test_no_condition_is_needed_where_nothing_enters(slab):
    one_way = "domain: {velocity: {v: [0, 1]}}"
    assert len(slab(one_way, "boundary=null", "boundary.x.lower.inflow=1").boundary) == 1
    assert not slab("domain: {space: {x: real}}\nboundary: null").boundary


def test_outputs_by_default_and_by_scalar(slab):
    assert list(slab("definitions: {J: integral(v*f), s: x, g: v*f}").outputs) == ["rho", "J"]
    model = slab("definitions: {m: [rho, 2*rho]}\nexact: {m: [1, x], f: t}\noutputs: rho")
    assert (list(model.outputs), list(model.exact)) == (["rho", "m_0", "m_1"], ["m_0", "m_1", "f"])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ("domain: {time: {t: [1, 0]}}", "reversed"),
        ("domain: {space: {x: [1, 1]}}", "empty"),
        ("domain: {time: {t: [0, inf]}}", "must be finite"),
        ("domain: {space: {x: [0, t]}}", "must be a constant"),
        ("domain: {geometry: cylindrical}", "curved geometry"),
        ("domain: {velocity: {omega: circle}}", "do not go together"),
        ("domain: {velocity: {v: {values: [-1, 1], weights: [1]}}}", "one weight for each"),
        ("domain: {time: null}", "the problem is steady"),
        ("parameters: {x: 1}", "already the name"),
        ("parameters: {a: x}", "belongs under `definitions`"),
        ("parameters: {a: b, b: a}", "depends on itself"),
        ("parameters: {eps: {range: [0, 1], scale: log}}", "must be positive"),
        ("parameters: {eps: {range: [0, 1], guess: 1}}", "exactly one"),
        ("parameters: {eps: {guess: 1}}", "no readings"),
        ("parameters: [eps]", "must be a mapping"),
        ("definitions: {g(a): g(a), b: g(1)}", "depends on itself"),
        ("definitions: {g(a): a*missing}", "not defined"),
        ("equation: null", "lacks `equation`"),
        ("equation: dt(f) + v*dx(f)", "needs one `=`"),
        ("equation: x = 1", "no unknown"),
        ("equation: v*dx(f) = -f", "no equation has a time derivative"),
        ("equation: [dt(f) = 0, dx(f) = 0]", "2 equations for 1 unknown"),
        (POISSON.replace("1 - rho", "1 - f"), "inside integral"),
        ("scaling: {knudsen: rho}", "must name a parameter"),
        ("scaling: {knudsen: eps}\nparameters: {eps: -1}", "must be positive"),
        (variable("distribution: uniform"), "needs `range`"),
        (variable("distribution: beta, alpha: 2"), "needs `beta`"),
        (variable("distribution: normal, range: [0, 1]"), "has no `range`"),
        (variable("distribution: normal, std: -1"), "must be positive"),
        ("initial: null", "no initial value"),
        ("initial: {g: 1}", "not an unknown"),
        ("initial: {f: rho}", "depends on itself"),
        ("initial: {f: phi}" + POISSON, "`phi`, which has no initial value"),
        ("initial: {phi: v}" + POISSON, "cannot depend on `v`"),
        ("exact: {rho: v}", "cannot depend on `v`"),
        ("exact: {rho: [1, 2]}", "same shape"),
        ("boundary: null", "no boundary condition at `x`"),
        ("boundary: {x: {lower: specular}}", "one side only"),
        ("boundary: {x: {f: {lower: specular}}}", "at the upper side"),
        ("boundary: {x: specular}" + POISSON, "`phi` has no boundary condition"),
        ("boundary: {x: {f: specular, phi: dirichlet}}" + POISSON, "`{dirichlet: 0}`"),
        ("parameters: {u: [1, x]}", "must be a constant, and this depends on `x`"),
        ("scaling: {knudsen: rho}", "a parameter times a function"),
        ("boundary: {y: periodic}", "not a space coordinate"),
        ("boundary: {x: {dirichlet: 0}}", "does not apply"),
        ("boundary: {x: {inflow: 0, diffuse: {T: 1}}}", "side by side"),
        ("loss: {type: l2, weight: 1 + v^2}", "no use for `weight`"),
        ("loss: {weight: f}", "cannot depend on an unknown"),
        ("outputs: [2*rho]", "under `definitions`"),
    ],
)
def test_each_mistake_has_one_message(faults, changes, words):
    (fault,) = faults(changes)
    assert words in f"{fault.cause} {fault.fix}"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("t,x,rh0\n0,0,1", "did you mean `rho`"),
        ("t,x,rho\n0,0,1\n0,2,1", "x = 2 is outside the domain"),
        ("x,rho\n0,1", "add columns for `t`"),
        ("t,x\n0,1", "no readings"),
        ("t,x,T,rho\n0,0,1,1", "the column `T` is neither"),
    ],
)
def test_observations_are_checked_against_the_domain(write, faults, table, words):
    write(table, "readings.csv")
    (fault,) = faults("observations: {file: readings.csv}")
    assert words in f"{fault.cause} {fault.fix}"


@pytest.mark.parametrize("value", ["where(log(t) < 1, 1, 2)", "max(1/t, 1)", "mod(1, t)", "at(mod(1, x), x, 0)"])
def test_data_that_have_no_value_where_they_are_taken(faults, value):
    (fault,) = faults(f"initial:\n  f: {value}")
    assert "no finite value" in fault.cause
