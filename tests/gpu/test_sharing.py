"""Behaviour that only the simulator can observe: which GPUs are used, what is copied, and full GPUs."""

import pynvml
import pytest
import simulated_cuda
import torch

import core
from core.config.resolution import resolve_settings
from core.execution.job import Job
from core.execution.placement import DevicePlacement
from core.features.cache import clear_cache
from core.training import devices, gpus
from core.training.loop import Trial
from core.training.resource_estimates import estimate_resources
from core.training.sampling import layerwise
from tests.support.runs import read_history, start_run, wait_until_ended

GRAPH = core.load("block-model", size=600)


@pytest.fixture(autouse=True)
def usage(monkeypatch):
    gpus.get_driver_cuda_version.cache_clear()
    clear_cache()
    monkeypatch.setattr(simulated_cuda, "usage", simulated_cuda.GpuUsage())
    return simulated_cuda.usage


@pytest.fixture
def always_prefer_gpu(monkeypatch):
    """Make `auto` select a GPU even for a small graph."""
    monkeypatch.setattr(devices, "MIN_GPU_STEP_SECONDS", 0)
    monkeypatch.setattr(devices, "MIN_GPU_TRIAL_SECONDS", 0)


def record_second_epoch(usage, **values):
    """Train two epochs, leaving only the second one's activity in `usage`."""
    epochs = Trial(GRAPH, resolve_settings(values | {"device": "cuda"}, GRAPH.summary), seed=0).train_epochs()
    next(epochs)
    usage.__init__()
    next(epochs)


@pytest.mark.parametrize("model", ["mlp", "gcn", "sage", "gat", "appnp", "grand", "directed", "label-propagation"])
def test_an_epoch_fetches_only_its_scores(model, usage):
    record_second_epoch(usage, model=model)
    assert len(usage.fetched) == 1 and usage.fetched[0] < 50 and not usage.sent
    assert bool(usage.operations["csr_product"]) == (model != "mlp")
    assert not any("embedding_bag" in name for name in usage.operations)


def test_sparse_mini_batches_stay_on_the_device(usage):
    record_second_epoch(usage, model="mlp", input="identity", batch_size=90)
    assert usage.fetched[:-1] == [1] * 4 and not usage.sent


def test_a_sampled_run_puts_only_a_batch_on_the_device(usage, monkeypatch):
    monkeypatch.setattr(layerwise, "CHUNK_SIZE", 2**16)
    data, values = core.load("block-model", size=10_000), {"model": "sage", "split": "2/2/96", "epochs": 1}
    core.train(data, device="cuda", batch_size=32, **values)
    assert 0 < usage.largest <= 2**16
    core.train(data, device="cuda", **values)
    assert usage.largest == 32 * len(data)


def test_a_graph_too_large_for_the_gpu_is_sampled(monkeypatch):
    monkeypatch.setenv("SIMULATED_FREE", str(int(gpus.CUDA_CONTEXT_BYTES + 1.5e7)))
    result = core.train("block-model", size=30_000, model="gcn", split="1/1/98", epochs=1, device="cuda")
    assert result.settings.batch_size and "and the GPU has" in result.notes[0]


@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_a_full_gpu_is_never_used(device, usage, monkeypatch, always_prefer_gpu):
    monkeypatch.setenv("SIMULATED_FULL", "0")
    result = core.train(GRAPH, model="gcn", epochs=2, seeds=6, device=device)
    assert [seed.status for seed in result.per_seed] == ["finished"] * 6
    assert usage.touched == {1}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_trial_that_runs_out_of_memory_goes_to_another_gpu(workers, monkeypatch):
    monkeypatch.setenv("SIMULATED_TAKEN", "0")
    result = core.train(GRAPH, model="gcn", epochs=2, seeds=2, device="cuda", workers=workers, record=True)
    assert [read_history(result.run_directory, seed).start_event["device"] for seed in range(2)] == ["cuda:1"] * 2
    assert result.status == "finished"


