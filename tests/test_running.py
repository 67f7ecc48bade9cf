"""What can go wrong while mapping: kills, full disks, damaged files, lost workers."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import rasterio.shutil
from scenes import cli, command, patches, read, stop_when, write

import terratutor
from terratutor import InputError
from terratutor.mapping import store

IMAGE, LABELS = patches()
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")


def blocks(output):
    return list(output.with_name(f".{output.name}.unfinished").glob("0/*"))


def test_outputs_are_not_replaced_unasked_and_inputs_never(model, tmp_path):
    image, output = write(tmp_path / "image.tif", IMAGE), tmp_path / "map.tif"
    output.write_bytes(b"mine")
    rasterio.shutil.copy(image, tmp_path / "all.vrt", driver="VRT")
    for arguments, message in [
        ((image, "-o", output), "--overwrite"),
        ((image, "-o", image, "--overwrite"), "is an input"),
        ((image, "-o", tmp_path, "--overwrite"), "is an input"),
        ((tmp_path / "all.vrt", "-o", image, "--overwrite"), "is an input"),
        ((image, "-o", output / "map.tif"), "not a folder that you can write in"),
        ((image, "-o", tmp_path / "map.png"), "End it in .tif"),
    ]:
        result = cli("predict", model, *arguments)
        assert (result.exit_code, message in result.stderr) == (2, True)
    assert output.read_bytes() == b"mine"
    np.testing.assert_array_equal(read(image, None), IMAGE)
    assert cli("predict", model, image, "-o", output, "--overwrite").exit_code == 0


@pytest.mark.parametrize("name", ["image.tif", "image.png", "image.jpg", "image.jp2"])
def test_a_truncated_image_gives_one_message_and_no_map(model, tmp_path, name):
    image = tmp_path / name
    rasterio.shutil.copy(write(tmp_path / "whole.tif", patches(300, 300)[0], None), image)
    image.write_bytes(image.read_bytes()[: image.stat().st_size * 2 // 3])
    result = cli("predict", model, image, "-o", tmp_path / "map.tif")
    assert (result.exit_code, result.stderr.count("\n"), f"{name} cannot be read" in result.stderr) == (2, 1, True)
    assert not list(tmp_path.glob("*map*"))


@posix
@pytest.mark.parametrize("limit", [2_000, 60_000])
def test_a_full_disk_gives_one_message_and_no_map(model, tmp_path, limit):
    """A limit on the size of files fails writes as a full disk does: first of a block, then of the map."""
    image, output = write(tmp_path / "image.tif", patches(2400, 1600)[0]), tmp_path / "map.tif"
    program = f"""
import resource, sys
from terratutor.cli.main import main
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
main()
"""
    arguments = ["predict", model, image, "-o", output]
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=False)
    assert (result.returncode, "room on the disk" in result.stderr, "Traceback" in result.stderr) == (1, True, False)
    assert not output.exists()
    assert cli(*arguments).exit_code == 0
    np.testing.assert_array_equal(read(output), patches(2400, 1600)[1])


@pytest.fixture(scope="module")
def long_job(model, tmp_path_factory):
    """Several blocks at the real tile size, and their map."""
    folder, (values, labels) = tmp_path_factory.mktemp("long"), patches(160, 2000)
    return write(folder / "image.tif", np.tile(values, 20), tiled=True), np.tile(labels, 20)


@posix
@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_after_a_kill_the_same_command_goes_on_to_the_same_map(model, long_job, tmp_path, how, monkeypatch):
    output = tmp_path / "map.tif"
    arguments = ["predict", model, long_job[0], "-o", output]
    message, status = stop_when(arguments, lambda: blocks(output), getattr(signal, how))
    assert status != 0
    assert "Traceback" not in message
    assert not output.exists()

    finished, redone, original = {path.name for path in blocks(output)}, [], store.Store._commit
    monkeypatch.setattr(store.Store, "_commit", staticmethod(lambda a, b: redone.append(b.name) or original(a, b)))
    assert cli(*arguments).exit_code == 0
    assert redone
    assert not finished & set(redone)
    np.testing.assert_array_equal(read(output), long_job[1])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["map.tif", "map.tif.aux.xml"]


@pytest.fixture
def interrupted(town_run, large_town, tmp_path, small_tiles, monkeypatch):
    """The arguments of an int8 job that stopped after its first block."""
    image, output = write(tmp_path / "image.tif", read(large_town[0], None)), tmp_path / "map.tif"
    original = store.Store._commit

    def commit(draft, final):
        original(draft, final)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store.Store, "_commit", staticmethod(commit))
        patch.setattr("terratutor.workflows.hardware.Hardware.engine_names", lambda *_: ["openvino-int8"])
        terratutor.predict(town_run.model, image, output)
    return town_run.model, image, output


def test_a_resumed_job_keeps_its_precision_and_its_tiling(interrupted, tmp_path, monkeypatch):
    model, image, output = interrupted
    with monkeypatch.context() as patch:
        patch.setattr("terratutor.workflows.hardware.Hardware.engine_names", lambda *_: ["openvino-int8"])
        whole = terratutor.predict(model, image, tmp_path / "whole.tif")
    monkeypatch.setattr("terratutor.mapping.tiling.Tiling.choose", None)
    assert terratutor.predict(model, image, output).engines == ("openvino-int8",)
    np.testing.assert_array_equal(read(output), read(whole.maps[0]))


def test_changed_inputs_or_settings_are_noticed(interrupted, tmp_path):
    model, image, output = interrupted
    with pytest.raises(InputError, match="other inputs or settings"):
        terratutor.predict(model, image, output, flips=True)
    write(image, read(image, None)[:, ::-1])
    with pytest.raises(InputError, match="other inputs or settings"):
        terratutor.predict(model, image, output)
    terratutor.predict(model, image, output, overwrite=True)
    np.testing.assert_array_equal(read(output), read(terratutor.predict(model, image, tmp_path / "new.tif").maps[0]))


@posix
def test_a_cluster_that_loses_a_worker_writes_the_one_process_map(town_run, large_town, tmp_path, small_tiles):
    from distributed import LocalCluster

    image, output = write(tmp_path / "image.tif", np.tile(read(large_town[0], None), (2, 3))), tmp_path / "map.tif"
    options = {"precision": "fp32", "confidence": True}
    alone = terratutor.predict(town_run.model, image, tmp_path / "alone.tif", **options)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        done_at_kill = []

        def kill():
            deadline = time.monotonic() + 60
            while not blocks(output) and time.monotonic() < deadline:
                time.sleep(0.01)
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
            done_at_kill.append(len(blocks(output)))

        killer = threading.Thread(target=kill)
        killer.start()
        shared = terratutor.predict(town_run.model, image, output, cluster=cluster.scheduler_address, **options)
        killer.join()
    assert 0 < done_at_kill[0] < 10
    for ours, theirs in zip((*alone.maps, *alone.extras), (*shared.maps, *shared.extras), strict=True):
        np.testing.assert_array_equal(read(theirs), read(ours))


def test_a_local_cluster_writes_one_map_per_sheet(model, tmp_path):
    for number in range(3):
        write(tmp_path / "sheets" / f"{number}.png", patches(seed=number)[0], None, driver="PNG")
    subprocess.run(command("predict", model, "sheets", "-o", "maps", "--cluster", "local"), cwd=tmp_path, check=True)
    for number in range(3):
        np.testing.assert_array_equal(read(tmp_path / "maps" / f"{number}.tif"), patches(seed=number)[1])
