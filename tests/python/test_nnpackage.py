"""ONE's packages, wherever the Python package takes a path."""

import json
import pickle
import zipfile

import numpy as np
import pytest

import linnet
import small_models
from engines import run

ROW = np.float32([[1, 2, 3]])
MANIFEST = {"major-version": "1", "models": ["./net/first.tflite", "second.bin"], "model-types": ["tflite", "bin"]}


@pytest.fixture(params=["folder", "stored", "deflated"])
def make_package(request, tmp_path):
    def make(manifest=MANIFEST, top=""):
        text = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
        files = {f"{top}metadata/MANIFEST": text, f"{top}net/first.tflite": small_models.double_then_add_one()}
        path = tmp_path / "package"
        if request.param == "folder":
            for name, content in files.items():
                (path / name).parent.mkdir(parents=True)
                (path / name).write_bytes(content)
            return path
        with zipfile.ZipFile(path, "w", getattr(zipfile, f"ZIP_{request.param.upper()}")) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path

    return make


@pytest.mark.parametrize("top", ["", "inner/"])
def test_the_first_model_runs(make_package, top):
    path = make_package(
        b"\xef\xbb\xbf" + json.dumps(MANIFEST | {"configs": ["none.cfg"], "pkg-inputs": []}).encode(), top
    )
    assert run(linnet.Interpreter(path), [ROW])[0].tolist() == [[3, 5, 7]]
    assert pickle.loads(pickle.dumps(linnet.Model(path)))(ROW).tolist() == [[3, 5, 7]]


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (b"{", "not JSON"),
        (b"\xff\xff\xff", "not JSON"),
        ([], "lists no models"),
        (MANIFEST | {"models": []}, "lists no models"),
        (MANIFEST | {"models": [3]}, "lists no models"),
        (MANIFEST | {"models": ["absent.tflite"]}, "absent.tflite"),
        (MANIFEST | {"models": ["../first.tflite"]}, "outside the package"),
        (MANIFEST | {"models": ["/first.tflite"]}, "outside the package"),
        (MANIFEST | {"model-types": ["bin"]}, "type 'bin'"),
        (MANIFEST | {"model-connect": [{"from": "0:0:0", "to": ["1:0:0"]}]}, "model-connect"),
    ],
)
def test_what_cannot_run_is_refused(make_package, manifest, words):
    with pytest.raises(ValueError, match=f"nnpackage.*{words}"):
        linnet.Model(make_package(manifest))


def test_a_package_needs_a_manifest_near_its_top(make_package):
    with pytest.raises(ValueError, match="no metadata/MANIFEST"):
        linnet.Interpreter(make_package(top="too/deep/"))


def test_a_link_cannot_lead_out_of_a_folder(tmp_path):
    (tmp_path / "package/metadata").mkdir(parents=True)
    (tmp_path / "package/metadata/MANIFEST").write_text('{"models": ["link"]}')
    (tmp_path / "model.tflite").write_bytes(small_models.double_then_add_one())
    (tmp_path / "package/link").symlink_to(tmp_path / "model.tflite")
    with pytest.raises(ValueError, match="outside the package"):
        linnet.Model(tmp_path / "package")


def test_a_damaged_zip_is_refused(tmp_path):
    (tmp_path / "package.zip").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(ValueError, match="nnpackage"):
        linnet.Model(tmp_path / "package.zip")
