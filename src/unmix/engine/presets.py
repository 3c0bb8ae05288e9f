"""How far each kind of climb goes, and how hard each kind of search tries."""

import math

from unmix.engine.optimiser import ALWAYS, NEVER, WHEN_SLOW, Goal
from unmix.engine.race import Effort

CONVERGED_GAP = 0.01  # the promise; the goals aim far below it, since the gap is an estimate

# fmt: off
#                 tolerance, patience, passes, acceleration
ROUGHLY    = Goal(1.0,  1,      25, WHEN_SLOW)  # for a pilot fit
SCREENING  = Goal(0.02, 2,      60, WHEN_SLOW)  # to rank a selection's candidates
BRISKLY    = Goal(0.01, 2,     300, WHEN_SLOW)  # for each of many small data sets
RACING     = Goal(1e-3, 2,     300, WHEN_SLOW)  # to rank one model's maxima
CHECKING   = Goal(0.02, 2,      10, ALWAYS)     # on all the rows, from the top of their fine groups
PROFILING  = Goal(1e-5, 2,      50, ALWAYS)     # at each value of a parameter that is held
PRIMED     = Goal(1e-3, 1,   1_000, ALWAYS)     # on streamed rows, with the curvature known
POLISHING  = Goal(2e-5, 2,   1_000, ALWAYS)     # on all the rows, from the top of a sample
NEARLY     = Goal(1e-6, 3,   5_000, ALWAYS)     # as FINISHING, where passes are costly
FINISHING  = Goal(1e-9, 3,   5_000, ALWAYS)
TEXTBOOK   = Goal(1e-4, 3, 100_000, NEVER)

#                    patience, per rival, most patience, attempts, passes, fresh, optimism, goal
CLIMB       = Effort(0,  0.0,   0,     0,      0, 0, math.inf, FINISHING)  # the given starts alone
PILOT       = Effort(2,  0.0,   2,     2,     60, 3, 20.0, ROUGHLY)
FIRST_LOOK  = Effort(1,  0.0, 100,     1,    100, 1, 10.0, SCREENING)      # at each candidate
SECOND_LOOK = Effort(3,  2.0, 100,    15,    600, 1, 20.0, RACING)         # at the leaders
LONG_LOOK   = Effort(8,  3.0, 100,    60,  1_000, 3, 20.0, SCREENING._replace(max_passes=100))
CHALLENGE   = LONG_LOOK._replace(patience=45, max_attempts=45, fresh_starts=1)  # by a near loser
RESAMPLING  = Effort(2,  1.0, 100,     8,  2_000, 1, 20.0, BRISKLY)        # a bootstrap replicate
BRISK       = Effort(3,  4.0, 100,    60,  2_000, 2, 20.0, BRISKLY)        # one of many series
THOROUGH    = Effort(8, 10.0, 100, 3_000, 20_000, 3, 20.0, RACING)
# fmt: on
