"""Tests bakes, batches and lazy arrays on a local Dask cluster with two worker processes."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import delvegen
import numpy as np
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(name="client", scope="module")
def start_client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_bake_is_byte_identical_after_worker_is_killed(client, tmp_path):
    size = (32768, 32768)
    worker_pid = next(iter(client.run(os.getpid).values()))
    with ThreadPoolExecutor() as executor:
        future = executor.submit(
            delvegen.dask.bake, "cave-world", seed=1, size=size, path=tmp_path / "a.dlv", client=client
        )
        while len(list(tmp_path.glob("*.shards/*.dlv"))) < 24 and not future.done():
            time.sleep(0.005)
        os.kill(worker_pid, signal.SIGKILL)
        assert len(list(tmp_path.glob("*.shards/*.dlv"))) in range(24, 64)
        assert future.result().rect == (0, 0, *size)
    delvegen.Generator("cave-world", size=size).bake(1, tmp_path / "b.dlv")
    assert sorted(os.listdir(tmp_path)) == ["a.dlv", "b.dlv"]
    assert (tmp_path / "a.dlv").read_bytes() == (tmp_path / "b.dlv").read_bytes()


def test_batch_parts_match_local_batch_and_are_reused(client, tmp_path):
    def run_batch(seed):
        return delvegen.dask.batch("cave", seed, 250, tmp_path / "caves", per_part=100, client=client)

    parts = run_batch(1)
    assert np.array_equal(
        np.concatenate([np.load(part) for part in parts]), delvegen.Generator("cave").batch(1, 250)
    )
    inodes = [part.stat().st_ino for part in parts]
    assert [part.stat().st_ino for part in run_batch(1)] == inodes and len(inodes) == 3
    parts[1].unlink()
    assert run_batch(np.int64(1)) == parts and len(np.load(parts[1])) == 100
    with pytest.raises(ValueError, match="not part of this batch"):
        run_batch(2)


@pytest.mark.usefixtures("client")
def test_lazy_array_matches_generated_window(tmp_path):
    world = delvegen.Generator("overworld")
    window = (-300, 50, 700, 500)
    biomes = world.window(1, *window)["biome"]
    world.bake(1, tmp_path / "a.dlv", window=window)
    for lazy_array in (
        delvegen.dask.array("overworld", 1, window=window, layer="biome", chunks=256),
        delvegen.dask.array(tmp_path / "a.dlv", layer="biome", chunks=256),
    ):
        for index in np.s_[:], np.s_[400:9:-7, 3::5], np.s_[7, 250:270], np.s_[:, 600]:
            assert np.array_equal(lazy_array[index].compute(), biomes[index])
    large_array = delvegen.dask.array("cave-world", 1, size=(1 << 20, 1 << 20), chunks=16384)
    assert large_array[-9:, 500_000:500_100].compute().shape == (9, 100)
