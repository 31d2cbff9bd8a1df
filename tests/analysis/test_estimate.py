"""Estimates with names and labels."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from samples import close

import fastml as fm
from fastml.analysis import estimate

pytestmark = pytest.mark.once


@pytest.fixture
def effects():
    labels = {"age": np.tile([30, 40, 50], 2)}
    return estimate.tested(np.arange(6.0), np.ones(6), 9, 0.95, list("aaabbb"), labels=labels)


@pytest.fixture
def curves():
    values = np.arange(40.0).reshape(2, 20)
    labels = {"row": np.arange(2)[:, None], "time": np.arange(20) / 2}
    return fm.Estimate(values, values, values - 1, values + 1, 0.9, labels=labels)


def test_names_and_labels_pick_rows(effects, curves):
    close(effects["b"].estimate, [3, 4, 5])
    assert effects["b"].select(age=40).estimate == 4
    assert effects.select(age=50)["a"].estimate == 2
    assert effects[["b", "a"]].names == tuple("bbbaaa")
    close(curves.select(time=1.5).estimate, [3, 23])
    close(curves[1].labels["time"], np.arange(20) / 2)
    with pytest.raises(fm.InputError, match="It takes 30, 40, 50"):
        effects.select(age=35)
    assert [row.estimate for row in effects] == list(range(6))


def test_frames_have_a_column_for_each_label(effects, curves):
    assert effects.to_frame().loc["b", "age"].tolist() == [30, 40, 50]
    assert curves.to_frame().query("row == 1 and time == 1.5").estimate.item() == 23
    assert str(effects).split()[:4] == ["age", "estimate", "se", "t"]


def test_plots_run_along_a_numeric_label(effects, curves):
    ax = curves.plot()
    assert ax.get_xlabel() == "time"
    close(ax.lines[1].get_ydata(), curves.estimate[1])
    assert [text.get_text().strip() for text in effects.plot().get_legend().texts] == ["a", "b"]
    rows = effects.select(age=30).plot().get_yticklabels()
    assert [row.get_text() for row in rows] == ["a", "b"]
    plt.close("all")
