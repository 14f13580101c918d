"""What is refused, by which words, and at which key of the spec."""

import pytest

from apnn.compiler.errors import SpecError
from apnn.compiler.pipeline import compile_spec
from apnn.compiler.settings import AxisBasis, Discretization

SLAB, GAS, KERNEL = "transport_periodic", "bgk_wave", "boltzmann_kernel"
LEFT = "equation=eps*dt(f) + v*dx(f) = "
STEADY = ["domain.time=null", "initial=null", "scaling.regime=null"]
FIELD = ["unknowns={f: kinetic, phi: field}", "equation=['eps*dt(f) + v*dx(f) = (rho - f)/eps', 'dx(dx(phi)) = rho']"]
NORMAL = "uncertainty={variables: {z: {distribution: normal, mean: 0, std: 0.01}}, method: galerkin}"


def refusals(spec, settings):
    with pytest.raises(SpecError) as caught:
        compile_spec(spec, settings)
    assert all(each.fix and each.severity == "error" for each in caught.value.diagnostics)
    return caught.value.diagnostics


@pytest.mark.parametrize(
    ("spec", "settings", "feature"),
    [
        (SLAB, ["conditions=['average(rho, x, t) = 1']"], "reduces time"),
        (
            SLAB,
            [*STEADY, "domain.space=null", "boundary=null", "definitions.sigma=1", "equation=f = rho/2 + v"],
            "neither",
        ),
        ("transport_2d", ["equation=dt(f) + dot(v, grad(f)) = div_v(grad_v(f))"], "on a circle domain"),
        (SLAB, ["domain.space.x=[0, inf]", "boundary.x={lower: {inflow: 1}, upper: null}"], "infinite range of `x`"),
        (SLAB, [*FIELD, "boundary.x={f: periodic, phi: {dirichlet: 0}}"], "only some unknowns"),
        (SLAB, [LEFT + "(rho - f)/eps - eps*f*average(rho, x)"], "do not cancel in it"),
        (SLAB, [LEFT + "(rho - f)/eps + v*average(rho^2, x)"], "no sum of moments"),
        (SLAB, [LEFT + "(rho - f)/eps + v*average(rho, x)", "boundary.x={inflow: 1}"], "through the boundary in `x`"),
        (SLAB, [LEFT + "(rho - f)/eps + v*average(rho, t)"], "that the initial data do not fix"),
        (GAS, ["definitions.m=at(integral(f, vy, vz), vx, 0)", "outputs=[m]"], "part of the velocity"),
        (SLAB, [LEFT + "(at(f, v, 0) - f)/eps"], "`at(…)`"),
        (SLAB, ["definitions.m=at(rho, x, t)", "outputs=[m]"], "a value that varies"),
        (GAS, ["definitions.m=at(f, vx, 0)", "outputs=[m]"], "`at(…)` on part of the velocity"),
        (SLAB, [LEFT + "(rho - f)/eps + dt(dx(f))"], "mixed time derivative"),
        (SLAB, [LEFT + "(average(exp(x*v*v')*f') - f)/eps", "loss.type=l2"], "does not separate"),
        (SLAB, ["initial.f=1 + mod(x + 0.5, 1)"], "jump of the initial data along `x`"),
        (GAS, ["equation=dt(f) + vx*dx(f) = (integral(exp(-norm(v - v'))*f') - f)/Kn"], "three velocity dimensions"),
        (KERNEL, ["equation=dt(h) + v1*dx(h) = dv1(linearized_boltzmann(h, B))/eps"], "velocity derivative"),
        (KERNEL, [NORMAL, "definitions.B=exp(z*cos_theta^2)"], "do not separate"),
    ],
)
def test_a_missing_feature_is_refused_by_name(spec, settings, feature):
    assert any(feature in each.cause and "not supported yet" in each.cause for each in refusals(spec, settings))


