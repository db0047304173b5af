"""The two structures, with their names, colours and codes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Structure:
    key: str
    name: str
    tg263_name: str
    snomed_code: str
    colour: tuple[int, int, int]
    terminology_list: str
    note: str = ""

    @property
    def terminology(self) -> str:
        """Slicer's tag: list, category, type, modifier, and an empty region."""
        return (
            f"Segmentation category and type - {self.terminology_list}~SCT^123037004^Anatomical Structure"
            f"~SCT^{self.snomed_code}^{self.name}~^^~Anatomic codes - DICOM master list~^^~^^"
        )


CANAL = Structure(
    "canal",
    "Spinal canal",
    "SpinalCanal",
    "61853006",
    (64, 190, 224),
    "DICOM master list",
    "This is the bony canal, which discs and ligaments can narrow further.",
)
CORD = Structure("cord", "Spinal cord", "SpinalCord", "2748008", (244, 214, 49), "3D Slicer General Anatomy list")
STRUCTURES = {structure.key: structure for structure in (CANAL, CORD)}
