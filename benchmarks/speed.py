"""Times each feature through the CLI and the Python API, together with its peers."""

import argparse
import compileall
import platform
import re
from pathlib import Path

import numpy as np

import peers
import roadsight
from roadsight.core.concurrency import count_usable_cores, map_in_threads
from roadsight.io.images import read_image
from roadsight.io.writing import save_image
from roadsight.training.recipes import make_recipe
from scaling import WARM_UP_COUNT, estimate_max_rate, measure_run_times
from timing import measure_call_s, measure_python_process
from workloads import (
    CRACKED_PROBABILITIES,
    MIXED_PROBABILITIES,
    SEED,
    allocate_path,
    encode_jpeg,
    generate_joint_scans,
    generate_pavement_jpegs,
    read_jpegs,
    write_image_directory,
)

INSTRUCTION_SETS = ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "amx_int8", "asimddp")
SMALL_SURVEY_FRAME_COUNT = 100
PROJECTED_CORE_COUNT = 16


def scale_count(count, options, minimum=2):
    return max(minimum, round(count * options.scale))


def print_row(name, time_s, item_count=1, peer_times_s=None, peak_mb=None, remark=None):
    """`peer_times_s` holds each peer's time for one item."""
    remarks = [
        f"{peer_s * item_count / time_s:.2f}x the speed of {peer} ({peer_s * 1000:.1f} ms)"
        for peer, peer_s in (peer_times_s or {}).items()
    ]
    cells = [name, f"{item_count:,}", f"{time_s / item_count * 1000:,.1f}", f"{peak_mb:.0f}" if peak_mb else ""]
    print("|", " | ".join([*cells, "; ".join([*remarks, remark] if remark else remarks)]), "|", flush=True)


def measure_cli(*arguments):
    return measure_python_process("-m", "roadsight", *arguments, "-o", allocate_path())


def benchmark_cli(name, arguments, item_count=1, peer_times_s=None, repeat_count=1):
    usage = min(measure_cli(*arguments) for _ in range(repeat_count))
    print_row(f"CLI: {name}", usage.wall_s, item_count, peer_times_s, usage.peak_mb)


def load_pavement_jpegs(options, probabilities, max_count):
    if options.frames:
        return read_jpegs(options.frames, max_count)
    return generate_pavement_jpegs(probabilities, min(max_count, scale_count(100, options)))


def benchmark_pavement(options):
    small_count, large_count = SMALL_SURVEY_FRAME_COUNT, scale_count(4000, options)
    directory = write_image_directory(load_pavement_jpegs(options, MIXED_PROBABILITIES, small_count), small_count)
    paths = sorted(directory.iterdir())
    float_s, int8_s = (measure_call_s(peer, scale_count(20, options, 5)) for peer in peers.create_resnet18_peers())
    detect_boxes, peer_paths = peers.create_yolo_peer(paths[0]), paths[: scale_count(20, options, 5)]
    yolo_s = measure_call_s(lambda: list(map(detect_boxes, peer_paths))) / len(peer_paths)
    peer_times_s = {"ResNet-18 float": float_s, "ResNet-18 int8": int8_s, "YOLO11n shape": yolo_s}

    benchmark_cli("start-up and one frame, best of 5", ["pavement", paths[0]], repeat_count=5)
    benchmark_cli("pavement", ["pavement", directory], small_count, peer_times_s)
    large_directory = write_image_directory(load_pavement_jpegs(options, MIXED_PROBABILITIES, large_count), large_count)
    benchmark_cli("pavement", ["pavement", large_directory], large_count, peer_times_s)
    roadsight.inspect_pavement(paths[0], allocate_path(), mm_per_px=2)  # The API rows exclude imports.
    time_s = measure_call_s(lambda: roadsight.inspect_pavement(directory, allocate_path()), 1)
    print_row("API: pavement", time_s, small_count, peer_times_s)
    arrays = list(map(read_image, paths))
    time_s = measure_call_s(lambda: roadsight.inspect_pavement(arrays), 1)
    print_row("API: pavement arrays, no output", time_s, small_count, peer_times_s)
    benchmark_measurement(options)

    image_count = scale_count(8, options, 1)
    large_jpegs = generate_pavement_jpegs(CRACKED_PROBABILITIES, min(2, image_count), (3000, 4000))
    arguments = ["pavement", write_image_directory(large_jpegs, image_count)]
    peer_times_s = {"ResNet-18 int8 on as many pixels": int8_s * 3000 * 4000 / 512**2}
    benchmark_cli("pavement, 12 simulated megapixels", arguments, image_count, peer_times_s)


