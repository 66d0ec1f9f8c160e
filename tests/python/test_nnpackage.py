"""ONE's packages. The command and the Python package must give the same answer for each."""

import json
import pickle
import warnings
import zipfile

import numpy as np
import pytest

import linnet
import small_models
from command import error_of, linnet_command, report_of
from engines import run

ROW = np.float32([[1, 2, 3]])
RESULT = [[3, 5, 7]]
MODEL = small_models.double_then_add_one()
MANIFEST = {"major-version": "1", "models": ["./net/first.tflite"], "model-types": ["tflite"], "configs": ["none.cfg"]}


def members(manifest=MANIFEST, top=""):
    text = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
    return [(f"{top}metadata/MANIFEST", text), (f"{top}net/first.tflite", MODEL)]


def write_folder(path, files):
    for name, content in files:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def write_zip(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive, warnings.catch_warnings(action="ignore"):  # Of repeated names.
        for name, content in files:
            archive.writestr(name, content)
    return path


@pytest.fixture(params=[write_folder, write_zip])
def pack(request, tmp_path):
    return lambda files: request.param(tmp_path / "package", files)


def assert_both_run(path):
    assert linnet.Model(path)(ROW).tolist() == RESULT
    np.save(path.parent / "row.npy", ROW)
    assert report_of("run", path, path.parent / "row.npy")["outputs"][0]["mean"] == np.mean(RESULT)


def assert_both_refuse(path, words):
    with pytest.raises(ValueError, match=f"as an nnpackage: .*{words}") as refusal:
        linnet.Model(path)
    assert error_of("inspect", path) == f"linnet: error: {refusal.value}"


def test_a_package_stands_wherever_a_model_does(pack, tmp_path):
    path = pack(members())
    assert run(linnet.Interpreter(path), [ROW])[0].tolist() == RESULT
    assert pickle.loads(pickle.dumps(linnet.Model(path)))(ROW).tolist() == RESULT
    assert report_of("inspect", path)["file_bytes"] == len(MODEL)
    (tmp_path / "model.tflite").write_bytes(MODEL)
    assert not report_of("compare", tmp_path / "model.tflite", "--against", path)["baseline"]["saved"]
    linnet_command("ExecuteNetwork", "-m", path, "-c", "CpuAcc")


GOOD_PACKAGES = {
    "one folder down": members(top="inner/"),
    "names that begin with a dot and a slash": members(top="./inner/"),
    "beside a hidden copy": members(top="inner/") + members(b"{", ".backup/"),
    "above another package": members() + members(b"{", "inner/"),
    "a manifest that was written again": members(b"{", "inner/") + members(top="inner/"),
    "a byte-order mark and CRLF": members(json.dumps(MANIFEST, indent=1).replace("\n", "\r\n").encode("utf-8-sig")),
    "UTF-16": members(json.dumps(MANIFEST).encode("utf-16")),
    "joins that are empty": members(MANIFEST | {"pkg-inputs": [], "pkg-outputs": "", "model-connect": {}}),
    "a huge number": members(MANIFEST | {"patch-version": 2**70}),
    "no types": members({"models": ["net//first.tflite"]}),
}


@pytest.mark.parametrize("name", GOOD_PACKAGES)
def test_both_open(pack, name):
    assert_both_run(pack(GOOD_PACKAGES[name]))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (members(b'{\n"models": ['), "not JSON: line 2"),
        (members(b"\xff\xff\xff"), "not JSON"),
        (members(json.dumps(MANIFEST).encode("utf-16-le")), "byte-order mark"),
        (members([]), "names no model"),
        (members(MANIFEST | {"models": []}), "names no model"),
        (members(MANIFEST | {"models": [3]}), "names no model"),
        (members(MANIFEST | {"models": ["."]}), "names no model"),
        (members(MANIFEST | {"models": "net/first.tflite"}), "names no model"),
        (members(MANIFEST | {"models": ["absent.tflite"]}), "lacks its model 'absent.tflite'"),
        (members(MANIFEST | {"models": ["net/../../first.tflite"]}), "outside the package"),
        (members(MANIFEST | {"models": ["/first.tflite"]}), "outside the package"),
        (members(MANIFEST | {"model-types": ["bin"]}), "type 'bin'"),
        (members(MANIFEST | {"model-types": [None]}), "list of names"),
        (members(MANIFEST | {"model-connect": [{"from": "0:0:0", "to": ["1:0:0"]}]}), "model-connect"),
        (members(MANIFEST | {"pkg-inputs": ["0:0:0"]}), "pkg-inputs"),
        (members(top="too/deep/"), "no metadata/MANIFEST"),
        (members(top="one/") + members(top="two/"), "several packages"),
    ],
)
def test_both_refuse_in_the_same_words(pack, files, words):
    assert_both_refuse(pack(files), words)


def test_both_say_that_further_models_are_left_out(pack, caplog):
    path = pack(members({"models": ["net/first.tflite", "second.bin"], "model-types": ["tflite", "bin"]}))
    assert_both_run(path)
    remark = "the package has 2 models; using the first, net/first.tflite"
    assert caplog.messages == [remark]
    assert remark in linnet_command("inspect", path).stderr


def test_only_the_members_that_are_needed_are_unpacked(tmp_path):
    path = write_zip(tmp_path / "package.zip", members(), zipfile.ZIP_STORED)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_LZMA) as archive:
        archive.writestr("notes.txt", "in a rare compression")
    assert_both_run(path)


def test_a_link_cannot_lead_out_of_a_folder(tmp_path):
    path = write_folder(tmp_path / "package", members({"models": ["link"]}))
    (tmp_path / "model.tflite").write_bytes(MODEL)
    (path / "link").symlink_to(tmp_path / "model.tflite")
    assert_both_refuse(path, "outside the package")


@pytest.mark.parametrize("damage", [lambda data: data[:30], lambda data: data.replace(b"major", b"minor")])
def test_a_damaged_zip_is_refused(tmp_path, damage):
    path = write_zip(tmp_path / "package.zip", members(), zipfile.ZIP_STORED)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="nnpackage"):
        linnet.Model(path)
    assert "damaged" in error_of("inspect", path)
