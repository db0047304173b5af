"""Reads a scan or a mask from any 3-D file that ITK knows."""

import gzip
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from spinalseg.errors import Refusal
from spinalseg.geometry.itk import affine_of, voxels_of
from spinalseg.geometry.volume import Array, Grid, Volume, require_scalar_volume
from spinalseg.io.files import PathLike, split_name
from spinalseg.io.lps import FLIP

MAX_COMPRESSION = 1100  # Deflate cannot pack tighter, so a smaller file cannot hold what its header claims.
MAX_SHEAR = 0.01  # The cosine between two axes; less is rounding.
_GZIP = b"\x1f\x8b"
_SELF_CONTAINED = (".nii", ".nii.gz", ".nrrd", ".seg.nrrd", ".mha")


def read_image(path: PathLike) -> Volume:
    """The voxels and geometry of one file."""
    path = Path(path)
    with opened(path) as reader, ThreadPoolExecutor(1) as second_core:
        affine = _checked_affine(reader, path)
        checksum = second_core.submit(_verify_gzip, path)
        voxels = voxels_of(reader.Execute())
        checksum.result()
        return Volume(voxels, affine)


@contextmanager
def opened(path: Path) -> Iterator[sitk.ImageFileReader]:
    """A reader that has read the header. ITK's errors inside the block become refusals."""
    if not path.is_file():
        raise Refusal(f"{path} does not exist. Check the path.")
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
        raise _damaged(path) from error


@contextmanager
def quiet_itk() -> Iterator[None]:
    warned = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(warned)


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


def _verify_gzip(path: Path) -> None:
    """ITK stops short of a NIfTI file's checksum, and would return damaged voxels as they come."""
    with path.open("rb") as file:
        if file.read(2) == _GZIP:
            file.seek(0)
            stream = gzip.GzipFile(fileobj=file)
            while stream.read(1 << 22):
                pass


@contextmanager
def _named_for_itk(path: Path) -> Iterator[Path]:
    """ITK knows most suffixes in lower case only, and given scan.nii.gz it takes the voxels of a scan.nii beside it."""
    stem, suffix = split_name(path)
    has_twin = suffix == ".nii.gz" and path.with_name(stem + ".nii").exists()
    if suffix not in _SELF_CONTAINED or (path.name.endswith(suffix) and not has_twin):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        yield Path(shutil.copyfile(path, Path(folder, "image" + suffix)))


def _checked_affine(reader: sitk.ImageFileReader, path: Path) -> Array:
    """Everything that the header alone can refuse, before any memory is spent on voxels."""
    components, shape = reader.GetNumberOfComponents(), reader.GetSize()
    pixel = sitk.GetPixelIDValueAsString(reader.GetPixelID())
    if components > 1 and "complex" not in pixel:
        kind = (
            "a colour image"
            if components in (3, 4) and "8-bit" in pixel
            else "a time series, a colour image or a layered segmentation"
        )
        raise Refusal(f"{path} is {kind}, with {components} values in each voxel. Give a single grey 3-D volume.")
    require_scalar_volume(shape, "complex" in pixel)
    affine = FLIP @ affine_of(reader)
    Grid(shape[:3], affine).require_within_limits()
    suffix = split_name(path)[1]
    if suffix in _SELF_CONTAINED and prod(shape) > MAX_COMPRESSION * path.stat().st_size:
        raise _damaged(path)
    if suffix in (".nii", ".nii.gz"):
        if not nifti_is_whole(reader, path):
            raise _damaged(path)
        return _nifti_affine(reader, affine)
    return affine


def nifti_is_whole(reader: sitk.ImageFileReader, path: Path) -> bool:
    """ITK fills what a NIfTI file lacks with zeros, and says nothing."""
    needed = (
        int(float(reader.GetMetaData("vox_offset"))) + prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8
    )
    with path.open("rb") as file:
        if file.read(2) != _GZIP:
            return path.stat().st_size >= needed
        file.seek(-4, os.SEEK_END)
        if int.from_bytes(file.read(), "little") == needed % 2**32:  # A gzip stream ends with its length.
            return True
    with gzip.open(path) as stream:
        return stream.seek(needed) == needed


def _nifti_affine(reader: sitk.ImageFileReader, itk_affine: Array) -> Array:
    """ITK's choice, which is what Slicer shows, unless it has had to square the sform, as it does a gantry tilt."""
    if reader.GetMetaData("sform_code") == "0":
        return itk_affine
    sform = np.array([*(reader.GetMetaData(f"srow_{axis}").split() for axis in "xyz"), (0, 0, 0, 1)], float)
    if not np.linalg.det(sform):
        return itk_affine
    was_corrected = reader.HasMetaDataKey("ITK_sform_corrected") and reader.GetMetaData("ITK_sform_corrected") == "YES"
    return sform if was_corrected or is_sheared(Grid((), sform)) else itk_affine


def is_sheared(grid: Grid) -> bool:
    return bool(abs(grid.directions.T @ grid.directions - np.eye(3)).max() > MAX_SHEAR)


def _damaged(path: Path) -> Refusal:
    return Refusal(f"{path} cannot be read: it is empty, truncated, damaged or not an image. Copy or export it again.")