def benchmark_measurement(options):
    """The API is timed, because start-up would bring the ratio closer to 1."""
    count = scale_count(400, options)
    directory = write_image_directory(load_pavement_jpegs(options, CRACKED_PROBABILITIES, count), count)
    unmeasured_s = measure_call_s(lambda: roadsight.inspect_pavement(directory, allocate_path()), 1)
    time_s = measure_call_s(lambda: roadsight.inspect_pavement(directory, allocate_path(), mm_per_px=2, masks=True), 1)
    remark = f"{time_s / unmeasured_s:.2f} times the time without ({unmeasured_s / count * 1000:.1f} ms)"
    print_row("API: pavement with outlines, sizes and masks", time_s, count, remark=remark)


def benchmark_joints(options):
    scans, scan_count = generate_joint_scans(), scale_count(160, options)
    directory = write_image_directory(list(map(encode_jpeg, scans)), scan_count)
    paths = sorted(directory.iterdir())
    torch_s, onnx_s = (measure_call_s(peer, scale_count(3, options)) for peer in peers.create_cascade_peers(paths[0]))
    peer_times_s = {"the cascade in PyTorch": torch_s, "the cascade on ONNX Runtime": onnx_s}
    benchmark_cli("joints, 10,000 x 1,024 px", ["joints", directory, "--mm-per-px", 1], scan_count, peer_times_s)
    decoding_s = measure_call_s(lambda: list(map_in_threads(lambda path: read_image(path, grey=True).shape, paths)), 2)
    time_s = measure_call_s(lambda: roadsight.measure_joints(directory, allocate_path(), mm_per_px=1), 2)
    remark = f"{time_s / decoding_s:.2f} times the time of parallel decoding ({decoding_s / scan_count * 1e3:.1f} ms)"
    print_row("API: joints", time_s, scan_count, peer_times_s, remark=remark)
    for repeats in ((scale_count(20, options), 1), (1, 20)):
        strip = np.tile(scans[0], repeats)
        save_image(path := allocate_path().with_suffix(".png"), strip)
        settings_path = allocate_path().with_suffix(".toml")
        settings_path.write_text('travel = "vertical"')
        arguments = ["joints", path, "--mm-per-px", 1, "--settings", settings_path]
        benchmark_cli(f"joints, a PNG {len(strip):,} px long and {strip.shape[1]:,} px wide", arguments)


def benchmark_scaling(options):
    """Start-up is excluded. The image count gives two processes equal numbers of whole batches."""
    for job, batch_pair_count in (("pavement", 32), ("joints", 8)):
        count = WARM_UP_COUNT + 16 * scale_count(batch_pair_count, options, 1)
        if job == "joints":
            jpegs = list(map(encode_jpeg, generate_joint_scans()))
        else:
            jpegs = load_pavement_jpegs(options, MIXED_PROBABILITIES, count)
        directory = write_image_directory(jpegs, count)
        for executor in ("threads", "processes"):
            one_core, two_cores = (measure_run_times(job, directory, executor, cores) for cores in (1, 2))
            print_row(f"Scaling: {job}, {executor}, 1 core", one_core.total_s * count, count)
            remark = f"{one_core.total_s / two_cores.total_s / 2:.0%} of linear scaling"
            print_row(f"Scaling: {job}, {executor}, 2 cores", two_cores.total_s * count, count, remark=remark)
        serial_s = one_core.main_cpu_s + one_core.sequential_s
        max_rate = estimate_max_rate(one_core, PROJECTED_CORE_COUNT)
        remark = (
            f"serial fraction {serial_s / one_core.total_s:.1%}, of which {one_core.sequential_s * 1000:.2f} ms "
            f"overlaps no inference; {PROJECTED_CORE_COUNT} such cores reach at most {max_rate:,.0f} images a second, "
            f"or {max_rate * one_core.total_s / PROJECTED_CORE_COUNT:.0%} of linear scaling"
        )
        print_row(f"Scaling: {job}, the main process", serial_s * count, count, remark=remark)


