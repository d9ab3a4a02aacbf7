"""Killing a process loses nothing that it had saved."""

import subprocess
import sys

import pytest

import minipinn as mp
from minipinn.experiments import Setup, compare, jobs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")

# A sweep, or repeated saves to one path. It is killed halfway through writing its third file.
SCRIPT = """
import os, signal, sys
import numpy as np
import minipinn as mp
from minipinn.experiments import Setup, compare

write, files = np.savez, []

def write_and_die(file, **arrays):
    write(file, **arrays)
    files.append(file)
    if len(files) == 3:
        file.truncate(file.tell() // 2)
        os.kill(os.getpid(), signal.SIGKILL)

np.savez = write_and_die
problem = mp.catalog.get("fit-multiscale")
setup = Setup(mp.FourierNet(5, mp.Gaussian(0.01)), mp.Adam(1e-2), 3)
if sys.argv[1] == "sweep":
    compare(problem, {"only": setup}, 4, folder=sys.argv[2])
for steps in (1, 2, 3):
    mp.train(problem, setup.network, setup.optimizer, steps).save(sys.argv[2])
"""


def killed(*arguments):
    run = subprocess.run([sys.executable, "-c", SCRIPT, *arguments], capture_output=True)
    return run.returncode == -9


def test_a_kill_during_a_save_leaves_the_last_file_whole(tmp_path):
    assert killed("save", tmp_path / "u.npz")
    assert mp.load(tmp_path / "u.npz").message.startswith("Took 2 steps")


def test_a_killed_sweep_does_only_the_missing_runs(tmp_path, monkeypatch):
    assert killed("sweep", tmp_path)
    seeds = []
    monkeypatch.setattr(jobs, "train", lambda *a, **k: seeds.append(k["seed"]) or mp.train(*a, **k))
    setups = {"only": Setup(mp.FourierNet(5, mp.Gaussian(0.01)), mp.Adam(1e-2), 3)}
    result = compare(mp.catalog.get("fit-multiscale"), setups, 4, folder=tmp_path, progress=False)
    assert seeds == [2, 3] and len(result.runs["only"]) == 4
