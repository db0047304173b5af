"""Lets ITK open any file: under a name that it can take, and with its errors turned into their true causes."""

import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import SimpleITK as sitk

from spinalseg.errors import Refusal
from spinalseg.io.files import data_files, split_name, temporary_folder

GZIP = b"\x1f\x8b"
SELF_CONTAINED = (".nii", ".nii.gz", ".nrrd", ".seg.nrrd", ".mha")
NAME_ENCODING = "ascii" if sys.platform == "win32" else "utf-8"  # What SimpleITK can pass on to the system.
_NIFTI2_SIZES = ((540).to_bytes(4, "little"), (540).to_bytes(4, "big"))


@contextmanager
def opened(path: Path) -> Iterator[sitk.ImageFileReader]:
    """A reader that has read the header. ITK's errors inside the block become refusals."""
    try:
        path.open("rb").close()
    except FileNotFoundError as error:
        raise Refusal(f"{path} does not exist. Check the path.") from error
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from error
    try:
        with _named_for_itk(path) as name, quiet_itk(), ExitStack() as stack:
            reader = sitk.ImageFileReader()
            reader.SetFileName(str(name))
            try:
                reader.ReadImageInformation()
            except RuntimeError:
                stack.enter_context(_accepting_skewed_axes())
                reader.ReadImageInformation()
            yield reader
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        if any(words in str(error) for words in ("Failed to allocate", "bad_alloc", "bad allocation")):
            raise MemoryError from error
        if _is_nifti2(path):
            raise Refusal(f"{path} is NIfTI-2, which SpinalSeg cannot read. Save it as NIfTI-1 or NRRD.") from error
        raise damaged(path) from error


def damaged(path: Path) -> Refusal:
    """The refusal for an image file that cannot be read."""
    return Refusal(f"{path} cannot be read: it is empty, truncated, damaged or not an image. Copy or export it again.")


@contextmanager
def quiet_itk() -> Iterator[None]:
    """Keeps ITK's warnings off the console inside the block."""
    warned = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(warned)


def itk_can_name(path: Path | str) -> bool:
    """Whether SimpleITK can pass this path on to the system."""
    try:
        str(path).encode(NAME_ENCODING)
    except UnicodeEncodeError:
        return False
    return True


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder whose path ITK can take. On Windows the usual one lies under the user's name."""
    if itk_can_name(tempfile.gettempdir()):
        with tempfile.TemporaryDirectory() as private:
            yield Path(private)
    elif (public := os.environ.get("PUBLIC")) and itk_can_name(public):
        with temporary_folder(Path(public), mode=0o700) as folder:
            yield folder
    else:
        raise Refusal("ITK cannot open paths with letters outside ASCII here. Set TMP to a folder without them.")


@contextmanager
def _named_for_itk(path: Path) -> Iterator[Path]:
    """ITK knows most suffixes in lower case only, and given scan.nii.gz it takes the voxels of a scan.nii beside it."""
    stem, suffix = split_name(path)
    has_twin = suffix == ".nii.gz" and path.with_name(stem + ".nii").exists()
    is_misspelt = suffix in SELF_CONTAINED and not path.name.endswith(suffix)
    if itk_can_name(path) and not has_twin and not is_misspelt:
        yield path
        return
    companions = [file for file in data_files(path) if file.exists()]
    if companions and not itk_can_name(path.name):
        raise Refusal(f"ITK cannot open {path.name}, whose header names its data file. Save it as .nrrd or .nii.gz.")
    with scratch_folder() as folder:
        for file in companions:
            shutil.copyfile(file, folder / file.name)
        yield Path(shutil.copyfile(path, folder / (path.name if companions else "image" + suffix)))


@contextmanager
def _accepting_skewed_axes() -> Iterator[None]:
    """Only for a file that ITK refuses: otherwise this would change its choice between qform and sform."""
    variable = "ITK_NIFTI_SFORM_PERMISSIVE"
    before, os.environ[variable] = os.environ.get(variable), "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ[variable]
        else:
            os.environ[variable] = before


def _is_nifti2(path: Path) -> bool:
    with suppress(OSError, EOFError, zlib.error), path.open("rb") as file:
        is_packed = file.read(2) == GZIP
        file.seek(0)
        return (gzip.GzipFile(fileobj=file) if is_packed else file).read(4) in _NIFTI2_SIZES
    return False
