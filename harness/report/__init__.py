"""Static sites that show a round: the organiser's, the public one, and one for each team."""
