"""Work on whole recordings: converting, augmenting, mixing and checking them."""