@pytest.mark.parametrize(
    ("spec", "settings", "words"),
    [
        (KERNEL, ["definitions.B=1 + 1.1*z"], "goes negative: it is -0.1 at z = -1"),
        (KERNEL, ["definitions.B=cos_theta^2 - 1e-3"], "goes negative: it is -0.001 at cos_theta = 0"),
        (KERNEL, ["definitions.B=50 - relative_speed"], "goes negative"),
        (KERNEL, ["parameters.a={range: [-1, 1]}", "definitions.B=1 + 2*a*cos_theta^2"], "it is -1 at a = -1"),
        (KERNEL, [NORMAL], "`z` is unbounded"),
        (KERNEL, ["definitions.B=1/(1 - cos_theta)"], "no finite value at cos_theta = 1"),
        (KERNEL, ["equation=dt(h) + v1*dx(h) = (0.9 + sin(x))*linearized_boltzmann(h, B)/eps"], "rate is negative"),
        (SLAB, ["definitions.sigma=0.99 + sin(2*pi*x)"], "rate is negative at x = 0.75"),
        (SLAB, [NORMAL, "definitions.sigma=1 + z"], "`z` is unbounded"),
        ("transport_uncertain", ["definitions.sigma=1 + 0.051*sum(z[i], i, 0, 19)"], "rate is negative at z_0 = -1"),
        (
            GAS,
            ["equation=dt(f) + vx*dx(f) = rho*(0.9 + sin(2*pi*x))*(maxwellian(rho, u, T) - f)/Kn"],
            "rate is negative",
        ),
        (SLAB, ["definitions.sigma=1/(x - 0.3)"], "no finite value at x = 0.3"),
        (SLAB, ["definitions.sigma=sqrt(x - 0.01)"], "no finite value"),
        (SLAB, ["initial.f=x"], "`x` is periodic, but these data differ"),
        (GAS, ["initial.f=maxwellian(1, 0, 1 + 2*sin(2*pi*x))"], "this one is -1 at x = -0.25"),
        (GAS, ["boundary.x={inflow: maxwellian(1, 0, 1 - 20*t)}"], "this one is -1 at t = 0.1"),
        (GAS, ["boundary.x={diffuse: {T: 4*x + 1}}"], "this one is -1"),
        (GAS, ["boundary.x={diffuse: {T: where(t < 0.05, 1, -2)}}"], "this one is -2 at t = 0.0"),
        (GAS, ["boundary.x={maxwell: {accommodation: 2}}"], "from 0 to 1"),
        (GAS, ["boundary.x={maxwell: {accommodation: 20*t}}"], "from 0 to 1, and is not at t = 0.1"),
        (GAS, ["loss.weight=norm(v)^4 - 1"], "must be positive, and it is -1"),
        (GAS, ["loss.weight=norm(v)^4"], "must be positive, and it is 0"),
        ("transport_uncertain", ["uncertainty.method=galerkin"], "`method: sampling`"),
        ("transport_uncertain", ["uncertainty.method=collocation"], "`method: sampling`"),
        (KERNEL, ["discretization.degree=200"], "functions × nodes"),
        (GAS, ["discretization.axes.vw.size=3"], "`vw` is not a velocity coordinate"),
        (GAS, ["network.harmonics.y=3"], "`y` is not a coordinate"),
        (GAS, ["discretization.even=[vx, vy, vz]"], "not even in `vx`"),
        (KERNEL, ["discretization.isotropic=[v2, v3]"], "not isotropic"),
        (GAS, ["discretization.degree=2"], "cannot hold the collision invariants"),
        (GAS, ["discretization.axes.vx={basis: uniform, size: 32}"], "needs the range"),
        (SLAB, ["discretization.axes.v.basis=hermite"], "needs the whole line"),
        (SLAB, ["discretization.axes.v.range=[-1, 0.5]"], "leaves out part"),
        (KERNEL, ["discretization.axes.v1.temperature=1"], "its own Maxwellian"),
        (KERNEL, ["discretization.random_nodes=3"], "cannot tell 7 modes apart"),
        (SLAB, ["network.widht=3"], "did you mean `width`"),
        (SLAB, ["training.polish=2"], "at most 1"),
    ],
)
def test_a_fault_is_refused_with_its_figure(spec, settings, words):
    assert any(words in f"{each.cause} {each.fix}" for each in refusals(spec, settings))


@pytest.mark.parametrize(
    ("spec", "settings"),
    [
        (KERNEL, ["definitions.B=(1 + z)*cos_theta^2"]),
        (SLAB, ["definitions.sigma=1 + sin(2*pi*x)"]),
        (SLAB, [NORMAL, "definitions.sigma=exp(z)"]),
        (SLAB, [LEFT + "(rho - f)/eps + where(v > 0, log(v)*f, 0)"]),
        (SLAB, ["initial.f=1 + abs(mod(2*x, 1) - 0.5)"]),
        (SLAB, ["initial.f=1 + mod(x + 0.5, 1)", "loss.constraints=soft"]),
        ("transport_uncertain", ["definitions.sigma=1 + 0.049*sum(z[i], i, 0, 19)"]),
    ],
)
def test_what_only_touches_a_limit_passes(spec, settings):
    assert {each.severity for each in compile_spec(spec, settings).diagnostics} <= {"note"}


def test_all_faults_come_in_one_pass_with_their_lines(tmp_path):
    (tmp_path / "spec.yaml").write_text(
        "extends: boltzmann_kernel\n"
        "definitions: {B: z}\n"
        "network: {harmonics: {y: 2}}\n"
        "initial: {h: M*log(x)}\n"
        "discretization: {even: [w]}\n"
    )
    assert [each.place.line for each in refusals(tmp_path / "spec.yaml", [])] == [2, 3, 4, 5]


@pytest.mark.parametrize(("even", "isotropic"), [((), ()), (("c",), ()), (("b", "c"), ("b", "c"))])
@pytest.mark.parametrize("first", [AxisBasis("hermite", 12), AxisBasis("uniform", 10)])
def test_the_basis_is_counted_without_listing_it(first, even, isotropic):
    axes = {"a": first, "b": AxisBasis("hermite", 7), "c": AxisBasis("hermite", 7)}
    discretization = Discretization(axes, 9, even, isotropic)
    assert discretization.size == len(discretization.indices())


@pytest.mark.parametrize(("knudsen", "warned"), [(1, False), (1e-4, True)])
def test_an_unsplit_network_draws_a_warning_where_it_fails(knudsen, warned):
    diagnostics = compile_spec("bgk_wave", [f"Kn={knudsen}", "network.ansatz=unsplit"]).diagnostics
    assert any("unsplit network" in each.cause for each in diagnostics) == warned
