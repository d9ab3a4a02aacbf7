"""Progress bars show on a terminal and in a notebook, and never in a log."""

import contextlib
import io

import pytest

import minipinn as mp

DECAY = mp.Problem("u' = -u", {"t": (0, 1)}, "u(0) = 1")
SETUP = mp.experiments.Setup(mp.FourierNet(5, mp.Gaussian(1)), mp.Adam(1e-3), 2, points=10)
RUNS = {
    "train": lambda **options: mp.train(DECAY, **vars(SETUP), **options),
    "solve": lambda **options: mp.solve(DECAY, **options),
    "compare": lambda **options: mp.experiments.compare(DECAY, {"one": SETUP}, 3, **options),
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def written_to(stream, run, **options):
    with contextlib.redirect_stderr(stream):
        run(**options)
    return stream.getvalue()


@pytest.mark.parametrize("name", RUNS)
def test_a_terminal_gets_a_bar_unless_it_is_turned_off_and_a_log_gets_none(name):
    assert "[00:00" in written_to(Terminal(), RUNS[name])
    assert written_to(Terminal(), RUNS[name], progress=False) == ""
    assert written_to(io.StringIO(), RUNS[name]) == ""


def test_a_program_with_no_console_runs(monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    assert mp.solve(DECAY).converged


@pytest.mark.slow
def test_a_notebook_gets_a_bar():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    code = "from minipinn.progress import progress_bar\nlist(progress_bar(True, iterable='abc'))"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    (cell,) = nbclient.NotebookClient(notebook).execute().cells
    assert "3/3" in "".join(output.get("text", "") for output in cell.outputs)
