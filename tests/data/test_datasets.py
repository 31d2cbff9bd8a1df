"""Files as other programs write them give the fit of the frame that they hold."""

import io

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import fs
from samples import same_fit

import fastml as fm

pytestmark = pytest.mark.once


@pytest.fixture
def data(rng):
    n = 360
    x, y = rng.normal(size=(2, n)).cumsum(1)
    return pd.DataFrame({"y": y, "x": x, "g": rng.choice(list("abc"), n), "k": np.arange(n) % 3})


def agrees(formula, source, frame, **options):
    got, want = fm.ols(formula, source, **options), fm.ols(formula, frame, **options)
    assert (got.names, got.n_clusters) == (want.names, want.n_clusters)
    same_fit(got, want)


def test_files_come_in_natural_order(data, tmp_path):
    paths = [tmp_path / f"part.{i}.parquet" for i in range(12)]
    for i, path in enumerate(paths):
        data[30 * i : 30 * i + 30].to_parquet(path)
    (tmp_path / "_SUCCESS").touch()
    pattern = str(tmp_path / "*.parquet")
    for source in tmp_path, pattern, paths, sorted(paths), ds.dataset(tmp_path), tmp_path.as_uri():
        agrees("y ~ x + g", source, data, vcov=fm.HAC(20))
    months = [
        path.rename(tmp_path / name)
        for path, name in zip(paths, ["jan", "feb", "mar"], strict=False)
    ]
    agrees("y ~ x", months, data[:90], vcov=fm.HAC(20))
    for source, message in (months * 2, "twice"), (pattern + "x", "no file matches"):
        with pytest.raises(fm.InputError, match=message):
            fm.ols("y ~ x", source)


def test_what_pandas_wrote(data, tmp_path):
    frame = data.astype({"k": "category"}).assign(
        g=pd.Categorical(data.g, list("cab"), ordered=True),
        firm=np.arange(360) // 9,
        month=pd.period_range("2020-01", periods=4, freq="M").repeat(90),
    )
    frame = frame[frame.x > frame.x.median()].set_index("firm", append=True)
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=50)
    agrees("y ~ x + g + k + C(month)", tmp_path / "a.parquet", frame, vcov=fm.Cluster("firm"))
    frame.drop(columns="month").to_parquet(tmp_path / "a.parquet")
    agrees("y ~ .", tmp_path / "a.parquet", frame.drop(columns="month"))


def test_types_that_unify(data, tmp_path):
    data["firm"] = [f"f{i // 2}" for i in range(360)]
    parts = [
        data[:9].assign(x=None, g=None, unused=1).astype({"firm": "category"}),
        data[9:99].assign(x=data.x.round()).astype({"x": "int16", "firm": "category"}),
        data[99:200].astype({"x": "float32", "g": "category", "firm": "category"}),
        data[200:].assign(unused="text").astype({"firm": "category"}),
    ]
    for i, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{i}.parquet")
    whole = pd.concat(part.astype({"x": float, "g": object, "firm": object}) for part in parts)
    for source in tmp_path, ds.dataset(tmp_path):
        agrees("y ~ x + g", source, whole, vcov=fm.Cluster("firm"))


def test_keys_in_the_names_of_folders(data, tmp_path):
    data["zip"] = data.g.map({"a": "01", "b": "1", "c": "a b"})
    data.to_parquet(tmp_path, partition_cols=["k", "zip"])
    for source in tmp_path, f"{tmp_path}/*/*/*.parquet", ds.dataset(tmp_path, partitioning="hive"):
        agrees("y ~ x + k", source, data, vcov=fm.Cluster("zip"))
        agrees("y ~ x", source, data)


def test_a_footer_is_read_once(data, tmp_path):
    path, footers = tmp_path / "a.parquet", []

    class Watched(io.FileIO):
        def read(self, count):
            footers.append(self.tell() + count == path.stat().st_size)
            return super().read(count)

    class Handler(fs.FSSpecHandler):
        def open_input_file(self, name):
            return pa.PythonFile(Watched(name), "r")

    data.to_parquet(path, row_group_size=100)
    system = fs.PyFileSystem(Handler(fsspec.filesystem("file")))
    dataset = ds.dataset([path.as_posix()], pq.read_schema(path), filesystem=system)
    agrees("y ~ x + g", dataset, data, vcov="HC1")
    assert sum(footers) == 1


def test_batches_and_lists_of_frames(data):
    batches = pa.Table.from_pandas(data).to_batches(100)
    for source in batches, lambda: iter(batches), [data[:7], data[7:]]:
        agrees("y ~ x + g", source, data, vcov=fm.HAC(3))
    agrees("y ~ x + g", batches[0], data[:100])


def test_a_first_chunk_with_no_values(data):
    data["g"] = data.g.astype(object).where(data.index >= 100, None)
    agrees("y ~ x + g", [data[:100], data[100:]], data)


def test_a_text_file_gets_advice(data, tmp_path):
    data.to_csv(tmp_path / "a.csv")
    with pytest.raises(fm.InputError, match="scan_csv"):
        fm.ols("y ~ x", tmp_path / "a.csv")
