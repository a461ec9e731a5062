"""`ray start` contacts cloud metadata addresses, so every test here must be `loopback_only`."""

import os
import secrets
import select
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import pytest

import roadsight
from network_namespace import has_only_loopback, loopback_only
from roadsight.io.writing import save_image
from scenes import generate_cracked_road

VIDEO = Path(__file__).parents[1] / "video" / "clips" / "h264_android.mp4"
TCP_LISTEN_STATE = "0A"


@pytest.fixture
def http_proxy(monkeypatch, tmp_path):
    """A socket that receives the HTTP requests of Ray's processes. Their token is stored under `tmp_path`."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HOME", str(tmp_path))
        yield server


def list_listening_addresses():
    """Return the address of each listening TCP socket in this network namespace."""
    addresses = []
    for table in Path("/proc/self/net").glob("tcp*"):
        for _, local_address, _, state, *_ in map(str.split, table.read_text().splitlines()[1:]):
            if state == TCP_LISTEN_STATE:
                words = textwrap.wrap(local_address.split(":")[0], 8)
                address = ip_address(b"".join(int(word, 16).to_bytes(4, sys.byteorder) for word in words))
                addresses.append(getattr(address, "ipv4_mapped", None) or address)
    return addresses


def count_unroutable_connections():
    """In a namespace that has only loopback, the kernel counts here each attempt to reach another host."""
    names, values = map(str.split, Path("/proc/self/net/snmp").read_text().splitlines()[:2])
    return int(values[names.index("OutNoRoutes")])


@loopback_only
def test_local_ray_stays_on_loopback_and_gives_the_rows_of_a_local_run(frames, http_proxy):
    inputs, settings, addresses = [frames, VIDEO], roadsight.Settings(masks=True), []
    survey = roadsight.inspect_pavement(
        inputs, settings=settings, ray="local", progress=lambda *_: addresses.extend(list_listening_addresses())
    )
    assert addresses and all(address.is_loopback for address in addresses)
    assert select.select([http_proxy], [], [], 0)[0] == []
    assert count_unroutable_connections() == 0
    assert sum(VIDEO.name in row["image"] and row["status"] != "error" for row in survey.rows) > 1
    assert survey.rows == roadsight.inspect_pavement(inputs, settings=settings).rows


def has_loaded_the_model(session_id):
    """Return whether a process of the node has loaded ONNX Runtime, which only a task does."""
    for directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(directory.name)) == session_id and "onnxruntime" in (directory / "maps").read_text():
                return True
    return False


@pytest.fixture
def cluster(http_proxy, monkeypatch):
    """Two nodes on loopback. Yields the address, and the second node's process group."""
    assert has_only_loopback()
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1", "--disable-usage-stats"]
    start += ["--node-ip-address=127.0.0.1", "--object-store-memory=200000000"]
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        roles = [
            ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={directory}"],
            [f"--address=127.0.0.1:{port}"],
        ]
        nodes = []
        try:
            for role in roles:
                nodes.append(
                    subprocess.Popen(
                        start + role, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
                    )
                )
                assert any("block forever" in line for line in nodes[-1].stdout)
            yield f"127.0.0.1:{port}", nodes[1].pid
        finally:
            for node in nodes:
                os.killpg(node.pid, signal.SIGKILL)
                node.wait()


@loopback_only
def test_losing_a_node_midway_neither_loses_nor_duplicates_a_frame(cluster, tmp_path):
    (address, second_node), pixels = cluster, generate_cracked_road()
    for index in range(120):
        save_image(tmp_path / "in" / f"{index}.jpg", pixels + index % 50)

    def kill_midway(completed_count, _):
        if completed_count == 64:
            assert has_loaded_the_model(second_node)
            os.killpg(second_node, signal.SIGKILL)

    assert (
        roadsight.inspect_pavement(tmp_path / "in", ray=address, progress=kill_midway).rows
        == roadsight.inspect_pavement(tmp_path / "in").rows
    )


@loopback_only
def test_a_wrong_token_is_refused_before_any_output(cluster, frames, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    status, output = cli("pavement", frames, "-o", tmp_path / "run", "--ray", cluster[0])
    assert status == 2 and "ray get-auth-token" in output
    assert not (tmp_path / "run").exists()
