"""From raw points to labelled performers: the network, tracklets, and the fitted body that settles the rest."""
