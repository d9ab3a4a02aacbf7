"""Neural operators on NumPy alone: the models' structure, the metrics and the tasks."""

from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, ndimage

import minipinn as mp
from minipinn import operators, spectral
from minipinn.operators import CNO, FNO, DeepOKAN, DeepONet, layers, tasks
from minipinn.operators.spectrum import log_spectrum
from minipinn.operators.tasks import flow, quake, records

RNG = np.random.default_rng(0)


def untrained(model, source, target):
    model = model._for_grids(source, target)
    arrays = model._initial(source, target, np.random.default_rng(0))
    return lambda a, grid=target: model._apply(np, arrays, a, grid)


@pytest.mark.parametrize("kind", [DeepONet, DeepOKAN])
@pytest.mark.parametrize("steps", [10, 20, 40])
def test_a_causal_output_does_not_depend_on_later_input(kind, steps):
    a = RNG.normal(size=(3, 20))
    changed, then = a + (np.arange(20) >= 12), 12 * steps // 20
    causal, plain = (untrained(kind(causal=c), (20,), (steps,)) for c in (True, False))
    assert (causal(a)[:, :then] == causal(changed)[:, :then]).all()
    assert (causal(a)[:, then:] != causal(changed)[:, then:]).all()
    assert (plain(a)[:, :then] != plain(changed)[:, :then]).all()


@pytest.mark.parametrize("grid", [(16,), (16, 24)])
@pytest.mark.parametrize("model", [FNO(periodic=True), CNO(levels=2, periodic=True)], ids=repr)
def test_a_periodic_model_commutes_with_a_shift(model, grid):
    apply, a = untrained(model, grid, grid), RNG.normal(size=(2, *grid))
    assert apply(np.roll(a, 4, -1)) == pytest.approx(np.roll(apply(a), 4, -1), abs=1e-10)


def test_the_spectral_layer_is_a_product_of_ffts():
    h, R = RNG.normal(size=(2, 12, 10, 3)), RNG.normal(size=(2, 5, 3, 3, 3))
    kept = np.s_[:, np.arange(-2, 3), :3]
    product = np.zeros(h.shape, complex)
    product[kept] = np.einsum(
        "sxyi,xyio->sxyo", np.fft.fft2(h, axes=(1, 2))[kept], R[0] + 1j * R[1]
    )
    ours = FNO(3, periodic=True)._convolved(np, h, R)
    assert ours == pytest.approx(np.fft.ifft2(product, axes=(1, 2)).real)


@pytest.mark.parametrize(("periodic", "mode"), [(True, "wrap"), (False, "constant")])
def test_the_convolution_is_scipys(periodic, mode):
    h, W = RNG.normal(size=(6, 7)), RNG.normal(size=(3, 3))
    ours = CNO(periodic=periodic)._neighbours(np, h[None, :, :, None]) @ W.ravel()
    assert ours[0] == pytest.approx(ndimage.correlate(h, W, mode=mode))


def test_resampling_keeps_a_slow_wave_and_drops_one_that_would_alias():
    def wave(cycles, n):
        return np.sin(2 * np.pi * cycles * np.arange(n) / n)[None]

    assert layers.resampled(np, wave(1, 20), (50,), True) == pytest.approx(wave(1, 50), abs=1e-3)
    assert abs(layers.resampled(np, wave(28, 64), (32,), True)).max() < 0.02


@pytest.mark.parametrize("grid", [(32,), (16, 16), (12, 18)])
def test_the_binned_spectrum_is_the_energy_spectrum(grid):
    v = RNG.normal(size=grid)
    energy = spectral.energy_spectrum(v, np.divide(grid, min(grid)))[1]
    ours = 10 ** log_spectrum(np, v[None])[0]
    assert ours[1:-1] == pytest.approx(energy[2 : len(ours)])
    assert ours.sum() == pytest.approx(np.mean(v**2) / 2)


@pytest.mark.parametrize("shape", [(4, 32), (4, 8, 8)])
def test_the_errors_and_the_picture_of_a_halved_field(shape):
    v = RNG.normal(size=shape)
    v -= v.mean()
    expected = {"field": 0.5, "spectrum": np.log10(4), "Barron": 0.5, "second derivative": 0.5}
    assert operators.errors(v / 2, v) == pytest.approx(expected, rel=1e-4)
    panels = operators.plot({"$half": v / 2}, v)
    true, predicted = (line.get_ydata() for line in panels[-1, 1].get_lines())
    assert predicted == pytest.approx(true / 4) and panels.shape[1] == 2 * (v.ndim - 1)
    panels[0, 0].figure.canvas.draw()
    assert operators.errors(0 * v, 0 * v) == dict.fromkeys(expected, 0)


