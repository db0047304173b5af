"""Generated scans whose canal or cord is known exactly: for the demo, the Example buttons, training and tests."""

from spinalseg.phantoms.ct import CtPhantom
from spinalseg.phantoms.frame import Rendered
from spinalseg.phantoms.mr import MrPhantom

EXAMPLE_CT = CtPhantom(scoliosis_deg=25, spur_mm=3)
EXAMPLE_MR = MrPhantom(scoliosis_deg=8)

__all__ = ["EXAMPLE_CT", "EXAMPLE_MR", "CtPhantom", "MrPhantom", "Rendered"]