def test_with_no_gpu_left_auto_takes_the_cpu_and_cuda_gives_advice(monkeypatch, always_prefer_gpu):
    monkeypatch.setenv("SIMULATED_TAKEN", "0 1")
    assert core.train(GRAPH, model="gcn", epochs=2).status == "finished"
    with pytest.raises(core.RunError, match=r"Out of memory on cuda:1\. Try .*--device cpu"):
        core.train(GRAPH, model="gcn", epochs=2, device="cuda")


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."),
        torch.AcceleratorError("CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("CUDA error: CUSPARSE_STATUS_ALLOC_FAILED when calling `cusparseCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
    ],
)
def test_every_out_of_memory_error_gets_a_remedy(error):
    device = torch.device("cuda:1")
    with pytest.raises(core.RunError, match="Out of memory on cuda:1"), devices.use_compute_context(device, 1, 0, 0):
        raise error
    assert (
        devices.to_out_of_memory_error(RuntimeError("CUDA error: an illegal memory access was encountered"), device)
        is None
    )


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("SIMULATED_DRIVER", "12040", "built for CUDA 13.0, and the driver runs only up to 12.4. Update it"),
        ("SIMULATED_FULL", "0 1", "the most that is free is 0.0 GB"),
    ],
)
def test_auto_reports_why_it_skips_a_gpu(name, value, message, usage, monkeypatch, always_prefer_gpu):
    monkeypatch.setenv(name, value)
    result = core.train(GRAPH, model="gcn", epochs=2, record=True)
    assert message in result.notes[-1] and message in result.run_directory.build_report()["notes"][-1]
    assert not usage.touched


def test_a_gpu_that_cannot_be_used_is_refused_with_the_cause(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_100", "sm_120"])
    with pytest.raises(core.InputError, match="no code for a GPU so old"):
        core.train(GRAPH, device="cuda")


def test_a_gpu_that_nvml_cannot_query_is_used_last(monkeypatch):
    def get_memory_info(index, original=pynvml.nvmlDeviceGetMemoryInfo):
        if index == 0:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return original(index)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", get_memory_info)
    monkeypatch.setenv("SIMULATED_FREE", str(2**32))
    assert [gpu.device for gpu in gpus.list_gpus()] == ["cuda:1", "cuda:0"]
    monkeypatch.setenv("SIMULATED_FULL", "1")
    assert Trial(GRAPH, resolve_settings({"device": "cuda"}, GRAPH.summary), seed=0).device.index == 0


def test_a_gpu_that_cuda_cannot_open_hides_no_other(monkeypatch):
    def get_properties(index, original=torch.cuda.get_device_properties):
        assert index == 1, "Invalid device id"
        return original(index)

    monkeypatch.setattr(torch.cuda, "get_device_properties", get_properties)
    assert [gpu.device for gpu in gpus.list_gpus()] == ["cuda:1"]


def test_small_trials_fill_the_cores_while_large_ones_take_the_gpus(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    data = core.load("block-model", size=8000)
    small, large = (resolve_settings({"model": "gcn", "hidden": hidden}, data.summary) for hidden in ([16], [256, 256]))
    jobs = [
        Job(settings, seed, key, estimate=estimate_resources(data, settings))
        for key, settings in enumerate([large, small])
        for seed in range(5)
    ]
    assert DevicePlacement(jobs, None).assign_concurrent_jobs(jobs) == ["cuda:0", "cuda:1", "cpu", "cpu", "cpu"]


def test_a_worker_takes_a_gpu_for_a_small_run_only_if_asked(forked_workers):
    run = start_run("karate", model="gcn", epochs=2)
    assert "quicker on the CPU" in wait_until_ended(run).notes[0]
    run = start_run("karate", model="gcn", epochs=2, device="cuda:1")
    assert wait_until_ended(run).status == "finished" and read_history(run).start_event["device"] == "cuda:1"
