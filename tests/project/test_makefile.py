"""`make` picks the CuPy wheel that fits the driver and the cards."""

import os
import re
import shutil
import subprocess

import pytest

from tests.support.compilers import require
from tests.support.processes import ROOT

NVIDIA_SMI = """#!/bin/sh
for card in {cards}; do
  case "$1" in
    --query-gpu=driver_version) echo {driver} ;;
    --query-gpu=compute_cap) echo "$card" ;;
  esac
done
"""


@pytest.mark.parametrize(
    ("driver", "cards", "extra"),
    [
        ("580.65.06", "9.0", "cuda13"),
        ("580.65.06", "7.5", "cuda13"),
        ("590.44", "10.0 12.0", "cuda13"),
        ("575.57.08", "9.0", "cuda12"),
        ("580.65.06", "7.0", "cuda12"),
        ("580.65.06", "6.1", "cuda12"),
        ("580.65.06", "9.0 7.0 7.2", "cuda12"),
    ],
)
def test_the_extra_fits_the_driver_and_the_oldest_card(driver, cards, extra, tmp_path):
    tool = tmp_path / "nvidia-smi"
    tool.write_text(NVIDIA_SMI.format(driver=driver, cards=cards))
    tool.chmod(0o755)
    commands = subprocess.check_output(
        [require(shutil.which("make"), "make"), "--dry-run", "--always-make", "demo"],
        cwd=ROOT,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},  # and no setting of an outer make
        text=True,
    )
    assert re.findall(r"--editable '\.\[(\w+)\]'", commands) == [extra]
