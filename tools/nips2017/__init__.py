"""The 2017 dev toolkit's inputs and outputs, around a round of ours."""
