"""The debug log shows each term of a stage's estimated cost."""

import re

import pytest

from command import linnet_command
from shared_data import ROOT

DIVIDED = ("compute", "outputs", "locals", "halos", "calls")
UNDIVIDED = ("recompute", "weights", "broadcast", "barrier")


def logged_costs(threads):
    model = ROOT / "examples/shapes/shapes.tflite"
    log = linnet_command("inspect", model, "--threads", str(threads), "--option", "log_level=debug").stderr
    costs = [
        {"total": float(total)} | {name: float(value) for name, value in re.findall(r"([a-z]+) ([\d.]+)", terms)}
        for total, terms in re.findall(r"(\d+) cycles = (.*)", log)
    ]
    assert len(costs) == log.count("stage of") > 0
    return costs


@pytest.mark.parametrize("threads", [1, 2])
def test_the_logged_terms_add_up_to_each_stages_cost(threads):
    costs = logged_costs(threads)
    for cost in costs:
        total = cost["share"] * sum(cost[name] for name in DIVIDED) + sum(cost[name] for name in UNDIVIDED)
        assert cost["total"] == pytest.approx(total, rel=2e-4, abs=5)
    assert any(cost["barrier"] for cost in costs) == (threads > 1)
