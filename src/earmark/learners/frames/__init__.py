"""Events and several labels, learnt from the frames of a pretrained encoder."""
