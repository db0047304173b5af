"""What the canal and the sac share of Wang 2015: the random walker, topology refinement and their cascade."""
