import json

import numpy as np
import pytest

from spinalseg import Refusal, read_points
from spinalseg.io.masks import write_volume
from support.checks import assert_same

RAS = [[1.5, -2.0, 30.25], [-3.0, 4.5, -20.0]]
FCSV = (
    "# Markups fiducial file version = 5.10\n# CoordinateSystem = LPS\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    "1,-1.5,2,30.25,0,0,0,1,1,1,0,top,,,2,0\n2,0,0,0,0,0,0,1,1,1,0,unset,,,0,0\n"
    "3,3,-4.5,-20,0,0,0,1,1,1,0,bas é,,,2,0\n"
)
TABLE = "label,r,a,s,defined\ntop,1.5,-2,30.25,1\nunset,0,0,0,0\nbas é,-3,4.5,-20,1\n"
SAVED_AS = {
    "clean": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "totalled": lambda text: text + "Total,-1.5,2.5,10.25\n",
    "tabs": lambda text: text.replace(",", "\t"),
    "padded": lambda text: text.replace("\n", ",,,\n,,,\n"),
    "quoted": lambda text: "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in text.splitlines()),
    "titled and spaced": lambda text: "Seeds of 3 May\n\n" + text.replace(",", " , "),
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize(("name", "text"), [("points.FCSV", FCSV), ("points.csv", TABLE)], ids=["fcsv", "table"])
def test_tables_as_spreadsheets_save_them(tmp_path, name, text, way):
    (tmp_path / name).write_bytes(SAVED_AS[way](text).encode())
    points = read_points(tmp_path / name)
    assert (points.ras.tolist(), points.labels) == (RAS, ("top", "bas é"))


@pytest.mark.parametrize(("system", "signs"), [("RAS", 1), ("LPS", (-1, -1, 1))])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_markups_json(tmp_path, system, signs, encoding):
    controls = [{"position": point} for point in np.multiply(RAS, signs).tolist()]
    controls.insert(1, {"position": [0, 0, 0], "positionStatus": "undefined"})
    (tmp_path / "p.mrk.json").write_text(
        json.dumps({"markups": [{"coordinateSystem": system, "controlPoints": controls}]}), encoding
    )
    assert read_points(tmp_path / "p.mrk.json").ras.tolist() == RAS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.csv", b"x,y,z\n1,2,3\n", "RAS or LPS"),
        ("p.csv", b"r,a,s\n1,2,3\n1,two,3\n", 'line 3: "two"'),
        ("p.csv", b"r,a,s\n1,5,2,5,3,5\n", "line 2"),
        ("p.csv", "r,a,s\n1,2,3".encode("utf-16"), "UTF-8"),
        ("p.mrk.json", b'{"markups": [', "not a Slicer markups file"),
        ("p.mrk.json", b"[]", "not a Slicer markups file"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Refusal, match=cause):
        read_points(tmp_path / name)


@pytest.mark.parametrize("seed", range(4))
def test_seeds_in_either_order_and_three_millimetres_off(mr_sample, seed):
    angles = np.random.default_rng(seed).uniform(0, 7, 2)
    sloppy = mr_sample.seeds[:: (-1) ** seed] + 3 * np.column_stack([np.cos(angles), np.sin(angles), [0, 0]])
    assert_same(mr_sample.segment(mr_sample.scan, sloppy), mr_sample.clean)


@pytest.mark.parametrize(
    ("offset", "cause"),
    [(None, "only one"), ("level", "one axial slice"), ((500, 0, 0), "Seed 2 (RAS"), ((14, -16, 0), "Seed 2 (RAS")],
    ids=["one", "level", "outside", "muscle"],
)
def test_bad_seeds_are_refused(console, mr_sample, offset, cause):
    write_volume(mr_sample.scan, "scan.nii")
    first, second = mr_sample.seeds
    more = [] if offset is None else ["--point", *(np.add(first, (3, 0, 0)) if offset == "level" else second + offset)]
    assert cause in console.refusal("cord", "scan.nii", "-o", "mask.nii", "--point", *first, *more)
