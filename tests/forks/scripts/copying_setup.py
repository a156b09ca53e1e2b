"""Copies and writes files for its wheel, in each way that real forks do. It needs no torch."""

import shutil
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

VERSION = Path("VERSION").read_text().strip()
shutil.copytree("vendor/tiles", "demo/tiles", dirs_exist_ok=True)
if not Path("demo/linked").exists():
    Path("demo/linked").symlink_to("../vendor/tables")


class Python(build_py):
    def run(self):
        super().run()
        package = Path(self.build_lib, "demo")
        shutil.copytree("vendor/cute", package / "include/cute", dirs_exist_ok=True)
        for header in Path("csrc").glob("*.h"):
            shutil.copy(header, package / "include")
        shutil.copy("vendor/README", package / "ABOUT")
        with (package / "__init__.py").open("a") as file:
            file.write("BUILT = True\n")


class Native(build_ext):
    def build_extensions(self):
        self.extensions[0].define_macros.append(("LATE", "1"))
        super().build_extensions()
        Path(self.build_lib, "demo/version.py").write_text(f"__version__ = {VERSION!r}\n")
        Path(self.build_lib, "demo/blob.bin").write_bytes(bytes(range(256)))
        Path(self.build_lib, "demo_paths.pth").write_text("demo\n")


setup(
    name="demo",
    version=VERSION,
    packages=["demo", "demo.extras"],
    package_dir={"demo.extras": "extras"},
    package_data={"demo": ["tiles/*", "linked/*"]},
    ext_modules=[Extension("demo._C", ["csrc/api.cpp"])],
    cmdclass={"build_py": Python, "build_ext": Native},
)
