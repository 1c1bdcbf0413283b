"""Static sites that show a round: the organiser's, the public one, and one for each team."""

from .sites import write_reports, write_team_report

__all__ = ["write_reports", "write_team_report"]
