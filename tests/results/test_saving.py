"""Saved fits."""

import dataclasses
import datetime
import decimal
import io
import json
import os
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved_models import FOLDER, FUNCTIONS, MODELS, SUFFIX, answers, fitted, make_data, read_data

import fastml as fm
from fastml.analysis.record import Spec
from fastml.formula.saving import RECORDS as RECIPE_CLASSES
from fastml.results import schema

pytestmark = pytest.mark.once
ENTRIES = (*schema.RECORDS, *schema.FORMULA_RECORDS)


@pytest.fixture(scope="module")
def data():
    return make_data()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastml"


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_fit_answers_bit_for_bit(data, path, name):
    fit = fitted(name, data)
    fit.save(path)
    loaded, first = fm.load(path, functions=FUNCTIONS), path.read_bytes()
    assert (type(loaded), str(loaded)) == (type(fit), str(fit))
    np.testing.assert_equal(answers(name, loaded, data), answers(name, fit, data))
    loaded.save(path)
    assert path.read_bytes() == first


@pytest.mark.parametrize("name", MODELS)
def test_files_of_earlier_releases_open_and_answer_as_they_did(name):
    loaded = fm.load(FOLDER / (name + SUFFIX), functions=FUNCTIONS)
    saved = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    assert list(loaded.names) == saved.pop("names")
    assert "estimate" in str(loaded)
    found = answers(name, loaded, read_data())
    for key, values in saved.items():
        # The limits of intervals use SciPy's t quantiles, whose tenth digit varies by version.
        tolerance = 1e-8 if key in ("table", "interval") else 1e-10
        np.testing.assert_allclose(found[key], values, tolerance, 1e-13, err_msg=key)


def test_the_format_carries_every_field_of_every_record():
    for entry in ENTRIES:
        kind = entry.kind
        if isinstance(kind, np.dtype):
            fields = kind.names
        else:
            fields = getattr(kind, "_fields", None) or [f.name for f in dataclasses.fields(kind)]
        assert sorted(entry.attributes.values()) == sorted(fields), entry.name
    assert set(RECIPE_CLASSES) <= {entry.kind for entry in schema.FORMULA_RECORDS}
    assert Spec._fields == ("family", "layout", "parameters", "kind", "use_t", "title", "endog")


def test_every_kind_of_result_has_a_name_in_the_format():
    def leaves(kind):
        return {leaf for each in kind.__subclasses__() for leaf in leaves(each)} or {kind}

    assert leaves(fm.Fit) <= set(map(schema.result_class, schema.RESULTS))


def test_the_manual_lists_every_field():
    text = (Path(__file__).parents[2] / "docs/saving.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `([\w ]+)` \| (.*)$", text, re.M))
    for entry in ENTRIES:
        assert set(entry.attributes) <= set(re.findall(r"`(\w+)`", rows[entry.name])), entry.name


@pytest.mark.parametrize(
    "levels",
    [
        pd.date_range("2020-03-28", periods=3, tz="Europe/Paris"),
        pd.to_datetime([1, 2, 3], unit="ns"),
        pd.to_timedelta([1, 2, 3], unit="D"),
        pd.period_range("2020", periods=3, freq="Q"),
        pd.cut([1, 2, 3], 3),
        [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        [decimal.Decimal(text) for text in ("0.1", "0.2", "1E+3")],
        np.array([2**63 + 1, 2**63 + 2, 1], np.uint64),
        [0.1, 0.2, 0.1 + 0.2],
        ["é\n", '"', "type"],
    ],
)
@pytest.mark.parametrize("formula", ["y ~ x + C(f)", "y ~ x | f"])
def test_levels_of_any_type(data, path, levels, formula):
    data = data.assign(f=pd.Series(levels).take(data["grade"]).set_axis(data.index))
    fit = fm.ols(formula, data)
    fit.save(path)
    np.testing.assert_array_equal(fm.load(path).predict(data), fit.predict(data))


@pytest.mark.parametrize(("name", "function"), [("transforms", "squash"), ("single_index", "mean")])
def test_a_fit_that_lacks_a_function_says_so(data, path, name, function):
    fit = fitted(name, data)
    fit.save(path)
    assert str(fm.load(path)) == str(fit)
    with pytest.raises(fm.InputError, match=rf"functions=\{{'{function}'"):
        fm.load(path).predict(data)


def rewrite(path, change, member="fit.json"):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_truncated_foreign_and_newer_files(data, path):
    fitted("logit", data).save(path)
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(b"\x93NUMPY") + 128] ^= 1
    for content in *(whole[:size] for size in (0, 3, 100, len(whole) // 2, -1)), flipped:
        path.write_bytes(content)
        with pytest.raises(fm.InputError, match="truncated or damaged"):
            fm.load(path)
    path.write_bytes(whole)
    rewrite(path, lambda text: json.dumps(json.loads(text) | {"version": 99}))
    with pytest.raises(fm.InputError, match="newer release"):
        fm.load(path)
    for write in data.to_pickle, data.to_csv, lambda at: zipfile.ZipFile(at, "w").close():
        write(path)
        with pytest.raises(fm.InputError, match=r"not a file that fit\.save wrote"):
            fm.load(path)


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


@pytest.mark.parametrize("array", [np.array([{}], object), np.zeros((1, 99))])
def test_pickles_and_wrong_shapes_are_refused(data, path, array):
    fitted("cloglog", data).save(path)
    with zipfile.ZipFile(path) as archive:
        number = json.loads(archive.read("fit.json"))["fit"]["estimates"]["theta"]["number"]
    rewrite(path, lambda _: npy(array), f"arrays/{number}.npy")
    with pytest.raises(fm.InputError, match="damaged"):
        fm.load(path)


def test_a_file_cannot_name_a_function_to_run(data, path):
    fm.ols("y ~ np.log(w)", data).save(path)
    rewrite(path, lambda text: text.replace(b'"function": "log"', b'"function": "load"'))
    with pytest.raises(fm.InputError):
        fm.load(path).predict(data)


def test_a_failed_save_leaves_the_old_file(data, path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        fitted("normal", data).save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_a_fit_to_arrays_loads_without_a_frame_library(path):
    fm.ols([1, 3, 2, 5], [1, 2, 3, 4]).save(path)
    code = (
        "import sys, fastml; fastml.load(sys.argv[1]).predict([1]); print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "False"


@pytest.mark.parametrize("name", ["mle", "newton"])
def test_fits_of_your_own_likelihood_pickle(data, name):
    fit = fitted(name, data)
    assert repr(pickle.loads(pickle.dumps(fit))) == repr(fit)


@pytest.mark.parametrize("formula", ["y ~ np.log(w)", "y ~ np.log(w) | g"])
def test_a_request_with_no_rows_gets_no_predictions(data, formula):
    fit = fm.ols(formula, data, offset="x")
    assert fit.predict([]).shape == fit.predict(data[:0]).shape == (0,)


@pytest.mark.parametrize("kept", [slice(1), slice(None)])
def test_a_file_cannot_give_the_kernels_other_columns_than_they_expect(data, path, kept):
    def change(text):
        document = json.loads(text)
        pieces = document["fit"]["layout"]["recipe"]["pieces"]
        pieces["items"] = pieces["items"][kept] * 2
        return json.dumps(document).encode()

    fm.ols("y ~ x + w + np.log(w) + I(w**2) + I(x**2)", data).save(path)
    rewrite(path, change)
    for rows in data, data[:1]:
        with pytest.raises(fm.InputError, match="damaged"):
            fm.load(path).predict(rows)