def test_the_flow_solver_decays_and_advects_as_the_equation_says():
    x, y = np.meshgrid(*[2 * np.pi * np.arange(32) / 32] * 2, indexing="ij")
    cells = (np.sin(x) * np.sin(y))[None]
    later = flow.evolved(cells, 40, nu=0.1, drag=0.3, force=0)
    assert later == pytest.approx(cells * np.exp(-0.5 * 40 * flow.DT), abs=1e-12)

    omega = (np.sin(x) + 4 * np.sin(2 * y))[None] / 10  # ψ = (sin x + sin 2y)/10
    rate = (flow.evolved(omega, 1, nu=0, drag=0, force=0.05) - omega)[0] / flow.DT
    assert rate == pytest.approx(0.06 * np.cos(x) * np.cos(2 * y) + 0.05 * np.cos(3 * y), abs=1e-3)


def test_turbulence_is_kept_on_disk_and_made_again_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(flow, "SPIN_UP", 3)
    monkeypatch.setattr(flow, "BETWEEN", 1)
    coarse, fine = tasks.turbulence(20, folder=tmp_path)
    assert fine.shape == (20, 32, 32) and (coarse == fine[:, ::4, ::4]).all()
    monkeypatch.setattr(flow, "SPIN_UP", 4)
    assert (tasks.turbulence(20, folder=tmp_path)[1] == fine).all()
    next(tmp_path.iterdir()).write_text("damaged")
    assert (tasks.turbulence(20, folder=tmp_path)[1] != fine).any()


def test_the_roof_is_a_sum_of_the_closed_form_modes():
    (ground,), (roof,) = tasks.building(1, steps=100)
    t, angles = quake.DT * np.arange(100), (2 * np.arange(6) + 1) * np.pi / 13
    shapes = np.sin(np.outer(np.arange(1, 7), angles))  # (floors, modes)
    omega = 2 * np.pi * 0.425 * np.sin(angles / 2) / np.sin(angles[0] / 2)

    def slope(time, state):
        q, rate = state.reshape(2, 6)
        return np.r_[rate, 9.80665 * np.interp(time, t, ground) - 0.1 * omega * rate - omega**2 * q]

    q = integrate.solve_ivp(slope, t[[0, -1]], np.zeros(12), t_eval=t, max_step=0.01).y[:6]
    expected = (shapes[-1] * shapes.sum(axis=0) / (shapes**2).sum(axis=0)) @ q
    assert roof == pytest.approx(expected, abs=1e-3 * abs(expected).max())


