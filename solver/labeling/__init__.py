"""Label motion capture: decide which recorded point is which marker, on which performer or prop.

The file's own labels are first mended where they are swapped (`swaps`). `labeler.label_take` then runs these stages:

1. Linking (`file_labels`, `linking`, `clutter`). Points are joined from frame to frame into tracklets. Later decisions
   are made for whole tracklets, which only refinement may cut. A crowd of ghosts is thinned out.
2. Presorting (`vetting`). Equipment that its labels name is set aside, and so are most of the markers on a face.
3. Prediction (`inference`). In some key frames, a network says of each point where on the skin it is,
   whether it is a ghost, and where its performer's chest is. The words of a lab's own labels are its hints.
4. Grouping (`grouping`, `chest_tracking`). Tracklets that agree on a chest belong to one performer. Each performer
   gets a `MarkerSet`, which starts with the markers that the file has labels for.
5. Voting (`voting`, `assignment`). Markers are added where free tracklets keep turning up on the same skin. In each
   key frame, Sinkhorn's algorithm makes the points compete for the markers. Those votes are averaged along each
   tracklet, and the tracklets are assigned to markers so that no marker is in two places at once.
6. Naming (`naming`). The markers that have no label are matched to the sites of a layout. Labelled ones that are
   plainly elsewhere get other sites.
7. Refinement (`refinement`, `fitted_body`). Unless the file's labels were all confirmed and have sites, a rough body
   is fitted to the labels so far. It predicts each marker in every frame, and the tracklets are assigned again by their
   distances from those predictions, until few of them change. Meanwhile tracklets that pass from one marker to another
   are cut, markers are dropped, discovered and named again, and a marker set that no body fits is dropped.
8. Vetting (`vetting`). Marker sets that are no person, markers that move as equipment does, and unknown markers that
   earn no place are set aside too. If there are any, stages 3 to 8 are run again without them. Leftover points that
   ride a bone become markers.
9. Gathering (`gathering`, `prop_detection`). The points are put into a take with a column for each marker. Of the
   rest, rigid groups become props, and all others ghosts.

Stages 5 to 8 work on one `LabelState`. The result is a `Labelling`, which a user can change with `corrections`.

The words:

    point         one position that was recorded in one frame
    column        one of a take's trajectories; it has a label, which may mean nothing, such as *12
    tracklet      a run of points in consecutive frames that are very likely the same marker
    marker        a physical marker on a performer, whether or not its name is known
    ghost         a point that is no marker, such as a reflection
    site          the place on the skin at which a layout puts the marker of one name
    patch         one of the small areas into which the network divides the skin; contact has larger ones
    key frame     a frame that the network looks at; tracking chooses its own
    distribution  a marker's place on the skin, as a probability for each patch
    score         the log odds that a tracklet is a certain marker, against its being a ghost
    margin        by how much the score of a tracklet's choice beats its next best; it becomes the confidence
    known         of a marker whose label says where on a body it is, by a layout or by its words
    pinned        of a point whose label, or lack of one, is the user's choice and may not change

In the shapes of arrays, F counts frames, B key frames or a batch of frames, C a take's columns, N the points of a
frame, T tracklets, K markers, S sites and P patches. An index of -1 means none.
"""
