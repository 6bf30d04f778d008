"""Keep from a performer what is no flesh: equipment, the markers on a face, and points that earn no place.

`presorting.presort` runs before any performer is sought, and `rejections.vet` once a body has been fitted to each.
"""