MOTION = [0.25, -0.5, 0.125, -1.5e-3]
AT2 = "PEER RECORD\nA valley, 1940\nACCELERATION IN UNITS OF G\n{}\n .25 -.5E+00\n .125-1.5E-03\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.AT2", AT2.format("NPTS=   4, DT=   .0200 SEC")),
        ("a.at2", AT2.format("  4  0.02  npts, dt")),
        ("a.csv", "0,0.25\n0.02,-0.5\n0.04,0.125\n0.06,-1.5e-3"),
        (
            "a.csv",
            "\ufeffSite\r\n\r\nT;A (g)\r\n0;0,25\r\n0,02;-0,5\r\n;\r\n0,04;0,125\r\n0,06;-0,0015",
        ),
        ("a.csv", "t,a,Remarks\n0,0.25,ok\n0.02,-0.5,\n0.04,0.125,peak 2\n0.06,-1.5e-3,ok"),
        ("a.csv", "Vs30 = 760 m/s\nt,a\n0,0.25\n0.02,-0.5\n0.04,0.125\n0.06,-1.5e-3"),
        ("a.txt", "acc\tt\n0.25\t1\n-0.5\t1.02\n0.125\t1.04\n-0.0015\t1.06\n\n"),
        ("a.txt", "# by hand\n 0  0.25\n .02  −0.5\n .04  0.125\n .06  -0.0015\n"),
    ],
)
def test_a_record_as_people_save_it(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    motion, dt = records.read(tmp_path / name)
    assert motion.tolist() == MOTION and dt == pytest.approx(0.02)


def test_the_times_of_a_record_may_be_rounded(tmp_path):
    np.savetxt(tmp_path / "a.csv", np.c_[np.arange(129) / 128, np.ones(129)], "%.3f", ",")
    assert records.read(tmp_path / "a.csv")[1] == 1 / 128


def test_a_record_is_resampled_without_aliases(tmp_path):
    t = np.arange(2000) * 0.005
    np.savetxt(
        tmp_path / "a.csv", np.c_[t, np.sin(np.pi * t) + np.sin(24 * np.pi * t)], "%.6f", ","
    )
    (ground,), _ = tasks.building(tmp_path / "a.csv")
    assert ground[15:110] == pytest.approx(np.sin(np.pi * 0.08 * np.arange(15, 110)), abs=1e-2)
    assert not ground[125:].any()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.at2", AT2.format("NPTS= 5, DT= .02"), "4 values, but says NPTS=5"),
        ("a.at2", AT2.format(""), "lacks a line"),
        ("a.at2", AT2.format("NPTS= 4, DT= .02").replace(".125", "x "), "row 6"),
        ("a.csv", "t,a (cm/s2)\n0,1\n0.1,2", "units of g"),
        ("a.csv", "t,a\n0,1\n0.1,2\n0.3,1", "even steps"),
        ("a.csv", "t,a\n0,oops\n0.1,2\n0.2,1", "row 2"),
        ("a.csv", "t,a\n0,1\n0.1,nan\n0.2,1", "NaN"),
        ("a.csv", "t,a,b\n0,1,2\n0.1,2,3", "two values"),
        ("a.csv", "t,a\n0,1\n20,2", "in seconds"),
        ("a.csv", "t (ms),a\n0,1\n1,2\n2,1", "in seconds"),
        ("a.csv", "t,a\nNaN,1\n0.1,2\n0.2,1", "row 2 .* NaN"),
        ("a.csv", "t,a\n0 s,1\n0.1 s,2\n0.2 s,1", "row 2: .*'0 s'"),
        ("a.csv", "t,a\n0,\n0.1,\n0.2,", "row 2 must"),
        ("a.csv", "Units: cm/s2\nt,a\n0,1\n0.1,2", "units of g"),
        ("a.csv", "t,a,unit\n0,1,gal\n0.1,2,gal", "units of g"),
        ("a.at2", AT2.format("\nNPTS= 4, DT= .02").replace("OF G", "OF CM/S/S"), "units of g"),
        *[
            ("a.csv", f"t,a{unit}\n0,1\n0.1,2", "units of g")
            for unit in (" (mg)", " (%g)", " (ft/s2)", " (m s-2)", "_mps2")
        ],
        ("a.csv", "0.1\n0.2\n", "two values"),
    ],
)
def test_a_malformed_record(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        tasks.building([tmp_path / name])


V = RNG.normal(size=(6, 16))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outputs": V[:5]}, "6 inputs and 5 outputs"),
        ({"inputs": V[0]}, r"shape \(samples, n\)"),
        ({"inputs": V[:, :, None]}, "axis for channels"),
        ({"inputs": [[1, 2, 3], [1, 2]]}, "differ in shape"),
        ({"outputs": np.where(V > 2, np.nan, V)}, "NaN or infinite at index"),
        ({"model": FNO(modes=9)}, "too small.*modes=8"),
        ({"model": CNO(levels=3)}, "too small.*levels=2"),
        ({"outputs": V.reshape(6, 4, 4)}, "Use DeepONet"),
        ({"model": DeepONet(causal=True), "inputs": V.reshape(6, 4, 4)}, "time series"),
        ({"model": FNO}, r"FNO\(\)"),
        ({"optimizer": mp.LBFGS()}, "Mini-batches need Adam"),
        ({"loss": "mse"}, '"l2" or "bsp"'),
    ],
)
def test_bad_input_is_refused_before_training(changes, message):
    good = {"model": FNO(), "inputs": V, "outputs": V, "optimizer": mp.Adam(1e-3), "epochs": 1}
    with pytest.raises((ValueError, TypeError), match=message):
        operators.fit(**good | changes)


def test_an_operator_of_format_1_still_opens_whole():
    operator = mp.load(Path(__file__).parents[1] / "data" / "format-1-operator.npz")
    assert operator(np.arange(8.0))[3] == pytest.approx(-4.494002563570767, rel=1e-6)
    assert len(operator.history.cosine) == 2 and operator.model == FNO(2, 2, 1)
    assert operator.status == "completed"
