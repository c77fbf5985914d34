"""GPUs, torchrun, macOS and Windows, through stand-ins for what those machines answer."""

import mimetypes
import os
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
import torch
from colour_images import contents, run_command
from huggingface_hub.errors import GatedRepoError
from threadpoolctl import threadpool_info
from toy_training import blobs, fit

import labelsift
from labelsift import LabelsiftError
from labelsift.data import reading, wording
from labelsift.engine import distributed, loop, threads
from labelsift.models import hub
from labelsift.models.hardware import choose_device, memory_format
from labelsift.review.app import create_app


@pytest.fixture
def gpu(monkeypatch):
    def install(capability):
        answers = {"is_available": True, "device_count": 2, "get_device_capability": capability}
        for name, answer in (
            answers | {"get_arch_list": ["sm_75", "sm_90", "compute_120"]}
        ).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    return install


def test_a_card_is_chosen_only_if_this_build_has_code_for_it(gpu):
    for capability in (7, 5), (9, 0), (13, 0):
        gpu(capability)
        assert choose_device().type == "cuda"
    gpu((6, 1))
    with pytest.warns(match="not built for this GPU"):
        assert choose_device().type == "cpu"
    with pytest.raises(LabelsiftError, match="not built for this GPU"):
        choose_device("cuda")


def test_under_torchrun_each_rank_has_its_own_gpu_and_a_backend_that_exists(gpu, monkeypatch):
    gpu((9, 0))
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert choose_device("cuda").index == 1
    with pytest.raises(LabelsiftError, match="every process on one GPU"):
        choose_device("cuda:0")
    monkeypatch.setattr(distributed.dist, "is_nccl_available", lambda: False)
    assert distributed._backend(torch.device("cuda")) == "gloo"
    with pytest.raises(LabelsiftError, match="MPS"):
        distributed._backend(torch.device("mps"))
    assert memory_format(torch.device("mps")) == torch.contiguous_format


@pytest.mark.parametrize(
    ("processes", "asked", "together", "alone"),
    [(4, "1", 2, 5), (16, "1", 1, 1), (4, "3", None, None), (1, "1", None, None)],
)
def test_the_processes_of_torchrun_share_the_cores(processes, asked, together, alone, monkeypatch):
    def threads_in_use():
        blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
        return blas | {torch.get_num_threads()}

    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    monkeypatch.setattr(threads.joblib, "cpu_count", lambda **_: 8)
    before = threads_in_use()
    with distributed.process_group(torch.device("cpu")):
        assert distributed.on_first(threads_in_use) == ({alone} if alone else before)
        assert threads_in_use() == ({together} if together else before)
    assert threads_in_use() == before


@pytest.mark.slow
def test_another_rank_prints_its_own_error_in_any_encoding(tmp_path):
    environment = os.environ | {"RANK": "1", "PYTHONIOENCODING": "cp1252"}
    assert "holds no run" in run_command("review", tmp_path / "猫", env=environment).stderr


def test_running_out_of_memory_is_not_blamed_on_the_checkpoint(
    shared_colours, tmp_path, monkeypatch
):
    def stop(*_):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 5.56 GB)")

    options = {"backbone": "pixels", "method": "cross-entropy", "epochs": 1}
    for place, name in ((loop.Learner, "zero_grad"), (loop.Learner, "load_state_dict")):
        monkeypatch.setattr(place, name, stop)
        with pytest.raises(LabelsiftError, match=r"out of memory.*batch_size.*--overwrite"):
            labelsift.fit(shared_colours, tmp_path / "run", **options)


def test_a_run_that_began_in_float32_resumes_in_float16(tmp_path, monkeypatch):
    data, scaler = blobs(), torch.amp.GradScaler
    first = fit(data.x, data.labels, tmp_path / "state", method="cross-entropy", epochs=1)
    monkeypatch.setattr(torch.amp, "GradScaler", lambda device, enabled: scaler(device))
    again = fit(data.x, data.labels, tmp_path / "state", method="cross-entropy", epochs=1)
    assert again[1].history == first[1].history


def test_scripts_are_served_as_such_whatever_the_registry_says(run, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: ("text/plain", None))
    with create_app(run.path, None).test_client().get("/static/main.js") as response:
        assert response.mimetype == "text/javascript"


def test_a_table_that_is_open_in_excel_stops_a_refit_before_it_begins(run, colours, monkeypatch):
    before, replace = contents(run.path), Path.replace

    def refuse(file, target):
        if target.name == "samples.csv":
            raise PermissionError
        return replace(file, target)

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(LabelsiftError, match="open in another program"):
        labelsift.fit(colours, run.path, backbone="pixels", overwrite=True)
    assert contents(run.path) == before


def test_commands_and_folders_on_windows(monkeypatch):
    import ntpath

    windows = SimpleNamespace(name="nt", path=ntpath)
    for module in wording, reading:
        monkeypatch.setattr(module, "os", windows)
    assert wording.command("review", r"C:\my runs\a") == r'labelsift review "C:\my runs\a"'
    assert wording.command("review", r"C:\a") == r"labelsift review C:\a"
    folders = [PureWindowsPath(path) for path in (r"C:\a\b", r"D:\x", r"C:\a\c")]
    assert str(reading.common_folder(folders)) == r"C:\a"


def test_a_gated_model_says_to_request_access():
    with pytest.raises(LabelsiftError, match="Request access"), hub.explaining_load_errors("a/b"):
        raise GatedRepoError.__new__(GatedRepoError)
