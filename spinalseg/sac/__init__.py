"""The dural sac in MR, by the tools of Wang 2015: a classifier, walks with topology refinement, and a wall."""
