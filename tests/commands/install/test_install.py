"""`install`, from an index on loopback.

The GPU is a stand-in for torch's own answers, so those tests cover only our side of it.
"""

import json
import os
import shutil
import sysconfig
from pathlib import Path

import pytest

from helpers import write_files
from helpers.installers import Environment, serving
from helpers.workspace import run_cli

TORCH = """
from types import SimpleNamespace as _Values
__version__, version = {version!r}, _Values(cuda={cuda!r}, hip=None)
_gpus = [_Values(name=name, major=number // 10, minor=number % 10) for name, number in {gpus!r}]
cuda = _Values(is_available=lambda: bool(_gpus), device_count=_gpus.__len__)
cuda.get_device_properties = _gpus.__getitem__
"""
H100, B200, T4 = ("NVIDIA H100", 90), ("NVIDIA B200", 100), ("Tesla T4", 75)


@pytest.fixture(scope="module")
def site(wheel_of, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    for wheel in (
        wheel_of("example", "demo_kernels"),
        wheel_of("linked", "linked"),
    ):
        shutil.copy(wheel.path, folder)
    assert run_cli("index", folder).code == 0
    return folder / "index"


@pytest.fixture
def environment(tmp_path):
    environment = Environment(tmp_path / "environment")
    (environment.site / "torch.pth").write_text(sysconfig.get_path("purelib"))
    return environment


def install(environment, package, url, *options):
    return run_cli("install", package, "--index-url", url, "--python", environment.python, *options)


@pytest.mark.parametrize("installer", ["pip", pytest.param("uv", marks=pytest.mark.full)])
def test_the_wheel_that_fits_is_installed(site, environment, installer):
    with serving(site) as (address, _):
        run = install(
            environment, "Demo_Kernels", f"{address}/cpu/", f"--installer={installer}", "--no-deps"
        )
    assert "Installed demo_kernels-1.0.0-" in run.out, run.err
    assert [path.name for path in environment.site.glob("*.dist-info")] == [
        "demo_kernels-1.0.0.dist-info"
    ]


def test_nothing_is_installed_if_no_wheel_fits(site, environment):
    with serving(site) as (address, requests):
        run = install(environment, "linked", address)
    assert (run.code, requests) == (3, ["/catalog.json"])
    assert "needs a CUDA build of torch" in run.out
    assert [path.name for path in environment.site.iterdir()] == ["torch.pth"]


@pytest.fixture
def choose(site, tmp_path):
    """Each variant is a real CUDA wheel's entry of the catalog, with other needs."""
    catalog = json.loads((site / "catalog.json").read_text())
    [example] = (wheel for wheel in catalog["wheels"] if wheel["archs"])

    def variant(version, archs, **needs):
        runs_on = {"sm_90a": [90, 90], "sm_100a": [100, 100], "compute_80": [80, 9999]}
        needs |= {"version": version, "archs": archs, "runs_on": {a: runs_on[a] for a in archs}}
        name = example["filename"].replace("-1.0-", f"-{version}-")
        return example | {
            "filename": name,
            "version": version,
            "sha256": version,
            "needs": example["needs"] | needs,
        }

    def run(*gpus, cuda="13.0", torch="2.11.0", wanted="linked", smoked=()):
        wheels = [
            variant("1.0+hopper", ["sm_90a"]),
            variant("1.0+cu12", ["sm_90a"], cuda="12.9", needed_libraries=["libcublas.so.12"]),
            variant("1.0+ptx", ["compute_80"]),
            variant("2.0+blackwell", ["sm_100a"], torch="2.12"),
            variant("3.0rc1", ["sm_90a", "sm_100a"]),
        ]
        write_files(
            tmp_path,
            {"catalog.json": json.dumps(catalog | {"wheels": wheels, "smoked": dict(smoked)})},
        )
        environment = Environment(tmp_path / "environment")
        write_files(
            environment.site, {"torch.py": TORCH.format(version=torch, cuda=cuda, gpus=gpus)}
        )
        result = install(environment, wanted, tmp_path, "--dry-run", "--json").json
        reasons = {c["filename"].split("-")[1]: c["reason"] for c in result["candidates"]}
        return result["wheel"] and result["wheel"].split("-")[1], reasons

    return run


def test_machine_code_comes_before_ptx_and_a_release_before_a_candidate(choose):
    chosen, reasons = choose(H100)
    assert (chosen, reasons[chosen]) == (
        "1.0+hopper",
        "it runs on torch 2.11.0, and has sm_90a for NVIDIA H100",
    )
    assert "uses libcublas.so.12 from CUDA 12.9" in reasons["1.0+cu12"]
    assert "needs torch 2.12 or newer" in reasons["2.0+blackwell"]


@pytest.mark.parametrize(
    ("gpus", "machine", "expected"),
    [
        ([H100], {"cuda": "12.8"}, "1.0+cu12"),
        ([B200], {"torch": "2.13.0"}, "2.0+blackwell"),
        ([B200], {}, "1.0+ptx"),
        ([H100, B200], {"torch": "2.13.0"}, "1.0+ptx"),
        ([H100], {"wanted": "linked==3.0rc1"}, "3.0rc1"),
        ([T4], {}, None),
        ([], {}, None),
    ],
)
def test_the_choice_follows_torch_and_every_gpu(choose, gpus, machine, expected):
    assert choose(*gpus, **machine)[0] == expected


def test_a_wheel_that_failed_its_smoke_test_on_this_gpu_does_not_fit(choose):
    result = {"arch": "sm_90a", "status": "failed", "device": H100[0], "torch": "2.11", "cases": 1}
    chosen, reasons = choose(H100, smoked={"1.0+hopper": [result]})
    assert (chosen, "failed its smoke test" in reasons["1.0+hopper"]) == ("1.0+ptx", True)


def test_a_catalog_of_an_earlier_release_works_and_gains_the_needs(site, environment, tmp_path):
    old = shutil.copytree(site, tmp_path / "wheels/index")
    catalog = json.loads((old / "catalog.json").read_text())
    for wheel in catalog["wheels"]:
        del wheel["needs"]
    (old / "catalog.json").write_text(json.dumps(catalog))
    assert (
        "Would install demo_kernels-1.0.0"
        in install(environment, "demo-kernels", old, "--dry-run").out
    )
    assert run_cli("index", old.parent).code == 0
    assert (old / "catalog.json").read_bytes() == (site / "catalog.json").read_bytes()


def test_a_file_that_differs_from_the_catalog_is_not_installed(site, environment, tmp_path):
    changed = shutil.copytree(site, tmp_path / "changed")
    next(changed.glob("files/demo_kernels-*.whl")).write_bytes(b"other")
    assert install(environment, "demo-kernels", changed).refused(1, "does not have the hash")


def test_bad_input_is_named(site, environment, tmp_path):
    assert install(environment, "demo-kernel", site).refused(
        2, "has no demo-kernel", "demo-kernels"
    )
    assert install(environment, "demo-kernels>1", site).refused(2, "It has 1.0.0")
    assert install(environment, "demo-kernels", tmp_path).refused(1, "is not an index")
    (environment.site / "torch.pth").unlink()
    assert install(environment, "demo-kernels", site).refused(3, "cannot import torch")


@pytest.mark.gpu
def test_a_real_gpu_gets_the_variant_for_it(tmp_path):
    """KERNEL_WHEELS_TEST_INDEX has `example_cuda` for sm_80, for sm_90a and for sm_100a."""
    import torch

    environment = Environment(tmp_path / "environment")
    (environment.site / "torch.pth").write_text(str(Path(torch.__file__).parents[1]))
    with serving(os.environ["KERNEL_WHEELS_TEST_INDEX"]) as (address, _):
        result = install(environment, "demo-kernels-cuda", address, "--json").json
    assert "sm{}{}".format(*torch.cuda.get_device_capability()) in result["wheel"]
    assert (
        sum(candidate["fits"] for candidate in result["candidates"])
        == 1
        < len(result["candidates"])
    )
    code = "import torch, demo_kernels as d; print(d.rms_norm(torch.ones(1).cuda()).round().item())"
    assert environment.run("-c", code) == "1.0\n"
