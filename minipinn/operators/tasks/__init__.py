"""Stand-ins for Paper B's two data sets, which are not openly licensed. Both are generated here."""

from minipinn.operators.tasks.flow import turbulence
from minipinn.operators.tasks.quake import building

__all__ = ["building", "turbulence"]
