"""What the two panels share. They collect choices and show results; `scene` does the rest."""
