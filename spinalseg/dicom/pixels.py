"""A file's stored values. pydicom reads plain pixels, and ITK, which comes with more codecs, the compressed ones."""

import warnings

import pydicom
import SimpleITK as sitk
from pydicom.dataset import FileMetaDataset
from pydicom.uid import UID

from spinalseg.dicom.frames import read_dataset
from spinalseg.dicom.sources import Source
from spinalseg.errors import FileRefusal, Refusal
from spinalseg.geometry.volume import Array
from spinalseg.io.itk_files import quiet_itk, scratch_folder

_JPEG = "1.2.840.10008.1.2.4"
DECODABLE = {"1.2.840.10008.1.2.5", *(f"{_JPEG}.{n}" for n in (50, 51, 57, 70, 80, 81, 90, 91))}
"""Run-length encoding, and the usual kinds of JPEG, JPEG-LS and JPEG 2000."""
_PLAIN = {f"1.2.840.10008.1.2{tail}" for tail in ("", ".1", ".1.99", ".2")}
_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7.3"
_PIXEL_MODULE = (
    "Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "BitsAllocated", "BitsStored", "HighBit",
    "PixelRepresentation", "PixelData",
)  # fmt: skip


def stored_values(source: Source) -> Array:
    """[frame, row, column], before any rescaling."""
    syntax = None
    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = read_dataset(source, with_pixels=True)
            syntax = UID(dataset.file_meta.TransferSyntaxUID)
            values = dataset.pixel_array if syntax in _PLAIN else _decompressed(dataset)
            return values.reshape(int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns)
    except (Refusal, MemoryError):
        raise
    except Exception as error:  # Each decoder has its own ways to fail.
        if syntax and syntax not in _PLAIN | DECODABLE:
            raise Refusal(
                f"The series uses a compression that SpinalSeg cannot decode: {syntax.name}. Export it uncompressed."
            ) from error
        raise damaged(source) from error


def damaged(source: Source, reason: str = "truncated or damaged") -> FileRefusal:
    """The refusal for a file whose pixels cannot be read."""
    return FileRefusal(
        f"{{}} is {reason}. Copy the series again.", f"The DICOM file {source}", "One of the DICOM files"
    )


def save_dataset(dataset: pydicom.Dataset, path: object) -> None:
    """As a whole DICOM file, in the transfer syntax of its `file_meta`."""
    if pydicom.__version__.startswith("2."):  # Slicer 5.10.
        dataset.is_little_endian = True
        dataset.is_implicit_VR = dataset.file_meta.TransferSyntaxUID == pydicom.uid.ImplicitVRLittleEndian
        dataset.save_as(str(path), write_like_original=False)
    else:
        dataset.save_as(str(path), enforce_file_format=True)


def _decompressed(dataset: pydicom.Dataset) -> Array:
    """ITK gets the pixels alone. Given the whole file, it would apply one rescaling to every frame."""
    bare = pydicom.Dataset({dataset[name].tag: dataset[name] for name in _PIXEL_MODULE if name in dataset})
    bare["PixelData"].is_undefined_length = True
    bare.SOPClassUID, bare.SOPInstanceUID, bare.PhotometricInterpretation = _SECONDARY_CAPTURE, "1.2", "MONOCHROME2"
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with scratch_folder() as folder, quiet_itk():
        save_dataset(bare, folder / "pixels.dcm")
        return sitk.GetArrayFromImage(sitk.ReadImage(str(folder / "pixels.dcm"), imageIO="GDCMImageIO"))
