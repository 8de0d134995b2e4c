"""Types, shape rules and problems, and the level 0 IR that is written from them."""
