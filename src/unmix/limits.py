"""The largest sizes that are accepted, as docs/limits.md lists them.

Anything larger is refused before work starts, except in the last group.
"""

# Fits
MAX_COMPONENTS = 1_000
MAX_COLUMNS = 2_000
MAX_PARAMETERS = 50_000_000  # components x columns x columns, or without the last if diagonal
MAX_TRIALS = 1_000_000_000  # of a binomial value; with more, log-factorials lose their digits
MAX_STACKED_ENTRIES = 500_000_000  # series x components x columns x columns, from fit_many: 4 GB

# Regressions
MAX_PREDICTORS = 200_000  # with sparse=True; without, MAX_COLUMNS
MAX_SPARSE_COMPONENTS = 30
MAX_RANDOM_EFFECTS = 16  # the kernels keep them where they would a block of packs
MAX_LEVELS = 5_000  # of one category in a formula, or one item of latent classes
MAX_DESIGN_CELLS = 1_000_000_000  # rows x columns that a formula may build: 8 GB

# Intervals and tests
MAX_REPLICATES = 1_000_000
MAX_REPLICATE_VALUES = 250_000_000  # replicates x parameters
MAX_STARTS = 10_000  # in each replicate of a test
MAX_OUTCOME_LEVELS = 50  # of a category that is related to the groups
MAX_SIMULATED_VALUES = 20_000_000  # in one replicate of a test, where weights stand for rows

# Moments and distributions
MAX_MOMENT_COMPONENTS = 16  # float64 moments say little about more than half as many
MAX_NEARBY_COLUMNS = 100  # nearby projections make one fit for each pair of columns
MAX_ACCUMULATED_ORDER = 66
MAX_MOMENT_ORDER = 200
MAX_SAMPLE_VALUES = 2_000_000_000  # rows x columns, in one draw from a mixture
MAX_COMPARED_COMPONENTS = 200  # in both mixtures together
MAX_PLANNED_PARAMETERS = 1_500

# Recovery from queries
MAX_FEATURES = 1_000_000
MAX_HIDDEN_VECTORS = 50
MAX_SETTINGS = 10_000  # of one feature, as the levels of QueryLimits
MAX_ALLOWED_ENTRIES = 10_000_000  # allowed queries x features, which a journal holds as text
MAX_STUDIES = 1_000  # that plan_recovery simulates for each batch size
MAX_BATCH_ENTRIES = 250_000_000  # queries x features in one ask: 2 GB
MAX_QUERY_ENTRIES = 500_000_000  # replies x features that adaptive recovery holds: 4 GB
MAX_REPEATED_REPLIES = 30_000_000  # in one run of the method "mazumdar-pal"

# Files
MAX_TABLE_BYTES = 8 * 2**30  # of one file read whole, after unpacking
MAX_TABLE_COLUMNS = 200_000
MAX_SHEET_CELLS = 100_000_000  # calamine stops there too
MAX_SAVED_BYTES = 2**30

# Where the work changes course, and the result says so
MAX_INFORMATION_PARAMETERS = 1_500  # past this, intervals come from the bootstrap
MAX_REPLIES_UNASKED = 20_000  # where adaptive recovery stops, given neither budget nor tol
MAX_REPLIES_FOR_TOL = 200_000  # and given tol but no budget
MAX_LISTED_ROWS = 1_000_000  # in the set_aside of a streamed fit; its notes count them all
