"""What `add` reads from a setup.py, and what it does when the script fails."""

import pytest

import build_tools
from build_tools._commands.add import scratch

from helpers import snapshot
from helpers.adding import SIMPLE, setup_py
from helpers.wheels import PROBES
from helpers.workspace import FORK

UNITS = ("csrc/sm90/a.cu", "csrc/sm100/a.cu", "csrc/extra.cu", "bench/main.cpp")
AWKWARD = FORK | dict.fromkeys(UNITS, "")
AWKWARD["setup.py"] = (PROBES / "scripts/awkward_setup.py").read_text()


def test_awkward_script(adding, server, monkeypatch):
    server.pages["/demo.whl"] = b"a wheel"
    monkeypatch.setenv("WITH_EXTRA", "1")
    url = f"http://{server.address}/demo.whl"
    report = adding.add(AWKWARD, "--env", f"WHEEL_URL={url}")
    assert server.requests == []
    assert snapshot(adding.fork) == {name: text.encode() for name, text in AWKWARD.items()}
    assert {unit["source"]: (unit["module"], unit["archs"]) for unit in report["units"]} == {
        "csrc/api.cpp": ("demo._C", []),
        "csrc/sm90/a.cu": ("demo._C", ["sm_90a"]),
        "csrc/sm100/a.cu": ("demo._C", ["sm_100f"]),
        "csrc/instances/h64.cu": ("demo._C", ["sm_90a", "sm_100f"]),
        "csrc/instances/h128.cu": ("demo._C", ["sm_90a", "sm_100f"]),
        "csrc/answer.cpp": ("demo._host", []),
    }
    assert report["unused"] == ["bench/main.cpp", "csrc/extra.cu"]
    assert report["switches"] == {"WHEEL_URL": url, "WITH_EXTRA": None}
    for phrase in (
        "your WITH_EXTRA",
        "sm_70",
        "-march=native",
        "cannot be a URL",
        "a_build_helper",
    ):
        assert phrase in "\n".join(report["notes"])
    assert url not in report["recipe"]

    wheel, library = adding.recipe.wheel, adding.recipe.library
    assert (wheel.version, wheel.torch, wheel.license) == ("1.2", "2.12", "MIT")
    assert (wheel.packages, wheel.dependencies) == (("demo",), ("einops>=0.7",))
    assert (library.std, library.cxx_flags) == ("c++20", ())
    assert library.cuda_flags == ("-Xptxas=-O2", "-U__CUDA_NO_HALF_OPERATORS__")
    assert '"csrc/instances/*.cu"' in report["recipe"]
    plan = build_tools.plan(adding.recipe)
    assert (plan.units[0].include, plan.units[0].header_defines) == (("csrc",), ('TEXT="a; $(b)"',))
    assert plan.sources.read("csrc/instances/h64.cu") == b"// 64 heads\n"
    assert build_tools.load_lock(adding.recipe).patches.keys() == {plan.patches[0].name}


def test_env_and_cuda_options_reach_the_script(adding):
    switches = ("--env", "WHEEL_URL=http://127.0.0.1:9/", "--env", "WITH_EXTRA=1")
    report = adding.add(AWKWARD, *switches, "--cuda", "12.8", "--module", "demo._C")
    assert (report["archs"], report["modules"]) == (["sm_70", "sm_90a"], ["demo._C"])
    assert "csrc/extra.cu" in [unit["source"] for unit in report["units"]]
    assert adding.recipe.toolchain.cuda == "12.8"


def test_add_warns_before_it_runs_setup_py(adding, tmp_path):
    mark = tmp_path / "ran"
    adding.write(SIMPLE | {"setup.py": f"open({str(mark)!r}, 'w')\n" + setup_py()})

    class Listener(build_tools.Reporter):
        def warn(self, message):
            warnings.append((message, mark.exists()))

    warnings = []
    choices = build_tools.AddOptions(path=adding.fork, dry_run=True, no_check=True)
    report = build_tools.add("demo", choices, workspace=adding.root, reporter=Listener())
    [(message, had_run)] = warnings
    assert ("runs the fork's setup.py" in message, had_run, mark.exists()) == (True, False, True)
    assert (report.written, list(adding.root.iterdir())) == ((), [])


def test_a_script_that_asks_for_the_gpu_gets_the_first_arch(adding):
    asks = "import torch\narch = '%d%d' % torch.cuda.get_device_capability()\n"
    extension = (
        'CUDAExtension("demo._C", ["k.cu"], extra_compile_args={"nvcc": ["-arch=sm_" + arch]})'
    )
    files = FORK | {"k.cu": "", "setup.py": asks + setup_py(extension)}
    report = adding.add(files, "--dry-run")
    assert report["archs"] == ["sm_90", "compute_90"]
    assert "for the local GPU" in report["recipe"]
    assert adding.add(files, "--arch", "8.6;12.0a")["archs"] == ["sm_86", "sm_120a"]


@pytest.mark.parametrize("question", ["has_cuda", "_C._has_cuda", "backends.cuda.is_built()"])
def test_each_way_to_ask_torch_for_cuda_gets_the_kernels(adding, question):
    extension = f'CUDAExtension("demo._C", ["csrc/api.cpp", "k.cu"][: 1 + bool(torch.{question})])'
    files = FORK | {"k.cu": "", "setup.py": "import torch\n" + setup_py(extension)}
    assert "k.cu" in [unit["source"] for unit in adding.add(files)["units"]]