def benchmark_grading(options):
    small_count, large_count, batch_size = (
        scale_count(160, options, 24),
        scale_count(1000, options),
        scale_count(16, options),
    )
    table, model = roadsight.simulate("grade", allocate_path(), count=small_count, seed=SEED), allocate_path()
    recipe = make_recipe("grade", {"epochs": 2, "least_samples": 0}, "the benchmark's recipe")
    time_s = measure_call_s(lambda: roadsight.train("grade", table, model, grades=list("ABCD"), recipe=recipe), 1)
    print_row(f"API: training a grader on {small_count} images for 2 epochs, with export", time_s)
    time_s = measure_call_s(peers.create_resnet50_training_step(batch_size), 2)
    print_row("Peer: a ResNet-50 training step", time_s, batch_size)
    torch_s, onnx_s = (measure_call_s(peer, scale_count(10, options)) for peer in peers.create_corabn_peers())
    peer_times_s = {"CorABN in PyTorch": torch_s, "CorABN on ONNX Runtime": onnx_s}
    jpegs = [encode_jpeg(read_image(path)) for path in (table.parent / "images").iterdir()]
    arguments = ["grade", write_image_directory(jpegs, large_count), "--model", model]
    benchmark_cli("grading", arguments, large_count, peer_times_s)
    benchmark_cli("grading", ["grade", table, "--model", model], small_count, peer_times_s)
    time_s = measure_call_s(lambda: roadsight.grade_defects(table, allocate_path(), model=model), 1)
    print_row("API: grading", time_s, small_count, peer_times_s)


def benchmark_network(options):
    bridge_count, finding_count = scale_count(600_000, options), scale_count(1_000_000, options)
    generator = np.random.default_rng(SEED)
    positions = generator.uniform((30, -120), (48, -75), (bridge_count, 2))
    inventory_path, findings_path = allocate_path().with_suffix(".csv"), allocate_path().with_suffix(".npy")
    rows, header = np.c_[np.arange(bridge_count), positions], "asset_id,latitude,longitude"
    np.savetxt(inventory_path, rows, ["%07d", "%.6f", "%.6f"], ",", header=header, comments="")
    offsets_deg = generator.normal(0, 5e-5, (finding_count, 2))
    np.save(findings_path, positions[generator.integers(bridge_count, size=finding_count)] + offsets_deg)
    usage = measure_python_process(Path(__file__).with_name("matching.py"), inventory_path, findings_path)
    name = f"API: reading {bridge_count:,} bridges and matching {finding_count:,} findings"
    print_row(name, usage.wall_s, peak_mb=usage.peak_mb)
    benchmark_cli("the demo", ["demo"])


def describe_processor():
    cpu_info_path = Path("/proc/cpuinfo")
    cpu_info = cpu_info_path.read_text() if cpu_info_path.exists() else ""
    model_names = re.findall(r"model name\s*: (.*)", cpu_info)[:1]
    instruction_sets = [name for name in INSTRUCTION_SETS if name in cpu_info.split()]
    return f"{count_usable_cores()} cores, {', '.join([*model_names, platform.machine(), *instruction_sets])}"


BENCHMARKS = {
    "pavement": benchmark_pavement,
    "joints": benchmark_joints,
    "scaling": benchmark_scaling,
    "grading": benchmark_grading,
    "network": benchmark_network,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--frames", type=Path, help="a directory of JPEG frames to use in place of simulated pavement")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the size of every workload")
    options = parser.parse_args()
    if unknown_names := set(options.names) - BENCHMARKS.keys():
        parser.error(f"unknown benchmarks: {', '.join(unknown_names)}")
    compileall.compile_dir(roadsight.__path__[0], quiet=1)  # pip does this, except for an editable install.
    print(f"{describe_processor()}; pavement frames: {options.frames or 'simulated, 512 px'}\n")
    print("| Benchmark | Items | ms an item | Peak MB | Ratios |\n|---|---|---|---|---|")
    for name in options.names or BENCHMARKS:
        BENCHMARKS[name](options)


if __name__ == "__main__":
    main()
