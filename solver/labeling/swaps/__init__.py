"""Mend a file's own labels where two markers have each other's: for a few frames, for most of the take, or throughout.

A swap is a set of pairs of labels that change places together, such as all those below the knees. It is given as a
(M, 2) array of columns. `mending.mend_swaps` runs before the rest of the labelling, and needs no fitted body:

1. `stretches` makes the labels agree over time. For each swap that `proposals` or `twins` suggests, it weighs in which
   frames the markers would then keep their usual distances (`rigidity`) and their courses (`continuity`).
2. `exchanges` decides whether labels that now agree over time are on the right markers. It asks whether they move
   with their own limbs (`twins`), whether they form the shapes of their sites (`site_geometry`), and the network.
3. `swap_warnings` tells the user what was changed.
"""