def test_a_fork_that_leaves_out_all_its_kernels_gets_a_note(adding):
    report = adding.add(FORK | {"k.cu": "", "setup.py": setup_py()})
    assert "for CPUs only: the fork's build left out k.cu" in " ".join(report["notes"])


def test_other_backends(adding):
    script = "import torch\nhas = torch.cuda.is_available()\nhip = torch.version.hip\n" + setup_py(
        'CUDAExtension("demo._C", ["csrc/api.cpp"] + has * ["k.hip" if hip else "k.cu"], '
        'extra_compile_args={"nvcc": ["--offload-arch=gfx942", "-ffast-math"]})'
    )
    files = FORK | {"k.cu": "", "k.hip": "", "setup.py": script}
    assert adding.add(files, "--backend", "cpu", "--dry-run")["backend"] == "cpu"
    assert adding.add(files, "--backend", "rocm")["archs"] == ["gfx942"]
    assert adding.recipe.library.hip_flags == ("-ffast-math",)


def test_layouts_and_declarative_metadata(adding):
    script = setup_py(more='package_dir={"demo": "python", "": "src"}, py_modules=["tool"]')
    files = {
        "setup.py": "\ufeff"
        + script.replace('name="demo", version="1.0", ', "").replace("\n", "\r\n"),
        "setup.cfg": '[metadata]\nname = from-cfg\nversion = 3.1\ndescription = Say "hi" # now\n',
        "python/__init__.py": "",
        "src/tool.py": "",
    }
    adding.add(FORK | files)
    wheel = adding.recipe.wheel
    assert (wheel.name, wheel.version, wheel.description) == ("from-cfg", "3.1", 'Say "hi" # now')
    assert dict(build_tools.plan(adding.recipe).python_files) == {
        "demo/__init__.py": "python/__init__.py",
        "tool.py": "src/tool.py",
    }


@pytest.mark.parametrize(
    ("script", "code", "phrases"),
    [
        ("import os\nos.environ['NEEDED']", 1, ["line 2", "KeyError", "It read NEEDED; --env"]),
        ("raise SystemExit('no GPU')", 1, ["no GPU"]),
        ("import os\nos._exit(3)", 1, ["setup.py failed"]),
        ("pass", 1, ["without calling setup()"]),
        ("def (", 1, ["SyntaxError"]),
        (setup_py(""), 2, ["defines no compiled extension"]),
        (setup_py('CppExtension("demo._C", ["gone.cpp"])'), 2, ["gone.cpp", "no such file"]),
        (setup_py('CppExtension("demo._C", ["LICENSE"])'), 2, ["not C, C++ or CUDA"]),
        (setup_py('CppExtension("de-mo", ["csrc/api.cpp"])'), 2, ["not a module name"]),
        (None, 2, ["no setup.py and no CMakeLists.txt"]),
    ],
)
def test_nothing_is_written_if_setup_py_fails(adding, script, code, phrases):
    adding.write(FORK | ({} if script is None else {"setup.py": script}))
    assert adding.run().refused(code, *phrases)
    assert list(adding.root.iterdir()) == []


def test_a_script_that_hangs_is_stopped(adding, monkeypatch):
    monkeypatch.setattr(scratch, "TIME_LIMIT_S", 1)
    adding.write(FORK | {"setup.py": "import time\ntime.sleep(600)"})
    assert adding.run().refused(1, "past the limit of 1 s")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--env", "BARE"], "NAME=VALUE"),
        (["--pin", "main"], "--pin needs --git"),
        (["--arch", "9.0.a"], "--arch"),
        (["--torch", "2.4"], "older than"),
        (["--module", "demo._c"], "Did you mean 'demo._C'"),
    ],
)
def test_bad_options(adding, options, phrase):
    adding.write(SIMPLE)
    assert adding.run(*options).refused(2, phrase)


def test_a_recipe_is_never_replaced(adding):
    adding.add(SIMPLE)
    before = snapshot(adding.root)
    assert adding.run().refused(2, "kernel.toml exists")
    assert snapshot(adding.root) == before
    with pytest.raises(build_tools.InputError, match="NAME"):
        build_tools.add("../x", build_tools.AddOptions(path=adding.fork), workspace=adding.root)


def test_a_script_that_sets_the_arch_list_and_asks_torch_in_a_child(adding):
    script = """import os, subprocess
ask = "import torch; print(torch.version.cuda, torch.__version__)"
cuda, torch = subprocess.check_output(["python3", "-c", ask], text=True).split()
os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "8.6 9.0a+PTX" if cuda == "12.8" else "7.5")
"""
    extension = 'CUDAExtension("demo._C", ["k.cu"], define_macros=[("TORCH", torch)])'
    files = FORK | {"k.cu": "", "setup.py": script + setup_py(extension)}
    report = adding.add(files, "--cuda", "12.8", "--torch", "2.12")
    assert report["archs"] == ["sm_86", "sm_90a", "compute_90a"]
    assert adding.recipe.library.defines == ("TORCH=2.12.0",)
