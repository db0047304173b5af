"""The extension as a build, a zip and a wheel."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.checks import CHECKOUT

pytestmark = pytest.mark.tools

# Slicer's own macros need a built Slicer. These copy files as they do, and fail as they do on one that is missing.
FAKE_SLICER = """
set(Slicer_USE_FILE "${CMAKE_CURRENT_LIST_DIR}/empty.cmake")
set(Slicer_EXTENSION_GENERATE_CONFIG "${Slicer_USE_FILE}")
set(Slicer_EXTENSION_CPACK "${Slicer_USE_FILE}")
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MY "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(name IN LISTS MY_SCRIPTS MY_RESOURCES)
    configure_file("${name}" "${CMAKE_BINARY_DIR}/qt-scripted-modules/${name}" COPYONLY)
  endforeach()
endfunction()
"""
CLICK_THROUGH = """
import sys, spinalseg
assert spinalseg.__file__.startswith(sys.argv[1]), spinalseg.__file__
assert "scipy" not in sys.modules, "start-up should not pay for scipy"
for name in ("SpinalCanalSeg", "SpinalCordPath"):
    ui = host.open(name).panel.ui
    host.click(ui.exampleButton)
    host.click(ui.applyButton)
    assert "No doubts" in ui.statusLabel.text
sys.exit(0)
"""


def tracked(*folders):
    names = subprocess.check_output(
        ["git", "ls-files", "--cached", "--others", "--exclude-standard", *folders], cwd=CHECKOUT, text=True
    )
    return names.splitlines()


def click_through(root, *module_paths):
    """Without site's .pth files, so that an editable install of the checkout cannot stand in."""
    script, libraries = root.parent / "click.py", [path for path in sys.path if path.endswith("site-packages")]
    script.write_text(CLICK_THROUGH)
    libraries.append(str(CHECKOUT / "Testing"))
    start = f"import sys; sys.path += {libraries!r}; from host.application import main; main()"
    command = [
        sys.executable,
        "-S",
        "-E",
        "-c",
        start,
        "--additional-module-paths",
        *module_paths,
        "--python-script",
        script,
        "--",
        root,
    ]
    done = subprocess.run(command, cwd=root.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def unzipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "SpinalSeg.zip", "w") as archive:
        for name in tracked():
            archive.write(CHECKOUT / name, name)
    shutil.unpack_archive(tmp_path / "SpinalSeg.zip", tmp_path / "my extension é")
    return tmp_path / "my extension é"


def test_a_build_ships_every_file_and_loads(tmp_path):
    (tmp_path / "SlicerConfig.cmake").write_text(FAKE_SLICER)
    (tmp_path / "empty.cmake").touch()
    subprocess.run(
        ["cmake", "-S", CHECKOUT, "-B", tmp_path / "build", f"-DSlicer_DIR={tmp_path}"], check=True, capture_output=True
    )
    built = tmp_path / "build/qt-scripted-modules"
    in_modules = [
        name.partition("/")[2] for name in tracked("SpinalCanalSeg", "SpinalCordPath") if "CMakeLists" not in name
    ]
    assert {path.relative_to(built).as_posix() for path in built.rglob("*") if path.is_file()} == {
        *tracked("spinalseg", "Resources/Scripts"),
        *in_modules,
    }
    click_through(built, built)


def test_an_unzipped_folder_loads(unzipped):
    click_through(unzipped, unzipped / "SpinalCanalSeg", unzipped / "SpinalCordPath")


def test_the_wheel_holds_the_whole_package(unzipped):
    subprocess.run([sys.executable, "-m", "build", "--wheel", unzipped], check=True, capture_output=True)
    assert set(tracked("spinalseg")) <= set(zipfile.ZipFile(next(unzipped.glob("dist/*.whl"))).namelist())


def test_files_that_slicer_reads_in_the_locales_encoding_are_ascii():
    names = [name for name in tracked("SpinalCanalSeg", "SpinalCordPath", "Resources/Scripts") if name.endswith(".py")]
    assert [(CHECKOUT / name).read_bytes().isascii() for name in names] == [True] * 3


def test_the_catalogue_entry_and_the_models_size():
    assert {"$schema", "category", "scm_url"} <= json.loads((CHECKOUT / "SpinalSeg.json").read_text()).keys()
    assert sum(path.stat().st_size for path in Path(CHECKOUT, "spinalseg/models").glob("*.npz")) < 8e6
